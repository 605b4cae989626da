"""Bayes factors between equations of state, for each observation and for their stack.

The observations are independent and share only the equation of state, so (Ghosh et al. 2021, arXiv:2104.08681)

    ln BF_joint = Σ_i [ln Z_i(model) − ln Z_i(reference)],

with the errors added in quadrature. Each event keeps its own analysis's prior on masses: no population is fitted.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.evidence.event import Estimate, Event, TidalPrior
from tidings.evidence.identity import Register
from tidings.evidence.paper import PaperEstimator
from tidings.evidence.pulsars import Pulsar
from tidings.evidence.samples import SampleEstimator
from tidings.progress import Progress, log

Method = Literal["auto", "exact", "samples", "paper"]
JOINT = "joint"
_ONE_SIDED_95 = 1.645  # σ
_MARK_SAMPLES = 8  # the highest Λ̃, which a copy keeps in any order and precision


class BayesFactor(NamedTuple):
    """A row of `tidings evidence`. docs/evidence.md describes the columns."""

    event: str
    eos: str
    ln_bayes_factor: float
    ln_error: float
    upper_limit: bool
    black_hole_fraction: float
    method: str
    reference: str = ""


def resolve(method: Method, event: Event) -> Method:
    """The method that "auto" stands for with this event."""
    if method not in get_args(Method):
        raise TidingsError(f"'{method}' is not a method. Choose from {', '.join(get_args(Method))}.")
    return method if method != "auto" else "samples" if event.likelihood is None else "exact"


def require_tidal_prior(event: Event) -> TidalPrior:
    if event.tidal_prior is None:
        raise TidingsError(f"The tidal prior of {event.name} is not flat from 0, so only --method exact can use it.")
    return event.tidal_prior


def with_repeats(
    events: Iterable[Event], pulsars: Sequence[Pulsar] = (), method: Method = "auto"
) -> Iterator[tuple[Event, str | None]]:
    """Each event, with its notes logged, and the name of an earlier one that is the same event, if any is.

    It refuses a name that is taken, and a `method` where there are only `pulsars`.
    """
    register, names = Register(), {JOINT, *(pulsar.name for pulsar in pulsars)}
    if len(names) <= len(pulsars):
        raise TidingsError(f"Two pulsars have one name, or one is named '{JOINT}'. Rename one.")
    for event in events:
        if event.name in names:
            raise TidingsError(f"'{event.name}' names two observations, or the stack. Rename one.")
        names.add(event.name)
        for note in event.notes:
            log.info("%s: %s", event.name, note)
        samples = np.sort(event.lambda_tilde)[-_MARK_SAMPLES:].astype(np.float32).round(2).tobytes()
        marks = (*event.origin.marks, *[samples] * bool(np.ptp(event.lambda_tilde)))
        yield event, register.enter(event.name, event.origin._replace(marks=marks))
    if pulsars and method != "auto" and len(names) == 1 + len(pulsars):
        raise TidingsError("--method has no effect on pulsars. Leave it out.")


def describe_repeat(name: str, earlier: str) -> str:
    return (
        f"{name} and {earlier} are the same event, by their samples, their injection, or their time, chirp mass and "
        "distance, and one event is never stacked twice. If they are two, say so with --distinct "
        "(distinct in a config)."
    )


def estimator(event: Event, method: Method = "auto", seed: int = 0) -> Callable[[Family], Estimate]:
    """The function that gives any model's evidence from this event."""
    method = resolve(method, event)
    if method == "exact":
        from tidings.evidence.exact import exact_estimator  # loads compiled code, which the others do not need

        return exact_estimator(event, seed)
    if np.ptp(event.mass_ratio) == 0 and method == "paper":
        raise TidingsError(f"{event.name} has a fixed mass ratio, which the paper's KDE cannot take. Drop --method.")
    return (PaperEstimator if method == "paper" else SampleEstimator)(event, require_tidal_prior(event), seed)


def compare(event: str, estimates: Mapping[str, Estimate], reference: str, method: str) -> list[BayesFactor]:
    """One event's Bayes factors over the reference model."""
    base = estimates[reference]
    if base.upper_limit:
        reached = {name: estimate.ln_evidence for name, estimate in estimates.items() if not estimate.upper_limit}
        best = max(reached, key=reached.__getitem__, default=None)
        mend = f"--reference {best}" if best else "a model nearer to them, with --eos"
        raise TidingsError(f"The samples of {event} do not reach the reference model {reference.strip()}. Try {mend}.")
    rows = []
    for name, estimate in estimates.items():
        error, is_limit = float(np.linalg.norm(estimate.noise - base.noise)), bool(estimate.upper_limit)
        value = estimate.ln_evidence - base.ln_evidence + is_limit * _ONE_SIDED_95 * error
        fraction = float(estimate.black_hole_fraction)
        rows.append(BayesFactor(event, name, value, error, is_limit, fraction, method, reference.strip()))
    return rows


