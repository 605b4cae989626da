"""The fiducial problem: one likelihood call and one whole run, beside stock Bilby. Takes about 15 minutes."""

import tempfile
from pathlib import Path

import bilby
import numpy as np
import pandas as pd
from timing import best_of, tidings

from tidings.files import BUNDLE
from tidings.inference import stock_likelihood
from tidings.inference.run import prepare
from tidings.samplers.annealing import anneal
from tidings.settings import read_run
from tidings.waveforms import parameters

FIDUCIAL = BUNDLE / "config/runs/fiducial.yaml"


def likelihood_calls():
    ours, priors, truth = prepare(read_run(FIDUCIAL))
    space = ours.local.space(ours.prior)
    x = anneal(space, 500, np.random.default_rng(0))[0].x
    samples = pd.DataFrame(parameters.from_points(space.points(x), ours.data.epoch) | {"phase": 0.0})
    samples = samples[[*priors]].to_dict("records")
    instruments = stock_likelihood.as_interferometers(ours.data)
    generator = stock_likelihood.waveform_generator(instruments, ours.grid.waveform, ours.prior, "TaylorF2")
    binned = bilby.gw.WaveformGenerator(
        instruments.duration, instruments.sampling_frequency, instruments.start_time,
        frequency_domain_source_model=bilby.gw.source.lal_binary_neutron_star_relative_binning,
        parameter_conversion=bilby.gw.conversion.convert_to_lal_binary_neutron_star_parameters,
        waveform_arguments=generator.waveform_arguments | {"minimum_frequency": 20.0},
    )  # fmt: skip
    shared = {"phase_marginalization": True}
    peers = {
        "Bilby multiband": bilby.gw.likelihood.MBGravitationalWaveTransient(
            instruments, generator, reference_chirp_mass=priors["chirp_mass"].minimum, priors=priors.copy(), **shared
        ),
        "Bilby relative binning": bilby.gw.likelihood.RelativeBinningGravitationalWaveTransient(
            instruments, binned, fiducial_parameters={k: truth[k] for k in priors}, priors=priors.copy(), **shared
        ),
    }
    many = np.tile(x, (400, 1))
    compiled = best_of(lambda: space.evaluate(many)) / len(many)
    from_python = best_of(lambda: [ours.log_likelihood_ratio(sample) for sample in samples]) / len(samples)
    print(f"compiled, as the samplers call it (with the prior): {compiled * 1e6:.3f} µs")
    print(f"compiled, one dictionary at a time from Python: {from_python * 1e6:.0f} µs")
    for name, peer in peers.items():
        seconds = best_of(lambda peer=peer: [peer.log_likelihood_ratio(sample) for sample in samples]) / len(samples)
        print(f"{name}: {seconds * 1e6:.0f} µs, {seconds / compiled:.0f} times ours", flush=True)


def whole_runs(folder):
    text = FIDUCIAL.read_text()
    variants = {"dynesty": text, "mcmc": text.replace("dynesty", "mcmc"), "stock": text + "engine: bilby\n"}
    tidings("sample", FIDUCIAL, "--out", folder / "warm.hdf5")  # fills the cache of compiled code
    times = {}
    for name, settings in variants.items():
        (folder / "run.yaml").write_text(settings)
        times[name], memory, summary = tidings("sample", folder / "run.yaml", "--out", folder / f"{name}.hdf5")
        posterior = bilby.read_in_result(folder / f"{name}.hdf5").posterior
        print(f"{name}: {times[name]:.1f} s, {memory:.0f} MB, {summary['effective_samples']} samples")
        print(f"  ln B = {summary['ln_bayes_factor']} ± {summary['ln_bayes_factor_error']}")
        columns = posterior[["chirp_mass", "symmetric_mass_ratio", "lambda_tilde", "delta_lambda_tilde"]]
        columns = columns.assign(time=posterior["geocent_time"] - 1126259462)
        print(columns.agg(["median", "std"]).to_string(float_format="%.8g"), flush=True)
    print(f"A whole dynesty run is {times['stock'] / times['dynesty']:.0f} times faster than stock Bilby's.")


if __name__ == "__main__":
    likelihood_calls()
    with tempfile.TemporaryDirectory() as name:
        whole_runs(Path(name))
