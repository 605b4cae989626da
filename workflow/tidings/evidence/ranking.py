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


def resolve(method: Method, event: Event) -> Method:
    if method not in get_args(Method):
        raise TidingsError(f"'{method}' is not a method. Choose from {', '.join(get_args(Method))}.")
    return method if method != "auto" else "samples" if event.likelihood is None else "exact"


def require_tidal_prior(event: Event) -> TidalPrior:
    if event.tidal_prior is None:
        raise TidingsError(f"The tidal prior of {event.name} is not flat from 0, so only --method exact can use it.")
    return event.tidal_prior


def distinct(events: Iterable[Event]) -> Iterator[Event]:
    """The events, with their notes logged, so long as none repeats another's name or samples."""
    seen: dict[object, str] = {JOINT: "the stack"}
    for event in events:
        for mark in (event.name, np.sort(event.lambda_tilde)[-8:].astype(np.float32).round(2).tobytes()):
            if mark in seen:
                raise TidingsError(f"{event.name} is the same event as {seen[mark]}. Each may enter only once.")
            seen[mark] = event.name
        for note in event.notes:
            log.info("%s: %s", event.name, note)
        yield event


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
        mend = f"--reference {max(reached, key=reached.__getitem__)}" if reached else "a reference nearer to its Λ̃"
        raise TidingsError(f"The samples of {event} do not reach the reference model {reference.strip()}. Try {mend}.")
    rows = []
    for name, estimate in estimates.items():
        ln_ratio, error = estimate.ln_evidence - base.ln_evidence, float(np.linalg.norm(estimate.noise - base.noise))
        rows.append(
            BayesFactor(
                event, name, ln_ratio + estimate.upper_limit * _ONE_SIDED_95 * error, error,
                bool(estimate.upper_limit), float(estimate.black_hole_fraction), method,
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
                "+".join(sorted({part.method for part in parts})),
            )
        )  # fmt: skip
    return joint


def rank(
    events: Iterable[Event],
    families: Sequence[Family],
    reference: Family,
    method: Method = "auto",
    seed: int = 0,
    pulsars: Sequence[Pulsar] = (),
) -> list[BayesFactor]:
    """A row for each observation and model, then the stack if there are several. Events are read one at a time."""
    names = [family.name for family in families]
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise TidingsError(f"Two models are named {twice[0]}. Give each once, or rename a file.")
    # A file may share its name with the reference, as a user's SLY.dat does with LAL's SLY.
    key = reference.name if any(family is reference for family in families) else f"{reference.name} "
    rows: list[BayesFactor] = []
    reported = time.monotonic()
    observations = itertools.chain(
        ((event.name, resolve(method, event), estimator(event, method, seed)) for event in distinct(events)),
        ((pulsar.name, pulsar.method, pulsar) for pulsar in pulsars),
    )
    for observation, used, estimate in observations:
        estimates = {}
        for name, family in (dict(zip(names, families, strict=True)) | {key: reference}).items():
            estimates[name] = estimate(family)
            if time.monotonic() - reported > 2:
                log.info("%s: %d of %d models", observation, len(estimates), len(names))
                reported = time.monotonic()
        rows += compare(observation, estimates, key, used)[: len(names)]
    return rows + stack(rows) if len(rows) > len(names) else rows
