"""From a Bilby prior file to a `Prior`. What cannot be honoured is refused by name."""

from dataclasses import replace
from pathlib import Path

import bilby
import numpy as np
from bilby.core.prior import Constraint, DeltaFunction, PriorDict, Uniform

from tidings.errors import TidingsError
from tidings.samplers.prior import CELLS, Marginal, Prior
from tidings.settings import Run
from tidings.waveforms import binary, parameters
from tidings.waveforms.parameters import COMPONENT_TIDES, TIDES, TILDE_TIDES, Form, as_in_bilby, forms

_TAIL = 1e-12  # probability left out at an unbounded end
_SHARPEST = 0.02  # probability in one cell: a Gaussian of 20 cells' σ
_LIMITS = {"mass_ratio": (1e-3, 1), "chi_1": (-1, 1), "chi_2": (-1, 1), "eccentricity": (0, 1)}
_ANGLES = {"ra": 2 * np.pi, "dec": np.pi / 2, "theta_jn": np.pi, "psi": 2 * np.pi}  # their greatest sizes


def read_priors(path: Path, overrides: dict[str, float | str | None]) -> PriorDict:
    """A Bilby prior file, with some entries replaced, or removed by None. Bilby evaluates each as Python."""
    if not path.is_file():
        raise TidingsError(f"{path}: no such prior file. Tidings ships narrow, broad, distant and eccentricity.")
    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    pairs = [line.partition("=") for line in lines if line and not line.startswith("#")]
    entries: dict[str, float | str | None] = {key.strip(): value.strip() for key, _, value in pairs}
    keys = [key.strip() for key, _, _ in pairs]
    if twice := [key for key in entries if keys.count(key) > 1]:
        raise TidingsError(f"{path} gives {twice[0]} twice. Remove one line.")
    if absent := [name for name, entry in overrides.items() if entry is None and name not in entries]:
        raise TidingsError(f"priors: {path} has no '{absent[0]}' to remove. It has {', '.join(entries)}.")
    # One form of the tides replaces the other.
    for form, other in ((COMPONENT_TIDES, TILDE_TIDES), (TILDE_TIDES, COMPONENT_TIDES)):
        if all(name in overrides for name in form):
            entries = {name: entry for name, entry in entries.items() if name not in other}
    entries = {name: entry for name, entry in (entries | overrides).items() if entry is not None}
    try:
        priors = PriorDict(entries)
    except Exception as error:  # the entries are Python, so anything can go wrong
        raise TidingsError(f"{path}: Bilby cannot read this prior: {error}") from error
    for name, entry in priors.items():
        if not isinstance(entry, bilby.core.prior.Prior):
            raise TidingsError(f"{path}: '{name} = {entry}' is neither a number nor one of Bilby's priors.")
    return priors


def reaches_negative_tides(run: Run) -> bool:
    """Whether the run's prior file lets a star's Λ be negative, as any prior on (Λ̃, δΛ̃) does."""
    priors = read_priors(run.prior_file, run.priors)
    sampled = [name for name in TIDES if name in priors and not isinstance(priors[name], Constraint)]
    return any(name in TILDE_TIDES or priors[name].minimum < 0 for name in sampled)


def priors_of(run: Run, truth: dict[str, float], epoch: float) -> PriorDict:
    """The run's Bilby priors: its file, its overrides, the values it fixes, and the window around its trigger."""
    for name in run.fix:
        if name not in truth:
            raise TidingsError(f"fix: the injection has no '{name}'. Choose from {', '.join(truth)}.")
    priors = read_priors(run.prior_file, run.priors | {name: truth[name] for name in run.fix})
    if "geocent_time" in priors and run.is_set("time_window"):
        raise TidingsError("time_window has no effect, since the prior gives geocent_time. Remove one of the two.")
    if run.sample_eccentricity and isinstance(priors.get("eccentricity"), DeltaFunction | Constraint):
        raise TidingsError("sample_eccentricity needs a range of eccentricities, but the prior fixes or constrains it.")
    priors.setdefault("geocent_time", Uniform(epoch - run.time_window, epoch + run.time_window, "geocent_time"))
    priors.setdefault("phase", Uniform(0, 2 * np.pi, "phase", boundary="periodic"))
    if run.sample_eccentricity:
        priors.setdefault("eccentricity", Uniform(0, 0.1, "eccentricity"))
    if run.eos:
        for name in TIDES:
            priors.pop(name, None)
    return priors


