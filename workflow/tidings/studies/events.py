"""What only the real events give: GW170817's eccentricity, and its radii beside the published ones."""

import json
from pathlib import Path

import pandas as pd

from tidings.config import Observation
from tidings.evidence.exact import exact_estimator
from tidings.evidence.posterior import read_event
from tidings.figures.bayes_factors import draw_bars
from tidings.figures.forecasts import eccentricity_label
from tidings.figures.posteriors import density
from tidings.figures.style import COLOURS, as_text, panels
from tidings.inference.result import read_result
from tidings.studies.eos_comparison import describe
from tidings.studies.outputs import Agreement, agreement_table, write
from tidings.studies.rankings import StoredEvidence
from tidings.waveforms.taylorf2 import TaylorF2, eccentricity_at

_PUBLISHED_LIMIT = 0.024  # at 10 Hz and 90 % (Lenon, Nitz and Brown 2020)


def eccentricity(
    circular: str, posterior: Path, evidence: dict[str, Path], reference: str, seed: int, folder: Path
) -> None:
    result, stored, data = (
        read_result(posterior),
        StoredEvidence(evidence, reference),
        describe(Observation(file=str(posterior))),
    )
    model = TaylorF2(eccentricity_frequency=result.record["conventions"]["eccentricity_frequency"])
    at_10_hz = eccentricity_at(model, result.posterior["eccentricity"], 10.0)
    ln_factor, error = exact_estimator(read_event(posterior), seed).eccentric_over_circular()
    row = {
        "data": data,
        "limit_at_10_hz": at_10_hz.quantile(0.9),
        "published_limit": _PUBLISHED_LIMIT,
        "prior_limit": at_10_hz.max(),
    }
    row |= {"ln_bayes_factor_eccentric": ln_factor, "ln_error": error}

    figure, (top, bottom) = panels(2, 1, (9, 3.3))
    density(top, at_10_hz, color=COLOURS[0], label="posterior")
    top.axvline(row["limit_at_10_hz"], color=COLOURS[1], linestyle="--", label="90 % limit")
    top.axvline(_PUBLISHED_LIMIT, color=COLOURS[2], linestyle=":", label="Lenon, Nitz and Brown 2020")
    top.set(xlabel=eccentricity_label(10), ylabel="Density", title=as_text(data))
    top.legend()
    draw_bars(bottom, {"circular": stored.table(circular), "eccentricity free": stored.table(result.name)}, reference)
    note = f"from {data}; the published limit used 20 Hz up, and a shorter band gives a weaker one"
    agreement = [
        Agreement(
            "GW170817: 90 % limit on e0 at 10 Hz (Lenon, Nitz and Brown 2020)",
            _PUBLISHED_LIMIT,
            row["limit_at_10_hz"],
            None,
            note,
        )
    ]
    write(
        folder,
        {
            "eccentricity": pd.DataFrame([row]),
            "eccentric-bayes-factors": stored.stacked([result.name]),
            "agreement/eccentricity": agreement_table("events", agreement),
        },
    )
    write(folder, {"eccentricity": figure})


def radii(summary: Path, folder: Path) -> None:
    event, stars = next(iter(json.loads(summary.read_text())["radii"].items()))
    rows = [
        Agreement(
            f"{event}: median {star} (km), spectral family (LIGO and Virgo 2018: 11.9 ± 1.4)",
            11.9, marks["median"], 0.5,
            f"our 90 % interval is {marks['low']:.1f} to {marks['high']:.1f} km",
        )
        for star, marks in stars.items()
    ]  # fmt: skip
    write(folder, {"agreement/radii": agreement_table("events", rows)})
