"""One run, from its settings to its result file."""

import hashlib
import io
import json
import logging
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import bilby
import h5py
import numpy as np

from tidings import FORMAT_VERSION, __version__
from tidings.detectors.conditioning import read_data
from tidings.detectors.glitches import inpaint, require_no_glitch
from tidings.detectors.injection import simulate
from tidings.eos.sources import load_family
from tidings.errors import CheckError, TidingsError
from tidings.files import atomic, require_new, sha256
from tidings.inference.bounds import require_room, require_truth_within
from tidings.inference.likelihood import CompiledLikelihood
from tidings.inference.plugins import CompiledDynesty, CompiledMCMC
from tidings.inference.residuals import require_clean_track, require_coherence
from tidings.inference.stock import sample_stock
from tidings.inference.stored import StoredLikelihood
from tidings.likelihood.binning import Quadrature
from tidings.samplers.checkpoints import Checkpoint
from tidings.samplers.prior import Prior
from tidings.samplers.prior_file import priors_of, read_priors, tabulate
from tidings.settings import Run
from tidings.waveforms.parameters import CHIRP_MASS, TIDES
from tidings.waveforms.taylorf2 import TaylorF2

_LIBRARIES = ("bilby", "dynesty", "lalsuite", "numba", "numpy", "scipy")
_REPORTED = ("chirp_mass", "mass_ratio", "chi_eff", "lambda_tilde", "eccentricity", "luminosity_distance")
logging.getLogger("bilby").setLevel(logging.WARNING)


def waveform_model(run: Run) -> TaylorF2:
    """A prior on (Λ̃, δΛ̃) reaches negative Λ, for which no relation gives a spin quadrupole.

    A run under one equation of state follows its prior file too, so that its evidence compares with the free run's.
    """
    priors = read_priors(run.prior_file, run.priors)
    sampled = [name for name in TIDES if name in priors and not isinstance(priors[name], bilby.core.prior.Constraint)]
    negative = any(name in TIDES[2:] or priors[name].minimum < 0 for name in sampled)
    if negative and run.waveform.quadrupoles == "love" and not run.eos:
        raise TidingsError("This prior reaches negative Λ, so it needs 'quadrupoles: black-hole'.")
    love = run.waveform.quadrupoles == "love" or (run.waveform.quadrupoles == "auto" and not negative)
    return TaylorF2(run.waveform.tidal_order, run.waveform.eccentricity_frequency, love)


def check_data(run: Run, likelihood: CompiledLikelihood, is_real: bool = True) -> dict[str, float]:
    """Refuse a prior that the data contradict, and real data that the best template does not explain.

    One fault can fail several tests, so all are named. Returns each test's statistic over its threshold.
    """
    data, prior, focus = likelihood.data, likelihood.prior, likelihood.focus
    tests: dict[str, Callable[[], float]] = {}
    if not run.allow_wrong_prior:
        tests["gain_beyond_prior"] = partial(require_room, prior, focus, data.epoch, run.seed)
    if is_real:
        # The template reaches into the holes, where the data no longer have the signal. So it is inpainted too.
        template, holes = likelihood.best_template, [detector.glitches for detector in run.detectors.values()]
        require_no_glitch(residual := inpaint(replace(data, strain=data.strain - template.strain), holes))
        if len(data.names) > 1 and not run.allow_wrong_prior:
            tests["incoherence"] = partial(require_coherence, focus, prior.has_free_sky)
        tests["residual_on_track"] = partial(require_clean_track, residual, template, focus.peak.point[CHIRP_MASS])
    checks, faults = {}, []
    for name, test in tests.items():
        try:
            checks[name] = test()
        except CheckError as fault:
            faults.append(str(fault))
    if faults:
        raise CheckError("\nAlso, perhaps from the same cause: ".join(faults))
    return checks


