"""Populations of detected sources, and the evidence that they stack up."""

from pathlib import Path

import numpy as np
import pandas as pd

from tidings.arrays import Array, Numeric
from tidings.bias.band import Band
from tidings.bias.setup import Sources
from tidings.bias.source_table import ALIASES, read_columns
from tidings.detectors.network import project
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.forecast.distributions import draw
from tidings.forecast.fast import FastEvidence
from tidings.forecast.settings import Forecast, Population
from tidings.waveforms import taylorf2
from tidings.waveforms.binary import chirp_mass
from tidings.waveforms.cosmology import hubble_diagram, redshift_at

_BATCH = 20_000
_MOST_GAIN = 1.5  # in SNR, that a merger adds to an inspiral
_MAX_BATCHES_WITHOUT_DETECTION = 20


def _network_snr(band: Band, masses: Array, distance: Array, rng: np.random.Generator) -> Array:
    """For detector-frame masses, at an isotropic direction and orientation, with the amplitude of the guide."""
    ra, psi = rng.uniform(0, 2 * np.pi, (2, len(distance)))
    sin_dec, cos_theta_jn = rng.uniform(-1, 1, (2, len(distance)))
    response = project(band.network, ra, sin_dec, cos_theta_jn, psi)[0]
    power = np.sum(np.abs(response.T) ** 2 * band.norms(masses.sum(0)), axis=1)
    return taylorf2.amplitude(chirp_mass(*masses)) * np.sqrt(power) / distance


def _drawn(forecast: Forecast, population: Population, rng: np.random.Generator) -> dict[str, Array]:
    assert population.highest_distance is not None and population.eccentricity is not None
    distances = np.linspace(0, population.highest_distance, 2000)
    stretch = 1 + redshift_at(distances)
    # A constant rate in each comoving volume, slowed by the expansion.
    rate = np.cumsum(np.gradient((distances / stretch) ** 3) / stretch)
    distance = np.interp(rng.uniform(rate[0], rate[-1], _BATCH), rate, distances)
    masses, spins = draw(forecast.mass, (2, _BATCH), rng), rng.normal(0, forecast.analysis.spin_width, (2, _BATCH))
    return {
        "mass_1_source": masses[0],
        "mass_2_source": masses[1],
        "chi_1": spins[0].clip(-0.99, 0.99),
        "chi_2": spins[1].clip(-0.99, 0.99),
        "luminosity_distance": distance,
        "redshift": redshift_at(distance),
        "eccentricity": draw(population.eccentricity, _BATCH, rng),
    }


def _from_file(path: Path, forecast: Forecast) -> dict[str, Array]:
    wanted: dict[str, tuple[str, ...]] = {"mass_1_source": ("m1_source",), "mass_2_source": ("m2_source",)}
    wanted |= {
        name: ALIASES[name] for name in ("chi_1", "chi_2", "eccentricity", "snr", "redshift", "luminosity_distance")
    }
    c = read_columns(path, wanted)[0]
    if missing := [name for name in ("mass_1_source", "mass_2_source", "eccentricity") if name not in c]:
        raise TidingsError(f"{path} has no column {missing[0]}. Masses must be named as source-frame ones.")
    if not c.keys() & {"luminosity_distance", "redshift"}:
        raise TidingsError(f"{path} needs a column luminosity_distance (Mpc) or redshift.")
    for name, column in c.items():
        if name.startswith("chi") and np.abs(column).max() >= 1:
            raise TidingsError(f"{path}: {name} must lie between -1 and 1.")
        if not name.startswith("chi") and column.min() < 0:
            raise TidingsError(f"{path}: {name} has a negative value, {column.min():g}.")
    if "luminosity_distance" in c:
        expected = redshift_at(c["luminosity_distance"])
        c.setdefault("redshift", expected)
        # Wide enough for another cosmology, and for a galaxy's own motion.
        if not np.allclose(c["redshift"], expected, rtol=0.3, atol=0.01):
            raise TidingsError(
                f"{path}: its redshifts do not fit its distances, taken in Mpc. Mend or drop one column."
            )
    c.setdefault("luminosity_distance", np.interp(c["redshift"], *hubble_diagram()[::-1]))
    if "snr" not in c and c["luminosity_distance"].min() <= 0:
        raise TidingsError(f"{path}: a source at zero distance needs a column snr.")
    masses, zeros = np.array([c["mass_1_source"], c["mass_2_source"]]), 0 * c["redshift"]
    if masses.min() < forecast.mass.low or masses.max() > forecast.mass.high:
        raise TidingsError(f"{path}: its masses ({masses.min():g} to {masses.max():g} M☉) pass the range of 'mass'.")
    c = {"chi_1": zeros, "chi_2": zeros} | c
    if not forecast.analysis.spin_width and (c["chi_1"].any() or c["chi_2"].any()):
        raise TidingsError(f"{path} has spins, so give analysis.spin_width, the σ of their prior.")
    return c


