import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from tidings.cli import options
from tidings.cli.output import Answer, number, tabulate
from tidings.errors import TidingsError
from tidings.files import require_new
from tidings.progress import log

if TYPE_CHECKING:
    import pandas as pd

_REPORTED = ("chirp_mass", "symmetric_mass_ratio", "lambda_tilde")


def _detectors(entries: list[str]) -> dict[str, dict[str, str]]:
    detectors = {}
    for entry in entries:
        name, _, curve = entry.partition("=")
        kind, colon, file = curve.partition(":")
        if curve and (not colon or kind not in ("asd", "psd")):
            raise TidingsError(f"--detector {entry}: say what the curve is, as {name}=asd:FILE or {name}=psd:FILE.")
        if name in detectors:
            raise TidingsError(f"--detector {name} is given twice.")
        detectors[name] = {kind: file} if curve else {}
    return detectors


def _nested(row: dict[str, Any]) -> dict[str, Any]:
    row = {name: None if value != value else value for name, value in row.items()}  # NaN is not JSON
    return {kind: {name: row.pop(f"{kind}_{name}") for name in _REPORTED} for kind in ("sigma", "bias")} | row


def _report_population(table: pd.DataFrame, out: Path | None) -> Answer:
    from tidings.formats.tables import write_csv

    for flag, count in table["flag"].value_counts().items():
        if flag and count:
            log.info("%d of %d sources: %s", count, len(table), flag)
    if out:
        write_csv(table, out)
    rows = (_nested(dict(zip(table, row, strict=True))) for row in table.itertuples(index=False))  # if JSON asks
    return Answer(rows, [] if out else [table.to_string(index=False, float_format="%.5g")])


def bias(
    *,
    mass_1: Annotated[float | None, Option(help="In M☉; there is no redshift.")] = None,
    mass_2: Annotated[float | None, Option()] = None,
    eos: Annotated[str | None, Option(metavar="SOURCE", help=options.SOURCE_HELP)] = None,
    snr: Annotated[float | None, Option(help="Of the whole network.")] = None,
    eccentricity: Annotated[float | None, Option(help="At --eccentricity-frequency.")] = None,
    eccentricity_frequency: Annotated[float, Option(help="In Hz. The paper's numbers need 20.")] = 10.0,
    method: Annotated[Literal["fcv", "nonlinear", "dynesty", "mcmc"], Option(case_sensitive=False)] = "nonlinear",
    out: Annotated[Path | None, Option(help="A sampler's result (.hdf5), or a population's table (.csv).")] = None,
    population: Annotated[Path | None, Option(metavar="CSV", help="Many sources, one to a row.")] = None,
    chi_1: Annotated[float | None, Option(help="Aligned spin.")] = None,
    chi_2: Annotated[float | None, Option()] = None,
    spin_width: Annotated[
        float | None, Option(help="σ of a Gaussian prior on each spin: 0 for known spins, inf for no prior.")
    ] = None,
    delta_lambda_width: Annotated[float, Option(help="The same for δΛ̃, in the Fisher matrix.")] = 500.0,
    detector: Annotated[
        options.Many, Option(metavar="NAME[=asd:FILE]", help="Repeat for a network. Default: H1 in O4.")
    ] = None,
    minimum_frequency: Annotated[float, Option(help="In Hz.")] = 20.0,
    approximant: Annotated[str, Option(help="The templates' waveform, such as IMRPhenomXAS_NRTidalv3.")] = "TaylorF2",
    injection_approximant: Annotated[str | None, Option(help="The signal's waveform. Default: the same.")] = None,
    tidal_order: Annotated[float | None, Option(help="Of TaylorF2 templates: 5, 6 (the default), 6.5 or 7 PN.")] = None,
    tables: options.EosOptions,
    seed: options.Seed = 0,
) -> Answer:
    """The errors and biases when templates ignore a signal's eccentricity, or have another waveform."""
    given = {"mass_1": mass_1, "mass_2": mass_2, "eccentricity": eccentricity, "snr": snr}
    if missing := [name for name, value in (given | {"eos": eos}).items() if value is None and not population]:
        raise TidingsError(f"Give {options.flag(missing[0])}, or a table of sources with --population.")
    sampled = method in ("dynesty", "mcmc")
    if population and sampled:
        raise TidingsError("A population takes --method fcv or nonlinear. For samplers, list runs in the workflow.")
    if out and not sampled and (not population or out.suffix.lower() != ".csv"):
        raise TidingsError("--out takes a sampler's result, or a new .csv file for a population.")

    from tidings.bias import methods
    from tidings.bias.settings import Analysis
    from tidings.bias.setup import Sources
    from tidings.bias.source_table import read_sources, tides_of
    from tidings.settings_files import validate

    named = [eos] if eos else []
    family = tables.load(named).get(eos or "")
    if population:
        sources, table = read_sources(population, family, given | {"chi_1": chi_1, "chi_2": chi_2})
    else:
        assert family is not None
        family.require_tides([mass_1, mass_2], "The source")
        masses = (mass_1, mass_2)
        sources = Sources.of(masses, tides_of(family, masses), eccentricity, snr, (chi_1 or 0.0, chi_2 or 0.0))
    if spin_width is None and (sources.chi_1.any() or sources.chi_2.any()):
        raise TidingsError("With spins, give their prior: --spin-width 0.05, say, or 0 if they are known.")
    waveform: dict[str, Any] = {"approximant": approximant, "eccentricity_frequency": eccentricity_frequency}
    if approximant.lower() == "taylorf2":
        waveform["tidal_order"] = 6.0 if tidal_order is None else tidal_order
    elif tidal_order is not None:
        raise TidingsError(f"--tidal-order has no effect on {approximant}. Leave it out.")
    settings = {
        "minimum_frequency": minimum_frequency,
        "waveform": waveform,
        "injection_approximant": injection_approximant,
        "delta_lambda_tilde_width": delta_lambda_width,
        "spin_width": spin_width or 0.0,
    }
    network = {"detectors": _detectors(detector)} if detector else {}
    analysis = validate(Analysis, settings | network, "The options")
    curves = [path for one in analysis.detectors.values() for path in one.files()]
    require_new([out] if out else [], [*options.files_of(named), *curves, *filter(None, [population])])
    if method == "dynesty" or method == "mcmc":
        with tempfile.TemporaryDirectory() as folder:
            run = methods.as_run(analysis, sources, method, seed)
            biases = methods.sample_bias(run, out or Path(folder) / "bias.hdf5")
    else:
        biases = methods.predict_bias(analysis, sources, method)
    if population:
        if replaced := [name for name in biases if name in table]:
            log.warning("%s: these columns get new values: %s", population, ", ".join(replaced))
        return _report_population(table.drop(columns=replaced).join(biases, how="outer"), out)

    answer = _nested(biases.iloc[0].to_dict() | {"eccentricity_frequency": eccentricity_frequency})
    if None in answer["bias"].values():
        raise TidingsError(f"No bias for this source: {answer['flag']}.")
    if answer["flag"]:
        log.warning("Warning: %s.", answer["flag"])
    rows = []
    for name, sigma in answer["sigma"].items():
        truth, shift = number(sources.truth[name][0], ".6g"), answer["bias"][name]
        rows.append([name, truth, number(sigma), number(shift), number(sigma and shift / sigma, ".3g")])
    note = (
        f"Method {method}; {analysis.waveform.approximant} templates; {analysis.injected_approximant} signal with "
        f"e0 = {eccentricity:g} at {eccentricity_frequency:g} Hz."
    )
    return Answer(answer, [tabulate(["parameter", "true", "σ", "bias", "bias / σ"], rows), note])
