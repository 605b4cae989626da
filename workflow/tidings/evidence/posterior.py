"""From a posterior file to an `Event`: source-frame masses, Λ̃, and the tidal prior under which it was sampled."""

from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.evidence.event import Event, TidalPrior
from tidings.evidence.formats import Samples, read_samples
from tidings.files import file_stem
from tidings.settings import Facts
from tidings.signal import binary
from tidings.signal.cosmology import redshift_at
from tidings.tables import plain

FEWEST_SAMPLES = 100
USUAL_LAMBDA_MAX = 5000.0  # the LIGO-Virgo bound on Λ1 and Λ2
_TIED = {"lambdasym", "lambdasymmetric", "lambdas", "logp1", "sdgamma0", "eosspectralpcagamma0", "eospolytropegamma0"}


@dataclass
class _Reader:
    path: Path
    samples: Samples
    facts: Facts
    notes: list[str]

    def fail(self, message: str) -> TidingsError:
        return TidingsError(f"{self.path}: {message}")

    def masses_in(self, suffix: str) -> Array | None:
        c = self.samples.columns
        if f"mass_1{suffix}" in c and f"mass_2{suffix}" in c:
            return np.array([c[f"mass_1{suffix}"], c[f"mass_2{suffix}"]])
        if f"chirp_mass{suffix}" not in c or not c.keys() & {"mass_ratio", "symmetric_mass_ratio"}:
            return None
        q = c["mass_ratio"] if "mass_ratio" in c else binary.mass_ratio(c["symmetric_mass_ratio"].clip(0, 0.25))
        q = 1 / q if q.min() >= 1 else q  # PyCBC's q is m1 / m2
        with np.errstate(all="ignore"):
            return np.array(binary.component_masses(c[f"chirp_mass{suffix}"], q))

    def source_masses(self) -> Array:
        c, redshift = self.samples.columns, self.facts.redshift
        source, detector = self.masses_in("_source"), self.masses_in("")
        if source is not None and (detector is None or redshift is None):
            if redshift is not None:
                self.notes.append("its masses are in the source frame already, so the redshift is not used")
            return source
        if detector is None:
            found = ", ".join(self.samples.names[:12])
            raise self.fail(f"found no masses (mass_1 and mass_2, or chirp_mass and mass_ratio) among: {found}.")
        if redshift is not None or "redshift" in c:
            return detector / (1 + (c["redshift"] if redshift is None else redshift))
        if not c.keys() & {"luminosity_distance", "log_distance"}:
            raise self.fail(
                "its masses are taken to be in the detector frame, and it has no distances. Give --redshift "
                "(0 if they are source-frame masses)."
            )
        distance = c["luminosity_distance"] if "luminosity_distance" in c else np.exp(c["log_distance"])
        if (median := np.median(distance)) < 2:
            raise self.fail(
                f"its distances are near {median:.2g}. If they are in Gpc, name the column 'distance [Gpc]'. "
                "If in Mpc, give --redshift."
            )
        self.notes.append(f"redshifts are from each sample's distance, near {median:.0f} Mpc (Planck15)")
        return detector / (1 + redshift_at(distance))

    def recorded_prior(self) -> TidalPrior | None:
        """None if the file records none."""
        priors = self.samples.priors
        bounds = [priors.get(name) for name in ("lambda_1", "lambda_2", "lambda_tilde")]
        sampled = priors.keys() - {"delta_lambda_tilde", "delta_lambda"}
        if sampled == {"lambda_1", "lambda_2"} and bounds[0] and bounds[1] and bounds[0][0] == bounds[1][0] == 0:
            return TidalPrior("flat-components", (bounds[0][1], bounds[1][1]))
        if sampled == {"lambda_tilde"} and bounds[2] and bounds[2][0] == 0:
            return TidalPrior("flat-tilde", (bounds[2][1], bounds[2][1]))
        if priors:
            raise self.fail(
                f"its recorded tidal prior ({', '.join(priors)}) is not flat from 0 in Λ1 and Λ2, or in Λ̃, "
                "so it cannot be divided out."
            )
        return None

    def tidal_prior(self, tides: Array | None, lambda_tilde: Array, q: Array) -> TidalPrior | None:
        facts, own = self.facts, self.samples.own
        if own is not None and own["tidal_prior"]["kind"] == "other":
            return None
        prior = (
            TidalPrior(own["tidal_prior"]["kind"], tuple(own["tidal_prior"]["most"])) if own else self.recorded_prior()
        )
        if prior is None:
            self.require_free_tides(tides, q)
            if facts.tidal_prior is None:
                raise self.fail(
                    "it does not record its tidal prior. Give --tidal-prior flat-components (flat in Λ1 and Λ2, as "
                    "in the LIGO-Virgo releases) or flat-tilde (flat in Λ̃)."
                )
            most = facts.lambda_max or (USUAL_LAMBDA_MAX if facts.tidal_prior == "flat-components" else np.inf)
            prior = TidalPrior(facts.tidal_prior, (most, most))
            if prior.kind == "flat-components" and not facts.lambda_max:
                self.notes.append(f"Λ1 and Λ2 are taken to have been bounded by {most:g} (--lambda-max)")
        elif facts.tidal_prior not in (None, prior.kind):
            raise self.fail(f"it records a {prior.kind} prior, not {facts.tidal_prior}. Leave out --tidal-prior.")
        elif (
            facts.lambda_max
            and np.isfinite(prior.most[1])
            and not np.isclose(facts.lambda_max, prior.most[1], rtol=0.01)
        ):
            raise self.fail(f"it records a bound of {prior.most[1]:g}. Leave out --lambda-max.")

        if np.isinf(prior.most[0]):
            top = np.sort(lambda_tilde)[-30:]
            cut_off = np.ptp(top) < 0.1 * np.std(lambda_tilde)  # a tail would thin out; a bound stops short
            most = facts.lambda_max or (top[-1] + np.ptp(top) / 29 if cut_off else 1e9)
            prior = prior._replace(most=(most, most))
        if prior.kind == "flat-components" and tides is not None:
            if tides.min() < -1e-6:
                raise self.fail(f"it has Λ = {tides.min():.3g}, which a prior flat in Λ1, Λ2 ≥ 0 cannot give.")
            if np.abs(tides[0]).max() < 1e-6:
                self.notes.append("Λ1 is 0 throughout, so star 1 is a black hole under every model")
                prior = prior._replace(most=(0.0, prior.most[1]))
        beyond = (
            tides is not None and prior.kind == "flat-components" and (tides.max(1) > np.add(prior.most, 0.01)).any()
        )
        if beyond or (lambda_tilde > prior.highest(q) + 0.01).any():
            raise self.fail(
                f"its samples pass the prior's bound of {prior.most[1]:g}. Give the true one with --lambda-max."
            )
        if lambda_tilde.min() < -1e-6:
            raise self.fail("its prior reaches negative Λ̃. Drop those samples, which leaves a flat prior from 0.")
        return prior

    def require_free_tides(self, tides: Array | None, q: Array) -> None:
        """Under independent priors Λ1's share of Λ̃ is barely measured. A relation between the stars pins it."""
        if tides is None or tides.min() < -1e-6 or not (tides > 0).any(1).all():
            return
        parts = np.array(binary.tilde_weights(q)) * tides + 1e-12
        share, trend = parts[0] / parts.sum(0), np.vander(q - q.mean(), 4)
        pinned = np.std(share - trend @ np.linalg.lstsq(trend, share)[0]) < 0.1
        # A very loud or very unequal binary can pin the share by itself, but then Λ1 and Λ2 do not rise together.
        if pinned and np.corrcoef(tides)[0, 1] > (-0.5 if q.mean() > 0.5 else 0.5):
            raise self.fail(_TIED_MESSAGE)

    def weights(self, count: int) -> Array:
        c = self.samples.columns
        weights = np.exp(c["log_weights"] - c["log_weights"].max()) if "log_weights" in c else np.ones(count)
        weights = c.get("weights", weights)
        if weights.min() < 0 or not weights.any() or weights.sum() ** 2 < FEWEST_SAMPLES * np.sum(weights**2):
            raise self.fail(f"evidence needs at least {FEWEST_SAMPLES} effective samples, and no negative weights.")
        if np.ptp(weights):
            self.notes.append("its samples are weighted")
        return weights / weights.mean()

    def event(self, name: str) -> Event:
        c = self.samples.columns
        if self.samples.own is None and _TIED & set(map(plain, self.samples.names)):
            raise self.fail(_TIED_MESSAGE)
        if len({values.shape for values in c.values()}) > 1 or any(values.ndim != 1 for values in c.values()):
            raise self.fail("its columns are not lists of one length.")
        for column, values in c.items():
            if not len(values) or not np.isfinite(values if column != "log_weights" else np.exp(values - 1e300)).all():
                raise self.fail(f"{column} is empty or holds NaN or infinity. Remove those samples.")
        masses = self.source_masses()
        if not 0.05 < masses.min() <= masses.max() < 1000:
            raise self.fail(f"its masses run from {masses.min():.3g} to {masses.max():.3g}. They must be in M☉.")
        weights = self.weights(masses.shape[1])
        tides = np.array([c["lambda_1"], c["lambda_2"]]) if "lambda_1" in c and "lambda_2" in c else None
        swapped = masses[1] > masses[0]
        masses = np.where(swapped, masses[::-1], masses)
        q = masses[1] / masses[0]
        if tides is not None:
            tides = np.where(swapped, tides[::-1], tides)
            lambda_tilde = binary.tides_to_tilde(tides[0], tides[1], q)[0]
        else:
            lambda_tilde = c.get("lambda_tilde", np.zeros(1))
        if self.samples.own is None and np.ptp(lambda_tilde) < 1e-6:
            raise self.fail(
                "it has no tides (lambda_1 and lambda_2, or lambda_tilde), so it says nothing about matter."
            )
        prior = self.tidal_prior(tides, lambda_tilde, q)
        kept = weights > 0
        event = Event(
            name,
            masses[0, kept],
            masses[1, kept],
            lambda_tilde[kept].clip(0),
            weights[kept] / weights[kept].mean(),
            prior,
        )
        return replace(event, notes=self.notes)


