"""The `bilby` engine: stock multiband likelihood (Morisaki 2021), stock samplers, and our checks on what they return.

It is the reference for correctness, and the way to calibration errors and to LAL's other waveforms.
"""

import copy
import pickletools
from functools import partial
from pathlib import Path
from typing import Any

import bilby
import numpy as np
import pandas as pd
from bilby.core.prior import Constraint, Interped, PriorDict
from bilby.gw.likelihood import MBGravitationalWaveTransient
from bilby.gw.prior import UniformInComponentsChirpMass, UniformInComponentsMassRatio

from tidings.errors import CheckError, TidingsError
from tidings.inference import stock_likelihood
from tidings.inference.likelihood import CompiledLikelihood
from tidings.progress import log
from tidings.samplers.prior import Prior
from tidings.samplers.prior_file import tabulate
from tidings.settings import Run
from tidings.waveforms.parameters import COMPONENT_TIDES, at, from_points, to_points

MAX_LN_LIKELIHOOD_ERROR = 0.1  # spread of multiband less full grid; a constant offset leaves the posterior alone
_TESTED_BEFORE, _TESTED = 8, 40  # points, on the slow full grid
_DYNESTY = {"sample": "acceptance-walk", "naccept": 20, "check_point_plot": False, "print_method": "interval-20"}
_DYNESTY["queue_size"] = 1  # Bilby's default of None crashes dynesty on resuming


class _WithMassPrior(MBGravitationalWaveTransient):
    """Carries a prior on the component masses that is not flat, since we sample chirp mass and mass ratio."""

    mass_priors: PriorDict

    def ln_mass_prior(self, parameters: Any) -> Any:
        masses = bilby.gw.conversion.generate_component_masses(dict(parameters))
        return sum(prior.ln_prob(masses[name]) for name, prior in self.mass_priors.items())

    def log_likelihood_ratio(self, parameters: Any = None) -> float:
        return super().log_likelihood_ratio(parameters) + self.ln_mass_prior(parameters)


def _narrowed(priors: PriorDict, prior: Prior, low: float, high: float) -> tuple[PriorDict, PriorDict, float]:
    """Priors in chirp mass (from low to high) and mass ratio, the mass priors left over, and ln(full / narrowed)."""
    narrowed, left_over = PriorDict(copy.deepcopy(dict(priors))), PriorDict()
    if prior.fixed.keys() & {"mass_1", "mass_2", "chirp_mass"}:
        return narrowed, left_over, 0.0
    least, most = prior.bounds("chirp_mass")
    if prior.has("chirp_mass"):
        if most - least < 3 * (high - low):
            return narrowed, left_over, 0.0
        grid = np.linspace(max(low, least), min(high, most), 1000)
        narrowed["chirp_mass"] = Interped(grid, priors["chirp_mass"].prob(grid), name="chirp_mass")
        return narrowed, left_over, float(np.log(np.trapezoid(priors["chirp_mass"].prob(grid), grid)))
    low, high = max(low, least), min(high, most)
    ratios = prior.bounds("mass_ratio")
    narrowed["chirp_mass"] = UniformInComponentsChirpMass(low, high)
    narrowed["mass_ratio"] = UniformInComponentsMassRatio(
        max(ratios[0], prior.bounds("mass_2")[0] / prior.bounds("mass_1")[1], 0.05), ratios[1]
    )
    ln_factor = np.log((high**2 - low**2) / 2 * narrowed["mass_ratio"].norm)  # the area in (m1, m2)
    for name in ("mass_1", "mass_2"):
        narrowed[name] = Constraint(*prior.bounds(name), name=name)
        if prior.marginals[name].is_flat:
            ln_factor += np.log(prior.marginals[name].density.mean())
        else:
            left_over[name] = priors[name]
    return narrowed, left_over, float(ln_factor)


def _sampler_options(run: Run) -> dict[str, Any]:
    if run.sampler == "dynesty":
        options = _DYNESTY | {"sampler": "dynesty", "nlive": run.live_points, "rstate": np.random.default_rng(run.seed)}
    else:
        options = {"sampler": "bilby_mcmc", "nsamples": run.effective_samples, "ntemps": run.temperatures}
        options |= {"Tmax": run.maximum_temperature, "Tmax_from_SNR": None, "check_point_plot": False}
    return options | {"check_point_delta_t": max(run.checkpoint_seconds, 1.0)} | run.bilby_options


def _is_whole(path: Path) -> bool:
    """Whether a pickle parses to its end. Nothing in it is run."""
    try:
        with path.open("rb") as file:
            return any(opcode.name == "STOP" for opcode, _, _ in pickletools.genops(file))
    except ValueError:
        return False


def _errors(multiband: MBGravitationalWaveTransient, full: bilby.Likelihood, points: pd.DataFrame) -> list[float]:
    """The multiband ln L less the full grid's, with no prior in either. Refuses a scatter."""
    plain = partial(MBGravitationalWaveTransient.log_likelihood_ratio, multiband)
    errors = [plain(dict(point)) - full.log_likelihood_ratio(point) for point in points.to_dict("records")]
    if not np.std(errors) <= MAX_LN_LIKELIHOOD_ERROR:
        raise CheckError(f"Bilby's multiband ln L scatters by {np.std(errors):.2g} about the full grid's.")
    return errors


