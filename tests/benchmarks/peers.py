"""The other codes. They need other versions of NumPy and LALSuite than ours, so each runs in a process of its own."""

import json
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
from timing import best_of


def gwxtreme_trial(posterior):
    """Seconds for one bootstrap trial of one pair of models: its workers' function, without their start-up."""
    from GWXtreme.eos_model_selection import Model_selection, get_trials

    model = Model_selection(posterior)
    job = vars(model) | {"gridN": 1000, "trials": 8}
    for i, name in enumerate(("APR4_EPP", "SLY"), 1):
        job[f"s{i}"], _, _, job[f"max_mass_eos{i}"] = model.getEoSInterp(name, m_min=model.minMass)
    return best_of(lambda: get_trials._function(job), 2) / job["trials"]


def gwxtreme_likelihood(posterior, members):
    from GWXtreme.eos_model_selection import Model_selection

    model = Model_selection(posterior, spectral=True)
    times = []
    for member in members:
        with suppress(ValueError):  # it fails where rounding puts its lightest star below LAL's
            times.append(best_of(lambda member=member: model.eos_evidence(member), 1))
    return np.mean(times)


def lal_families(kind, members, masses):
    """Seconds for each family; and its maximum mass, and its radii and Λ at these masses."""
    import lal
    import lalsimulation as lalsim

    seconds, curves = 0, []
    for first, *rest in members:
        if kind == "spectral":
            eos = lalsim.SimNeutronStarEOS4ParameterSpectralDecomposition(first, *rest)
        else:
            eos = lalsim.SimNeutronStarEOS4ParameterPiecewisePolytrope(first - 1, *rest)
        start = time.perf_counter()
        stars = lalsim.CreateSimNeutronStarFamily(eos)
        seconds += time.perf_counter() - start
        radius = np.array([lalsim.SimNeutronStarRadius(m * lal.MSUN_SI, stars) for m in masses])
        love = np.array([lalsim.SimNeutronStarLoveNumberK2(m * lal.MSUN_SI, stars) for m in masses])
        deformability = 2 / 3 * love * (radius / lal.MRSUN_SI / masses) ** 5
        curves.append([lalsim.SimNeutronStarMaximumMass(stars) / lal.MSUN_SI, *radius / 1e3, *deformability])
    return seconds / len(members), curves


def gwfast_fisher(asd, count):
    """Seconds for each Fisher matrix, with compiled derivatives, in batches of `count`."""
    from gwfast import signal, waveforms

    detector = signal.GWSignal(
        waveforms.TaylorF2_RestrictedPN(is_tidal=True),
        asd,
        "L",
        46.5,
        -119.4,
        171,
        verbose=False,
        fmin=20,
        jitCompileDerivs=True,
    )
    rng = np.random.default_rng(0)
    ranges = {"Mc": (1, 1.6), "eta": (0.22, 0.249), "Lambda1": (10, 500), "Lambda2": (500, 1700), "dL": (0.1, 0.2)}
    ranges |= dict.fromkeys(("theta", "phi", "iota", "psi", "tcoal", "Phicoal"), (0.1, 0.9))
    ranges |= dict.fromkeys(("chi1z", "chi2z"), (0, 0.01))
    sources = {name: rng.uniform(*bounds, count) for name, bounds in ranges.items()}
    return best_of(lambda: detector.FisherMatr(dict(sources)), 3) / count


def cogwheel_run(source, noise_curves):
    """Seconds and effective samples, with the extrinsic parameters marginalized, and Nautilus."""
    from cogwheel import data, gw_prior, posterior, sampling, utils, waveform

    waveform.APPROXIMANTS["TaylorF2"] = waveform.Approximant(tides=True)
    aligned = gw_prior.combined.IntrinsicAlignedSpinLVCPrior

    class TidalPrior(gw_prior.combined.RegisteredPriorMixin, gw_prior.combined.CombinedPrior):
        default_likelihood_class = aligned.default_likelihood_class
        prior_classes = (*aligned.prior_classes[:2], gw_prior.tides.UniformTidalDeformabilitiesBNSPrior)
        prior_classes = [*prior_classes, aligned.prior_classes[3]]

    curves = [data.make_asd_func(*np.loadtxt(path).T) for path in noise_curves]
    tgps = source.pop("tgps")
    event = data.EventData.gaussian_noise("signal", 256, "HLV", curves, tgps, tcoarse=230, fmin=20, seed=1)
    event.inject_signal(source, "TaylorF2")
    start = time.perf_counter()
    target = posterior.Posterior.from_event(
        event, 1.215, "TaylorF2", TidalPrior, prior_kwargs={"q_min": 0.4},
        ref_wf_finder_kwargs={"f_ref": 100.0, "mchirp_range": (1.212, 1.218), "time_range": (-0.1, 0.1)},
    )  # fmt: skip
    sampler = sampling.Nautilus(target, {"n_live": 1000, "n_eff": 2000, "seed": 0, "verbose": False})
    with tempfile.TemporaryDirectory() as folder:
        sampler.run_kwargs["filepath"] = f"{folder}/checkpoint.hdf5"
        sampler._run()  # run() would add its profiler's cost
        weights = sampler._get_points_weights_blobs()[1]
    return time.perf_counter() - start, float(utils.n_effective(weights)), float(np.sum(event.injection["h_h"])) ** 0.5


if __name__ == "__main__":
    print("\n" + json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