_TIED_MESSAGE = (
    "its Λ1 and Λ2 were tied together by an assumed relation or equation of state, so it cannot weigh other models. "
    "Use an analysis with independent tides."
)


def _with_likelihood(event: Event, path: Path, redshift: float | None) -> Event:
    from tidings.inference.parameters import NAMES, to_points  # these load compiled code, which samples do not need
    from tidings.inference.stored import StoredLikelihood

    with h5py.File(path) as file:
        if "meta_data/tidings/likelihood" not in file:
            return event
        likelihood = StoredLikelihood.read(file["meta_data/tidings/likelihood"])
        columns = {name: file["posterior"][name][()] for name in (*NAMES[:-2], "dec", "geocent_time")}
    if redshift is not None:
        likelihood = replace(likelihood, prior=replace(likelihood.prior, redshift=redshift))
    return replace(event, likelihood=likelihood, points=to_points(columns, likelihood.epoch))


def read_event(path: Path, facts: Facts | None = None, name: str | None = None) -> Event:
    facts = facts or Facts()
    samples = read_samples(path, facts.label)
    notes = [f"analysis {samples.label}"] if samples.label else []
    event = _Reader(path, samples, facts, notes).event(name or file_stem(path))
    return event if samples.own is None else _with_likelihood(event, path, facts.redshift)
