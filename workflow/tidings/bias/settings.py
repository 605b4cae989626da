"""The instrument and the analysis for which a bias is computed."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from tidings.settings import (
    Angle,
    Approximant,
    Declination,
    Detector,
    Detectors,
    Injection,
    Strict,
    WaveformSettings,
    require_compiled,
)

Width = Annotated[float, Field(ge=0, allow_inf_nan=True)]


class Analysis(Strict):
    """The instrument, the waveform and the priors. docs/bias.md gives each key.

    The defaults are the eccentricity paper's, except that e0 is at 10 Hz.
    """

    detectors: Detectors = {"H1": Detector(asd="aLIGO_O4_high_asd.txt")}
    # The direction only weighs the detectors of a network against each other, since each source states its SNR.
    ra: Angle = Injection.model_fields["ra"].default
    dec: Declination = Injection.model_fields["dec"].default
    theta_jn: Angle = 0.0
    psi: Angle = 0.0
    minimum_frequency: Annotated[float, Field(ge=2, le=200)] = 20.0
    waveform: WaveformSettings = WaveformSettings(tidal_order=6)
    injection_approximant: Approximant | None = None  # of the signal; none: the templates'
    # Standard deviations of Gaussian priors. 0 fixes the parameter, and infinity is no prior.
    delta_lambda_tilde_width: Width = 500.0
    spin_width: Width = 0.0
    # Bounds Λ1 and Λ2 in the nonlinear and sampled biases. Default: see `Sources.tidal_bounds`.
    lambda_max: Annotated[float, Field(gt=0)] | None = None

    @field_validator("waveform", mode="before")
    @classmethod
    def _papers_approximant(cls, value: Any) -> Any:
        return {"approximant": "TaylorF2"} | value if isinstance(value, dict) else value

    @property
    def injected_approximant(self) -> str:
        return self.injection_approximant or self.waveform.approximant

    @model_validator(mode="after")
    def _all_honoured(self) -> Self:
        for name in (self.waveform.approximant, self.injected_approximant):
            require_compiled(name, "biases and forecasts are made with")
        for detector in self.detectors.values():
            detector.require_unset(("strain", "calibration"), "on a bias or a forecast")
        return self
