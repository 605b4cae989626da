"""The prior on tides that a posterior was sampled under. Evidence divides it out, so it must be the right one.

It is the one that the file records, or else the one that the user states. Either way the samples must bear it out.
`tides` are Λ1 and Λ2, of shape (2, samples), or none where the file has only Λ̃.
"""

import numpy as np

from tidings.arrays import Array
from tidings.evidence.event import TOP_SAMPLES, TidalPrior, stops_short
from tidings.formats.samples import Priors, Samples
from tidings.formats.tables import plain
from tidings.settings import Facts
from tidings.waveforms import binary

USUAL_LAMBDA_MAX = 5000.0  # the LIGO-Virgo bound on Λ1 and Λ2
ROUNDING = 1e-6  # a Λ this near to 0 is 0, converted from other parameters
_PRINTING = 0.01  # by this much a printed Λ may pass its bound
_SAME_BOUND = 0.01  # the share within which two values of a bound agree
_ROUND_BOUND, _LEAST_BOUND = 500.0, 2000.0  # analysts choose a multiple of the first, from the second up
_NO_BOUND = 1e9
_FEWEST_DRAWS = 500  # from a prior, to tell whether it is flat
_FLAT_WITHIN = 3.0  # Kolmogorov's √n D. That is lenient, because the draws come from a chain
# Under independent priors, Λ1's share of Λ̃ scatters by about 0.29 at each q. Far less is the mark of a relation.
_PINNED = 0.1
_RISE_TOGETHER, _UNEQUAL = 0.5, 0.5  # a correlation of Λ1 and Λ2 that is clear; and the q below which it must be
# Parameters of the relations and equations of state by which analyses tie the two stars.
_TIED = {"lambdasym", "lambdasymmetric", "lambdas", "logp1", "sdgamma0", "eosspectralpcagamma0", "eospolytropegamma0"}
_TIED_MESSAGE = (
    "its Λ1 and Λ2 were tied together by an assumed relation or equation of state, so it cannot weigh other models. "
    "Use an analysis with independent tides."
)


def require_no_relation(samples: Samples) -> None:
    """Refuse an outside posterior that has the parameters of a relation between the stars."""
    if samples.own is None and _TIED & set(map(plain, samples.names)):
        raise samples.error(_TIED_MESSAGE)


def _are_tied(tides: Array, q: Array) -> bool:
    """Under independent priors Λ1's share of Λ̃ is barely measured. A relation between the stars pins it."""
    if tides.min() < -ROUNDING or not (tides > 0).any(1).all():
        return False
    parts = np.array(binary.tilde_weights(q)) * tides + 1e-12
    share, trend = parts[0] / parts.sum(0), np.vander(q - q.mean(), 4)
    pinned = np.std(share - trend @ np.linalg.lstsq(trend, share)[0]) < _PINNED
    # A very loud or very unequal binary can pin the share by itself, but then Λ1 and Λ2 do not rise together.
    return bool(pinned and np.corrcoef(tides)[0, 1] > (-1 if q.mean() > _UNEQUAL else 1) * _RISE_TOGETHER)


def _implied(samples: Samples) -> Priors:
    """What a file without a record of its priors shows of them, by its columns or by its draws from them."""
    names = set(map(plain, samples.names))
    # LALInference has these columns only from --tidalT, under which it samples them with flat priors.
    if samples.is_text and {"lambdat", "dlambdat", "logl", "logprior"} <= names and "lambda1" not in names:
        return {"lambda_tilde": (0.0, np.inf)}
    priors: Priors = {}
    for name in ("lambda_1", "lambda_2"):
        values = np.sort(samples.prior_draws.get(name, np.zeros(1)))
        if len(values) < _FEWEST_DRAWS or values[-1] <= 0:
            return {}
        high = float(f"{values[-1] * (1 + 2 / len(values)):.2g}")
        flat = np.abs(values / high - np.linspace(0, 1, len(values))).max() < _FLAT_WITHIN / np.sqrt(len(values))
        priors[name] = (0.0, max(high, values[-1])) if flat else None
    return priors


