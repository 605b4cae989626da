"""Pulsars as evidence. Under each model a star's mass M is flat from 1 M☉ to the maximum mass, and normalized.

A radio mass is a Gaussian μ ± σ, so with the normal distribution Φ,

    Z = [Φ((M_max − μ) / σ) − Φ((1 M☉ − μ) / σ)] / (M_max − 1 M☉).

For X-ray samples of mass and radius, drawn under a prior flat in both,

    Z = mean over the samples' masses M of  p(R_model(M) | M, data) / (M_max − 1 M☉),

with the density in radius from a fitted `Surface`, and no share for masses above the maximum. Landry, Essick and
Chatziioannou 2020 (arXiv:2003.04880) give such likelihoods, with the factor by which a higher maximum dilutes them.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.special import log_ndtr

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import NoMaximumError, OpenQuestionError, TidingsError
from tidings.evidence.event import Estimate, stops_short
from tidings.evidence.fitted import FittedSamples
from tidings.files import BUNDLE, file_stem, names_of
from tidings.formats.posteriors import Wanted, read_samples
from tidings.formats.tables import Table
from tidings.progress import log
from tidings.settings_files import read_yaml

LIGHTEST = 1.0  # M☉
LIGHTEST_IF_NEEDED = 0.4  # for a star of whose samples more than _FEW lie below LIGHTEST
_FEW = 0.01
_MASS_RANGE, _RADIUS_RANGE = (0.1, 4.0), (3.0, 30.0)  # M☉ and km; values beyond these are in other units
_NARROWEST = 0.01  # M☉; the least range of masses that can be normalized
_MASS_BINS = 160
_PICKS = np.arange(_MASS_BINS) * 0.618034 % 1  # among twin stars: the golden ratio spreads them evenly
# Two measurements of one pulsar agree within this many σ, and their errors in mass within this factor.
_SAME_SIGMAS, _SAME_ERRORS = 1.0, 1.4
_COLUMNS = {"mass": ("m", "M_sun", "mass_Msun"), "radius": ("r", "R_km", "radius_km")}
# Files without a header, by their width: as Miller et al. publish them, and as Riley et al. 2019 do.
_LAYOUTS = {3: ("radius", "mass", "weights"), 4: ("weights", "-2 ln L", "mass", "radius")}


def _mass_range(family: Family, pulsar: str, lightest: float = LIGHTEST) -> float:
    if not family.collapses:
        raise NoMaximumError(
            f"{pulsar} needs the maximum mass, and {family.name} ends before it. Extend it, or use --max-mass."
        )
    if family.max_mass < lightest + _NARROWEST:
        raise TidingsError(f"{family.name} has no stars above {lightest:g} M☉, so it cannot explain {pulsar}.")
    return family.max_mass - lightest


@dataclass(frozen=True)
class RadioPulsar:
    """A mass from timing, with its 1 σ error, in M☉."""

    name: str
    mass: float
    error: float
    method = "radio"
    holds_radio_mass = True
    radius = radius_error = np.nan

    def ln_evidence(self, family: Family) -> float:
        width = _mass_range(family, self.name)
        upper, lower = log_ndtr((np.array([family.max_mass, LIGHTEST]) - self.mass) / self.error)
        return float(upper + np.log1p(-np.exp(lower - upper)) - np.log(width))

    def __call__(self, family: Family) -> Estimate:
        return Estimate(self.ln_evidence(family), np.zeros(0), 0.0)


class XrayPulsar:
    """Samples of mass and radius, drawn under a prior flat in both, as NICER's analyses give them."""

    method = "x-ray"

    def __init__(self, name: str, mass: Array, radius: Array, weights: Array) -> None:
        self.name, self._masses, weights = name, mass, weights / weights.mean()
        self.mass, self.radius = np.average([mass, radius], axis=1, weights=weights)
        self.error, self.radius_error = np.sqrt(np.diag(np.cov([mass, radius], aweights=weights)))
        self.holds_radio_mass = any(_are_one(self, known) for known in known_pulsars())
        self.lightest = LIGHTEST if np.mean(weights * (mass < LIGHTEST)) < _FEW else LIGHTEST_IF_NEEDED
        widest = radius.max() if stops_short(radius) else np.inf  # as at the 16 km of Riley et al.
        rng = np.random.default_rng(0)
        self._fitted = FittedSamples(mass, radius, None, weights, lambda r, m: np.minimum(r, widest) + 0 * m, rng)
        self._picks, self._widest = rng.random(len(mass)), widest
        self._shares, self._edges = np.histogram(mass, _MASS_BINS, weights=weights / len(mass))
        self._middles = (self._edges[1:] + self._edges[:-1]) / 2
        self._rows = self._fitted.surface.ridge.at(self._middles)

    def _radii(self, family: Family, masses: Array, picks: Array) -> Array:
        """Masses beyond the prior's range get the radius at its end."""
        low = min(max(self.lightest, self._edges[0]), family.max_mass)
        radii = family.radius(masses.clip(low, family.max_mass), picks)
        if np.isnan(radii).any() or family.min_mass > low:
            raise OpenQuestionError(f"{self.name} needs radii from {low:.2f} M☉ up, which {family.name} does not give.")
        return radii

    def ln_evidence(self, family: Family) -> float:
        """With no error or limit, from the samples' masses in bins."""
        width, no_u = _mass_range(family, self.name, self.lightest), np.zeros(_MASS_BINS)
        within = np.diff(self._edges.clip(self.lightest, family.max_mass)) / np.diff(self._edges)
        x = self._rows.x(self._radii(family, self._middles, _PICKS), no_u)
        densities = np.exp(self._fitted.surface.grid.ln_likelihood(self._rows, x, no_u))
        return float(np.log(self._shares * within @ densities / width + 1e-300))

    def __call__(self, family: Family) -> Estimate:
        width, masses = _mass_range(family, self.name, self.lightest), self._masses
        allowed = (self.lightest <= masses) & (masses <= family.max_mass)
        radii = np.minimum(self._radii(family, masses, self._picks), self._widest)
        mean = self._fitted.mean(radii, 0 * masses, allowed)
        return Estimate(mean.ln_evidence - float(np.log(width)), mean.noise, 0.0, mean.is_limit)


