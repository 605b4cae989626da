"""The part of a result file that rebuilds its likelihood. It holds numbers and names only, and h5py alone reads it.

Formats 1 and 2 hold TaylorF2's weights over a reference waveform, and their best point as a bare row.
"""

from dataclasses import dataclass
from typing import Any, Self

import h5py
import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import Network
from tidings.eos.family import Branch, Family
from tidings.errors import TidingsError
from tidings.likelihood.binning import Peak, SummaryData
from tidings.samplers.peak import PILOT_BANDS, find_peak
from tidings.samplers.prior import CELLS, Marginal, Prior
from tidings.waveforms import taylorf2
from tidings.waveforms.models import waveform_named
from tidings.waveforms.parameters import NAMES, from_points
from tidings.waveforms.taylorf2 import TaylorF2

_ROW_OF_FORMAT_1 = (
    "chirp_mass", "mass_ratio", "mass_1", "mass_2", "total_mass", "chi_1", "chi_2", "chi_eff", "lambda_1", "lambda_2",
    "lambda_tilde", "delta_lambda_tilde", "eccentricity", "luminosity_distance", "cos_theta_jn", "psi", "ra", "sin_dec",
    "time",
)  # fmt: skip
_WALKERS = 400
_FROZEN = 1000.0  # an inverse temperature at which walkers lie within 0.03 σ of the maximum


@dataclass(frozen=True)
class StoredLikelihood:
    """A run's likelihood and prior."""

    fine: SummaryData
    prior: Prior
    best: Array  # the point at the peak, at the model's own origin of time
    epoch: float

    def peak(self, points: Array) -> Peak:
        """At the emulator's origin of time. `points` are samples of the run."""
        peak = self.fine.peak_at(self.fine.to_model_time(self.best[None], back=True)[0], points[:200])
        return peak._replace(cloud=self.fine.rebin(PILOT_BANDS, peak).to_model_time(peak.cloud, back=True))

    def maximum(self, points: Array, seed: int = 0) -> dict[str, float]:
        """The parameters of greatest likelihood within the prior's bounds. `points` are samples of the run."""
        found = find_peak(self.fine, self.prior, self.peak(points), _WALKERS, np.random.default_rng(seed), (_FROZEN,))
        best = found.fine.to_model_time(found.best[None])[0]
        return {name: float(value) for name, value in from_points(best, self.epoch).items()}

    def to_dict(self) -> dict[str, Any]:
        fine, prior = self.fine, self.prior
        arrays = {name: getattr(fine, name) for name in ("frequencies", "weights", "power", "origins")}
        if prior.family is not None:
            branches = {str(i): np.array(branch) for i, branch in enumerate(prior.family.branches)}
            arrays["family"] = {"collapses": prior.family.collapses, "branches": branches}
        return arrays | {
            "waveform": fine.waveform.name,
            "model": fine.waveform.guide._asdict(),
            "network": fine.network._asdict(),
            "marginals": {name: marginal._asdict() for name, marginal in prior.marginals.items()},
            "fixed": prior.fixed,
            "constraints": {name: np.array(bounds) for name, bounds in prior.constraints.items()},
            "redshift": np.nan if prior.redshift is None else prior.redshift,
            "best": dict(zip(NAMES, self.best, strict=True)),
            "epoch": self.epoch,
        }

    @classmethod
    def read(cls, group: h5py.Group) -> Self:
        def array(name: str, *shape: int, kind: type = float) -> Array:
            # Compiled code does not check indices, so shapes and values are checked here.
            may_be_unknown = name.startswith(("redshift", "constraints", "family"))
            if group[name].shape != shape or not (may_be_unknown or np.isfinite(group[name]).all()):
                raise TidingsError(f"{group.file.filename}: its stored likelihood is damaged ({name}). Run it again.")
            return np.array(group[name], kind)

        def number(name: str) -> float:
            return float(array(name))

        detectors, nodes = group["weights"].shape
        order, frequency, love = (number(f"model/{name}") for name in TaylorF2._fields)
        network = Network(
            array("network/tensors", detectors, 3, 3),
            array("network/vertices", detectors, 3),
            number("network/sidereal_angle"),
        )
        f, power = array("frequencies", nodes), array("power", detectors, nodes)
        weights = array("weights", detectors, nodes, kind=complex)
        if "reference" in group:  # formats 1 and 2
            reference = taylorf2.envelope(f) * np.exp(-1j * taylorf2.phase(array("reference", taylorf2.TERMS), f))
            weights, power, origins = weights / reference, power / np.abs(reference) ** 2, array("arrivals", detectors)
            best = dict(zip(_ROW_OF_FORMAT_1, array("best", len(_ROW_OF_FORMAT_1)), strict=True))
        else:
            origins, best = array("origins", detectors), {name: number(f"best/{name}") for name in NAMES}
        name = group["waveform"].asstr()[()] if "waveform" in group else "TaylorF2"
        waveform = waveform_named(name, TaylorF2(order, frequency, bool(love)))
        fine = SummaryData(waveform, network, f, weights, power, origins)
        family = None
        if "family" in group:
            tables = (f"family/branches/{i}" for i in range(len(group["family/branches"])))
            branches = tuple(Branch(*array(name, 3, group[name].shape[1])) for name in tables)
            family = Family("the run's equation of state", branches, bool(number("family/collapses")))
        prior = Prior(
            {
                name: Marginal(
                    array(f"marginals/{name}/density", CELLS),
                    array(f"marginals/{name}/quantiles", CELLS + 1),
                    f"marginals/{name}/is_logarithmic" in group and bool(number(f"marginals/{name}/is_logarithmic")),
                )
                for name in group.get("marginals", ())
            },
            {name: number(f"fixed/{name}") for name in group.get("fixed", ())},
            {name: tuple(array(f"constraints/{name}", 2)) for name in group.get("constraints", ())},
            None if np.isnan(number("redshift")) else number("redshift"),
            family,
            waveform.has_black_hole,
            waveform.is_emulated,
        )
        if "time" in prior.fixed:
            fine = fine.with_waveform(waveform.timed())
        return cls(fine, prior, np.array([best[name] for name in NAMES]), number("epoch"))