def sample_stock(run: Run, located: CompiledLikelihood, priors: PriorDict, folder: Path) -> bilby.result.Result:
    """The compiled search has found the signal. It sets the band and the window in chirp mass, and nothing else."""
    data, prior, cloud = located.data, located.prior, located.local.peak.cloud
    middle, reach = cloud[:, at.chirp_mass].mean(), max(2 * np.ptp(cloud[:, at.chirp_mass]), 0.001)
    narrowed, mass_priors, ln_factor = _narrowed(priors, prior, middle - reach, middle + reach)
    rng = np.random.default_rng(run.seed)
    narrowed_tables = tabulate(narrowed, data.epoch, prior)
    ln_factor += narrowed_tables.draw(20_000, rng)[1] - prior.draw(2500, rng)[1]

    def with_derived(sample: dict[str, Any]) -> dict[str, Any]:
        fixed = {name: entry.peak for name, entry in narrowed.items() if hasattr(entry, "peak")}
        complete = generator.parameter_conversion(fixed | dict(sample))[0]
        derived = from_points(to_points(complete, data.epoch), data.epoch)
        return {name: values.reshape(np.shape(next(iter(sample.values())))) for name, values in derived.items()}

    instruments, approximant = stock_likelihood.as_interferometers(data), run.waveform.approximant
    generator = stock_likelihood.waveform_generator(instruments, located.grid.waveform, prior, approximant)
    for instrument in instruments:
        if calibration := run.detectors[stock_likelihood.site_of(instrument.name)].calibration:
            narrowed.update(stock_likelihood.add_calibration(instrument, calibration))
    for name in prior.constraints.keys() & set(COMPONENT_TIDES):  # among them those that the waveform needs
        narrowed[name] = Constraint(*prior.constraints[name], name=name)
    if narrowed.constraint_keys:
        narrowed.conversion_function = with_derived
    bilby.core.utils.random.seed(run.seed)
    source = {name: value for name, value in narrowed.sample().items() if name not in ("mass_1", "mass_2")}
    stock_likelihood.require_dominant_mode(generator, source | {"chirp_mass": middle}, approximant)
    likelihood = (_WithMassPrior if mass_priors else MBGravitationalWaveTransient)(
        instruments, generator, reference_chirp_mass=middle - reach, phase_marginalization=True, priors=narrowed
    )
    likelihood.mass_priors = mass_priors
    narrowed.fill_priors()  # the likelihood has put a number in place of the phase
    full = stock_likelihood.full_grid_likelihood(instruments, generator)
    # Before the hours of sampling, at the search's own points. Calibration is drawn from its prior.
    found = pd.DataFrame(
        from_points(located.local.exact.to_model_time(located.local.posterior[:_TESTED_BEFORE]), data.epoch)
    )
    _errors(likelihood, full, pd.DataFrame(narrowed.sample(len(found))).assign(**found.filter(narrowed.non_fixed_keys)))
    options = _sampler_options(run)
    known = bilby.core.sampler.get_sampler_class(options["sampler"])
    try:
        sampler = known(likelihood, narrowed, outdir=str(folder), label="run", use_ratio=True, meta_data={},
                        **{key: value for key, value in options.items() if key != "sampler"})  # fmt: skip
    except (TypeError, ValueError) as error:
        raise TidingsError(f"Bilby refuses these settings: {error}") from error
    if unknown := [key for key in run.bilby_options if key not in sampler.kwargs and not hasattr(sampler, key)]:
        raise TidingsError(f"bilby_options: {options['sampler']} has no option '{unknown[0]}'.")
    for saved in folder.glob("*resume.pickle"):
        if not _is_whole(saved):
            log.warning("The checkpoint %s is damaged: starting afresh", saved)
            saved.unlink()
    result = sampler.run_sampler()
    result.samples_to_posterior(likelihood, narrowed)

    posterior = result.posterior
    if mass_priors:
        posterior["log_likelihood"] -= likelihood.ln_mass_prior(posterior)
    errors = _errors(likelihood, full, posterior.sample(min(_TESTED, len(posterior)), random_state=run.seed))
    if np.abs(posterior.get("chirp_mass", middle) - middle).max() > 0.8 * reach and ln_factor < -0.5:
        raise CheckError("The posterior reaches the edge of its window in chirp mass. Give a narrow chirp_mass prior.")

    columns = with_derived({name: posterior[name].to_numpy() for name in result.search_parameter_keys})
    result.posterior = posterior.assign(**columns).drop(columns="phase")
    if prior.has_conditional_delta:
        low, high = prior.physical_quantiles(columns["lambda_tilde"], columns["mass_ratio"])
        result.posterior["log_prior"] -= np.log(high - low)
        result.samples = result.posterior[result.search_parameter_keys].to_numpy()
    result.log_evidence += ln_factor - np.mean(errors)
    result.priors = PriorDict(
        dict(priors) | {name: entry for name, entry in narrowed.items() if name.startswith("recalib")}
    )
    result.sampler_kwargs = {key: value for key, value in options.items() if key != "rstate"}
    result.meta_data = {"checks": {"ln_likelihood_error": float(np.abs(errors).max())}}
    return result