def _locate(run: Run) -> tuple[CompiledLikelihood, bilby.core.prior.PriorDict, dict[str, float], dict[str, float]]:
    """As `prepare`, with the figures of its checks. TaylorF2 finds the signal, whatever waveform will sample it."""
    model = waveform_model(run)
    data, truth = simulate(run, run.injection, model) if run.injection else (read_data(run), {})
    priors = priors_of(run, truth, data.epoch)
    prior = tabulate(priors, data.epoch, run.redshift, load_family(run.eos) if run.eos else None)
    if truth and not run.allow_wrong_prior:
        require_truth_within(prior, truth, partial(Quadrature.full_grid, data, model), data.epoch)
    rough = run.chirp_mass or truth["chirp_mass"]
    try:
        likelihood = CompiledLikelihood(data, model, prior, rough, run.chirp_mass_tolerance, truth, run.seed)
    except CheckError:
        if not truth:
            require_no_glitch(data)  # the likelier cause, if there is one
        raise
    return likelihood, priors, truth, check_data(run, likelihood, is_real=not truth)


def prepare(run: Run) -> tuple[CompiledLikelihood, bilby.core.prior.PriorDict, dict[str, float]]:
    """The run's likelihood, its Bilby priors, and the injected parameters (none for real data)."""
    if not run.has_compiled_likelihood:
        raise TidingsError("prepare gives only TaylorF2's likelihood, without calibration. For others, use sample.")
    return _locate(run)[:3]


def _tidal_prior(prior: Prior) -> dict[str, Any]:
    """What evidence from samples must divide out."""
    tides = {name: marginal for name, marginal in prior.marginals.items() if name in TIDES}
    if len(tides) == 2 and all(m.is_flat for m in tides.values()) and not prior.constraints.keys() & set(TIDES):
        if "lambda_tilde" in tides and tides["lambda_tilde"].low == 0:
            return {"kind": "flat-tilde", "most": [tides["lambda_tilde"].high] * 2}
        if all(name in TIDES[:2] and marginal.low == 0 for name, marginal in tides.items()):
            return {"kind": "flat-components", "most": [tides[name].high for name in TIDES[:2]]}
    return {"kind": "other"}


def _check_posterior(run: Run, likelihood: CompiledLikelihood, posterior: Any) -> None:
    given = read_priors(run.prior_file, run.priors)
    for name, table in likelihood.prior.marginals.items():
        ends = ((given[name].minimum, table.low), (given[name].maximum, table.high)) if name in given else ()
        for bound, end in ends:
            if np.isinf(bound) and np.mean(np.abs(posterior[name] - end) < 0.01 * (table.high - table.low)) > 0.01:
                raise CheckError(
                    f"The posterior of {name} reaches {end:.4g}, so far into its prior's tail that the prior is cut "
                    "there. Use a wider prior, or state its bounds, as with TruncatedGaussian."
                )
    if "geocent_time" not in given and "geocent_time" not in run.fix:
        offsets = posterior["geocent_time"] - likelihood.data.epoch
        if offsets.abs().max() > run.time_window - 1e-3:
            raise CheckError(
                f"The signal lies {offsets.median():+.3f} s from trigger_time, at the edge of time_window "
                f"(± {run.time_window:g} s). Move the trigger or widen the window."
            )
    if likelihood.prior.family is not None:
        likelihood.prior.family.require_tides(posterior[["mass_1_source", "mass_2_source"]].to_numpy(), "The run")


def _save(result: bilby.result.Result, out: Path) -> None:
    """As Bilby's own `save_to_file`, but through memory: the HDF5 library crashes on a full disk."""
    content, names = io.BytesIO(), {"__module__": result.__module__, "__name__": type(result).__name__}
    with h5py.File(content, "w") as file:
        bilby.core.utils.recursively_save_dict_contents_to_group(file, "/", result._get_save_data_dictionary() | names)
    with atomic(out) as draft:
        draft.write_bytes(content.getbuffer())


