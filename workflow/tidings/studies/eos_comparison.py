"""The EOS paper's tables and figures, for real events or their simulated twins."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde

from tidings.config import Comparison, Observation
from tidings.eos.sources import load_family
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import JOINT
from tidings.figures.bayes_factors import bar_chart, draw_bars
from tidings.figures.style import COLOURS, LABELS, MARKERS, TRUTH, as_text, panels, series
from tidings.inference.result import read_result
from tidings.studies.outputs import Agreement, agreement_table, published_table, write
from tidings.studies.rankings import StoredEvidence, by_event
from tidings.waveforms import binary

_DRAWN_MODELS = ("APR4_EPP", "KDE0V", "SLY", "SKI2", "H4", "MS1_PP")
_UNSUPPORTED = 1e-3  # the paper drops models below this Bayes factor


def describe(observation: Observation) -> str:
    """The data and the band behind a posterior."""
    if observation.description:
        return observation.description
    result = read_result(Path(observation.file))
    (low, high), detectors = (result.record["conventions"][key] for key in ("band", "detectors"))
    kind = "simulated" if result.truth else "real strain"
    return f"{result.name}: {kind}, {' '.join(detectors)}, {low:.3g}-{high:.0f} Hz"


def _values(table: pd.DataFrame, name: str) -> pd.DataFrame:
    value = np.exp(table["ln_bayes_factor"])
    columns = {name: value, f"{name}_error": value * table["ln_error"]}
    return pd.DataFrame(columns | ({f"{name}_is_limit": table["upper_limit"]} if table["upper_limit"].any() else {}))


def _nested(paths: dict[str, Path], reference: str) -> pd.DataFrame | None:
    """Bayes factors from one dynesty run for each model."""
    if reference not in paths:
        return None
    runs = pd.DataFrame(
        {name: read_result(path)[-2:] for name, path in paths.items()}, ["ln_bayes_factor", "ln_error"]
    ).T
    error = np.hypot(runs["ln_error"], runs.loc[reference, "ln_error"]) * (runs.index != reference)
    return runs.assign(
        ln_bayes_factor=runs["ln_bayes_factor"] - runs.loc[reference, "ln_bayes_factor"],
        ln_error=error,
        upper_limit=False,
    )


def _posterior_figure(events: dict[str, Observation]) -> Figure:
    figure, axes = panels(1, 2, (4.6, 3.8), sharex=True)
    for panel, (title, observation) in zip(axes, events.items(), strict=True):
        event = read_event(Path(observation.file), observation)
        x, q = event.lambda_tilde[:4000], event.mass_ratio[:4000]
        grid = np.meshgrid(np.linspace(0, 1800, 90), np.linspace(q.min(), 1, 60))
        kde = gaussian_kde([x, q])
        image = sum(kde([sign * grid[0].ravel(), side.ravel()]) for sign in (1, -1) for side in (grid[1], 2 - grid[1]))
        panel.pcolormesh(
            *grid, np.reshape(image, grid[0].shape), cmap="Greys", vmax=2.2 * np.max(image), shading="gouraud"
        )
        panel.plot(x, q, ",", color="#666666")
        line = np.linspace(q.min(), 1, 300)
        masses = binary.component_masses(binary.chirp_mass(event.mass_1, event.mass_2).mean(), line)
        for name, style in zip(_DRAWN_MODELS, series(), strict=False):
            panel.plot(
                event.predicted(load_family(name), *masses), line, label=name if panel is axes[0] else None, **style
            )
        if not observation.description and (truth := read_result(Path(observation.file)).truth):
            panel.plot(
                truth["lambda_tilde"],
                truth["mass_ratio"],
                "*",
                color=TRUTH["color"],
                ms=12,
                mec="black",
                label="true" if panel is axes[0] else None,
            )
        panel.set(xlabel=LABELS["lambda_tilde"], ylabel=LABELS["mass_ratio"], xlim=(0, 1800), ylim=(q.min(), 1))
        panel.set_title(as_text(title), fontsize=8)
    figure.legend(loc="outside lower center", ncols=7)
    return figure


def _change_figure(table: pd.DataFrame, title: str) -> Figure:
    figure, (axes,) = panels(size=(8, 3.8))
    table = table.sort_values("joint", ascending=False)
    axes.scatter(
        range(len(table)),
        table["fractional_change"],
        6 + 250 * table["joint"] / table["joint"].max(),
        facecolor=COLOURS[5],
        edgecolor="black",
        linewidth=0.5,
    )
    axes.axhline(0, color="black", linewidth=0.5)
    axes.set_xticks(
        range(len(table)), map(as_text, table.index), rotation=60, ha="right", rotation_mode="anchor", fontsize=8
    )
    axes.set(ylabel="Fractional change of the Bayes factor")
    axes.set_title(as_text(title), fontsize=8)
    return figure


def comparison(
    study: str, settings: Comparison, events: dict[str, Observation], nested: dict[str, dict[str, Path]],
    evidence: dict[str, Path], reference: str, folder: Path,
) -> None:  # fmt: skip
    """Tables 1 to 3 and Figures 1 to 3, 5 and 6."""
    stored, published = StoredEvidence(evidence, reference), published_table("eos-comparison")
    published = published if reference == "SLY" else published.iloc[:0]
    data = {name: describe(observation) for name, observation in events.items()}
    outputs: dict[str, pd.DataFrame | Figure] = {}
    rows: list[Agreement] = []

    def compare(where: str, ours: pd.Series, theirs: pd.Series, caveat: str) -> None:
        for name in theirs.index.intersection(ours.index):
            value = None if settings.simulated else ours[name]
            rows.append(
                Agreement(
                    f"{where}: {name}", theirs[name], value, None if caveat else 0.1 * theirs[name] + 0.0005, caveat
                )
            )

    figure_1, bars = panels(2, 1, (9, 3.7))
    figure_2, deviations = panels(2, 1, (9, 3.2))
    for number, prior, bar_axes, axes in zip((1, 2), ("narrow", "broad"), bars, deviations, strict=True):
        event = getattr(settings, prior)
        best, paper, nest = stored.table(event), stored.table(event, "paper"), _nested(nested.get(event, {}), reference)
        method = best["method"].iloc[0]
        groups = {"paper's method": paper, method: best} | ({} if nest is None else {"nested runs": nest})
        theirs = published[[f"{prior}_nest", f"{prior}_approx"]].set_axis(
            ["published_nest", "published_approx"], axis=1
        )
        parts = [
            stored.max_mass.rename("max_mass"),
            *([] if nest is None else [_values(nest, "nest")]),
            _values(paper, "approx"),
            _values(best, method),
            theirs,
        ]
        table = pd.concat(parts, axis=1).loc[best.index].assign(data=data[event])
        outputs[f"table-0{number}-{prior}-prior"] = table.rename_axis("eos").reset_index()
        draw_bars(bar_axes, groups, reference)
        bar_axes.set_title(as_text(data[event]), fontsize=8, loc="right")
        compare(f"Table {number}, approximate", table["approx"], theirs["published_approx"], settings.caveat)
        compare(
            f"Table {number}, nested",
            table[method],
            theirs["published_nest"],
            settings.caveat or "published from separate nested runs, with 10 % of noise",
        )

        others = {"paper's method": paper} | ({"samples": stored.table(event, "samples")} if method == "exact" else {})
        shown = best.index.drop(reference)
        for (label, other), style, marker in zip(others.items(), series(), MARKERS, strict=False):
            percent = (100 * np.abs(np.exp(other["ln_bayes_factor"] - best["ln_bayes_factor"]) - 1)).mask(
                other["upper_limit"]
            )[shown]
            axes.plot(
                range(len(shown)),
                percent,
                marker,
                color=style["color"],
                fillstyle="none",
                label=f"{label}: median {percent.median():.1f} %",
            )
            if other is paper and method == "exact":
                note = "ours is against exact evidence; the paper's includes the noise of its nested runs"
                rows.append(
                    Agreement(f"Figure 2, {prior}: median deviation (%)", 9 + number, percent.median(), None, note)
                )
        axes.set_xticks(
            range(len(shown)), map(as_text, shown), rotation=60, ha="right", rotation_mode="anchor", fontsize=8
        )
        axes.set(ylabel=f"Deviation from {method} [%]", yscale="log")
        axes.set_title(as_text(data[event]), fontsize=8, loc="right")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0.1)

    pair, both = [settings.broad, settings.second], f"{data[settings.broad]}; {data[settings.second]}"
    stacked = by_event(stored.stacked(pair, "paper"))
    table = pd.concat(
        [
            stored.max_mass.rename("max_mass"),
            *(
                _values(stacked[event], name)
                for event, name in zip([*pair, JOINT], ("first", "second", "joint"), strict=True)
            ),
        ],
        axis=1,
    )
    table["fractional_change"] = table["joint"] / table["first"] - 1
    theirs = published[["broad_approx", "gw190425", "joint"]].set_axis(
        ["published_first", "published_second", "published_joint"], axis=1
    )
    table = pd.concat([table, _values(by_event(stored.stacked(pair))[JOINT], "default_joint"), theirs], axis=1).loc[
        table.index
    ]
    compare("Table 3, GW190425", table["second"], theirs["published_second"], settings.second_caveat)
    compare("Table 3, joint", table["joint"], theirs["published_joint"], settings.caveat or settings.second_caveat)
    if settings.simulated:
        for name in published.index.intersection(table.index):
            rows.append(
                Agreement(
                    f"Table 1, maximum mass: {name}", published.loc[name, "max_mass"], stored.max_mass[name], 0.002
                )
            )
    outputs |= {
        "table-03-stacked": table.assign(data=both).rename_axis("eos").reset_index(),
        "figure-01-bayes-factors": figure_1,
        "figure-02-deviation": figure_2,
        "figure-03-posteriors": _posterior_figure(
            {data[name]: events[name] for name in (settings.narrow, settings.broad)}
        ),
        "figure-05-stacked": bar_chart(stacked, reference, both, logarithmic=False),
        "figure-06-change": _change_figure(table, both),
        "agreement/comparison": agreement_table(study, rows),
    }
    write(folder, outputs)


def injections(events: dict[str, Observation], evidence: dict[str, Path], reference: str, folder: Path) -> None:
    """Figure 4."""
    stored = StoredEvidence(evidence, reference)
    tables = {method: stored.stacked(list(events), method) for method in ("paper", "exact")}
    figure, axes = panels(2, 1, (10, 3.7))
    for panel, (method, table) in zip(axes, tables.items(), strict=True):
        groups = by_event(table)
        joint = groups[JOINT]
        kept = joint.index[(joint["ln_bayes_factor"] > np.log(_UNSUPPORTED)) & ~joint["upper_limit"]]
        draw_bars(panel, {name: rows.loc[kept] for name, rows in groups.items()}, reference)
        panel.text(0.99, 0.96, f"simulated; method: {method}", ha="right", va="top", transform=panel.transAxes)
    rows, ours = [], np.exp(tables["exact"].set_index(["eos", "event"])["ln_bayes_factor"])
    published = published_table("eos-comparison-injections")
    if reference == "SLY" and len(events) == len(published.columns) - 1:
        note = "the paper names no detectors or noise, so only the trend compares"
        for name in published.index.intersection(stored.max_mass.index):
            for column, event in zip(published, [*events, JOINT], strict=True):
                rows.append(
                    Agreement(
                        f"Section V.2, {name}: {column}", published.loc[name, column], ours[name, event], None, note
                    )
                )
    write(
        folder,
        {
            "injections": pd.concat(tables.values()),
            "figure-04-injections": figure,
            "agreement/injections": agreement_table("eos-comparison", rows),
        },
    )