def _form(name: str, epoch: float) -> Form:
    if name in forms(epoch):
        return forms(epoch)[name]
    if name == "symmetric_mass_ratio":
        return Form("mass_ratio", lambda eta: binary.mass_ratio(np.clip(eta, 0, 0.25)), binary.symmetric_mass_ratio)
    if name not in parameters.NAMES or name == "time":
        raise TidingsError(
            f"The prior on '{name}' cannot be honoured. Tidings takes detector-frame masses, aligned spins "
            "(chi_1, chi_2), tides, eccentricity, luminosity_distance, theta_jn, psi, ra, dec and geocent_time."
        )
    return Form(name)


def _tabulate(name: str, prior: bilby.core.prior.Prior, form: Form) -> Marginal:
    values = np.array(prior.rescale(np.linspace(0, 1, CELLS + 1).clip(_TAIL, 1 - _TAIL)), float)
    for end, bound in ((0, prior.minimum), (-1, prior.maximum)):
        values[end] = bound if np.isfinite(bound) else values[end]
    quantiles = np.sort(form.forward(values))
    is_logarithmic = name == "luminosity_distance" and quantiles[0] >= 0
    cells = np.linspace(quantiles[0], quantiles[-1], CELLS + 1)
    cells = np.geomspace(1 + cells[0], 1 + cells[-1], CELLS + 1) - 1 if is_logarithmic else cells
    edges = form.back(cells)
    mass = np.abs(np.diff(prior.cdf(edges)))
    # Differences of the CDF lose their digits in a far tail, and at GPS times.
    midpoint = prior.prob((edges[1:] + edges[:-1]) / 2) * np.abs(np.diff(edges))
    mass = np.where(mass < 1e-9, midpoint, mass)
    if name == "geocent_time":
        mass = prior.prob((edges[1:] + edges[:-1]) / 2)
    if not (quantiles[0] < quantiles[-1] and np.isfinite(mass).all()):
        raise TidingsError(f"The prior on {name} has no proper range: {prior}.")
    mass = mass / mass.sum()
    if mass.max() > _SHARPEST and name != "eccentricity":  # which is sampled through its quantiles
        raise TidingsError(f"The prior on {name} is too sharp for its range to be tabulated. Narrow its bounds.")
    return Marginal(mass / np.diff(cells), quantiles, bool(is_logarithmic))


def _require_complete(prior: Prior) -> None:
    def require(group: tuple[str, ...], *choices: tuple[str, ...]) -> None:
        given = [name for name in group if prior.has(name)]
        if set(given) not in [set(form) for form in choices]:
            wanted = ", or on ".join(" and ".join(as_in_bilby(name)[0] for name in form) for form in choices)
            found = f" It has {', '.join(given)}; a further one can only be a Constraint." if given else ""
            raise TidingsError(f"The run needs a prior or a fixed value on {wanted}.{found}")

    require(parameters.MASSES, ("chirp_mass", "mass_ratio"), ("mass_1", "mass_2"))
    require(parameters.SPINS, ("chi_1", "chi_2"))
    if prior.family is None:
        require(TIDES, COMPONENT_TIDES, TILDE_TIDES)
    for name in (*parameters.EXTRINSIC, "time"):
        require((name,), (name,))
    for name, (least, most) in _LIMITS.items():
        low, high = prior.bounds(name)
        if prior.has(name) and not least <= low <= high <= most:
            raise TidingsError(f"The prior on {name} must lie within {least} and {most}.")
    if prior.bounds("luminosity_distance")[1] <= 0:
        raise TidingsError("luminosity_distance must be positive.")


