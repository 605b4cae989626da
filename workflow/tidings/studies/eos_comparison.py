"""The EOS paper's tables and figures (Ghosh et al. 2021), for real events or their simulated twins.

A Bayes factor is the ratio of two models' evidences, and a stack multiplies those of its events. The tables give it in
three ways: from one nested run for each model (`nest`), by the paper's KDE of the samples (`approx`), and by the best
method that the posterior allows (`exact` or `samples`).
"""

from pathlib import Path

import numpy as np
import pandas as pd

from tidings.config import Comparison, Observation
from tidings.eos.sources import load_family
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import JOINT
from tidings.figures import eos_comparison as figures
from tidings.figures.bayes_factors import bar_chart
from tidings.inference.result import read_result
from tidings.studies.outputs import Outputs, write
from tidings.studies.published import PUBLISHED, Agreement, published_table
from tidings.studies.rankings import StoredEvidence, by_event
from tidings.waveforms import binary

STUDY = "eos-comparison"
_PAPER_REFERENCE = "SLY"  # under another reference, no table compares with the paper's
_DRAWN_MODELS = ("APR4_EPP", "KDE0V", "SLY", "SKI2", "H4", "MS1_PP")
_DRAWN_SAMPLES = 4000  # more would hide the density under them
_UNSUPPORTED = 1e-3  # the paper drops models below this Bayes factor


def describe(observation: Observation) -> str:
    """The data and the band behind a posterior."""
    if observation.description:
        return observation.description
    result = read_result(observation.file)
    (low, high), detectors = (result.record["conventions"][key] for key in ("band", "detectors"))
    kind = "simulated" if result.truth else "real strain"
    return f"{result.name}: {kind}, {' '.join(detectors)}, {low:.3g}-{high:.0f} Hz"


def _side_by_side(rankings: dict[str, pd.DataFrame | None]) -> pd.DataFrame:
    """A row for each model, and for each ranking its Bayes factor, its error, and whether it is a limit if any is."""
    columns = {}
    for name, ranking in rankings.items():
        if ranking is not None:
            columns[name] = np.exp(ranking["ln_bayes_factor"])
            columns[f"{name}_error"] = columns[name] * ranking["ln_error"]
            if ranking["upper_limit"].any():
                columns[f"{name}_is_limit"] = ranking["upper_limit"]
    return pd.DataFrame(columns)


def _nested_ranking(paths: dict[str, Path], reference: str) -> pd.DataFrame | None:
    """Bayes factors from one dynesty run for each model, if the reference has one. Errors add in quadrature."""
    if reference not in paths:
        return None
    runs = pd.DataFrame(map(read_result, paths.values()), list(paths))
    ln_factor = runs["ln_bayes_factor"] - runs["ln_bayes_factor"][reference]
    ln_error = np.hypot(runs["ln_error"], runs["ln_error"][reference]) * (runs.index != reference)
    return pd.DataFrame({"ln_bayes_factor": ln_factor, "ln_error": ln_error, "upper_limit": False})


def _deviation(other: pd.DataFrame, best: pd.DataFrame) -> pd.Series:
    """How far one method's Bayes factors lie from another's, in per cent. A limit has no deviation."""
    return 100 * np.abs(np.exp(other["ln_bayes_factor"] - best["ln_bayes_factor"]) - 1).mask(other["upper_limit"])


def _tidal_plane(observation: Observation) -> figures.TidalPlane:
    event = read_event(Path(observation.file), observation)
    tides, q = event.lambda_tilde[:_DRAWN_SAMPLES], event.mass_ratio[:_DRAWN_SAMPLES]
    line = np.linspace(q.min(), 1, 300)
    masses = binary.component_masses(binary.chirp_mass(event.mass_1, event.mass_2).mean(), line)
    curves = pd.DataFrame({name: event.predicted(load_family(name), *masses) for name in _DRAWN_MODELS}, line)
    truth = {} if observation.description else read_result(observation.file).truth
    return figures.TidalPlane(describe(observation), tides, q, curves, truth)


def _stacked_table(evidence: StoredEvidence, pair: list[str]) -> pd.DataFrame:
    """Table 3: two events and their stack by the paper's method, and the stack by the default one."""
    paper, default = by_event(evidence.stacked(pair, "paper")), by_event(evidence.stacked(pair))
    table = _side_by_side({"first": paper[pair[0]], "second": paper[pair[1]], "joint": paper[JOINT]})
    table["fractional_change"] = table["joint"] / table["first"] - 1
    return table.join(_side_by_side({"default_joint": default[JOINT]}))


