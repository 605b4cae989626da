"""LAL's waveforms as Bilby's source models, on a sequence of frequencies. The `bilby` engine uses them."""

from collections.abc import Callable
from typing import Any

import bilby
import lal
import lalsimulation as lalsim
import numpy as np

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.waveforms.taylorf2 import TaylorF2


def lal_taylorf2(
    frequency_array: Array,
    mass_1: float,
    mass_2: float,
    chi_1: float,
    chi_2: float,
    lambda_1: float,
    lambda_2: float,
    eccentricity: float,
    luminosity_distance: float,
    theta_jn: float,
    phase: float,
    **options: Any,
) -> dict[str, Array]:
    """A Bilby source model for LAL's TaylorF2Ecc: Bilby has none with both tides and eccentricity, or a negative Λ."""
    model, settings = TaylorF2(*options["model"]), lal.CreateDict()
    lalsim.SimInspiralWaveformParamsInsertPNTidalOrder(settings, int(2 * model.tidal_order))
    lalsim.SimInspiralWaveformParamsInsertEccentricityFreq(settings, model.eccentricity_frequency)
    lal.DictInsertREAL8Value(settings, "lambda1", lambda_1)
    lal.DictInsertREAL8Value(settings, "lambda2", lambda_2)
    if model.love_quadrupoles:
        lalsim.SimInspiralSetQuadMonParamsFromLambdas(settings)
    frequencies = lal.CreateREAL8Vector(len(options["frequencies"]))
    frequencies.data = options["frequencies"]
    strain = lalsim.SimInspiralTaylorF2CoreEcc(
        frequencies, phase, mass_1 * lal.MSUN_SI, mass_2 * lal.MSUN_SI, 0.0, 0.0, luminosity_distance * 1e6 * lal.PC_SI,
        eccentricity, settings, lalsim.SimInspiralTaylorF2AlignedPhasing(mass_1, mass_2, chi_1, chi_2, settings),
    ).data.data  # fmt: skip
    return {"plus": strain * (1 + np.cos(theta_jn) ** 2) / 2, "cross": -1j * np.cos(theta_jn) * strain}


def source_model(approximant: str, guide: TaylorF2, is_eccentric: bool) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The source model that follows our conventions, and its arguments."""
    stock = bilby.gw.source.binary_neutron_star_frequency_sequence
    is_beyond_bilby = is_eccentric or not guide.love_quadrupoles
    if approximant.lower() != "taylorf2":
        if is_beyond_bilby:
            raise TidingsError(
                f"{approximant} takes neither eccentricity nor a negative Λ. Use TaylorF2, or a circular prior "
                "on lambda_1 and lambda_2."
            )
        return stock, {"waveform_approximant": approximant, "reference_frequency": 20.0}
    if is_beyond_bilby:
        return lal_taylorf2, {"model": [float(value) for value in guide]}
    order = int(2 * guide.tidal_order)
    return stock, {"waveform_approximant": "TaylorF2", "reference_frequency": 0.0, "pn_tidal_order": order}
