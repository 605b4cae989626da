"""The geometry of a detector network, and its response to a source.

A detector with the tensor D sees F+ = D : e+ and F× = D : e× of the two polarizations (Anderson et al. 2001, PRD 63,
042003, appendix B). For the dominant mode of a binary inclined by ι, it records the face-on waveform times

    F = F+ (1 + cos² ι) / 2 − i F× cos ι,

delayed by the light's travel from the geocentre. The Earth is held where it is at the merger, and the arms are short.
"""

from typing import NamedTuple

import numpy as np

from tidings.arrays import Array, Numeric
from tidings.jit import formula
from tidings.waveforms.parameters import at

SIDEREAL_RATE = 7.292115855e-5  # rad/s
LIGHT_CROSSING = 0.043  # of the Earth, in seconds


class Network(NamedTuple):
    tensors: Array  # (detectors, 3, 3)
    vertices: Array  # (detectors, 3), in light seconds
    sidereal_angle: float  # at Greenwich, at the epoch from which times are counted


@formula
def fill_antenna(out: Array, network: Network, ra: Numeric, sin_dec: Numeric, time: float) -> None:
    """Write each detector's (F+, F×) at ψ = 0 and its delay from the geocentre into out[detector]."""
    longitude = ra - network.sidereal_angle - SIDEREAL_RATE * time
    c, s = np.cos(longitude), np.sin(longitude)
    cos_dec = np.sqrt(1 - sin_dec * sin_dec)
    south, east, up = (c * sin_dec, s * sin_dec, -cos_dec), (-s, c, 0.0), (c * cos_dec, s * cos_dec, sin_dec)
    for k in range(len(out)):
        plus = cross = delay = 0.0
        for i in range(3):
            delay -= up[i] * network.vertices[k, i]
            for j in range(3):
                plus += network.tensors[k, i, j] * (east[i] * east[j] - south[i] * south[j])
                cross += network.tensors[k, i, j] * 2 * south[i] * east[j]
        out[k, 0] = plus
        out[k, 1] = cross
        out[k, 2] = delay


@formula
def fill_response(out: Array, antenna: Array, cos_theta_jn: Numeric, psi: Numeric) -> None:
    """Write the complex factor by which each detector sees the face-on waveform into out[detector]."""
    c, s = np.cos(2 * psi), np.sin(2 * psi)
    for k in range(len(out)):
        plus = antenna[k, 0] * c + antenna[k, 1] * s
        cross = antenna[k, 1] * c - antenna[k, 0] * s
        out[k] = plus * (1 + cos_theta_jn * cos_theta_jn) / 2 - 1j * (cross * cos_theta_jn)


def project(
    network: Network, ra: Numeric, sin_dec: Numeric, cos_theta_jn: Numeric, psi: Numeric, time: float = 0.0
) -> tuple[Array, Array]:
    """Each detector's complex response and its delay from the geocentre, of shape (detectors, *sources)."""
    antenna = np.empty((len(network.tensors), 3, *np.shape(ra)))
    response = np.empty((len(antenna), *np.shape(ra)), complex)
    fill_antenna(antenna, network, ra, sin_dec, time)
    fill_response(response, antenna, cos_theta_jn, psi)
    return response, antenna[:, 2]


def response_to(network: Network, point: Array) -> tuple[Array, Array]:
    """Each detector's factor F / distance for the source at `point`, and its time of arrival from the epoch."""
    response, delays = project(network, *point[[at.ra, at.sin_dec, at.cos_theta_jn, at.psi, at.time]])
    return response / point[at.luminosity_distance], point[at.time] + delays
