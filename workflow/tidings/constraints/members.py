"""What is kept of each equation of state in a weighted set, and the summaries of such a set."""

from dataclasses import dataclass, field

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
_INTERVAL = {"median": 0.5, "low": 0.05, "high": 0.95}
_AT_1_4 = int(np.argmin(np.abs(MASSES - 1.4)))


def interval(values: Array, weights: Array) -> dict[str, float | None]:
    """The median and the 90 % interval; none where most of the weight is on members without a value."""
    known = np.isfinite(values) & (weights > 0)
    if weights[known].sum() < 0.5 * weights.sum():
        return dict.fromkeys(_INTERVAL)
    marks = np.quantile(values[known], list(_INTERVAL.values()), weights=weights[known], method="inverted_cdf")
    return dict(zip(_INTERVAL, marks.tolist(), strict=True))


@dataclass
class Members:
    observations: Observations
    rng: np.random.Generator
    ln_likelihoods: list[Array] = field(default_factory=list)  # one for each observation
    _curves: list[Array] = field(default_factory=list)
    _max_masses: list[float] = field(default_factory=list)
    _radii: list[Array] = field(default_factory=list)

    def add(self, family: Family) -> None:
        ln_likelihoods, pick = self.observations.ln_likelihoods(family), self.rng.random()
        stars = np.where(family.min_mass <= MASSES, MASSES, np.inf)
        curves = np.array([family.radius(stars, pick), family.deformability(stars, pick), np.nan * MASSES], np.float32)
        curves[1, curves[1] == 0] = np.nan
        if family.matter is not None:
            ln_pressure, ln_energy = np.log(np.array(family.matter) / MEV_PER_FM3)
            curves[2] = np.exp(np.interp(np.log(ENERGY_DENSITIES), ln_energy, ln_pressure, right=np.nan))
        self.ln_likelihoods.append(ln_likelihoods)
        self._curves.append(curves)
        self._max_masses.append(family.max_mass if family.collapses else np.nan)
        # For the first events, one pair of stars drawn in proportion to its likelihood under this model.
        radii = []
        for event in list(self.observations.events.values())[:3]:
            cumulative = np.cumsum(normalized(event.ln_terms(family)))
            star = min(int(np.searchsorted(cumulative, self.rng.random() * cumulative[-1])), len(cumulative) - 1)
            radii.append(family.radius(event.stars.masses[:, star], event.stars.picks[:, star]))
        self._radii.append(np.array(radii))

    def __len__(self) -> int:
        return len(self._curves)

    def table(self) -> pd.DataFrame:
        curves = np.array(self._curves)
        columns = dict(zip(QUANTITIES, (curves[:, 0, _AT_1_4], curves[:, 1, _AT_1_4], self._max_masses), strict=True))
        names = [f"ln_likelihood_{name}" for name in self.observations.terms]
        return pd.DataFrame(columns | dict(zip(names, np.array(self.ln_likelihoods).T, strict=True)))

    def summary(self, weights: Array) -> dict[str, object]:
        table, radii = self.table(), np.array(self._radii)
        summary: dict[str, object] = {name: interval(table[name].to_numpy(), weights) for name in QUANTITIES}
        summary["effective_samples"] = effective_size(weights)
        summary["radii"] = {
            name: {f"radius_{star + 1}": interval(radii[:, i, star], weights) for star in (0, 1)}
            for i, name in enumerate(list(self.observations.events)[:3])
        }
        return summary

    def bands(self, weights: Array) -> pd.DataFrame:
        """Radius and Λ against mass, and pressure against energy density. A curve's `at` is its abscissa."""
        curves, axes = np.array(self._curves), {"radius": MASSES, "lambda": MASSES, "pressure": ENERGY_DENSITIES}
        return pd.DataFrame(
            {"curve": name, "at": at} | interval(curves[:, row, i], weights)
            for row, (name, axis) in enumerate(axes.items())
            for i, at in enumerate(axis)
        ).astype(dict.fromkeys(_INTERVAL, float))

    def by_observation(self, ln_prior_weights: Array) -> pd.DataFrame:
        """The intervals under the prior, and under each observation alone. These members must follow the prior."""
        table, alone = self.table(), dict(zip(self.observations.terms, np.array(self.ln_likelihoods).T, strict=True))
        rows = []
        for name, ln_likelihood in ({"prior": 0.0} | alone).items():
            weights = normalized(ln_prior_weights + ln_likelihood)
            for quantity in QUANTITIES:
                marks = interval(table[quantity].to_numpy(), weights)
                rows.append(
                    {"observation": name, "quantity": quantity, **marks, "effective_samples": effective_size(weights)}
                )
        return pd.DataFrame(rows)


@dataclass(frozen=True)
class Constraints:
    """What `tidings infer` and `tidings weigh` find."""

    summary: dict[str, object]
    samples: pd.DataFrame  # each member with its `weight`
    bands: pd.DataFrame  # of the prior and the posterior
    by_observation: pd.DataFrame

    @classmethod
    def of(
        cls, prior: Members, ln_prior_weights: Array, posterior: Members, weights: Array, labels: pd.DataFrame
    ) -> "Constraints":
        summary = posterior.summary(weights)
        summary["prior"] = {name: prior.summary(normalized(ln_prior_weights))[name] for name in QUANTITIES}
        bands = [
            prior.bands(normalized(ln_prior_weights)).assign(under="prior"),
            posterior.bands(weights).assign(under="posterior"),
        ]
        together = [
            {"observation": "all", "quantity": name, **summary[name], "effective_samples": summary["effective_samples"]}  # type: ignore[dict-item]
            for name in QUANTITIES
        ]
        by_observation = pd.concat([prior.by_observation(ln_prior_weights), pd.DataFrame(together)], ignore_index=True)
        return cls(
            summary,
            pd.concat([labels, posterior.table()], axis=1).assign(weight=weights),
            pd.concat(bands),
            by_observation,
        )
