"""LAL's tidal models with aligned spins: called for exact values, and emulated for compiled code (see `emulator`).

- IMRPhenomXAS_NRTidalv3: Abac et al. 2024 (arXiv:2311.07456), on Pratten et al. 2020 (arXiv:2001.11412);
- IMRPhenomXAS_NRTidalv2: Colleoni et al. 2023 (arXiv:2311.15978);
- IMRPhenomD_NRTidalv2 and IMRPhenomD_NRTidal: Dietrich et al. 2019 (arXiv:1905.06011 and 1804.02235);
- IMRPhenomNSBH, in which star 1 is a black hole: Thompson et al. 2020 (arXiv:2002.08383).

Eccentricity adds the guide's eccentric phase to each. In the same way, the guide's tidal phase continues IMRPhenomNSBH
past its greatest Λ, which a stiff equation of state gives a light star.
"""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import lal
import lalsimulation as lalsim
import numpy as np

from tidings.arrays import Array
from tidings.constants import SOLAR_TIME
from tidings.errors import TidingsError
from tidings.waveforms.emulator import MOST_TIDES, Emulator, Fit, broad_points
from tidings.waveforms.parameters import at, circular
from tidings.waveforms.taylorf2 import TaylorF2
from tidings.waveforms.waveform import Waveform

REFERENCE_FREQUENCY = 20.0  # Hz, at which the orbital phase is given
_NSBH = "IMRPhenomNSBH"
_NSBH_MOST_MASS, _NSBH_MOST_TIDES, _NSBH_LEAST_RATIO = 3.0, 5000.0, 0.01
_NSBH_LIMITS = f"{_NSBH} takes a neutron star of up to 3 M☉ (in the detector frame), and q from 0.01"
_WITHOUT_QUADRUPOLES = "IMRPhenomD_NRTidal"
_ROUNDING = 1e-9
_PAST_END = 1.2  # of the frequency at which the emulator has a signal end, which is 5 to 15 % too low


def through_merger(frequencies: Array, total_mass: float) -> tuple[Array, slice]:
    """A sequence from well before the merger to M f = 0.2, and where in it the rising frequencies up to there lie.

    Its end gives a model the same origin of time on every sequence. IMRPhenomX puts the origin at the merger, or at the
    last frequency if that is lower. IMRPhenomNSBH always takes it from the last frequency, for which this is LAL's own
    default. And LAL crashes on some sequences that end far higher, or that start after the merger.
    """
    early, last = 0.001 / (total_mass * SOLAR_TIME), 0.2 / (total_mass * SOLAR_TIME)
    first = [early] if frequencies[0] > early else []
    return np.concatenate([first, frequencies[: frequencies.searchsorted(last)], [last]]), slice(len(first), -1)


def strain(name: str, frequencies: Array, points: Array) -> Array:
    """LAL's h(f) of circular sources, face-on at 1 Mpc and at zero phase: shape (points, frequencies)."""
    approximant, out = getattr(lalsim, name), np.zeros((len(points), len(frequencies)), complex)
    sources = points[:, [at.mass_1, at.mass_2, at.chi_1, at.chi_2, at.lambda_1, at.lambda_2]].tolist()
    for row, (mass_1, mass_2, chi_1, chi_2, lambda_1, lambda_2) in zip(out, sources, strict=True):
        sequence, wanted = through_merger(frequencies, mass_1 + mass_2)
        vector, tides = lal.CreateREAL8Vector(len(sequence)), lal.CreateDict()  # new each time, as LAL writes in it
        vector.data = sequence
        lal.DictInsertREAL8Value(tides, "lambda1", max(lambda_1, 0.0))  # rounding may leave one just below
        lal.DictInsertREAL8Value(tides, "lambda2", max(lambda_2, 0.0))
        try:
            h = lalsim.SimInspiralChooseFDWaveformSequence(
                0.0, mass_1 * lal.MSUN_SI, mass_2 * lal.MSUN_SI, 0.0, 0.0, chi_1, 0.0, 0.0, chi_2,
                REFERENCE_FREQUENCY, 1e6 * lal.PC_SI, 0.0, tides, approximant, vector,
            )[0].data.data[wanted]  # fmt: skip
        except RuntimeError as error:
            raise TidingsError(
                f"LAL cannot make {name} for masses of {mass_1:.4g} and {mass_2:.4g} M☉, spins of {chi_1:.3g} and "
                f"{chi_2:.3g}, and Λ of {lambda_1:.4g} and {lambda_2:.4g}. {_NSBH_LIMITS if name == _NSBH else error}."
            ) from error
        row[: len(h)] = h
    return out


