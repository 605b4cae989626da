"""The eccentricity paper's Fisher and FCV results (Cho 2022): Table 1, and Figures 3, 5, 6, 12, 13, 17 and 18.

The errors are σ² = diag Γ⁻¹, for the Fisher matrix Γ with a Gaussian prior on δΛ̃. The Fisher-Cutler-Vallisneri (FCV)
bias is the linear shift of the peak that the eccentric phase causes (the paper's eq. 17). `tidings.bias` computes both.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.bias.band import Band
from tidings.bias.fisher import fisher
from tidings.bias.methods import REPORTED, predict_bias, setting_of
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.eos.sources import load_family
from tidings.figures import eccentricity_fisher as figures
from tidings.samplers.prior_file import priors_of, tabulate
from tidings.settings import EosSource, Run
from tidings.studies.outputs import Outputs, write
from tidings.studies.published import PUBLISHED, Agreement
from tidings.waveforms import binary
from tidings.waveforms.parameters import at

STUDY = "eccentricity-bias"
HIGHEST_ETA = 0.25  # at equal masses
_PRIOR_DRAWS = 200_000  # enough for a smooth curve
# The paper's settings.
_LOUD_SNR = 114  # of Figure 17
_TRUE_TIDES_E0 = 0.02  # of Figure 18
_APPENDIX_E0 = 0.024  # its text says 0.02; see the note in resources/published.yaml
_FREQUENCY_TEST_E0 = 0.016  # the middle row of Table 2
_POPULATION_MASSES = (1, 2)  # M☉
_POPULATION_E0 = (0, 0.025)


def changed(source: Sources, **values: object) -> Sources:
    """The source with other values of some parameters. Arrays make it many sources."""
    given = {name: getattr(source, name) for name in Sources.__dataclass_fields__} | values
    masses, tides, spins = ((given[f"{name}_1"], given[f"{name}_2"]) for name in ("mass", "lambda", "chi"))
    return Sources.of(masses, tides, given["eccentricity"], given["snr"], spins)


def reported(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """The columns KIND_NAME for the three reported parameters, under their names alone."""
    return pd.DataFrame({name: table[f"{kind}_{name}"] for name in REPORTED})


def _in_sigmas(biases: pd.DataFrame, eccentricity: Array) -> pd.DataFrame:
    return (reported(biases, "bias") / reported(biases, "sigma")).set_axis(eccentricity)


def _errors(analysis: Analysis, band: Band, source: Sources, width: float) -> dict[str, float]:
    """Under a prior of this width on δΛ̃: the errors, and the correlations with δΛ̃ unless a width of 0 fixes it."""
    matrix = fisher(analysis.model_copy(update={"delta_lambda_tilde_width": width}), band, source)
    sigma = matrix.sigma[0]
    row = {f"sigma_{name}": value for name, value in zip(matrix.names, sigma, strict=False)}
    row["sigma_chirp_mass_over_chirp_mass"] = row["sigma_chirp_mass"] / source.truth["chirp_mass"][0]
    if "delta_lambda_tilde" in matrix.names:
        delta = matrix.names.index("delta_lambda_tilde")
        correlations = matrix.covariance[0, delta] / (sigma[delta] * sigma)
        row |= {f"correlation_{name}": value for name, value in zip(REPORTED, correlations, strict=False)}
    return row


def _prior_draws(run: Run) -> dict[str, Array]:
    held = dict.fromkeys(("luminosity_distance", "theta_jn", "psi", "ra", "dec"), 1.0)
    points = tabulate(priors_of(run, held, 0.0), 0.0).draw(_PRIOR_DRAWS, np.random.default_rng(0))[0]
    return {"lambda_tilde": points[:, at.lambda_tilde], "delta_lambda_tilde": points[:, at.delta_lambda_tilde]}


def _bounded_gaussian(analysis: Analysis, band: Band, source: Sources) -> tuple[Array, Array, Array]:
    """The FCV peak, the Gaussian's highest point with η ≤ 1/4, and its covariance C.

    Holding η a distance d below the peak moves the others along their regression on it, by d C[η] / C[η, η].
    """
    matrix = fisher(analysis, band, source)
    peak = np.array([source.truth[name][0] for name in REPORTED]) + matrix.bias[0, :3]
    covariance = matrix.covariance[0, :3, :3]
    return peak, peak - covariance[1] / covariance[1, 1] * max(0, peak[1] - HIGHEST_ETA), covariance


def _frequency_test(analysis: Analysis, source: Sources) -> pd.DataFrame:
    """The paper's FCV bias, beside ours with e0 defined at 20 Hz and at the 10 Hz that it states."""
    in_sigmas = list(PUBLISHED["biases"].value[_FREQUENCY_TEST_E0]["fcv"].values())
    sigma = np.array(list(PUBLISHED["fisher-errors"].value["prior"].values())[:3])
    sigma[0] *= source.truth["chirp_mass"][0]  # it is published as a fraction
    table = pd.DataFrame({"parameter": REPORTED, "published": in_sigmas * sigma})
    for frequency in (20.0, 10.0):
        waveform = analysis.waveform.model_copy(update={"eccentricity_frequency": frequency})
        redefined = analysis.model_copy(update={"waveform": waveform})
        biases = predict_bias(redefined, changed(source, eccentricity=_FREQUENCY_TEST_E0), "fcv")
        table[f"e0_at_{frequency:g}_hz"] = reported(biases, "bias").to_numpy()[0]
    return table