def comparison(
    study: str,
    settings: Comparison,
    events: dict[str, Observation],
    nested: dict[str, dict[str, Path]],
    evidence: StoredEvidence,
    folder: Path,
) -> None:
    """Tables 1 to 3 and Figures 1 to 3, 5 and 6.

    `events` holds the three posteriors that `settings` names, and `nested` the run under each model for the first two.
    `study` labels the rows of agreement.
    """
    agreement, outputs, reference = Agreement(study), Outputs(), evidence.reference
    is_comparable = reference == _PAPER_REFERENCE
    published = published_table(STUDY) if is_comparable else published_table(STUDY).iloc[:0]

    def add_table(name: str, ours: pd.DataFrame, data: str, **columns: str) -> None:
        table = evidence.max_mass.to_frame("max_mass").join(ours)
        for key, column in columns.items():
            table[f"published_{key}"] = published[column]
        outputs[name] = table.assign(data=data).reset_index(names="eos")

    def compare(name: str, column: str, ours: pd.Series, caveat: str, **words: object) -> None:
        if is_comparable:
            agreement.add(name, {column: ours * np.nan if settings.simulated else ours}, caveat, **words)

    bars, deviations = [], []
    for number, prior, event in ((1, "narrow", settings.narrow), (2, "broad", settings.broad)):
        best, paper, data = evidence.table(event), evidence.table(event, "paper"), describe(events[event])
        method, nest = best["method"].iloc[0], _nested_ranking(nested[event], reference)
        table = _side_by_side({"nest": nest, "approx": paper, method: best}).loc[best.index]
        add_table(f"table-0{number}-{prior}-prior.csv", table, data, nest=f"{prior}_nest", approx=f"{prior}_approx")
        compare("approximate-factors", f"{prior}_approx", table["approx"], settings.caveat, number=number)
        compare("nested-factors", f"{prior}_nest", table[method], settings.caveat, number=number)
        bars.append((data, {"paper's method": paper, method: best} | ({} if nest is None else {"nested runs": nest})))

        percent = pd.DataFrame({"paper's method": _deviation(paper, best)}).drop(reference)
        if method == "exact":
            percent["samples"] = _deviation(evidence.table(event, "samples"), best).drop(reference)
            agreement.add("median-deviation", {prior: percent["paper's method"].median()})
        deviations.append((data, method, percent))

    pair = [settings.broad, settings.second]
    table, data = _stacked_table(evidence, pair), "; ".join(describe(events[name]) for name in pair)
    add_table("table-03-stacked.csv", table, data, first="broad_approx", second="gw190425", joint="joint")
    compare("second-event-factors", "gw190425", table["second"], settings.second_caveat)
    compare("joint-factors", "joint", table["joint"], settings.caveat or settings.second_caveat)
    if settings.simulated and is_comparable:  # they depend on no data, so one study lists them
        agreement.add("maximum-masses", {"max_mass": evidence.max_mass})

    planes = [_tidal_plane(events[name]) for name in (settings.narrow, settings.broad)]
    stacked = by_event(evidence.stacked(pair, "paper"))
    outputs |= {
        "figure-01-bayes-factors.png": figures.bayes_factors(bars, reference),
        "figure-02-deviation.png": figures.deviations(deviations),
        "figure-03-posteriors.png": figures.tidal_planes(planes),
        "figure-05-stacked.png": bar_chart(stacked, reference, data, logarithmic=False),
        "figure-06-change.png": figures.change(table, data),
    }
    write(folder, outputs | {"agreement/comparison.csv": agreement.table()})


def injections(events: list[str], evidence: StoredEvidence, folder: Path) -> None:
    """Figure 4: injections at growing distances and their stack, by the paper's method and exactly."""
    tables = {method: evidence.stacked(events, method) for method in ("paper", "exact")}
    shown = {}
    for method, table in tables.items():
        groups = by_event(table)
        is_supported = (groups[JOINT]["ln_bayes_factor"] > np.log(_UNSUPPORTED)) & ~groups[JOINT]["upper_limit"]
        shown[method] = {name: rows[is_supported] for name, rows in groups.items()}

    agreement = Agreement(STUDY)
    distances = list(next(iter(PUBLISHED["injection-factors"].value.values())))  # and the stack, last
    if evidence.reference == _PAPER_REFERENCE and len(events) + 1 == len(distances):
        ours = np.exp(tables["exact"].pivot(index="event", columns="eos", values="ln_bayes_factor"))
        agreement.add("injection-factors", ours.loc[[*events, JOINT]].set_axis(distances))
    write(folder, {"injections.csv": pd.concat(tables.values()), "agreement/injections.csv": agreement.table()})
    write(folder, {"figure-04-injections.png": figures.injections(shown, evidence.reference)})