def stack(rows: Iterable[BayesFactor]) -> list[BayesFactor]:
    """The joint Bayes factors of independent events. A limit in any event makes the joint value a limit."""
    by_model: dict[str, list[BayesFactor]] = {}
    for row in rows:
        by_model.setdefault(row.eos, []).append(row)
    joint = []
    for name, parts in by_model.items():
        is_limit = any(part.upper_limit for part in parts)
        margin = is_limit * _ONE_SIDED_95 * np.linalg.norm([part.ln_error for part in parts if not part.upper_limit])
        value = float(sum(part.ln_bayes_factor for part in parts) + margin)
        error = float(np.linalg.norm([part.ln_error for part in parts]))
        fraction = float(1 - np.prod([1 - part.black_hole_fraction for part in parts]))
        methods = "+".join(sorted({part.method for part in parts}))
        joint.append(BayesFactor(JOINT, name, value, error, is_limit, fraction, methods, parts[0].reference))
    return joint


def _best_reached(observed: Mapping[str, Mapping[str, Estimate]], wanted: str) -> str:
    """`wanted` if every observation reaches it, else the best of the models that all do."""
    names = next(iter(observed.values()))
    reached = [name for name in names if not any(estimates[name].upper_limit for estimates in observed.values())]
    if wanted in reached or not reached:
        return wanted
    best = max(reached, key=lambda name: sum(estimates[name].ln_evidence for estimates in observed.values()))
    log.warning("%s is out of reach, so Bayes factors are over %s", wanted.strip(), best.strip())
    return best


def rank(
    events: Iterable[Event],
    families: Sequence[Family],
    reference: Family,
    method: Method = "auto",
    seed: int = 0,
    pulsars: Sequence[Pulsar] = (),
    may_replace_reference: bool = False,
) -> list[BayesFactor]:
    """Rank equations of state by their Bayes factors.

    Args:
        events: From `read_event`. They are taken one at a time, so a generator keeps few in memory.
        families: The models, from `load_family`, under different names.
        reference: The model that the others are divided by. It gets rows only if it is among `families`.
        method: "exact" integrates an event's stored likelihood, "samples" fits one to its samples, and "paper" is the
            KDE of Ghosh et al. "auto" is exact where there is a likelihood, and else samples.
        seed: Of every random draw.
        pulsars: From `evidence.pulsars.load_pulsars`.
        may_replace_reference: If the reference is out of reach, use the best model that every observation reaches.

    Returns:
        A row for each observation and model. Then the rows of the stack, under the event "joint", if there are several
        observations and no event is among them twice. A model out of reach gets a 95 % upper limit.

    Raises:
        TidingsError: The reference is out of reach; two models or observations have one name; a model does not cover
            an observation's masses; or `method` cannot serve an event, or has no event to act on.
    """
    names = [family.name for family in families]
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise TidingsError(f"Two models are named {twice[0]}. Give each once, or rename a file.")
    # A file may share its name with the reference, as a user's SLY.dat does with LAL's SLY.
    key = reference.name if any(family is reference for family in families) else f"{reference.name} "
    models, progress = dict(zip(names, families, strict=True)) | {key: reference}, Progress()
    checked = with_repeats(events, pulsars, method)
    observations = itertools.chain(
        ((event.name, resolve(method, event), estimator(event, method, seed), same) for event, same in checked),
        ((pulsar.name, pulsar.method, pulsar, None) for pulsar in pulsars),
    )
    observed: dict[str, dict[str, Estimate]] = {}
    methods, may_stack = {}, True
    for observation, used, estimate, same in observations:
        if same:
            log.warning(describe_repeat(observation, same))
        observed[observation], methods[observation], may_stack = {}, used, may_stack and not same
        for name, family in models.items():
            observed[observation][name] = estimate(family)
            progress("%s: %d of %d models", observation, len(observed[observation]), len(names))
    key = _best_reached(observed, key) if may_replace_reference and observed else key
    rows = [row for name in observed for row in compare(name, observed[name], key, methods[name])[: len(names)]]
    return rows + stack(rows) if may_stack and len(observed) > 1 else rows
