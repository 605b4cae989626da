"""All that is known, as one likelihood for any family of stars. The observations are independent, so

ln L(model) = Σ_events ln Z_event(model) + Σ_pulsars ln Z_pulsar(model).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from tidings.arrays import Array
from tidings.eos.family import Family
from tidings.errors import TidingsError
from tidings.evidence.event import Event
from tidings.evidence.paper import PaperEstimator
from tidings.evidence.pulsars import Pulsar
from tidings.evidence.ranking import Method, describe_repeat, require_tidal_prior, with_repeats
from tidings.evidence.samples import QuickEvidence, SampleEstimator, ln_mean

USUAL_MIN_MAX_MASS = 1.97  # M☉; 1 σ below the mass of J0348+0432, as in the LIGO-Virgo analysis of GW170817


class Observations:
    """Events and pulsars, each fitted once, so that thousands of models can be weighed against them.

    Args:
        events: From `read_event`. Each needs a flat tidal prior.
        pulsars: From `evidence.pulsars.load_pulsars`.
        min_max_mass: The least maximum mass that a model may have, in M☉. It stands in for radio masses, so it is
            1.97 by default, and there is none where a pulsar brings a radio mass.
        method: Of the events' evidence: "samples" (which "auto" means here) or "paper".
        seed: Of the fits' random draws.

    Raises:
        TidingsError: There is no observation; two have one name, or are of one event; a tidal prior is not flat;
            `min_max_mass` is given with a radio mass; or `method` is "exact", or has no event to act on.
    """

    def __init__(
        self,
        events: Iterable[Event],
        pulsars: Sequence[Pulsar] = (),
        min_max_mass: float | None = None,
        method: Method = "auto",
        seed: int = 0,
    ) -> None:
        if method == "exact":
            raise TidingsError("Exact evidence takes 0.3 s for each model, too long for thousands. Use --method auto.")
        radio = [pulsar.name for pulsar in pulsars if pulsar.holds_radio_mass]
        if radio and min_max_mass:
            raise TidingsError(f"The mass of {radio[0]} replaces --min-max-mass: together they count it twice.")
        self.min_max_mass = 0.0 if radio else USUAL_MIN_MAX_MASS if min_max_mass is None else min_max_mass
        self.events: dict[str, QuickEvidence] = {}
        self._own_terms: dict[str, Callable[[Family], float]] = {}  # all but the means over an event's binaries
        for event, same in with_repeats(events, pulsars, method):
            if same:
                raise TidingsError(describe_repeat(event.name, same))
            prior = require_tidal_prior(event)
            self.events[event.name] = SampleEstimator(event, prior, seed).quick()
            if method == "paper":
                self._own_terms[event.name] = PaperEstimator(event, prior, seed, trials=0).ln_evidence
        self._own_terms |= {pulsar.name: pulsar.ln_evidence for pulsar in pulsars}
        self.names = list(self.events | self._own_terms)
        if not self.names:
            raise TidingsError("Give at least one posterior or pulsar.")

    def ln_likelihoods(self, family: Family, ln_terms: Mapping[str, Array] | None = None) -> Array:
        """The model's ln Z for each observation in `names`, up to a constant. It leaves `min_max_mass` to the caller.

        Args:
            family: The model.
            ln_terms: `QuickEvidence.ln_terms` of those events for which the caller has them already.

        Raises:
            TidingsError: The model does not give the Λ, the radii or the maximum mass that an observation needs.
        """
        ln_z = {name: ln_mean(terms) for name, terms in (ln_terms or {}).items()}
        ln_z |= {name: term(family) for name, term in self._own_terms.items()}
        return np.array([ln_z[name] if name in ln_z else self.events[name].ln_evidence(family) for name in self.names])
