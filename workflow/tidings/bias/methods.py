"""The four ways to a bias: FCV's linear one (`fisher`), the true peak (`peak`), and either sampler's posterior."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from tidings.bias.band import MOST_LEVELS, TOO_ECCENTRIC, Bands
from tidings.bias.fisher import fisher
from tidings.bias.peak import find_peaks
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.detectors.injection import source_parameters
from tidings.errors import TidingsError
from tidings.progress import Progress
from tidings.settings import Run, Sampler
from tidings.settings_files import validate
from tidings.waveforms import taylorf2
from tidings.waveforms.models import waveform_of

REPORTED = ("chirp_mass", "symmetric_mass_ratio", "lambda_tilde")
ANY_DISTANCE = "PowerLaw(alpha=2, minimum=0, maximum=1e5)"
_CHUNK = 512  # sources at a time: their arrays fit in the processor's cache


def _within_waveform(analysis: Analysis) -> Analysis:
    """With the waveform's own bound on Λ, if it has one and the analysis states none."""
    most = waveform_of(analysis.waveform).most_tides
    if most is not None and (analysis.lambda_max or 0) > most:
        raise TidingsError(f"{analysis.waveform.approximant} takes Λ up to {most:g}. Lower lambda_max.")
    return analysis.model_copy(update={"lambda_max": analysis.lambda_max or most})


def _faults(analysis: Analysis, bands: Bands, sources: Sources, method: str) -> np.ndarray:
    """Why a source cannot be treated; empty if it can."""
    band, most = bands.at(0), taylorf2.MAX_ECCENTRICITY
    eccentricity = taylorf2.eccentricity_at(band.waveform.guide, sources.eccentricity, analysis.minimum_frequency)
    end = band.end_frequency(sources.points)
    values = np.array([sources.mass_1, sources.mass_2, sources.lambda_1, sources.lambda_2, sources.snr, eccentricity])
    faults = {
        "a value is missing": ~np.isfinite([*values, sources.chi_1, sources.chi_2]).all(0),
        "a mass is outside 0.1 to 20 solar masses": (sources.mass_2 < 0.1) | (sources.mass_1 > 20),
        "the SNR is not positive": sources.snr <= 0,
        "a spin is not between -1 and 1": np.maximum(np.abs(sources.chi_1), np.abs(sources.chi_2)) >= 1,
        "the eccentricity is negative": eccentricity < 0,
        f"the eccentricity is above {most} at the start of the band": eccentricity > most,
        "the signal ends within an octave of the start of the band": end < 2 * analysis.minimum_frequency,
    }
    faults |= band.faults(sources.points)
    if method == "nonlinear":
        tides = np.maximum(sources.lambda_1, sources.lambda_2)
        faults["a true Λ is above lambda_max"] = tides > (analysis.lambda_max or np.inf)
        faults[TOO_ECCENTRIC] = bands.levels(sources) > MOST_LEVELS
    return np.array([*faults, ""], object)[np.argmax([*faults.values(), np.ones(len(sources), bool)], axis=0)]


def predict_bias(
    analysis: Analysis, sources: Sources, method: Literal["fcv", "nonlinear"] = "nonlinear"
) -> pd.DataFrame:
    """The errors of each source's parameters, and their bias when its eccentricity, or its own waveform, is ignored.

    Args:
        analysis: the detectors, the band, the waveform and the priors' widths.
        sources: from `Sources.of`.
        method: `nonlinear` finds the true peak within the physical bounds; `fcv` is the linear estimate.

    Returns:
        A row for each source, with `sigma_*` and `bias_*` of the chirp mass (M☉), η and Λ̃; the best template's `match`
        under `nonlinear`; and a `flag` that names what is wrong with the source, if anything. One that cannot be
        treated has NaN for its numbers, and never stops the others.
    """
    if method not in ("fcv", "nonlinear"):
        raise TidingsError(f"'{method}' is not a method of prediction. Choose fcv or nonlinear.")
    bands, progress = Bands(analysis), Progress()
    analysis = _within_waveform(analysis)
    with np.errstate(all="ignore"):
        chunks = (sources[start : start + 2**16] for start in range(0, len(sources) or 1, 2**16))
        flags = np.concatenate([_faults(analysis, bands, chunk, method) for chunk in chunks])
    numbers = np.full((len(sources), 2 * len(REPORTED) + (method == "nonlinear")), np.nan)
    good = np.flatnonzero(flags == "")
    for start in range(0, len(good), _CHUNK):
        rows = good[start : start + _CHUNK]
        part = sources[rows]
        with np.errstate(all="ignore"):
            linear = fisher(analysis, bands.at(0), part)
        numbers[rows, :3], numbers[rows, 3:6] = linear.sigma[:, :3], linear.bias[:, :3]
        if method == "nonlinear":
            with np.errstate(all="ignore"):
                peaks = find_peaks(analysis, bands, part)
            numbers[rows, 3:] = np.column_stack([*(peaks[k] - part.truth[k] for k in REPORTED), peaks["match"]])
        else:
            beyond = part.truth["symmetric_mass_ratio"] + linear.bias[:, 1] > 0.25
            flags[rows[beyond]] = "FCV puts η above 1/4: use the nonlinear method"
        flags[rows[~linear.well_conditioned]] = "the Fisher matrix is ill-conditioned: narrow a prior"
        numbers[rows[~linear.well_conditioned], : 3 if method == "nonlinear" else 6] = np.nan
        progress("%d of %d sources", start + len(rows), len(good))
    names = [f"{kind}_{name}" for kind in ("sigma", "bias") for name in REPORTED] + ["match"]
    return pd.DataFrame(numbers, columns=names[: numbers.shape[1]]).assign(flag=pd.Categorical(flags))


