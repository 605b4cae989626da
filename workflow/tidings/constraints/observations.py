"""All that is known, as one likelihood for any family of stars."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.evidence.event import Event
from tidings.evidence.paper import PaperEstimator
from tidings.evidence.pulsars import Pulsar
from tidings.evidence.ranking import Method, describe_repeat, require_tidal_prior, with_repeats
from tidings.evidence.samples import QuickEvidence, SampleEstimator

USUAL_MIN_MAX_MASS = 1.97


class Observations:
    def __init__(
        self,
        events: Iterable[Event],
        pulsars: Sequence[Pulsar] = (),
        min_max_mass: float | None = None,
        method: Method = "auto",
        seed: int = 0,
    ) -> None:
        """`min_max_mass` defaults to 1.97 M☉. It stands in for radio masses, so where those are given there is none."""
        if method == "exact":
            raise TidingsError("Exact evidence takes 0.3 s for each model, too long for thousands. Use --method auto.")
        radio = [pulsar.name for pulsar in pulsars if pulsar.holds_radio_mass]
        if radio and min_max_mass:
            raise TidingsError(f"The mass of {radio[0]} replaces --min-max-mass: together they count it twice.")
        self.min_max_mass = 0.0 if radio else USUAL_MIN_MAX_MASS if min_max_mass is None else min_max_mass
        self.events: dict[str, QuickEvidence] = {}
        self.terms: dict[str, Callable[[Family], float]] = {}
        for event, same in with_repeats(events):
            if same:
                raise TidingsError(describe_repeat(event.name, same))
            prior = require_tidal_prior(event)
            self.events[event.name] = SampleEstimator(event, prior, seed).quick()
            self.terms[event.name] = self.events[event.name].ln_evidence
            if method == "paper":
                self.terms[event.name] = PaperEstimator(event, prior, seed, trials=0).ln_evidence
        if method == "paper" and not self.events:
            raise TidingsError("--method has no effect on pulsars. Leave it out.")
        if twice := self.terms.keys() & {pulsar.name for pulsar in pulsars}:
            raise TidingsError(f"'{twice.pop()}' names both an event and a pulsar. Rename one.")
        self.terms |= {pulsar.name: pulsar.ln_evidence for pulsar in pulsars}
        if not self.terms:
            raise TidingsError("Give at least one posterior or pulsar.")

    def ln_likelihoods(self, family: Family) -> Array:
        return np.array([term(family) for term in self.terms.values()])
