"""The one interface to what a source emits: an amplitude and a phase at any frequency nodes.

    h(f) = A(f) exp(−i Ψ(f)),    for a source that is face-on and overhead at 1 Mpc, and merges at time 0.

Every waveform is written as TaylorF2, its guide, times a departure from it. The guide gives searches and samplers their
coordinates, and adds eccentricity to any model. Injections, the likelihood, Fisher matrices and forecasts see only
A and Ψ. To add a model, subclass `Waveform`, name it, and give its `departure`; tests/waveforms/test_toy.py has one.
A model that cannot be compiled, as LAL's, has an emulator for its departure, and gives its true values by `exact`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tidings.arrays import Array
from tidings.jit import call_method, formula, kernel
from tidings.settings import COMPILED_APPROXIMANTS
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


def unwrapped(frequencies: Array, exact: Array, emulated_phase: Array) -> Array:
    """An exact phase less its emulator's, without whole turns. Little but a shift in time parts the two.

    The first two nodes show that shift. Where the signal has ended, it is all that is left.
    """
    turns = (exact[1] - emulated_phase) / (2 * np.pi)
    first, step = turns[..., :1], turns[..., 1:2] - turns[..., :1]
    line = first + (step - np.rint(step)) * ((frequencies - frequencies[0]) / (frequencies[1] - frequencies[0]))
    return 2 * np.pi * np.where(exact[0] == 0, line, turns - np.rint(turns - line))


@dataclass(frozen=True)
class Waveform:
    """TaylorF2 itself, and the base of every other model. A subclass is known to the settings by its `name`."""

    guide: TaylorF2
    name = "TaylorF2"
    is_emulated = False  # `emit` and compiled code only approximate the model, and have their own origin of time
    keeps_time = False  # they follow the model's origin after all: see `timed`

    def __init_subclass__(cls) -> None:
        if not cls.is_emulated:
            COMPILED_APPROXIMANTS.append(cls.name)
            MODELS[cls.name] = cls

    @property
    def has_black_hole(self) -> bool:
        """Whether the model gives star 1 no tides."""
        return False

    @property
    def most_tides(self) -> float | None:
        """The greatest Λ that the model takes."""
        return None

    def departure(self, frequencies: Array) -> Any:
        """What turns the guide into this model at these nodes.

        That is a named tuple whose method `apply(self, point, amplitude, phase)` multiplies each node's amplitude and
        adds to its phase. Numba compiles the method, which may allocate nothing. An empty tuple changes nothing.
        """
        return ()

    def end_frequency(self, points: Array) -> Array:
        """Where the band of each source ends, in Hz."""
        return binary.isco_frequency(points[:, at.total_mass])

    def faults(self, points: Array) -> dict[str, Array]:
        """Each reason why the model cannot make a source, and the points to which it applies."""
        return {}

    def near(self, points: Array) -> Self:
        """The same model, with its emulator fitted to these points."""
        return self

    def timed(self) -> Self:
        """The same model, with an emulator that follows its origin of time as well as it can."""
        return self

    def at(self, frequencies: Array) -> WaveformAtNodes:
        """The waveform for compiled code, with room for one source."""
        f = np.require(frequencies, float, ["C", "W"])
        tables = self.guide, self.departure(f), f, taylorf2.basis(f), taylorf2.envelope(f)
        return WaveformAtNodes(*tables, np.empty(TERMS), np.empty(len(f)), np.empty(len(f)))

    def emit(self, frequencies: Array, points: Array) -> Array:
        """As the function `emit`, on a grid of any length."""
        return np.concatenate([emit(self.at(piece), points) for piece in taylorf2.pieces(frequencies)], axis=-1)

    def exact(self, frequencies: Array, points: Array) -> Array:
        """As `emit`, from the model itself and at rising frequencies. The phase may be off by whole turns."""
        return self.emit(frequencies, points)

    def slopes(self, frequencies: Array, sources: Mapping[str, Array], names: list[str]) -> tuple[Array, Array | None]:
        """∂Ψ/∂θ and ∂ ln A/∂θ of circular sources for each named parameter θ, of shape (sources, names, nodes).

        The second leaves out what is the same at all frequencies, and is None if that is all. The guide's slopes come
        from complex steps (Squire and Trapp 1998), exact to rounding, since a Fisher matrix may be nearly singular.
        """

        def moved(steps: Array) -> Array:
            p = {name: np.repeat(values, len(names)) for name, values in sources.items()}
            p |= {name: p[name] + (steps * np.equal(names, name)).ravel() for name in names}
            if self.has_black_hole:  # all of Λ̃ is star 2's
                b = binary.tilde_weights(binary.mass_ratio(p["symmetric_mass_ratio"]))[1]
                p |= {"lambda_1": 0 * b, "lambda_2": p["lambda_tilde"] / b}
            return to_points(p | UNPLACED)

        values = np.transpose([sources[name] for name in names])
        shape = (*values.shape, len(frequencies))
        coefficients = taylorf2.slopes(self.guide, moved(np.full(values.shape, taylorf2.STEP)))[:, :CIRCULAR_TERMS]
        phase = (coefficients @ taylorf2.basis(frequencies)[:CIRCULAR_TERMS]).reshape(shape)
        if not self.departure(frequencies):
            return phase, None
        steps, guide = _DIFFERENCE * np.maximum(np.abs(values), 0.1), Waveform(self.guide)
        ends = np.array([moved(steps), moved(-steps)])
        if self.is_emulated:  # LAL takes no negative Λ, so both ends move up together
            ends[..., [at.lambda_1, at.lambda_2]] -= ends[..., [at.lambda_1, at.lambda_2]].min(0).clip(max=0)
        whole, guided = (one.exact(frequencies, np.concatenate(ends)) for one in (self, guide))
        up, down = (whole[0] / guided[0] * np.exp(-1j * (whole[1] - guided[1]))).reshape(2, *shape)
        of_amplitude = 2 * (np.abs(up) - np.abs(down)) / (np.abs(up) + np.abs(down) + 1e-300)
        of_phase = np.angle(down * up.conj() * np.exp(-1j * np.angle(down * up.conj())[..., :1]) + 1e-300)
        return phase + of_phase / (2 * steps[..., None]), of_amplitude / (2 * steps[..., None])


MODELS = {Waveform.name: Waveform}