def _order_masses(prior: Prior) -> None:
    """Make star 1 the heavier, where that is a matter of labels alone."""
    low, high = prior.constraints.get("mass_ratio", (0.0, np.inf))
    if high > 1 and prior.bounds("mass_2")[1] > prior.bounds("mass_1")[0]:
        for name in ("mass", "chi", "lambda"):
            one, two = f"{name}_1", f"{name}_2"
            tables = [prior.marginals[key].quantiles if key in prior.marginals else 0 for key in (one, two)]
            if prior.bounds(one) != prior.bounds(two) or not np.allclose(tables[0], tables[1]):
                raise TidingsError(
                    f"The prior lets mass_2 exceed mass_1, and treats {one} and {two} differently. "
                    "Add 'mass_ratio = Constraint(minimum=0, maximum=1)' to make star 1 the heavier."
                )
    prior.constraints["mass_ratio"] = (low, min(high, 1.0))


def _keep_tides_physical(prior: Prior) -> None:
    """For LAL's models other than TaylorF2."""
    for name in (*COMPONENT_TIDES, "lambda_tilde"):
        if prior.has(name) and prior.bounds(name)[0] < 0:
            raise TidingsError(
                f"The prior on {name} reaches below 0, which only TaylorF2 allows. Start it at 0, or set "
                "'waveform: {approximant: TaylorF2}'."
            )
    if prior.black_hole and prior.family is None and prior.fixed.get("lambda_1") != 0:
        raise TidingsError(
            "In this waveform star 1 is a black hole. Set 'priors: {lambda_1: 0, lambda_2: \"Uniform(0, 5000)\"}'."
        )
    for name in COMPONENT_TIDES if prior.has("lambda_tilde") else ():
        low, high = prior.bounds(name)
        prior.constraints[name] = (max(low, 0.0), high)


def tabulate(priors: PriorDict, epoch: float, like: Prior | None = None) -> Prior:
    """Bilby's priors as tables. They must give each parameter once, in one of its forms.

    What they cannot say, such as the redshift and the equation of state, is taken from `like`.
    """
    prior = replace(like, marginals={}, fixed={}, constraints={}) if like else Prior({}, {}, {})
    for name, entry in priors.items():
        if isinstance(entry, bilby.core.prior.JointPrior) or hasattr(entry, "condition_func"):
            raise TidingsError(f"The joint or conditional prior on {name} cannot be honoured. Use independent priors.")
        if name == "phase":
            if type(entry) is not Uniform or not np.isclose(np.sin(entry.maximum - entry.minimum), 0, atol=1e-3):
                raise TidingsError("The phase is marginalized, so its prior must be uniform from 0 to 2π.")
            continue
        if name in _ANGLES and any(_ANGLES[name] + 0.01 < abs(end) < np.inf for end in (entry.minimum, entry.maximum)):
            raise TidingsError(f"The prior on {name} passes ± {_ANGLES[name]:.3f}. Angles are in radians.")
        ours, forward, _ = form = _form(name, epoch)
        if isinstance(entry, Constraint):
            low, high = sorted(forward(np.array([entry.minimum, entry.maximum], float)))
            before = prior.constraints.get(ours, (low, high))
            prior.constraints[ours] = (max(low, before[0]), min(high, before[1]))
        elif prior.has(ours):
            raise TidingsError(f"The prior gives both {name} and another form of it. Remove one.")
        elif isinstance(entry, DeltaFunction):
            prior.fixed[ours] = float(forward(entry.peak))
        else:
            prior.marginals[ours] = _tabulate(name, entry, form)
    if not prior.has("eccentricity"):
        prior.fixed["eccentricity"] = 0.0
    _require_complete(prior)
    if prior.has("mass_1"):
        _order_masses(prior)
    if prior.physical_tides:
        _keep_tides_physical(prior)
    return prior
