"""Pulsars as evidence. Under each model a star's mass is flat from 1 M☉ to the maximum mass, and normalized."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.special import log_ndtr

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.evidence.event import Estimate
from tidings.evidence.formats import read_samples
from tidings.files import BUNDLE, file_stem
from tidings.settings import read_yaml

LIGHTEST = 1.0
_BLOCKS = 24
_LINE = (np.arange(160) + 0.5) / 160
_COLUMNS = {"mass": ("m", "M_sun", "mass_Msun"), "radius": ("r", "R_km", "radius_km"), "weights": ("weight", "w")}


def _mass_range(family: Family, pulsar: str) -> float:
    if not family.collapses:
        raise TidingsError(
            f"{pulsar} needs the maximum mass, and {family.name} ends before it. Extend it, or use --max-mass."
        )
    if family.max_mass < LIGHTEST + 0.01:
        raise TidingsError(f"{family.name} has no stars above {LIGHTEST:g} M☉, so it cannot explain {pulsar}.")
    return family.max_mass - LIGHTEST


@dataclass(frozen=True)
class RadioPulsar:
    name: str
    mass: float
    error: float
    method = "radio"
    holds_radio_mass = True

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
        self.name, self.holds_radio_mass = name, _identity(name) == "J0740"
        samples, weights = np.column_stack([mass, radius]), weights / weights.sum()
        self.lightest, self.heaviest = mass.min() - 0.05, mass.max() + 0.05
        self.effective = 1 / np.sum(weights**2)
        bandwidth, self.centre = self.effective ** (-1 / 6), weights @ samples
        self.whiten = np.linalg.inv(np.linalg.cholesky(np.cov(samples.T, aweights=weights))).T
        # Drawing the samples in first leaves the estimate with their variance, which a plain KDE would inflate.
        z = (samples - self.centre) @ self.whiten * np.sqrt(1 - bandwidth**2)
        self.step = max(bandwidth / 3, np.ptp(z) / 400)
        self.origin = z.min(0) - 5 * bandwidth
        cells = np.rint((z - self.origin) / self.step).astype(int)
        blocks = np.zeros((_BLOCKS, *(cells.max(0) + 16)))
        np.add.at(blocks, (np.arange(len(z)) % _BLOCKS, *cells.T), weights)
        self.per_area = np.linalg.det(self.whiten) / self.step**2
        self.blocks = gaussian_filter(blocks, bandwidth / self.step, mode="constant", axes=(1, 2)) * self.per_area
        self.density = self.blocks.sum(0)
        self.one_sample = 1 / (self.effective * np.sqrt(2 * np.pi) * bandwidth * np.std(radius))

    def _curve(self, family: Family) -> tuple[Array, float]:
        """Places on the grid along the model's mass-radius curve, and the share of the mass prior of each."""
        width = _mass_range(family, self.name)
        low = max(LIGHTEST, min(self.lightest, family.max_mass - 0.01))
        mass = low + (max(low, min(self.heaviest, family.max_mass)) - low) * _LINE
        radius = family.radius(mass, np.arange(len(mass)) * 0.618034 % 1)
        if np.isnan(radius).any() or family.min_mass > low:
            raise TidingsError(f"{self.name} needs radii from {low:.2f} M☉ up, which {family.name} does not give.")
        z = (np.column_stack([mass, radius]) - self.centre) @ self.whiten
        return ((z - self.origin) / self.step).T, (mass[1] - mass[0]) / width

    def ln_evidence(self, family: Family) -> float:
        places, share = self._curve(family)
        return float(np.log(map_coordinates(self.density, places, order=1).sum() * share + 1e-300))

    def __call__(self, family: Family) -> Estimate:
        places, share = self._curve(family)
        parts = np.array([map_coordinates(block, places, order=1).sum() * share for block in self.blocks])
        one_sample = self.one_sample / _mass_range(family, self.name)
        if parts.sum() < 2 * one_sample:
            return Estimate(float(np.log(parts.sum() + 4 * one_sample)), np.zeros(_BLOCKS), 0.0, upper_limit=True)
        return Estimate(float(np.log(parts.sum())), parts / parts.sum() - 1 / _BLOCKS, 0.0)


Pulsar = RadioPulsar | XrayPulsar


def _identity(name: str) -> str:
    match = re.search(r"J\d{4}", name.upper())
    return match[0] if match else name


def radio_pulsar(text: str) -> RadioPulsar:
    """A name from resources/pulsars.yaml, or NAME=MASS+-ERROR."""
    if match := re.fullmatch(r"(.+)=\s*(\d+\.?\d*)\s*(?:\+-|\+/-|±)\s*(\d*\.?\d+)", text):
        if not (LIGHTEST < float(match[2]) < 4 and float(match[3]) > 0):
            raise TidingsError(f"'{text}': the mass must be from 1 to 4 M☉, and its error positive.")
        return RadioPulsar(match[1], float(match[2]), float(match[3]))
    known = read_yaml(BUNDLE / "resources" / "pulsars.yaml")
    for name, entry in known.items():
        if len(text) >= 5 and name.startswith(text.upper().removeprefix("PSR").strip()):
            return RadioPulsar(name, entry["mass"], entry["error"])
    raise TidingsError(f"'{text}' is not one of {', '.join(known)}. Give any other pulsar as NAME=2.01+-0.04.")


def xray_pulsar(path: Path) -> XrayPulsar:
    c = read_samples(path, aliases=_COLUMNS).columns
    if not {"mass", "radius"} <= c.keys():
        raise TidingsError(f"{path} needs the columns mass (M☉) and radius (km).")
    mass, radius = c["mass"], c["radius"]
    weights = c.get("weights", np.ones(np.shape(mass)))
    if not (mass.shape == radius.shape == weights.shape == (mass.size,) and mass.size >= 100 and weights.min() >= 0):
        raise TidingsError(f"{path} needs at least 100 samples, in columns of one length, with no negative weight.")
    if not (0.3 < mass.min() < mass.max() < 4 and 3 < radius.min() < radius.max() < 30 and weights.sum() > 0):
        raise TidingsError(f"{path}: its masses are not in M☉, or its radii are not in km.")
    return XrayPulsar(file_stem(path), mass, radius, weights)


def load_pulsars(radio: Sequence[str], xray: Sequence[Path]) -> list[Pulsar]:
    pulsars: list[Pulsar] = [*map(radio_pulsar, radio), *map(xray_pulsar, xray)]
    seen: dict[str, str] = {}
    for pulsar in pulsars:
        if (identity := _identity(pulsar.name)) in seen:
            reason = " Its NICER samples already hold its radio mass." if identity == "J0740" else ""
            raise TidingsError(f"{seen[identity]} and {pulsar.name} are one pulsar, which may enter only once.{reason}")
        seen[identity] = pulsar.name
    return pulsars