def sample(run: Run, out: Path) -> dict[str, Any]:
    """Write the run's posterior to `out` as a Bilby result, if it passes its checks, and return a summary.

    An interrupted run resumes from the folder beside `out`, provided that its settings and inputs are the same.
    """
    began = time.monotonic()
    if out.suffix not in (".hdf5", ".h5") or out.is_dir():
        raise TidingsError(f"{out}: a result is an HDF5 file, so its name must end in .hdf5.")
    require_new([out], run.input_files())
    out.parent.mkdir(parents=True, exist_ok=True)
    likelihood, priors, truth, checks = _locate(run)
    record = {
        "settings": run.model_dump(mode="json"),
        "inputs": {str(path): sha256(path) for path in run.input_files()},
        "versions": {"tidings": __version__} | {name: version(name) for name in _LIBRARIES},
    }
    identity = [run.model_dump(exclude={"checkpoint_seconds"}), record["inputs"], record["versions"]]
    checkpoints = out.with_name(f".{out.name}.checkpoints")
    folder = checkpoints / hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:20]

    if run.engine == "bilby":
        result = sample_stock(run, likelihood, priors, folder)
    else:
        plugin: type[CompiledDynesty | CompiledMCMC] = CompiledDynesty
        options: dict[str, float] = {"nlive": run.live_points}
        if run.sampler == "mcmc":
            plugin = CompiledMCMC
            options = {"nsamples": run.effective_samples, "ntemps": run.temperatures, "Tmax": run.maximum_temperature}
        checkpoint = Checkpoint(folder / "attempt", run.checkpoint_seconds)
        result = plugin(likelihood, priors, meta_data={}, seed=run.seed, checkpoint=checkpoint, **options).run_sampler()

    posterior, data, prior = result.posterior, likelihood.data, likelihood.prior
    posterior["redshift"] = prior.redshift_at(posterior["luminosity_distance"])
    for name in ("chirp_mass", "mass_1", "mass_2"):
        posterior[f"{name}_source"] = posterior[name] / (1 + posterior["redshift"])
    _check_posterior(run, likelihood, posterior)

    checks = result.meta_data["checks"] | checks
    record |= {"checks": checks, "tidal_prior": _tidal_prior(prior)}
    record["conventions"] = likelihood.grid.model._asdict() | {
        "approximant": run.waveform.approximant,
        "band": [data.frequencies[0], data.frequencies[-1]],
        "duration": data.duration,
        "detectors": data.names,
        "calibration_marginalized": run.is_calibrated,
    }
    ours: dict[str, Any] = {"format_version": FORMAT_VERSION, "record": json.dumps(record)}
    if run.has_compiled_likelihood:
        focus = likelihood.focus
        ours["likelihood"] = StoredLikelihood(focus.fine, prior, focus.peak.point, data.epoch).to_dict()
    result.label, result.outdir, result.meta_data = out.stem, ".", {"tidings": ours}
    result.injection_parameters, result.sampling_time = truth or None, time.monotonic() - began
    result.log_noise_evidence, result.log_bayes_factor = likelihood.noise_log_likelihood(), result.log_evidence
    result.log_evidence += result.log_noise_evidence
    _save(result, out)
    shutil.rmtree(checkpoints, ignore_errors=True)

    has_evidence = np.isfinite(result.log_bayes_factor)
    return {
        "result": str(out),
        "effective_samples": len(posterior),
        "ln_bayes_factor": float(result.log_bayes_factor) if has_evidence else None,
        "ln_bayes_factor_error": float(result.log_evidence_err) if has_evidence else None,
        "max_ln_likelihood": float(posterior["log_likelihood"].max()),
        "checks": checks,
        "conventions": record["conventions"],
        "parameters": {
            name: dict(zip(("low", "median", "high"), posterior[name].quantile([0.05, 0.5, 0.95]), strict=True))
            for name in _REPORTED
            if np.ptp(posterior[name]) > 0
        },
        "seconds": time.monotonic() - began,
    }
