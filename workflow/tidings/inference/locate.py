"""From the data to a small likelihood that holds around the peak: search, anneal, and place the nodes."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tidings.arrays import Array
from tidings.detectors.data import Data
from tidings.errors import CheckError, TidingsError
from tidings.likelihood.binning import Peak, SummaryData
from tidings.likelihood.search import search
from tidings.progress import log
from tidings.samplers.correction import FEW, SLACK, exact_summary
from tidings.samplers.peak import find_peak
from tidings.samplers.prior import Prior
from tidings.samplers.space import Space
from tidings.samplers.window import RUGGED_WINDOW, WINDOW
from tidings.waveforms import binary
from tidings.waveforms.parameters import NAMES, at, to_points
from tidings.waveforms.waveform import Waveform

MIN_LN_LIKELIHOOD = 25.0  # below this, noise peaks outside the window would matter
MEND_SEARCH = "Check trigger_time and chirp_mass, or raise chirp_mass_tolerance."
_FINE_BANDS = 512
_TOLERANCE = 1e-3  # in ln L, aimed at when nodes are placed
_TEMPLATES = 20_000  # drawn for the search to pick its bank from
_WALKERS, _WALKERS_PER_DIMENSION = 200, 40
# Nodes are placed for a cloud that is wider than the posterior: warm walkers, and then a few cold ones.
_WARM_BETA, _WARM, _COLD = 0.3, 128, 32
_ASTRAY = 30.0  # in ln L, or half of it: at a low SNR warm walkers leave the peak, and would only waste nodes


@dataclass(frozen=True)
class LocalLikelihood:
    """The likelihood near its peak."""

    fine: SummaryData  # stands in for the data: it holds far beyond the posterior
    coarse: SummaryData  # what the sampler uses
    exact: SummaryData  # what results hold: the same, unless the sampler's waveform is an emulator
    peak: Peak
    window: float
    tolerance: float  # in ln L, to which the nodes were placed
    is_rugged: bool

    @classmethod
    def about(cls, fine: SummaryData, peak: Peak, window: float, tolerance: float, is_rugged: bool) -> Self:
        """Place the nodes."""
        is_emulated = fine.waveform.is_emulated
        coarse = fine.fewest_nodes(peak, tolerance * (SLACK if is_emulated else 1))
        exact = exact_summary(fine, peak, peak.cloud[:FEW], tolerance) if is_emulated else coarse
        return cls(fine, coarse, exact, peak, window, tolerance, is_rugged)

    @property
    def posterior(self) -> Array:
        """A few points of the posterior, as first located."""
        return self.peak.cloud[-_COLD:]

    def space(self, prior: Prior) -> Space:
        return Space(prior, self.coarse, self.peak, self.window, self.is_rugged)


def _chirp_range(prior: Prior, chirp_mass: float, tolerance: float) -> tuple[float, float]:
    least, most = prior.bounds("chirp_mass")
    if prior.has("mass_1"):
        ends = binary.chirp_mass(*np.clip([prior.bounds("mass_1"), prior.bounds("mass_2")], 0.01, None))
        least, most = max(least, ends[0]), min(most, ends[1])
    low, high = max(least, chirp_mass * (1 - tolerance)), min(most, chirp_mass * (1 + tolerance))
    if low > high:
        raise TidingsError(
            f"The prior's chirp masses ({least:.4g} to {most:.4g} M☉) leave out the signal's, "
            f"about {chirp_mass:.4g} M☉."
        )
    return low, high


def _templates(prior: Prior, rng: np.random.Generator, low: float, high: float) -> Array:
    """Draws from the prior, moved to chirp masses from `low` to `high`, and spread evenly over its spins."""
    values = dict(zip(NAMES, prior.draw_unconstrained(_TEMPLATES, rng).T, strict=True))
    q = np.minimum(values["mass_ratio"], 1 / values["mass_ratio"])
    values["mass_1"], values["mass_2"] = binary.component_masses(rng.uniform(low, high, _TEMPLATES), q)
    # Under the usual prior, two large spins that point the same way are too rare to be drawn.
    for name in ("chi_1", "chi_2"):
        least, most = np.quantile(values[name], [0.002, 0.998])
        values[name] = rng.uniform(least, most, _TEMPLATES)
    points = to_points(values)
    allowed = prior.allows(points, prior.marginals.keys() & {"mass_1", "mass_2"})
    return points[allowed] if allowed.mean() > 0.05 else points  # a few would make a bank with holes


def locate(
    data: Data,
    waveform: Waveform,
    prior: Prior,
    chirp_mass: float,
    tolerance: float,
    rng: np.random.Generator,
    ends_band: bool,
) -> tuple[Data, SummaryData, LocalLikelihood]:
    """Find the peak within `tolerance` (a fraction) of a rough chirp mass.

    With `ends_band`, the data are cut where the waveform that was found ends. Returns them, their full grid, and the
    likelihood near the peak.
    """
    grid = SummaryData.full_grid(data, waveform)
    templates = partial(_templates, prior, rng)
    start = search(grid, templates, _chirp_range(prior, chirp_mass, tolerance), prior.bounds("time"))
    fine, walkers = grid.rebin(_FINE_BANDS, start), _WALKERS + _WALKERS_PER_DIMENSION * len(prior.marginals)
    found = find_peak(fine, prior, start, walkers, rng, (_WARM_BETA, 1.0), floor=MIN_LN_LIKELIHOOD)
    warm, cold = found.populations
    top = cold.ln_likelihood.max()
    if found.is_faint:
        raise CheckError(
            f"Found no signal: the best template has ln L = {top:.1f}, and {MIN_LN_LIKELIHOOD:g} (an SNR near 7.5) "
            f"is needed. {MEND_SEARCH}"
        )
    if found.railing:
        raise CheckError(f"The peak of the likelihood keeps leaving the window, in {found.railing[0]}. {MEND_SEARCH}")
    near = warm.x[warm.ln_likelihood > max(top - _ASTRAY, top / 2)]
    cloud = found.space.points(np.vstack([near[:_WARM], cold.x[:_COLD]]))

    fine, grid = found.fine, grid.with_waveform(found.fine.waveform)
    (end,) = waveform.end_frequency(np.median(cloud, axis=0)[None])
    if ends_band and end < data.frequencies[-1]:
        data = data.up_to(end)
        grid = grid.between(0, data.frequencies[-1] + 0.5 / data.duration)
        fine = grid.rebin(_FINE_BANDS, start)
    peak, is_rugged = fine.peak_at(found.best, cloud), found.space.is_rugged
    local = LocalLikelihood.about(fine, peak, RUGGED_WINDOW if is_rugged else WINDOW, _TOLERANCE, is_rugged)
    log.info(
        f"Found the signal: chirp mass {peak.point[at.chirp_mass]:.5f} M☉, SNR {np.linalg.norm(peak.snr):.1f}, "
        f"band {data.frequencies[0]:g} to {data.frequencies[-1]:.0f} Hz, {len(local.coarse.frequencies)} nodes"
    )
    return data, grid, local
