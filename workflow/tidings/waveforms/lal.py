"""LAL's waveforms as Bilby's source models, on a sequence of frequencies. The `bilby` engine uses them."""

import inspect
from collections.abc import Callable
from typing import Any

import bilby
import lal
import lalsimulation as lalsim
import numpy as np

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.waveforms.taylorf2 import TaylorF2

_STOCK = bilby.gw.source.binary_neutron_star_frequency_sequence
# M f, in geometric units. Every binary has merged by here, and the phenomenological models reach to 0.2.
_PAST_MERGER = 0.1


def through_merger(frequency_array: Array, **arguments: Any) -> dict[str, Array]:
    """Bilby's source model for neutron stars, on a sequence that always ends past the merger.

    LAL's IMRPhenomX models with tides put their time origin at the merger, or at the last frequency asked for if that
    is lower. A multiband likelihood and a full grid would then disagree on the time.
    """
    f = arguments["frequencies"]
    end = _PAST_MERGER / ((arguments["mass_1"] + arguments["mass_2"]) * lal.MTSUN_SI)
    polarizations = _STOCK(frequency_array, **arguments | {"frequencies": np.append(f, end) if f[-1] < end else f})
    return {mode: strain[: len(f)] for mode, strain in polarizations.items()}


through_merger.__signature__ = inspect.signature(_STOCK)  # type: ignore[attr-defined]  # where Bilby finds the parameters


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
    is_beyond_bilby = is_eccentric or not guide.love_quadrupoles
    if approximant.lower() != "taylorf2":
        if is_beyond_bilby:
            raise TidingsError(
                f"{approximant} takes neither eccentricity nor a negative Λ. Use TaylorF2, or a circular prior "
                "on lambda_1 and lambda_2."
            )
        return through_merger, {"waveform_approximant": approximant, "reference_frequency": 20.0}
    if is_beyond_bilby:
        return lal_taylorf2, {"model": [float(value) for value in guide]}
    order = int(2 * guide.tidal_order)
    return _STOCK, {"waveform_approximant": "TaylorF2", "reference_frequency": 0.0, "pn_tidal_order": order}
