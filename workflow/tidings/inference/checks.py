"""What a run must pass before it samples and after. `bounds` and `residuals` hold the longer tests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from tidings.detectors.glitches import inpaint, require_no_glitch
from tidings.errors import CheckError
from tidings.inference.bounds import require_room
from tidings.inference.likelihood import CompiledLikelihood
from tidings.inference.locate import MEND_SEARCH, LocalLikelihood
from tidings.inference.residuals import require_clean_track, require_coherence
from tidings.likelihood.consistency import excess_chi_squared
from tidings.samplers.prior_file import read_priors
from tidings.settings import Run
from tidings.waveforms.parameters import at

# The share of a signal's power that its best template must follow. Below that, it may be a side lobe or a glitch.
LEAST_SHARE = 0.8
LEAST_SHARE_IF_ECCENTRIC = 0.5  # a circular template is then meant to misfit
_NEAR_THE_CUT = 0.01  # of a prior's range, and of the samples
_EDGE_OF_WINDOW = 1e-3  # seconds


def require_whole_band(run: Run, local: LocalLikelihood) -> None:
    """Refuse a best template that follows only a part of the signal."""
    share = LEAST_SHARE_IF_ECCENTRIC if run.injection and run.injection.eccentricity else LEAST_SHARE
    excess, snr_squared = excess_chi_squared(local.fine, local.peak.point)
    if excess > (1 - share) / share * snr_squared:
        raise CheckError(
            f"The best template (chirp mass {local.peak.point[at.chirp_mass]:.4f} M☉, SNR {snr_squared**0.5:.1f}) "
            f"matches only part of the band (χ² too high by {excess:.0f}): it is a side lobe or a glitch, "
            f"the prior excludes the source, or the signal is too eccentric for a circular template. {MEND_SEARCH}"
        )


def check_data(run: Run, likelihood: CompiledLikelihood, is_real: bool) -> dict[str, float]:
    """Refuse a prior that the data contradict, and real data that the best template does not explain.

    One fault can fail several tests, so all are named. Returns each test's statistic over its threshold.
    """
    data, prior, local = likelihood.data, likelihood.prior, likelihood.local
    tests: dict[str, Callable[[], float]] = {}
    if not run.allow_wrong_prior:
        tests["gain_beyond_prior"] = partial(require_room, prior, local, data.epoch, run.seed)
    if is_real:
        # The template reaches into the holes, where the data no longer have the signal. So it is inpainted too.
        template, holes = likelihood.best_template, [detector.glitches for detector in run.detectors.values()]
        require_no_glitch(residual := inpaint(replace(data, strain=data.strain - template.strain), holes))
        if len(data.names) > 1 and not run.allow_wrong_prior:
            tests["incoherence"] = partial(require_coherence, local, prior.has_free_sky)
        tests["residual_on_track"] = partial(require_clean_track, residual, template, local.peak.point[at.chirp_mass])
    checks, faults = {}, []
    for name, test in tests.items():
        try:
            checks[name] = test()
        except CheckError as fault:
            faults.append(str(fault))
    if faults:
        raise CheckError("\nAlso, perhaps from the same cause: ".join(faults))
    return checks


def check_posterior(run: Run, likelihood: CompiledLikelihood, posterior: pd.DataFrame) -> None:
    """Refuse a posterior that reaches a bound that the user never set, or masses that its model does not cover."""
    given = read_priors(run.prior_file, run.priors)
    for name, table in likelihood.prior.marginals.items():
        ends = ((given[name].minimum, table.low), (given[name].maximum, table.high)) if name in given else ()
        for end in (end for bound, end in ends if np.isinf(bound)):
            if np.mean(np.abs(posterior[name] - end) < _NEAR_THE_CUT * (table.high - table.low)) > _NEAR_THE_CUT:
                raise CheckError(
                    f"The posterior of {name} reaches {end:.4g}, so far into its prior's tail that the prior is cut "
                    "there. Use a wider prior, or state its bounds, as with TruncatedGaussian."
                )
    if "geocent_time" not in given and "geocent_time" not in run.fix:
        offsets = posterior["geocent_time"] - likelihood.data.epoch
        if offsets.abs().max() > run.time_window - _EDGE_OF_WINDOW:
            raise CheckError(
                f"The signal lies {offsets.median():+.3f} s from trigger_time, at the edge of time_window "
                f"(± {run.time_window:g} s). Move the trigger or widen the window."
            )
    if likelihood.prior.family is not None:
        likelihood.prior.family.require_tides(posterior[["mass_1_source", "mass_2_source"]].to_numpy(), "The run")
