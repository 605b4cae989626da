"""What is kept of each equation of state in a weighted set, and the summaries of such a set."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.constraints.observations import Observations
from tidings.eos.family import Family
from tidings.eos.units import MEV_PER_FM3
from tidings.weights import effective_size, normalized

MASSES = np.linspace(0.8, 2.6, 37)
ENERGY_DENSITIES = np.geomspace(75, 1500, 37)  # MeV/fm³
QUANTITIES = ("radius_1_4", "lambda_1_4", "max_mass")
_CURVES = {"radius": MASSES, "lambda": MASSES, "pressure": ENERGY_DENSITIES}  # each with its abscissa
_INTERVAL = {"median": 0.5, "low": 0.05, "high": 0.95}
_AT_1_4 = int(np.argmin(np.abs(MASSES - 1.4)))
_EVENTS_WITH_RADII = 3  # the first; a catalogue's would swamp the summary


def interval(values: Array, weights: Array) -> dict[str, float | None]:
    """The median and the 90 % interval; none where most of the weight is on members without a value."""
    known = np.isfinite(values) & (weights > 0)
    if weights[known].sum() < 0.5 * weights.sum():
        return dict.fromkeys(_INTERVAL)
    marks = np.quantile(values[known], list(_INTERVAL.values()), weights=weights[known], method="inverted_cdf")
    return dict(zip(_INTERVAL, marks.tolist(), strict=True))


class _Member(NamedTuple):
    """NaN stands for what a model does not have."""

    ln_likelihoods: Array  # (observations,)
    curves: Array  # (_CURVES, points)
    max_mass: float
    radii: Array  # (events, 2): of one binary, drawn in proportion to its likelihood under this model


class Members(list[_Member]):
    """Models, each with its likelihood under the same observations."""

    def __init__(self, observations: Observations, rng: np.random.Generator) -> None:
        self.observations, self.rng = observations, rng
        self._events = dict(list(observations.events.items())[:_EVENTS_WITH_RADII])

    def add(self, family: Family) -> None:
        ln_terms = {name: event.ln_terms(family) for name, event in self._events.items()}
        ln_likelihoods, pick = self.observations.ln_likelihoods(family, ln_terms), self.rng.random()
        stars = np.where(family.min_mass <= MASSES, MASSES, np.inf)
        curves = np.array([family.radius(stars, pick), family.deformability(stars, pick), np.nan * MASSES], np.float32)
        curves[1, curves[1] == 0] = np.nan
        if family.matter is not None:
            ln_pressure, ln_energy = np.log(np.array(family.matter) / MEV_PER_FM3)
            curves[2] = np.exp(np.interp(np.log(ENERGY_DENSITIES), ln_energy, ln_pressure, right=np.nan))
        radii = []
        for name, event in self._events.items():
            cumulative = np.cumsum(normalized(ln_terms[name]))
            drawn = np.searchsorted(cumulative, self.rng.random() * cumulative[-1])
            radii.append(family.radius(event.binaries.masses[:, drawn], event.binaries.picks[:, drawn]))
        self.append(_Member(ln_likelihoods, curves, family.max_mass if family.collapses else np.nan, np.array(radii)))

    @property
    def ln_likelihood(self) -> Array:
        """Of each member, under all observations together."""
        return np.sum([member.ln_likelihoods for member in self], axis=1)

    def table(self) -> pd.DataFrame:
        """Each member's QUANTITIES and likelihoods."""
        values = [(*member.curves[:2, _AT_1_4], member.max_mass) for member in self]
        names = [f"ln_likelihood_{name}" for name in self.observations.names]
        likelihoods = pd.DataFrame(np.array([member.ln_likelihoods for member in self]), columns=names)
        return pd.DataFrame(values, columns=QUANTITIES).join(likelihoods)

    def radii(self, weights: Array) -> dict[str, object]:
        """The intervals of the radii of the first events' stars."""
        radii = np.array([member.radii for member in self])
        return {
            name: {f"radius_{star + 1}": interval(radii[:, i, star], weights) for star in (0, 1)}
            for i, name in enumerate(self._events)
        }

    def bands(self, weights: Array) -> pd.DataFrame:
        """Radius and Λ against mass, and pressure against energy density. A curve's `at` is its abscissa."""
        curves = np.array([member.curves for member in self])
        return pd.DataFrame(
            {"curve": name, "at": at} | interval(curves[:, row, i], weights)
            for row, (name, axis) in enumerate(_CURVES.items())
            for i, at in enumerate(axis)
        ).astype(dict.fromkeys(_INTERVAL, float))


def _summary(table: pd.DataFrame, weights: Array) -> dict[str, Any]:
    intervals = {name: interval(table[name].to_numpy(), weights) for name in QUANTITIES}
    return intervals | {"effective_samples": effective_size(weights)}


@dataclass(frozen=True)
class Constraints:
    """What `tidings infer` and `tidings weigh` find. An interval is a median with the ends of the central 90 %."""

    summary: dict[str, Any]  # the intervals of QUANTITIES, the same under `prior`, `radii` and `effective_samples`
    samples: pd.DataFrame  # each member with its `weight`
    bands: pd.DataFrame  # of the prior and the posterior
    by_observation: pd.DataFrame  # the intervals under the prior, each observation alone, and all

    @classmethod
    def of(cls, prior: Members, ln_prior: Array, posterior: Members, weights: Array, labels: pd.DataFrame) -> Self:
        """`ln_prior` weights the members of `prior`; `weights` and `labels` are those of `posterior`."""
        before, after, prior_weights = prior.table(), posterior.table(), normalized(ln_prior)
        under = [("prior", _summary(before, prior_weights))]
        for name in prior.observations.names:
            under.append((name, _summary(before, normalized(ln_prior + before[f"ln_likelihood_{name}"].to_numpy()))))
        under.append(("all", summary := _summary(after, weights)))
        by_observation = pd.DataFrame(
            {"observation": name, "quantity": key, **found[key], "effective_samples": found["effective_samples"]}
            for name, found in under
            for key in QUANTITIES
        )
        summary |= {"radii": posterior.radii(weights), "prior": {key: under[0][1][key] for key in QUANTITIES}}
        bands = [prior.bands(prior_weights).assign(under="prior"), posterior.bands(weights).assign(under="posterior")]
        return cls(summary, labels.join(after).assign(weight=weights), pd.concat(bands), by_observation)