def _recorded(samples: Samples) -> TidalPrior | None:
    """None if the file records none."""
    if samples.own:
        return TidalPrior(samples.own["tidal_prior"]["kind"], tuple(samples.own["tidal_prior"]["most"]))
    priors = samples.priors or _implied(samples)
    sampled = priors.keys() - {"delta_lambda_tilde", "delta_lambda"}
    most = {name: bounds[1] for name, bounds in priors.items() if bounds and bounds[0] == 0}
    if sampled == {"lambda_1", "lambda_2"} and sampled <= most.keys():
        return TidalPrior("flat-components", (most["lambda_1"], most["lambda_2"]))
    if sampled == {"lambda_tilde"} and sampled <= most.keys():
        return TidalPrior("flat-tilde", (most["lambda_tilde"], most["lambda_tilde"]))
    if priors:
        raise samples.error(
            f"its recorded tidal prior ({', '.join(priors)}) is not flat from 0 in Λ1 and Λ2, or in Λ̃, "
            "so it cannot be divided out."
        )
    return None


def _usual_bound(tides: Array | None) -> float:
    """Of Λ1 and Λ2: a round number at which Λ2 stops short, such as LALInference's 3000; else the usual one."""
    if tides is not None and stops_short(tides[1]):
        bound = _ROUND_BOUND * np.ceil(tides[1].max() / _ROUND_BOUND)
        if _LEAST_BOUND <= bound < USUAL_LAMBDA_MAX and tides.max() < bound < (1 + _SAME_BOUND) * tides[1].max():
            return float(bound)
    return USUAL_LAMBDA_MAX


def _stated(samples: Samples, facts: Facts, tides: Array | None, q: Array) -> TidalPrior:
    if tides is not None and _are_tied(tides, q):
        raise samples.error(_TIED_MESSAGE)
    if facts.tidal_prior is None:
        raise samples.error(
            "it does not record its tidal prior. Give --tidal-prior flat-components (flat in Λ1 and Λ2, as "
            "in the LIGO-Virgo releases) or flat-tilde (flat in Λ̃)."
        )
    most = facts.lambda_max or np.inf
    if facts.tidal_prior == "flat-components" and not facts.lambda_max:
        most = _usual_bound(tides)
        samples.notes.append(f"Λ1 and Λ2 are taken to have been bounded by {most:g} (--lambda-max)")
    return TidalPrior(facts.tidal_prior, (most, most))


def find_prior(samples: Samples, facts: Facts, tides: Array | None, lambda_tilde: Array, q: Array) -> TidalPrior | None:
    """None for a run of ours whose prior is not flat, which only exact evidence can use."""
    if samples.own and samples.own["tidal_prior"]["kind"] == "other":
        if facts.tidal_prior or facts.lambda_max:
            raise samples.error("it records a tidal prior that is not flat. Leave out --tidal-prior and --lambda-max.")
        return None
    kind, most = _recorded(samples) or _stated(samples, facts, tides, q)
    if facts.tidal_prior not in (None, kind):
        raise samples.error(f"it records a {kind} prior, not {facts.tidal_prior}. Leave out --tidal-prior.")
    if facts.lambda_max and np.isfinite(most[1]) and not np.isclose(facts.lambda_max, most[1], rtol=_SAME_BOUND):
        raise samples.error(f"it records a bound of {most[1]:g}. Leave out --lambda-max.")
    if np.isinf(most[0]):
        # Samples that stop short do so one mean gap below their bound.
        top = np.sort(lambda_tilde)[-TOP_SAMPLES:]
        shown = top[-1] + np.ptp(top) / (TOP_SAMPLES - 1) if stops_short(lambda_tilde) else _NO_BOUND
        most = (facts.lambda_max or shown,) * 2
    beyond = False
    if kind == "flat-components" and tides is not None:
        if tides.min() < -ROUNDING:
            raise samples.error(f"it has Λ = {tides.min():.3g}, which a prior flat in Λ1, Λ2 ≥ 0 cannot give.")
        if tides[0].max() < ROUNDING:
            samples.notes.append("Λ1 is 0 throughout, so star 1 is a black hole under every model")
            most = (0.0, most[1])
        beyond = any(tides.max(1) > np.add(most, _PRINTING))
    prior = TidalPrior(kind, most)
    if beyond or (lambda_tilde > prior.highest(q) + _PRINTING).any():
        raise samples.error(f"its samples pass the prior's bound of {most[1]:g}. Give the true one with --lambda-max.")
    if lambda_tilde.min() < -ROUNDING:
        raise samples.error("its prior reaches negative Λ̃. Drop those samples, which leaves a flat prior from 0.")
    return prior