def setting_of(run: Run) -> tuple[Analysis, Sources]:
    """The instrument and the source of an injection run, for its Fisher matrix and bias."""
    injection = run.injection
    if injection is None or injection.snr is None or run.redshift is None:
        raise TidingsError("A run's bias is predicted from its injection, which must give its snr and redshift.")
    if run.maximum_frequency:
        raise TidingsError("A run's bias is predicted to the end of its signal, so it cannot have a maximum_frequency.")
    settings = run.model_dump(include={"detectors", "minimum_frequency", "waveform"})
    settings["injection_approximant"] = injection.approximant
    analysis = validate(Analysis, settings | injection.model_dump(include={"ra", "dec", "theta_jn", "psi"}), "The run")
    p = source_parameters(injection, run.redshift)
    masses, tides, spins = ((p[f"{name}_1"], p[f"{name}_2"]) for name in ("mass", "lambda", "chi"))
    return analysis, Sources.of(masses, tides, injection.eccentricity, injection.snr, spins)


def as_run(analysis: Analysis, source: Sources, sampler: Sampler, seed: int = 0) -> Run:
    """The paper's Bayesian analysis of one source: zero noise, a circular template, and the extrinsics known.

    Where a waveform has an amplitude of its own the distance is free, as in the other methods.
    """
    analysis, waveform = _within_waveform(analysis), waveform_of(analysis.waveform)
    if analysis.spin_width == np.inf:
        raise TidingsError("A sampler needs a proper prior: give a finite width for the spins.")
    if analysis.is_set("delta_lambda_tilde_width"):
        raise TidingsError("The width of δΛ̃ is a prior of the Fisher matrix. A sampler's is flat in Λ1 and Λ2.")
    if np.maximum(source.lambda_1, source.lambda_2).item() > (analysis.lambda_max or np.inf):
        raise TidingsError("A true Λ is above lambda_max. Raise that, or leave it out.")
    injection = {name: float(getattr(source, name)[0]) for name in Sources.__dataclass_fields__}
    tides = f"Uniform(minimum=0, maximum={source.tidal_bounds(analysis.lambda_max).item()!r})"
    priors: dict[str, float | str] = {"lambda_1": 0.0 if waveform.has_black_hole else tides, "lambda_2": tides}
    known = ["luminosity_distance", "theta_jn", "psi", "ra", "dec"]
    if {waveform.name, analysis.injected_approximant} != {"TaylorF2"}:
        priors[known.pop(0)] = ANY_DISTANCE
    for name in ("chi_1", "chi_2"):
        gaussian = f"TruncatedGaussian(mu={injection[name]!r}, sigma={analysis.spin_width!r}, minimum=-1, maximum=1)"
        priors[name] = gaussian if analysis.spin_width else injection[name]
    least, most = (bound.item() for bound in source.mass_bounds())
    priors |= dict.fromkeys(("mass_1", "mass_2"), f"Uniform(minimum={least!r}, maximum={most!r})")
    settings = analysis.model_dump(include={"detectors", "minimum_frequency", "waveform"}) | {
        "injection": injection
        | analysis.model_dump(include={"ra", "dec", "theta_jn", "psi"})
        | {"approximant": analysis.injection_approximant},
        "redshift": 0,
        "time_window": 1,
        "prior": "eccentricity",
        "priors": priors,
        "fix": known,
        "allow_wrong_prior": True,  # the bias is defined within these bounds, also where it reaches them
        "sampler": sampler,
        "seed": seed,
    }
    return validate(Run, settings, "The source")


def sample_bias(run: Run, out: Path) -> pd.DataFrame:
    """The posterior's standard deviation, and its median less the truth, in the form of `predict_bias`."""
    from tidings.inference.result import read_result
    from tidings.inference.run import sample

    sample(run, out)
    result = read_result(out)
    row = {f"sigma_{name}": result.posterior[name].std() for name in REPORTED}
    row |= {f"bias_{name}": result.posterior[name].median() - result.truth[name] for name in REPORTED}
    return pd.DataFrame([row | {"flag": ""}])
