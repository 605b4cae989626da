"""Likelihoods in (q, Λ̃) whose evidence is known by quadrature, and posterior samples drawn from them."""

import numpy as np

from tidings.evidence.event import Event, TidalPrior
from tidings.waveforms import binary

CHIRP_MASS = 1.186
# Each peak: weight, mean q, mean Λ̃, σ(q), σ(Λ̃), correlation.
DENSITIES = {
    "one peak": [(1, 0.75, 500, 0.07, 150, 0.3)],
    "two peaks": [(0.6, 0.8, 280, 0.08, 80, 0.2), (0.4, 0.75, 700, 0.08, 110, -0.2)],
    "against Λ̃ = 0": [(1, 0.75, 80, 0.08, 300, 0.2)],
    "against q = 1": [(1, 1.0, 450, 0.12, 180, 0.3)],
}
PRIORS = {
    "flat-tilde": TidalPrior("flat-tilde", (3000.0, 3000.0)),
    "flat-components": TidalPrior("flat-components", (5000.0, 5000.0)),
}


def likelihood(peaks, q, lambda_tilde):
    total = 0
    for weight, q0, l0, sq, sl, rho in peaks:
        x, y = (q - q0) / sq, (lambda_tilde - l0) / sl
        total += (
            weight * np.exp(-(x * x - 2 * rho * x * y + y * y) / (2 - 2 * rho**2)) / (sq * sl * np.sqrt(1 - rho**2))
        )
    return total


def ln_evidence(peaks, family):
    q = np.linspace(0.4, 1, 4000)
    tides = [family.deformability(mass) for mass in binary.component_masses(CHIRP_MASS, q)]
    return np.log(np.trapezoid(likelihood(peaks, q, binary.tides_to_tilde(*tides, q)[0]), q))


def draw_event(peaks, prior, count, rng):
    """Rejection sampling from the prior itself, so that no formula for p(Λ̃ | q) is shared with the product."""
    kept, top = [], 1.05 * max(likelihood(peaks, peak[1], peak[2]) for peak in peaks)
    while sum(map(len, kept)) < count:
        q = rng.uniform(0.4, 1, 200_000)
        tides = rng.uniform(0, prior.most[0], (2, len(q)))
        lambda_tilde = tides[0] if prior.kind == "flat-tilde" else binary.tides_to_tilde(*tides, q)[0]
        kept.append(
            np.column_stack([q, lambda_tilde])[rng.uniform(0, top, len(q)) < likelihood(peaks, q, lambda_tilde)]
        )
    q, lambda_tilde = np.concatenate(kept)[:count].T
    return Event("known", *binary.component_masses(CHIRP_MASS, q), lambda_tilde, np.ones(count), prior)
