"""One run, from its settings to its result file: get the data, find the signal, check, sample, check again, write."""

import hashlib
import json
import logging
import shutil
import time
from pathlib import Path
from typing import Any

import bilby
import numpy as np
from bilby.core.prior import PriorDict

from tidings.detectors.conditioning import read_data
from tidings.detectors.glitches import require_no_glitch
from tidings.detectors.injection import simulate
from tidings.eos.sources import load_family
from tidings.errors import CheckError, TidingsError
from tidings.files import require_new
from tidings.inference.bounds import require_truth_within
from tidings.inference.checks import check_data, check_posterior, require_whole_band
from tidings.inference.explore import MAX_SHORTFALL
from tidings.inference.likelihood import CompiledLikelihood
from tidings.inference.locate import locate
from tidings.inference.plugins import CompiledDynesty, CompiledMCMC
from tidings.inference.record import conventions, provenance, write_result
from tidings.inference.stock import sample_stock
from tidings.samplers.checkpoints import Checkpoint
from tidings.samplers.prior import Prior
from tidings.samplers.prior_file import priors_of, reaches_negative_tides, tabulate
from tidings.settings import Run
from tidings.waveforms.models import waveform_of
from tidings.waveforms.taylorf2 import require_small_eccentricity
from tidings.waveforms.waveform import Waveform

_REPORTED = ("chirp_mass", "mass_ratio", "chi_eff", "lambda_tilde", "eccentricity", "luminosity_distance")
logging.getLogger("bilby").setLevel(logging.WARNING)


def recovery_waveform(run: Run) -> Waveform:
    """A run under one equation of state follows its prior file too, so that its evidence compares with the free one."""
    is_negative = reaches_negative_tides(run)
    if is_negative and run.waveform.quadrupoles == "love" and not run.eos:
        raise TidingsError("This prior reaches negative Λ, so it needs 'quadrupoles: black-hole'.")
    return waveform_of(run.waveform, is_negative)


def _prepare(run: Run) -> tuple[CompiledLikelihood, PriorDict, dict[str, float], dict[str, float]]:
    """As `prepare`, with the figures of its checks. The compiled engine finds the signal, whichever will sample it."""
    waveform = recovery_waveform(run)
    if run.injection:
        data, truth = simulate(run, run.injection, waveform)
    else:
        data, truth = read_data(run), {}
    priors = priors_of(run, truth, data.epoch)
    family = load_family(run.eos) if run.eos else None
    prior = tabulate(
        priors, data.epoch, Prior({}, {}, {}, run.redshift, family, waveform.has_black_hole, waveform.is_emulated)
    )
    if truth and not run.allow_wrong_prior:
        require_truth_within(prior, truth, data, waveform)
    require_small_eccentricity(waveform.guide, prior.bounds("eccentricity")[1], data.frequencies[0])
    rough, is_real = run.chirp_mass or truth["chirp_mass"], run.injection is None
    rng = np.random.default_rng([run.seed, 0])

    def find() -> CompiledLikelihood:
        try:
            located = locate(data, waveform, prior, rough, run.chirp_mass_tolerance, rng, ends_band=is_real)
            likelihood = CompiledLikelihood(prior, *located)
            require_whole_band(run, likelihood.local)
        except CheckError:
            if is_real:
                require_no_glitch(data)  # the likelier cause, if there is one
            raise
        return likelihood

    first = find()
    try:
        return first, priors, truth, check_data(run, first, is_real)
    except CheckError:
        # Now and then annealing ends on a side peak, which fails the checks as bad data or a bad prior would.
        second = find()
        heights = first.local.fine.ln_likelihood(np.array([first.local.peak.point, second.local.peak.point]))
        if heights[1] < heights[0] + MAX_SHORTFALL:
            raise
    return second, priors, truth, check_data(run, second, is_real)