def _sources(c: dict[str, Array], band: Band, truth: Family, picks: Numeric) -> Sources:
    masses = np.array([c["mass_1_source"], c["mass_2_source"]])
    tides = truth.deformability(masses, picks) * ((masses < masses.max(0)) | (not band.injected.has_black_hole))
    spins = c["chi_1"], c["chi_2"]
    return Sources.of(tuple(masses * (1 + c["redshift"])), tuple(tides), c["eccentricity"], c["snr"], spins)


def detected_sources(
    forecast: Forecast, band: Band, truth: Family, count: int, rng: np.random.Generator
) -> tuple[Sources, Array]:
    """`count` sources above the SNR cut, and their redshifts. A file's rows are used once each, in random order."""
    population = forecast.population
    assert population is not None
    kept: list[pd.DataFrame] = []
    while sum(map(len, kept)) < count:
        c = _from_file(Path(population.file), forecast) if population.file else _drawn(forecast, population, rng)
        masses = np.array([c["mass_1_source"], c["mass_2_source"]]) * (1 + c["redshift"])
        if "snr" not in c:
            c["snr"] = _network_snr(band, masses, c["luminosity_distance"], rng)
            if band.injected.name != "TaylorF2" and (near := c["snr"] > population.snr_cut / _MOST_GAIN).any():
                some = _sources({name: column[near] for name, column in c.items()}, band, truth, 0.0)
                c["snr"][near] *= band.snr_over_inspiral(some.points)
        kept.append(pd.DataFrame(c).query(f"snr >= {population.snr_cut}"))
        found = sum(map(len, kept))
        if (population.file and found < count) or (len(kept) > _MAX_BATCHES_WITHOUT_DETECTION and found < len(kept)):
            raise TidingsError(
                f"Only {found} sources pass the SNR cut of {population.snr_cut:g}, and {count} are needed. "
                + ("Lower 'events' or snr_cut." if population.file else "Lower highest_distance.")
            )
    table = pd.concat(kept)
    c = {name: column.to_numpy() for name, column in table.iloc[rng.permutation(len(table))[:count]].items()}
    taylorf2.require_small_eccentricity(band.waveform.guide, c["eccentricity"].max(), band.low)
    return _sources(c, band, truth, rng.random((2, count))), c["redshift"]


def stacked(forecast: Forecast, evidence: FastEvidence) -> Array:
    """ln BF over the first (true) model after each event: shape (realizations, events, models)."""
    assert forecast.population is not None
    realizations = []
    for index in range(forecast.population.realizations):
        rng = np.random.default_rng([forecast.seed, index])
        sources, redshift = detected_sources(
            forecast, evidence.band, evidence.families[0], forecast.population.events, rng
        )
        ln_evidence = evidence(sources, redshift, rng)
        realizations.append(np.cumsum(ln_evidence - ln_evidence[:, :1], axis=0))
    return np.array(realizations)


def summarize(ln_factors: Array, names: list[str], factor: float) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each model's band against the number of events, and how often the true model is found or wrongly excluded."""
    counts = np.unique(np.geomspace(1, ln_factors.shape[1], 60).round().astype(int))
    at_counts = ln_factors[:, counts - 1]
    low, median, high = np.quantile(at_counts, [0.05, 0.5, 0.95], axis=0)
    bands = {"events": np.repeat(counts, len(names)), "eos": np.tile(names, len(counts))}
    bands |= {"low": low.ravel(), "median": median.ravel(), "high": high.ravel()}
    rivals = at_counts[..., 1:]
    verdicts = {
        "events": counts,
        "true_is_best": np.mean(rivals.max(2) < 0, axis=0),
        "true_is_found": np.mean(rivals.max(2) < -np.log(factor), axis=0),
        "true_is_excluded": np.mean(rivals.max(2) > np.log(factor), axis=0),
        "rivals_excluded": np.mean(rivals < -np.log(factor), axis=(0, 2)),
        "best": [names[i] for i in median.argmax(1)],
    }
    return pd.DataFrame(bands), pd.DataFrame(verdicts)
