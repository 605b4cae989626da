"""The part of a result file that rebuilds its likelihood. It holds numbers only, and h5py alone reads it."""

from dataclasses import dataclass
from typing import Any, Self

import h5py
import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import Network
from tidings.eos.family import Branch, Family
from tidings.errors import TidingsError
from tidings.likelihood.binning import Quadrature
from tidings.samplers.prior import CELLS, Marginal, Prior
from tidings.waveforms.parameters import NAMES
from tidings.waveforms.taylorf2 import TERMS, TaylorF2


@dataclass(frozen=True)
class StoredLikelihood:
    fine: Quadrature
    prior: Prior
    best: Array  # the point at the peak
    epoch: float

    def to_dict(self) -> dict[str, Any]:
        fine, prior = self.fine, self.prior
        arrays = {name: getattr(fine, name) for name in ("frequencies", "weights", "power", "reference", "arrivals")}
        if prior.family is not None:
            branches = {str(i): np.array(branch) for i, branch in enumerate(prior.family.branches)}
            arrays["family"] = {"collapses": prior.family.collapses, "branches": branches}
        return arrays | {
            "model": fine.model._asdict(),
            "network": fine.network._asdict(),
            "marginals": {name: marginal._asdict() for name, marginal in prior.marginals.items()},
            "fixed": prior.fixed,
            "constraints": {name: np.array(bounds) for name, bounds in prior.constraints.items()},
            "redshift": np.nan if prior.redshift is None else prior.redshift,
            "best": self.best,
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
        model = TaylorF2(
            number("model/tidal_order"), number("model/eccentricity_frequency"), bool(number("model/love_quadrupoles"))
        )
        network = Network(
            array("network/tensors", detectors, 3, 3),
            array("network/vertices", detectors, 3),
            number("network/sidereal_angle"),
        )
        fine = Quadrature(
            model, network, array("frequencies", nodes), array("weights", detectors, nodes, kind=complex),
            array("power", detectors, nodes), array("reference", TERMS), array("arrivals", detectors),
        )  # fmt: skip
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
        )
        return cls(fine, prior, array("best", len(NAMES)), number("epoch"))
