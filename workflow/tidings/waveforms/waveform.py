"""The one interface to what a source emits: an amplitude and a phase at any frequency nodes.

    h(f) = A(f) exp(−i Ψ(f)),    for a source that is face-on and overhead at 1 Mpc, and merges at time 0.

Every waveform is written as TaylorF2, its guide, times a departure from it. The guide gives searches and samplers their
coordinates, and adds eccentricity to any model. Injections, the likelihood, Fisher matrices and forecasts see only
A and Ψ. To add a model, subclass `Waveform`, name it, and give its `departure`; tests/waveforms/test_toy.py has one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.errors import TidingsError
from tidings.jit import call_method, formula, kernel
from tidings.settings import COMPILED_APPROXIMANTS, WaveformSettings
from tidings.waveforms import binary, taylorf2
from tidings.waveforms.parameters import UNPLACED, at, to_points
from tidings.waveforms.taylorf2 import CIRCULAR_TERMS, TERMS, TaylorF2

# A departure's slopes are central differences over this share of a parameter's size: the cube root of rounding.
_DIFFERENCE = 5e-6
_apply = call_method("apply")


class WaveformAtNodes(NamedTuple):
    """A waveform as compiled code takes it. `set_guide` and `fill` write the last three."""

    guide: TaylorF2
    departure: Any
    frequencies: Array  # (nodes,)
    basis: Array  # (TERMS, nodes), of the guide's phase
    envelope: Array  # (nodes,), of the guide's amplitude
    coefficients: Array  # (TERMS,)
    amplitude: Array  # (nodes,)
    phase: Array


@formula
def set_guide(waveform: WaveformAtNodes, point: Array) -> None:
    """The first half of `fill`, apart because the samplers' coordinates need it alone."""
    spinning = point[at.chi_1] != 0 or point[at.chi_2] != 0
    taylorf2.fill_coefficients(waveform.coefficients, waveform.guide, point, spinning, point[at.eccentricity] != 0)


@formula
def fill(waveform: WaveformAtNodes, point: Array) -> None:
    """Write the amplitude and the phase of the point that `set_guide` was last given."""
    coefficients, basis, phase = waveform.coefficients, waveform.basis, waveform.phase
    scale = taylorf2.amplitude(point[at.chirp_mass])
    for n in range(len(phase)):
        total = 0.0
        for k in range(CIRCULAR_TERMS):
            total += coefficients[k] * basis[k, n]
        phase[n] = total
    if point[at.eccentricity] != 0:
        for n in range(len(phase)):
            total = 0.0
            for k in range(CIRCULAR_TERMS, TERMS):
                total += coefficients[k] * basis[k, n]
            phase[n] += total
    for n in range(len(phase)):
        waveform.amplitude[n] = scale * waveform.envelope[n]
    _apply(waveform.departure, point, waveform.amplitude, phase)


@kernel
def _emit(waveform: WaveformAtNodes, points: Array, out: Array) -> None:
    for i in range(len(points)):
        set_guide(waveform, points[i])
        fill(waveform, points[i])
        for n in range(len(waveform.phase)):
            out[0, i, n], out[1, i, n] = waveform.amplitude[n], waveform.phase[n]


def emit(waveform: WaveformAtNodes, points: Array) -> Array:
    """The amplitudes and the phases, of shape (2, nodes) for one point and (2, points, nodes) for several."""
    rows = np.require(np.atleast_2d(points), float, ["C", "W"])
    out = np.empty((2, len(rows), len(waveform.frequencies)))
    _emit(waveform, rows, out)
    return out[:, 0] if points.ndim == 1 else out


@dataclass(frozen=True)
class Waveform:
    """TaylorF2 itself, and the base of every other model. A subclass is known to the settings by its `name`."""

    name: ClassVar[str] = "TaylorF2"
    guide: TaylorF2

    def __init_subclass__(cls) -> None:
        COMPILED_APPROXIMANTS.add(cls.name.lower())
        _MODELS[cls.name.lower()] = cls

    def departure(self, frequencies: Array) -> Any:
        """What turns the guide into this model at these nodes.

        That is a named tuple whose method `apply(self, point, amplitude, phase)` multiplies each node's amplitude and
        adds to its phase. Numba compiles the method, which may allocate nothing. An empty tuple changes nothing.
        """
        return ()

    def end_frequency(self, total_mass: Numeric) -> Numeric:
        """Where the band of a source ends, in Hz."""
        return binary.isco_frequency(total_mass)

    def at(self, frequencies: Array) -> WaveformAtNodes:
        """The waveform for compiled code, with room for one source."""
        f = np.require(frequencies, float, ["C", "W"])
        tables = self.guide, self.departure(f), f, taylorf2.basis(f), taylorf2.envelope(f)
        return WaveformAtNodes(*tables, np.empty(TERMS), np.empty(len(f)), np.empty(len(f)))

    def emit(self, frequencies: Array, points: Array) -> Array:
        """As the function `emit`, on a grid of any length."""
        return np.concatenate([emit(self.at(piece), points) for piece in taylorf2.pieces(frequencies)], axis=-1)

    def slopes(self, frequencies: Array, sources: Mapping[str, Array], names: list[str]) -> tuple[Array, Array | None]:
        """∂Ψ/∂θ and ∂ ln A/∂θ of circular sources for each named parameter θ, of shape (sources, names, nodes).

        The second leaves out what is the same at all frequencies, and is None if that is all. The guide's slopes come
        from complex steps (Squire and Trapp 1998), exact to rounding, since a Fisher matrix may be nearly singular.
        """

        def moved(steps: Array) -> Array:
            p = {name: np.repeat(values, len(names)) for name, values in sources.items()}
            p |= {name: p[name] + (steps * np.equal(names, name)).ravel() for name in names}
            return to_points(p | UNPLACED)

        values = np.transpose([sources[name] for name in names])
        shape = (*values.shape, len(frequencies))
        coefficients = taylorf2.slopes(self.guide, moved(np.full(values.shape, taylorf2.STEP)))[:, :CIRCULAR_TERMS]
        phase = (coefficients @ taylorf2.basis(frequencies)[:CIRCULAR_TERMS]).reshape(shape)
        if not self.departure(frequencies):
            return phase, None
        steps, guide = _DIFFERENCE * np.maximum(np.abs(values), 0.1), Waveform(self.guide)
        ends = np.vstack([moved(steps), moved(-steps)])
        whole, guided = self.emit(frequencies, ends), guide.emit(frequencies, ends)
        departures = np.reshape([np.log(whole[0] / guided[0]), whole[1] - guided[1]], (2, 2, *shape))
        of_amplitude, of_phase = (departures[:, 0] - departures[:, 1]) / (2 * steps[..., None])
        return phase + of_phase, of_amplitude


_MODELS = {Waveform.name.lower(): Waveform}


def waveform_named(name: str, guide: TaylorF2) -> Waveform:
    if name.lower() not in _MODELS:
        raise TidingsError(f"This Tidings has no compiled waveform '{name}'.")
    return _MODELS[name.lower()](guide)


def waveform_of(settings: WaveformSettings, has_negative_tides: bool = False) -> Waveform:
    """The settings' waveform; or its guide, for an approximant that only LAL can make.

    No relation gives a spin quadrupole for a negative Λ, so where the tides can be negative they are a black hole's.
    """
    love = settings.quadrupoles == "love" or (settings.quadrupoles == "auto" and not has_negative_tides)
    guide = TaylorF2(settings.tidal_order, settings.eccentricity_frequency, love)
    return waveform_named(settings.approximant, guide) if settings.is_compiled else Waveform(guide)
