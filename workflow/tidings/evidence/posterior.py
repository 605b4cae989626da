"""From a posterior file to an `Event`: source-frame masses, Λ̃, and the tidal prior under which it was sampled."""

from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from tidings.evidence.event import Event
from tidings.evidence.identity import origin_of
from tidings.evidence.masses import convert_distances, source_masses
from tidings.evidence.tidal_prior import ROUNDING, find_prior, require_no_relation
from tidings.files import file_stem, reading
from tidings.formats.posteriors import Wanted, read_samples
from tidings.formats.samples import Samples
from tidings.settings import Facts
from tidings.waveforms import binary

# Bilby's name first; then PESummary's, LALInference's, GWTC-1's, PyCBC's and GWXtreme's. Case and punctuation are free.
ALIASES = {
    "mass_1": ("m1", "m1_detector_frame_Msun", "m1_detector_frame", "mass_1_detector", "m1_det"),
    "mass_2": ("m2", "m2_detector_frame_Msun", "m2_detector_frame", "mass_2_detector", "m2_det"),
    "mass_1_source": ("m1_source", "m1_source_frame_Msun", "m1_source_frame", "srcmass1", "m1_src"),
    "mass_2_source": ("m2_source", "m2_source_frame_Msun", "m2_source_frame", "srcmass2", "m2_src"),
    "chirp_mass": ("mc", "mchirp"),
    "chirp_mass_source": ("mc_source", "srcmchirp", "mchirp_source"),
    "mass_ratio": ("q",),
    "symmetric_mass_ratio": ("eta",),
    "lambda_1": ("Λ1",),
    "lambda_2": ("Λ2",),
    "lambda_tilde": ("lambdat", "lam_tilde", "lambdaT"),
    "delta_lambda_tilde": ("dlambdat", "dlam_tilde", "delta_lambda"),
    "redshift": ("z",),
    "luminosity_distance": ("luminosity_distance_Mpc", "distance", "dist", "distMpc"),
    "log_distance": (),
    "geocent_time": ("time", "tc", "geocenter_time"),
}
_WANTED = Wanted(ALIASES, priors=("lambda_", "delta_lambda", "eos_"))
_LIGHTEST, _HEAVIEST = 0.05, 1000.0  # M☉; masses beyond these are in another unit


def _event(name: str, samples: Samples, facts: Facts) -> Event:
    c = samples.columns
    require_no_relation(samples)
    for column, values in c.items():
        if not len(values) or not (np.isfinite(values) | (np.isneginf(values) & (column == "log_weights"))).all():
            raise samples.error(f"{column} is empty or holds NaN or infinity. Remove those samples.")
    convert_distances(samples)
    masses = source_masses(samples, facts.redshift)
    if not _LIGHTEST < masses.min() <= masses.max() < _HEAVIEST:
        raise samples.error(f"its masses run from {masses.min():.3g} to {masses.max():.3g}. They must be in M☉.")
    weights, swapped = samples.weights(), masses[1] > masses[0]
    masses, tides = np.where(swapped, masses[::-1], masses), None
    q = masses[1] / masses[0]
    if "lambda_1" in c and "lambda_2" in c:
        tides = np.where(swapped, [c["lambda_2"], c["lambda_1"]], [c["lambda_1"], c["lambda_2"]])
        lambda_tilde, delta = binary.tides_to_tilde(tides[0], tides[1], q)
    else:
        lambda_tilde, delta = c.get("lambda_tilde", np.zeros(1)), c.get("delta_lambda_tilde")
    if samples.own is None and np.ptp(lambda_tilde) < ROUNDING:
        raise samples.error(
            "it has no tides (lambda_1 and lambda_2, or lambda_tilde), so it says nothing about matter."
        )
    prior, kept = find_prior(samples, facts, tides, lambda_tilde, q), weights > 0
    # δΛ̃ is of use only if its prior was flat.
    delta = delta[kept] if delta is not None and samples.priors.get("delta_lambda_tilde", ()) is not None else None
    origin = origin_of(samples, masses, weights, facts.distinct)
    masses, lambda_tilde, weights = masses[:, kept], lambda_tilde[kept].clip(0), weights[kept] / weights[kept].mean()
    notes = [f"analysis {samples.label}"] * bool(samples.label) + samples.notes
    return Event(name, masses[0], masses[1], lambda_tilde, weights, prior, delta, origin, notes)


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
    """Read the posterior of one binary.

    Args:
        path: A file of Bilby, PESummary, GWTC-1, LALInference, PyCBC or GWXtreme, or named columns as text or .npz.
            Masses are in M☉, and distances in Mpc unless their column's name gives a unit.
        facts: What the file leaves open: its `redshift`, its `tidal_prior` and that prior's bound `lambda_max`, the
            `label` of one of its analyses, and whether it is `distinct` from every other event.
        name: The event's name in results. By default it is the file's stem.

    Returns:
        The samples of positive weight, in the source frame and with the heavier star first. A result of
        `tidings sample` brings its likelihood too, if it has stored one.

    Raises:
        TidingsError: The file is missing or damaged; it leaves open something that `facts` do not say, or contradicts
            them; or it has no tides, tides that were tied together, or fewer than 100 effective samples.
    """
    facts = facts or Facts()
    samples = read_samples(path, _WANTED, facts.label)
    event = _event(name or file_stem(path), samples, facts)
    return event if samples.own is None else _with_likelihood(event, path, facts.redshift)
