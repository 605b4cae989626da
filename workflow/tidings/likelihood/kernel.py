"""The compiled sums of relative binning (see `binning`): one sine and cosine for each node and time of arrival."""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.detectors.network import Network, fill_antenna, fill_response
from tidings.jit import formula, kernel
from tidings.waveforms.parameters import at
from tidings.waveforms.waveform import WaveformAtNodes, fill, set_guide

_ASYMPTOTIC = 25  # from here on, five terms of I₀'s asymptotic series are good to 1e-7
_SAME_TIME = 1e-9  # seconds


class Nodes(NamedTuple):
    """`SummaryData` laid out for the kernel. The last three are room for the source in hand."""

    waveform: WaveformAtNodes
    network: Network
    weights: Array  # (detectors, 3, nodes): the real and imaginary parts of those of ⟨d|h⟩, and those of ⟨h|h⟩
    origins: Array  # (detectors,)
    antenna: Array  # (detectors, 3)
    response: Array  # (detectors,)
    signal: Array  # (2, nodes)


@formula
def cos_sin(turns: float) -> tuple[float, float]:
    """Good to 1e-9. Unlike the math library's, these polynomials vectorize."""
    x = np.pi * (turns - np.rint(turns))  # half the angle, within ± π/2
    y = x * x
    s = 1 / 362880 + y * (-1 / 39916800 + y * (1 / 6227020800))
    s = x * (1 + y * (-1 / 6 + y * (1 / 120 + y * (-1 / 5040 + y * s))))
    c = 1 / 40320 + y * (-1 / 3628800 + y * (1 / 479001600 - y * (1 / 87178291200)))
    c = 1 + y * (-1 / 2 + y * (1 / 24 + y * (-1 / 720 + y * c)))
    return c * c - s * s, 2 * s * c


@formula
def ln_bessel_i0(x: float) -> float:
    """ln I₀(x), by the series of Abramowitz and Stegun, 9.7.1 and 9.6.12."""
    if x > _ASYMPTOTIC:
        y = 1 / x
        series = 1 + y * (1 / 8 + y * (9 / 128 + y * (75 / 1024 + y * (3675 / 32768))))
        return x + 0.5 * np.log(series * series * y / (2 * np.pi))
    total = term = 1.0
    for k in range(1, 10 + int(x)):
        term *= x * x / (4 * k * k)
        total += term
    return np.log(total)


@formula
def inner_products(nodes: Nodes, point: Array) -> tuple[complex, float]:
    """⟨d|h⟩ at zero orbital phase and ⟨h|h⟩, once the waveform, antenna and response of `point` are filled in."""
    f, amplitude, phase = nodes.waveform.frequencies, nodes.waveform.amplitude, nodes.waveform.phase
    weights, signal = nodes.weights, nodes.signal
    overlap, norm, last_lag = 0j, 0.0, np.inf
    for k in range(len(weights)):
        lag = point[at.time] + nodes.antenna[k, 2] - nodes.origins[k]
        if abs(lag - last_lag) > _SAME_TIME:  # under a fixed sky, all detectors share one lag
            for n in range(len(f)):
                c, s = cos_sin(phase[n] * (0.5 / np.pi) + lag * f[n])
                signal[0, n], signal[1, n] = amplitude[n] * c, amplitude[n] * s
            last_lag = lag
        real = imaginary = power = 0.0
        for n in range(len(f)):
            real += weights[k, 0, n] * signal[0, n] + weights[k, 1, n] * signal[1, n]
            imaginary += weights[k, 1, n] * signal[0, n] - weights[k, 0, n] * signal[1, n]
            power += weights[k, 2, n] * amplitude[n] * amplitude[n]
        response = nodes.response[k]
        overlap += response * complex(real, imaginary)
        norm += (response.real**2 + response.imag**2) * power
    scale = 1 / point[at.luminosity_distance]
    return scale * overlap, scale * scale * norm


@kernel
def correlate(nodes: Nodes, points: Array, emitted: Array, overlaps: Array, norms: Array) -> None:
    """Write the inner products of each point. Unless `emitted` is empty, it gives their amplitudes and phases."""
    for i in range(len(points)):
        point = points[i]
        if len(emitted):
            for n in range(emitted.shape[2]):
                nodes.waveform.amplitude[n], nodes.waveform.phase[n] = emitted[0, i, n], emitted[1, i, n]
        else:
            set_guide(nodes.waveform, point)
            fill(nodes.waveform, point)
        fill_antenna(nodes.antenna, nodes.network, point[at.ra], point[at.sin_dec], point[at.time])
        fill_response(nodes.response, nodes.antenna, point[at.cos_theta_jn], point[at.psi])
        overlaps[i], norms[i] = inner_products(nodes, point)