Pulsar = RadioPulsar | XrayPulsar


def _designation(name: str) -> str:
    """'J0740' and 'J1748-2446AO' are such; any other name stands for itself, and starts no other."""
    match = re.search(r"J\d{4}([+-]\d{4}([A-Z]{1,2}(?![A-Z]))?)?", name.upper())
    return match[0] if match else f"'{name}'"


def _are_one(one: Pulsar, other: Pulsar, by_values: bool = True) -> bool:
    """By their designations, or by what was measured. A radio mass has no radius to differ in."""
    short, long = sorted([_designation(one.name), _designation(other.name)], key=len)
    if long.startswith(short) or (one.mass == other.mass and one.radius == other.radius):
        return True
    same_errors = 1 / _SAME_ERRORS < one.error / other.error < _SAME_ERRORS
    masses = abs(one.mass - other.mass) / np.hypot(one.error, other.error)
    radii = abs(one.radius - other.radius) / np.hypot(one.radius_error, other.radius_error)
    agree = masses < _SAME_SIGMAS / 2 if np.isnan(radii) else max(masses, radii) < _SAME_SIGMAS
    return bool(by_values and same_errors and agree)


def known_pulsars() -> list[RadioPulsar]:
    entries = read_yaml(BUNDLE / "resources" / "pulsars.yaml")
    return [RadioPulsar(name, entry["mass"], entry["error"]) for name, entry in entries.items()]


def radio_pulsar(text: str) -> RadioPulsar:
    """A name from resources/pulsars.yaml, or NAME=MASS+-ERROR."""
    if match := re.fullmatch(r"(.+)=\s*(\d+\.?\d*)\s*(?:\+-|\+/-|±)\s*(\d*\.?\d+)", text):
        if not (LIGHTEST < float(match[2]) < _MASS_RANGE[1] and float(match[3]) > 0):
            raise TidingsError(f"'{text}': the mass must be from 1 to 4 M☉, and its error positive.")
        return RadioPulsar(match[1], float(match[2]), float(match[3]))
    for known in known_pulsars():
        if len(text) >= len("J0740") and known.name.startswith(text.upper().removeprefix("PSR").strip()):
            return known
    names = ", ".join(known.name for known in known_pulsars())
    raise TidingsError(f"'{text}' is not one of {names}. Give any other pulsar as NAME=2.01+-0.04.")


def _unnamed(table: Table) -> Sequence[str]:
    if table.width == 2:
        return ("mass", "radius") if table.numbers(0).mean() < table.numbers(1).mean() else ("radius", "mass")
    return _LAYOUTS.get(table.width, ())


def xray_pulsar(path: Path, name: str | None = None) -> XrayPulsar:
    """From a file of samples of mass (M☉) and radius (km), by default under the file's stem."""
    samples = read_samples(path, Wanted(_COLUMNS, unnamed=_unnamed))
    if not _COLUMNS.keys() <= samples.columns.keys():
        raise TidingsError(f"{path} needs the columns mass (M☉) and radius (km).")
    weights = samples.weights()
    mass, radius = (samples.columns[column][weights > 0] for column in _COLUMNS)
    if not all(low < x.min() < x.max() < high for x, (low, high) in ((mass, _MASS_RANGE), (radius, _RADIUS_RANGE))):
        raise samples.error(
            "its masses are not in M☉, or its radii are not in km. Name its columns mass, radius and weight."
        )
    pulsar = XrayPulsar(name or file_stem(path), mass, radius, weights[weights > 0])
    if pulsar.lightest < LIGHTEST:
        samples.notes.append(f"it is a light star, so its mass is flat from {pulsar.lightest:g} M☉")
    for note in samples.notes:
        log.info("%s: %s", pulsar.name, note)
    return pulsar


def load_pulsars(radio: Sequence[str], xray: Sequence[Path], distinct: bool = False) -> list[Pulsar]:
    """`distinct` states that pulsars with like masses and radii are different ones."""
    pulsars: list[Pulsar] = [*map(radio_pulsar, radio), *map(xray_pulsar, xray, names_of(xray), strict=True)]
    for one, other in combinations(pulsars, 2):
        if _are_one(one, other, not distinct):
            reason = " Its NICER samples already hold its radio mass." * (one.method != other.method)
            mend = " If they are two, say so with --distinct." * (not _are_one(one, other, False))
            raise TidingsError(f"{one.name} and {other.name} are one pulsar, which may enter only once.{reason}{mend}")
    return pulsars
