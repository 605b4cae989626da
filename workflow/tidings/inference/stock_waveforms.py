"""LAL's waveforms as Bilby's source models, on a sequence of frequencies. The `bilby` engine uses them."""

from collections.abc import Callable
from typing import Any

import bilby
import lal
import lalsimulation as lalsim
import numpy as np

from tidings.arrays import Array
from tidings.waveforms.lal import REFERENCE_FREQUENCY, through_merger
from tidings.waveforms.taylorf2 import TaylorF2

_STOCK = bilby.gw.source.binary_neutron_star_frequency_sequence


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


def lal_model(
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
    """Bilby's source model for neutron stars, on a sequence that reaches past the merger, with TaylorF2Ecc's phase.

    A multiband likelihood and a full grid would otherwise disagree on the time.
    """
    name, stars = options["waveform_approximant"], (mass_1, mass_2, chi_1, chi_2, lambda_1, lambda_2)
    sequence, wanted = through_merger(options["frequencies"], mass_1 + mass_2)
    polarizations = _STOCK(
        frequency_array, mass_1, mass_2, luminosity_distance, a_1=abs(chi_1), tilt_1=np.pi * (chi_1 < 0), phi_12=0.0,
        a_2=abs(chi_2), tilt_2=np.pi * (chi_2 < 0), phi_jl=0.0, lambda_1=lambda_1, lambda_2=lambda_2, theta_jn=theta_jn,
        phase=phase, frequencies=sequence, waveform_approximant=name, reference_frequency=REFERENCE_FREQUENCY,
    )  # fmt: skip
    factor = np.ones(1)
    if eccentricity:
        eccentric, circular = (
            lal_taylorf2(frequency_array, *stars, e, 1, 0, 0, **options)["plus"] for e in (eccentricity, 0)
        )
        factor = eccentric / circular
    beyond = len(options["frequencies"]) - len(sequence[wanted])
    return {mode: np.pad(strain[wanted], (0, beyond)) * factor for mode, strain in polarizations.items()}


def source_model(approximant: str, guide: TaylorF2, is_eccentric: bool) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The source model that follows our conventions, and its arguments."""
    model = {"model": [float(value) for value in guide]}
    if approximant != "TaylorF2":
        return lal_model, model | {"waveform_approximant": approximant}
    if is_eccentric or not guide.love_quadrupoles:
        return lal_taylorf2, model
    order = int(2 * guide.tidal_order)
    return _STOCK, {"waveform_approximant": "TaylorF2", "reference_frequency": 0.0, "pn_tidal_order": order}
