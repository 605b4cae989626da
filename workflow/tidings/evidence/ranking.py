"""Bayes factors between equations of state, for each event and for their stack."""

import itertools
import logging
import time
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

Method = Literal["auto", "exact", "samples", "paper"]
JOINT = "joint"
_ONE_SIDED_95 = 1.645
log = logging.getLogger("tidings")


class BayesFactor(NamedTuple):
    event: str
    eos: str
    ln_bayes_factor: float
    ln_error: float
    upper_limit: bool
    black_hole_fraction: float
    method: str
    reference: str = ""


def resolve(method: Method, event: Event) -> Method:
    if method not in get_args(Method):
        raise TidingsError(f"'{method}' is not a method. Choose from {', '.join(get_args(Method))}.")
    return method if method != "auto" else "samples" if event.likelihood is None else "exact"


def require_tidal_prior(event: Event) -> TidalPrior:
    if event.tidal_prior is None:
        raise TidingsError(f"The tidal prior of {event.name} is not flat from 0, so only --method exact can use it.")
    return event.tidal_prior


def with_repeats(events: Iterable[Event]) -> Iterator[tuple[Event, str | None]]:
    """Each event, with its notes logged, and the name of an earlier one that is the same event, if any is."""
    register, names = Register(), {JOINT}
    for event in events:
        if event.name in names:
            raise TidingsError(f"'{event.name}' names two events, or the stack. Rename one.")
        names.add(event.name)
        for note in event.notes:
            log.info("%s: %s", event.name, note)
        samples = np.sort(event.lambda_tilde)[-8:].astype(np.float32).round(2).tobytes()
        marks = (*event.origin.marks, *[samples] * bool(np.ptp(event.lambda_tilde)))
        yield event, register.enter(event.name, event.origin._replace(marks=marks))


def describe_repeat(name: str, earlier: str) -> str:
    return (
        f"{name} and {earlier} are the same event, by their samples, their injection, or their time, chirp mass and "
        "distance, and one event is never stacked twice. If they are two, say so with --distinct "
        "(distinct in a config)."
    )


def estimator(event: Event, method: Method = "auto", seed: int = 0) -> Callable[[Family], Estimate]:
    method = resolve(method, event)
    if method == "exact":
        from tidings.evidence.exact import exact_estimator  # loads compiled code, which the others do not need

        return exact_estimator(event, seed)
    if np.ptp(event.mass_ratio) == 0 and method == "paper":
        raise TidingsError(
            f"{event.name} has a fixed mass ratio, which the paper's KDE cannot take. Use --method auto."
        )
    return (PaperEstimator if method == "paper" else SampleEstimator)(event, require_tidal_prior(event), seed)


def compare(event: str, estimates: Mapping[str, Estimate], reference: str, method: str) -> list[BayesFactor]:
    """One event's Bayes factors over the reference model."""
    base = estimates[reference]
    if base.upper_limit:
        reached = {name: estimate.ln_evidence for name, estimate in estimates.items() if not estimate.upper_limit}
        mend = (
            f"--reference {max(reached, key=reached.__getitem__)}" if reached else "a model nearer to them, with --eos"
        )
        raise TidingsError(f"The samples of {event} do not reach the reference model {reference.strip()}. Try {mend}.")
    rows = []
    for name, estimate in estimates.items():
        ln_ratio, error = estimate.ln_evidence - base.ln_evidence, float(np.linalg.norm(estimate.noise - base.noise))
        rows.append(
            BayesFactor(
                event, name, ln_ratio + estimate.upper_limit * _ONE_SIDED_95 * error, error,
                bool(estimate.upper_limit), float(estimate.black_hole_fraction), method, reference.strip(),
            )
        )  # fmt: skip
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
        joint.append(
            BayesFactor(
                JOINT, name, float(sum(part.ln_bayes_factor for part in parts) + margin),
                float(np.linalg.norm([part.ln_error for part in parts])), is_limit,
                float(1 - np.prod([1 - part.black_hole_fraction for part in parts])),
                "+".join(sorted({part.method for part in parts})), parts[0].reference,
            )
        )  # fmt: skip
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
    """A row for each observation and model; then the stack, if there are several and no event is among them twice.

    A reference that is out of reach is an error, unless the best model that is within reach may replace it.
    Events are read one at a time.
    """
    names = [family.name for family in families]
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise TidingsError(f"Two models are named {twice[0]}. Give each once, or rename a file.")
    # A file may share its name with the reference, as a user's SLY.dat does with LAL's SLY.
    key = reference.name if any(family is reference for family in families) else f"{reference.name} "
    models, reported = dict(zip(names, families, strict=True)) | {key: reference}, time.monotonic()
    observations = itertools.chain(
        ((e.name, resolve(method, e), estimator(e, method, seed), same) for e, same in with_repeats(events)),
        ((pulsar.name, pulsar.method, pulsar, None) for pulsar in pulsars),
    )
    observed: dict[str, dict[str, Estimate]] = {}
    methods, may_stack = {}, True
    for observation, used, estimate, same in observations:
        if observation in observed:
            raise TidingsError(f"'{observation}' names both an event and a pulsar. Rename one.")
        if same:
            log.warning(describe_repeat(observation, same))
        observed[observation], methods[observation], may_stack = {}, used, may_stack and not same
        for name, family in models.items():
            observed[observation][name] = estimate(family)
            if time.monotonic() - reported > 2:
                log.info("%s: %d of %d models", observation, len(observed[observation]), len(names))
                reported = time.monotonic()
    key = _best_reached(observed, key) if may_replace_reference and observed else key
    rows = [row for name in observed for row in compare(name, observed[name], key, methods[name])[: len(names)]]
    return rows + stack(rows) if may_stack and len(observed) > 1 else rows