def guide_of(name: str, eccentricity_frequency: float) -> TaylorF2:
    """The TaylorF2 that is most like a model."""
    return TaylorF2(7.0, eccentricity_frequency, name != _WITHOUT_QUADRUPOLES)


def _within(name: str, points: Array) -> Array:
    """The nearest sources that LAL makes."""
    points = circular(points)
    if name == _NSBH:
        points[..., [at.lambda_1, at.lambda_2]] = points[..., [at.lambda_1, at.lambda_2]].clip(0, [0, _NSBH_MOST_TIDES])
    return points


def _departure(name: str, frequencies: Array, points: Array) -> Array:
    points = _within(name, points)
    amplitude, phase = Waveform(guide_of(name, 10.0)).emit(frequencies, points)
    return strain(name, frequencies, points) * np.exp(1j * phase) / amplitude


def _range_of(name: str) -> tuple[float, tuple[float, float]]:
    """The least mass ratio, and each star's greatest Λ, over which a model is emulated."""
    return (0.02, (0.0, _NSBH_MOST_TIDES)) if name == _NSBH else (0.08, (MOST_TIDES, MOST_TIDES))


@cache
def _broad_fit(name: str) -> Fit:
    return Fit.to(partial(_departure, name), broad_points(*_range_of(name)))


@dataclass(frozen=True)
class LalWaveform(Waveform):
    """One of LAL's models. `emit` is its emulator, and `exact` is LAL."""

    name: str = ""
    local_fit: Fit | None = None
    keeps_time: bool = False
    is_emulated = True

    @property
    def has_black_hole(self) -> bool:
        return self.name == _NSBH

    @property
    def most_tides(self) -> float | None:
        return _NSBH_MOST_TIDES if self.name == _NSBH else None

    @property
    def fit(self) -> Fit:
        return self.local_fit or _broad_fit(self.name)

    def departure(self, frequencies: Array) -> Emulator:
        return self.fit.at(frequencies, self.keeps_time)

    def end_frequency(self, points: Array) -> Array:
        """Past the merger."""
        return _PAST_END * self.fit.end(points) / (points[:, at.total_mass] * SOLAR_TIME)

    def faults(self, points: Array) -> dict[str, Array]:
        tides, q = points[:, [at.lambda_1, at.lambda_2]], points[:, at.mass_ratio]
        least_ratio, most_tides = _range_of(self.name)
        limits = (
            f"{self.name} takes q from {least_ratio:g} and Λ from 0 to {most_tides[1]:g}; TaylorF2 has no such limits"
        )
        faults = {limits: (q < least_ratio) | (tides.min(1) < -_ROUNDING) | (tides.max(1) > most_tides[1])}
        if self.has_black_hole:
            faults[f"in {self.name} star 1 is a black hole, so Λ1 must be 0"] = tides[:, 0] > _ROUNDING
            faults[_NSBH_LIMITS] = points[:, at.mass_2] > _NSBH_MOST_MASS
        return faults

    def near(self, points: Array) -> Self:
        if self.has_black_hole:  # a cloud may reach past the model's limit
            points = points[points[:, at.mass_ratio] > _NSBH_LEAST_RATIO]
            points[:, at.lambda_1] = 0
        return replace(self, local_fit=self.fit.near(points))

    def timed(self) -> Self:
        return replace(self, keeps_time=True)

    def exact(self, frequencies: Array, points: Array) -> Array:
        within = _within(self.name, points)
        h = strain(self.name, frequencies, np.atleast_2d(within)).reshape(*points.shape[:-1], -1)
        if not np.isfinite(h).all():
            raise TidingsError(f"LAL gives NaN for {self.name}. Narrow the range of masses, spins or tides.")
        phase = -np.angle(h)
        if np.any(within != points):
            guide = Waveform(self.guide)
            phase += guide.emit(frequencies, points)[1] - guide.emit(frequencies, within)[1]
        return np.array([np.abs(h), phase])
