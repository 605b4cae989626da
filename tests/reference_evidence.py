"""The evidence of the fiducial source by Laplace's method, from LAL's waveforms on a plain frequency grid."""

from pathlib import Path

import bilby
import lal
import lalsimulation as lalsim
import numpy as np
from scipy.optimize import minimize
from scipy.special import i0e

from tidings.eos.sources import load_family

STEP = 1 / 16  # Hz
ISCO = 1 / (6**1.5 * np.pi * 3 * lal.MTSUN_SI)
BINS = np.arange(20 / STEP, ISCO / STEP).astype(int)


def waveform(masses, eos, eccentricity=0):
    options = lal.CreateDict()
    tides = load_family(eos).deformability(np.array(masses))
    lalsim.SimInspiralWaveformParamsInsertTidalLambda1(options, tides[0])
    lalsim.SimInspiralWaveformParamsInsertTidalLambda2(options, tides[1])
    lalsim.SimInspiralWaveformParamsInsertPNTidalOrder(options, 12)
    lalsim.SimInspiralWaveformParamsInsertEccentricityFreq(options, 20)
    model = lalsim.TaylorF2Ecc if eccentricity else lalsim.TaylorF2
    source = [*lal.MSUN_SI * np.array(masses), *[0] * 6, 1e24, 0, 0, 0, eccentricity, 0]
    return lalsim.SimInspiralChooseFDWaveform(*source, STEP, 20, 1500, 20, options, model)[0].data.data[BINS]


def laplace_evidence(eos, snr, eccentricity):
    """ln Z, up to a constant, over chirp mass, mass ratio and time."""
    frequencies, asd = np.loadtxt(Path(bilby.gw.detector.__file__).parent / "noise_curves/aLIGO_O4_high_asd.txt").T
    signal, weights = waveform((2, 1), "APR4_EPP", eccentricity), 1 / np.interp(STEP * BINS, frequencies, asd**2)
    weights[0] /= 2  # the trapezoid rule, since the result is sensitive to the band's ends
    weights *= snr**2 / (np.abs(signal) ** 2 @ weights)

    def cost(x):
        chirp_mass, q, time = 1.2171 + 1e-5 * x[0], 0.534 + 1e-3 * x[1], 1e-5 * x[2]
        heavier = chirp_mass * (1 + q) ** 0.2 / q**0.6
        template = waveform((heavier, q * heavier), eos) * np.exp(-2j * np.pi * STEP * BINS * time)
        overlap = np.abs(signal * template.conj() @ weights)
        return np.abs(template) ** 2 @ weights / 2 - np.log(i0e(overlap)) - overlap - np.log(heavier**2 / chirp_mass)

    starts = ([2, 0, time] + 3 * np.eye(4, 3) for time in (-60, 0, 60))
    peak = min(
        (minimize(cost, s[0], method="Nelder-Mead", options={"initial_simplex": s}) for s in starts),
        key=lambda r: r.fun,
    )
    x, steps = peak.x, 0.1 * np.eye(3)
    hessian = [[cost(x + i + j) - cost(x + i - j) - cost(x - i + j) + cost(x - i - j) for i in steps] for j in steps]
    return -peak.fun - np.linalg.slogdet(hessian)[1] / 2
