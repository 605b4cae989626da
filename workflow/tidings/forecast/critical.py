"""One source: the eccentricity at which a wrong equation of state wins."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tidings.arrays import Array, Numeric
from tidings.bias.setup import Sources
from tidings.forecast.fast import FastEvidence
from tidings.forecast.settings import Forecast, OneSource
from tidings.waveforms.taylorf2 import require_small_eccentricity

_MAP_STEPS = 7
_COARSE = 12  # eccentricities in the first scan of a map; bisection follows


def parameters(source: OneSource) -> dict[str, float]:
    return source.model_dump(exclude={"highest_eccentricity", "maps"})


def signals(evidence: FastEvidence, source: Mapping[str, Numeric], eccentricity: Array) -> Sources:
    """With the tides of the true model."""
    masses, spins = (source["mass_1"], source["mass_2"]), (source["chi_1"], source["chi_2"])
    one, two = (evidence.families[0].deformability(mass) for mass in masses)
    return Sources.of(
        masses, (one * (not evidence.band.injected.has_black_hole), two), eccentricity, source["snr"], spins
    )


def _ln_factors(evidence: FastEvidence, source: Mapping[str, Numeric], eccentricity: Array) -> Array:
    ln_evidence = evidence(signals(evidence, source, eccentricity))
    return ln_evidence - ln_evidence[:, :1]


def scan(evidence: FastEvidence, source: OneSource) -> pd.DataFrame:
    """ln BF of each model over the true one (the first), against the eccentricity."""
    require_small_eccentricity(evidence.band.waveform.guide, source.highest_eccentricity, evidence.band.low)
    eccentricity = np.linspace(0, source.highest_eccentricity, 101)
    ln_factors = _ln_factors(evidence, parameters(source), eccentricity)
    return pd.DataFrame(ln_factors, pd.Index(eccentricity, name="eccentricity"), [f.name for f in evidence.families])


def critical(evidence: FastEvidence, sources: pd.DataFrame, highest: float, factor: float) -> pd.DataFrame:
    """For each source, the lowest eccentricity at which a wrong model wins by `factor`, and that model. Else NaN."""
    low, high = np.zeros(len(sources)), np.full(len(sources), np.nan)
    winner = np.zeros(len(sources), int)

    def probe(rows: Array, eccentricity: Array) -> None:
        ln_factors = _ln_factors(evidence, {name: sources[name].to_numpy()[rows] for name in sources}, eccentricity)
        wins = ln_factors.max(1) > np.log(factor)
        high[rows[wins]], winner[rows[wins]] = eccentricity[wins], ln_factors.argmax(1)[wins]
        low[rows[~wins]] = eccentricity[~wins]

    for eccentricity in np.linspace(0, highest, _COARSE + 1):
        open_rows = np.flatnonzero(np.isnan(high))
        probe(open_rows, np.full(len(open_rows), eccentricity))
    found = np.flatnonzero(np.isfinite(high))
    for _ in range(6):
        probe(found, (low[found] + high[found]) / 2)
    names = np.array(["", *(family.name for family in evidence.families[1:])])
    return sources.assign(critical_eccentricity=(low + high) / 2, winner=names[winner])


def maps(forecast: Forecast, evidence: FastEvidence, source: OneSource) -> pd.DataFrame:
    """The critical eccentricity over the two masses, over SNR and the lighter mass, and over the two spins."""
    base = parameters(source)
    # From 1 to 2 M☉, or as far as the source lies outside that, and within the prior.
    span = (1.0, 2.0, source.mass_1, source.mass_2)
    masses = np.linspace(max(forecast.mass.low, min(span)), min(forecast.mass.high, max(span)), _MAP_STEPS)
    spins = np.linspace(-2, 2, _MAP_STEPS) * forecast.analysis.spin_width
    planes = {
        "masses": [{"mass_1": one, "mass_2": two} for one in masses for two in masses if two <= one],
        "snr": [
            {"snr": snr, "mass_2": two}
            for snr in np.geomspace(25, 400, _MAP_STEPS)
            for two in masses
            if two <= source.mass_1
        ],
        "spins": [{"chi_1": one, "chi_2": two} for one in spins for two in spins],
    }
    tables = [
        critical(
            evidence, pd.DataFrame([base | point for point in points]), source.highest_eccentricity, forecast.factor
        ).assign(map=name)
        for name, points in planes.items()
        if name in source.maps
    ]
    return pd.concat(tables, ignore_index=True)
