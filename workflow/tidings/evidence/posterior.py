"""From a posterior file to an `Event`: source-frame masses, Λ̃, and the tidal prior under which it was sampled."""

from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.evidence.event import Event, TidalPrior, stops_short
from tidings.evidence.identity import REAL, Origin, digest, summarize
from tidings.files import file_stem, reading
from tidings.formats.posteriors import Samples, read_samples, weights_from
from tidings.formats.tables import plain
from tidings.settings import Facts
from tidings.waveforms import binary
from tidings.waveforms.cosmology import redshift_at

USUAL_LAMBDA_MAX = 5000.0  # the LIGO-Virgo bound on Λ1 and Λ2
_SOURCE = (
    "mass_1",
    "mass_2",
    "chi_1",
    "chi_2",
    "lambda_1",
    "lambda_2",
    "eccentricity",
    "ra",
    "dec",
    "theta_jn",
    "psi",
    "geocent_time",
)
_FIRST_GPS = 1e8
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

    def detector_masses(self) -> Array | None:
        detector, source, c = self.masses_in(""), self.masses_in("_source"), self.samples.columns
        return source * (1 + c["redshift"]) if detector is None and source is not None and "redshift" in c else detector

    def source_masses(self) -> Array:
        c, redshift = self.samples.columns, self.facts.redshift
        source, detector = self.masses_in("_source"), self.detector_masses()
        if source is not None and redshift is None:
            return source
        if source is not None and detector is None:
            raise self.fail("it has only source-frame masses, so no redshift applies. Leave out --redshift.")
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
            if facts.tidal_prior or facts.lambda_max:
                raise self.fail("it records a tidal prior that is not flat. Leave out --tidal-prior and --lambda-max.")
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
            most = facts.lambda_max or (self.usual_bound(tides) if facts.tidal_prior == "flat-components" else np.inf)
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
            most = facts.lambda_max or (top[-1] + np.ptp(top) / 29 if stops_short(lambda_tilde) else 1e9)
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

    def usual_bound(self, tides: Array | None) -> float:
        """Of Λ1 and Λ2: a round number at which Λ2 stops short, such as LALInference's 3000; else the usual one."""
        if tides is not None and stops_short(tides[1]):
            bound = 500 * np.ceil(tides[1].max() / 500)
            if 2000 <= bound < USUAL_LAMBDA_MAX and tides.max() < bound < 1.01 * tides[1].max():
                return float(bound)
        return USUAL_LAMBDA_MAX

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

    def origin(self, masses: Array, weights: Array) -> Origin:
        c, own, injected = self.samples.columns, self.samples.own, self.samples.injection
        marks: list[str] = []
        signals: tuple[str | None, str | None] = (None, digest(injected) if injected else None)
        if own and (injection := own["settings"]["injection"]):
            # One source in one noise. With another band or network, either its distance or its SNR may differ.
            source = [injection["noise_seed"], *(f"{injected[name]:.9g}" for name in _SOURCE)]
            marks = [
                digest([*source, f"{injected[size]:.5g}"]) for size in ("luminosity_distance", "network_optimal_snr")
            ]
            marks.append(
                digest(
                    [injection, own["settings"]["redshift"], own["inputs"].get((injection["eos"] or {}).get("source"))]
                )
            )
            signals = (marks[0], None)
        elif own:
            signals = (REAL, REAL)
        if self.facts.distinct:
            return Origin(tuple(marks))
        columns = {"chirp_mass_source": binary.chirp_mass(*masses)} | c
        if (detector := self.detector_masses()) is not None:
            columns["chirp_mass"] = binary.chirp_mass(*detector)
        time = float(np.median(c.get("geocent_time", 0)))
        has_time = time > _FIRST_GPS  # some programs count from the trigger
        return Origin(tuple(marks), signals, time if has_time else np.nan, summarize(columns, weights, has_time))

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
        weights = weights_from(self.path, c, masses.shape[1])
        self.notes += ["its samples are weighted"] * bool(np.ptp(weights))
        tides = np.array([c["lambda_1"], c["lambda_2"]]) if "lambda_1" in c and "lambda_2" in c else None
        swapped = masses[1] > masses[0]
        masses = np.where(swapped, masses[::-1], masses)
        q = masses[1] / masses[0]
        if tides is not None:
            tides = np.where(swapped, tides[::-1], tides)
            lambda_tilde, delta = binary.tides_to_tilde(tides[0], tides[1], q)
        else:
            lambda_tilde, delta = c.get("lambda_tilde", np.zeros(1)), c.get("delta_lambda_tilde")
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
        # δΛ̃ is of use only if its prior was flat.
        is_flat = delta is not None and self.samples.priors.get("delta_lambda_tilde", ()) is not None
        delta = delta[kept] if is_flat else None
        return replace(event, notes=self.notes, delta_lambda_tilde=delta, origin=self.origin(masses, weights))


_TIED_MESSAGE = (
    "its Λ1 and Λ2 were tied together by an assumed relation or equation of state, so it cannot weigh other models. "
    "Use an analysis with independent tides."
)


def _with_likelihood(event: Event, path: Path, redshift: float | None) -> Event:
    from tidings.inference.stored import StoredLikelihood
    from tidings.waveforms.parameters import NAMES, to_points  # these load compiled code, which samples do not need

    with reading(path, "Run it again."), h5py.File(path) as file:
        if "meta_data/tidings/likelihood" not in file:
            return event
        likelihood = StoredLikelihood.read(file["meta_data/tidings/likelihood"])
        columns = {name: file["posterior"][name][()] for name in {*NAMES, "dec", "geocent_time"} - {"sin_dec", "time"}}
        if not np.isfinite(list(columns.values())).all():
            raise ValueError("its samples hold NaN")
    if redshift is not None:
        likelihood = replace(likelihood, prior=replace(likelihood.prior, redshift=redshift))
    return replace(event, likelihood=likelihood, points=to_points(columns, likelihood.epoch))


def read_event(path: Path, facts: Facts | None = None, name: str | None = None) -> Event:
    """The event in a posterior file, by default under the file's stem. `facts` say what the file leaves open."""
    facts = facts or Facts()
    samples = read_samples(path, facts.label)
    notes = [f"analysis {samples.label}"] * bool(samples.label) + samples.notes
    event = _Reader(path, samples, facts, notes).event(name or file_stem(path))
    return event if samples.own is None else _with_likelihood(event, path, facts.redshift)
