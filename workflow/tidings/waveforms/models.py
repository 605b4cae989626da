"""From a name, or from settings, to a `Waveform`."""

from tidings.errors import TidingsError
from tidings.settings import DEFAULT_APPROXIMANT, LAL_APPROXIMANTS, WaveformSettings
from tidings.waveforms.taylorf2 import TaylorF2
from tidings.waveforms.waveform import MODELS, Waveform


def waveform_named(name: str, guide: TaylorF2) -> Waveform:
    """LAL's models take only the eccentricity's frequency from `guide`."""
    if name in LAL_APPROXIMANTS:
        from tidings.waveforms.lal import LalWaveform, guide_of  # LAL is slow to import

        return LalWaveform(guide_of(name, guide.eccentricity_frequency), name)
    if name not in MODELS:
        raise TidingsError(f"This Tidings has no compiled waveform '{name}'.")
    return MODELS[name](guide)


def waveform_of(settings: WaveformSettings, has_negative_tides: bool = False, name: str | None = None) -> Waveform:
    """The settings' waveform, or the one that is named. The default stands in for one that only `engine: bilby` has.

    No relation gives a spin quadrupole for a negative Λ, so where the tides can be negative they are a black hole's.
    """
    love = settings.quadrupoles == "love" or (settings.quadrupoles == "auto" and not has_negative_tides)
    guide = TaylorF2(settings.tidal_order, settings.eccentricity_frequency, love)
    return waveform_named(name or (settings.approximant if settings.is_compiled else DEFAULT_APPROXIMANT), guide)
