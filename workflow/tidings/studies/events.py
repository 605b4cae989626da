"""What only the real events give: GW170817's eccentricity, and its radii beside the published ones."""

import json
from pathlib import Path

import pandas as pd

from tidings.config import Observation
from tidings.evidence.exact import exact_estimator
from tidings.evidence.posterior import read_event
from tidings.figures.bayes_factors import eccentric_event
from tidings.inference.result import read_result
from tidings.studies.eos_comparison import describe
from tidings.studies.outputs import write
from tidings.studies.published import PUBLISHED, Agreement
from tidings.studies.rankings import StoredEvidence
from tidings.waveforms.taylorf2 import TaylorF2, eccentricity_at


def eccentricity(circular: str, posterior: Path, evidence: StoredEvidence, seed: int, folder: Path) -> None:
    """From a `posterior` with e0 free: its 90 % limit at 10 Hz, and the Bayes factor of an eccentric orbit.

    The figure sets its ranking of models beside that of the run named `circular`.
    """
    result, data = read_result(posterior), describe(Observation(file=str(posterior)))
    model = TaylorF2(eccentricity_frequency=result.record["conventions"]["eccentricity_frequency"])
    at_10_hz = eccentricity_at(model, result.posterior["eccentricity"], 10.0)
    limit, published = at_10_hz.quantile(0.9), PUBLISHED["eccentricity-limit"].value
    row = {"data": data, "limit_at_10_hz": limit, "published_limit": published, "prior_limit": at_10_hz.max()}
    estimator = exact_estimator(read_event(posterior), seed)
    row["ln_bayes_factor_eccentric"], row["ln_error"] = estimator.eccentric_over_circular()

    agreement = Agreement("events")
    agreement.add("eccentricity-limit", limit, data=data)
    limits = {"90 % limit": limit, "Lenon, Nitz and Brown 2020": published}
    rankings = {"circular": evidence.table(circular), "eccentricity free": evidence.table(result.name)}
    outputs = {
        "eccentricity.csv": pd.DataFrame([row]),
        "eccentricity.png": eccentric_event(at_10_hz, limits, rankings, evidence.reference, data),
        "eccentric-bayes-factors.csv": evidence.stacked([result.name]),
    }
    write(folder, outputs | {"agreement/eccentricity.csv": agreement.table()})


def radii(summary: Path, folder: Path) -> None:
    """The radii of the first event's stars, from an inference's summary, beside LIGO and Virgo's."""
    event, stars = next(iter(json.loads(summary.read_text())["radii"].items()))
    agreement = Agreement("events")
    for star, interval in stars.items():
        agreement.add("radii", interval["median"], event=event, star=star, **interval)
    write(folder, {"agreement/radii.csv": agreement.table()})