def errors(run: Run, boundary: list[float], folder: Path) -> None:
    """Table 1, Figures 3, 5, 6, 17 and 18, and Appendix C, for the source of `run`.

    `boundary` lists eccentricities at which the FCV peak lies past η = 1/4.
    """
    analysis, source = setting_of(run)
    band, agreement, outputs = Band(analysis), Agreement(STUDY), Outputs()

    widths = {"no prior": np.inf, "prior": analysis.delta_lambda_tilde_width, "fixed": 0.0}
    ours = {row: _errors(analysis, band, source, width) for row, width in widths.items()}
    agreement.add("fisher-errors", ours)
    columns = ["delta_lambda_tilde", "quantity", "ours", "published"]
    outputs["table-01-fisher-errors.csv"] = pd.DataFrame(PUBLISHED["fisher-errors"].beside(ours), columns=columns)
    outputs["reference-frequency.csv"] = _frequency_test(analysis, source)
    outputs["figure-03-tidal-priors.png"] = figures.tidal_priors(_prior_draws(run))

    priorless, ratios = pd.Series(ours["no prior"]), np.geomspace(0.01, 10, 61)
    rows = [_errors(analysis, band, source, width) for width in ratios * priorless["sigma_delta_lambda_tilde"]]
    with_prior = pd.DataFrame(rows, ratios)
    shrunk, correlations = reported(with_prior / priorless, "sigma"), reported(with_prior, "correlation")
    agreement.add("prior-effect", {name: np.interp(1, ratios, shrunk[name]) for name in shrunk})
    outputs["figure-05-prior-and-errors.png"] = figures.against_prior_width(shrunk, figures.ERROR_RATIO)
    outputs["figure-06-prior-and-correlations.png"] = figures.against_prior_width(correlations, figures.CORRELATION)

    loud = changed(source, snr=_LOUD_SNR)
    gaussians = {e0: _bounded_gaussian(analysis, band, changed(loud, eccentricity=e0)) for e0 in boundary}
    outputs["figure-17-beyond-the-boundary.png"] = figures.beyond_the_boundary(gaussians)

    grid = np.array(np.meshgrid(np.linspace(0, 1000, 41), np.linspace(-500, 500, 41)))
    one, two = binary.tides_from_tilde(grid[0].ravel(), grid[1].ravel(), source.mass_2[0] / source.mass_1[0])
    found = predict_bias(analysis, changed(source, lambda_1=one, lambda_2=two, eccentricity=_TRUE_TIDES_E0), "fcv")
    outputs["figure-18-true-tides.png"] = figures.against_true_tides(grid, found, source.truth)

    for model in PUBLISHED["appendix-bias"].value:
        one, two = load_family(model).deformability(np.array([source.mass_1[0], source.mass_2[0]]))
        found = predict_bias(analysis, changed(source, lambda_1=one, lambda_2=two, eccentricity=_APPENDIX_E0), "fcv")
        agreement.add("appendix-error", {model: found["sigma_lambda_tilde"].item()})
        agreement.add("appendix-bias", {model: found["bias_lambda_tilde"].item()})
    write(folder, outputs | {"agreement/fisher.csv": agreement.table()})


def population(run: Run, eos: EosSource, count: int, seed: int, folder: Path) -> None:
    """Figures 12 and 13: the biases of `count` sources, flat in their masses and e0, at the SNR of `run`.

    As in the paper, a source is kept if its FCV peak has η ≤ 1/4. The bias of the total mass is fitted as a slope
    times e0², by least squares.
    """
    analysis, source = setting_of(run)
    rng, frequency = np.random.default_rng(seed), analysis.waveform.eccentricity_frequency
    masses, e0 = rng.uniform(*_POPULATION_MASSES, (2, count)), rng.uniform(*_POPULATION_E0, count)
    sources = Sources.of(tuple(masses), tuple(load_family(eos).deformability(masses)), e0, source.snr)
    linear, nonlinear = predict_bias(analysis, sources, "fcv"), predict_bias(analysis, sources, "nonlinear")
    kept = (linear["flag"] == "").to_numpy()
    inputs = pd.DataFrame({"mass_1": sources.mass_1, "mass_2": sources.mass_2, "eccentricity": e0})
    columns = [inputs, linear.add_prefix("fcv_"), nonlinear.filter(like="bias").add_prefix("nonlinear_")]

    chirp_mass, eta = ((sources.truth[name] + linear[f"bias_{name}"].to_numpy())[kept] for name in REPORTED[:2])
    recovered = np.array(binary.component_masses(chirp_mass, binary.mass_ratio(eta)))
    shifts = recovered - [sources.mass_1[kept], sources.mass_2[kept]]
    agreement = Agreement(STUDY)
    agreement.add("sources-kept", 100 * kept.mean())
    agreement.add("total-mass-slope", e0[kept] ** 2 @ shifts.sum(0) / np.sum(e0[kept] ** 4))
    agreement.add("largest-mass-shifts", {"m1": shifts[0].min(), "m2": shifts[1].max()})

    line = np.linspace(*_POPULATION_E0)
    fiducial = _in_sigmas(predict_bias(analysis, changed(source, eccentricity=line), "fcv"), line)
    slope = PUBLISHED["total-mass-slope"].value
    outputs = {
        "population.csv": pd.concat(columns, axis=1),
        "figure-12-population-bias.png": figures.population_bias(_in_sigmas(linear, e0)[kept], fiducial, frequency),
        "figure-13-population-masses.png": figures.population_masses(e0[kept], shifts, line, slope, frequency),
        "nonlinear-population.png": figures.nonlinear_population(_in_sigmas(nonlinear, e0), kept, frequency),
    }
    write(folder, outputs | {"agreement/population.csv": agreement.table()})