def prepare(run: Run) -> tuple[CompiledLikelihood, PriorDict, dict[str, float]]:
    """Find a run's signal, and give what Bilby needs to sample it.

    Returns:
        A `bilby.Likelihood` that holds near the peak, for `sampler="tidings_mcmc"` or `"tidings_dynesty"`; the run's
        Bilby priors; and the injected parameters, which real data do not have.

    Raises:
        TidingsError: for bad input, for a run that only the `bilby` engine can make, or if a check fails.
    """
    if not run.has_compiled_likelihood:
        raise TidingsError("prepare gives only a compiled waveform's likelihood, without calibration. Use sample.")
    return _prepare(run)[:3]


def _run_sampler(run: Run, likelihood: CompiledLikelihood, priors: PriorDict, folder: Path) -> bilby.result.Result:
    if run.engine == "bilby":
        return sample_stock(run, likelihood, priors, folder)
    shared = {"meta_data": {}, "seed": run.seed, "checkpoint": Checkpoint(folder / "attempt", run.checkpoint_seconds)}
    if run.sampler == "dynesty":
        return CompiledDynesty(likelihood, priors, nlive=run.live_points, **shared).run_sampler()
    ladder = {"ntemps": run.temperatures, "Tmax": run.maximum_temperature}
    return CompiledMCMC(likelihood, priors, nsamples=run.effective_samples, **ladder, **shared).run_sampler()


def sample(run: Run, out: Path) -> dict[str, Any]:
    """Sample a run's posterior and write it as a Bilby result.

    An interrupted run resumes from the folder beside `out`, provided that its settings and inputs are the same.

    Args:
        run: the settings.
        out: the result's file, whose name ends in .hdf5. It is replaced only by a whole result that passed its checks.

    Returns:
        The summary that `tidings sample --json` prints: effective samples, ln of the Bayes factor against noise (from
        dynesty alone), the checks' figures, the conventions, and the main parameters' medians and 90 % intervals.

    Raises:
        TidingsError: for bad input; its subclass `CheckError` if the run fails one of its own checks.
    """
    began = time.monotonic()
    if out.suffix not in (".hdf5", ".h5") or out.is_dir():
        raise TidingsError(f"{out}: a result is an HDF5 file, so its name must end in .hdf5.")
    require_new([out], run.input_files())
    out.parent.mkdir(parents=True, exist_ok=True)
    likelihood, priors, truth, checks = _prepare(run)
    record, checkpoints = provenance(run), out.with_name(f".{out.name}.checkpoints")
    identity = json.dumps(record | {"settings": run.model_dump(exclude={"checkpoint_seconds"})})
    result = _run_sampler(run, likelihood, priors, checkpoints / hashlib.sha256(identity.encode()).hexdigest()[:20])

    posterior = result.posterior
    posterior["redshift"] = likelihood.prior.redshift_at(posterior["luminosity_distance"])
    for name in ("chirp_mass", "mass_1", "mass_2"):
        posterior[f"{name}_source"] = posterior[name] / (1 + posterior["redshift"])
    check_posterior(run, likelihood, posterior)

    settled = {"checks": result.meta_data["checks"] | checks, "conventions": conventions(run, likelihood)}
    result.injection_parameters, result.sampling_time = truth or None, time.monotonic() - began
    result.log_noise_evidence, result.log_bayes_factor = likelihood.noise_log_likelihood(), result.log_evidence
    result.log_evidence += result.log_noise_evidence
    write_result(result, record | settled, run, likelihood, out)
    shutil.rmtree(checkpoints, ignore_errors=True)

    has_evidence = np.isfinite(result.log_bayes_factor)
    return {
        "result": str(out),
        "effective_samples": len(posterior),
        "ln_bayes_factor": float(result.log_bayes_factor) if has_evidence else None,
        "ln_bayes_factor_error": float(result.log_evidence_err) if has_evidence else None,
        "max_ln_likelihood": float(posterior["log_likelihood"].max()),
        **settled,
        "parameters": {
            name: dict(zip(("low", "median", "high"), posterior[name].quantile([0.05, 0.5, 0.95]), strict=True))
            for name in _REPORTED
            if np.ptp(posterior[name]) > 0
        },
        "seconds": time.monotonic() - began,
    }
