import gzip
import json
import pickle
from contextlib import nullcontext

import bilby
import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import Planck15
from in_process import printed, tidings

from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import rank
from tidings.settings import PAPER_MODELS, Facts

FLAT, Z = Facts(tidal_prior="flat-components"), 0.03


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(0)
    masses = bilby.gw.conversion.chirp_mass_and_mass_ratio_to_component_masses(1.25, rng.uniform(0.6, 1, 2000))
    tides = rng.dirichlet([1, 1], 2000).T * rng.gamma(4, 200, 2000)
    columns = {"mass_1": masses[0], "mass_2": masses[1], "lambda_1": tides[0], "lambda_2": tides[1]}
    return pd.DataFrame(columns).assign(luminosity_distance=Planck15.luminosity_distance(Z).value)


def assert_is(event, samples):
    assert event.mass_1 == pytest.approx(samples["mass_1"].to_numpy() / (1 + Z), rel=1e-5)
    tilde = bilby.gw.conversion.lambda_1_lambda_2_to_lambda_tilde(
        *(samples[k] for k in ("lambda_1", "lambda_2", "mass_1", "mass_2"))
    )
    assert event.lambda_tilde == pytest.approx(tilde.to_numpy(), rel=1e-6)


def csv(samples, tmp_path):
    samples.to_csv(tmp_path / "event.csv", index=False)
    return tmp_path / "event.csv"


@pytest.mark.parametrize("extension", ["json", "hdf5"])
def test_results_of_real_bilby_with_their_prior(extension, samples, tmp_path):
    def save(second):
        priors = bilby.core.prior.PriorDict({"lambda_1": bilby.core.prior.Uniform(0, 4000), "lambda_2": second})
        keys = {"search_parameter_keys": list(priors), "fixed_parameter_keys": [], "constraint_parameter_keys": []}
        bilby.result.Result(
            "event", str(tmp_path), priors=priors, posterior=samples, meta_data={}, **keys
        ).save_to_file(extension=extension, overwrite=True)
        return tmp_path / f"event_result.{extension}"

    path = save(bilby.core.prior.Uniform(0, 4500))
    assert_is(read_event(path), samples)
    assert read_event(path).tidal_prior == ("flat-components", (4000, 4500))
    with pytest.raises(TidingsError, match="records a flat-components prior"):
        read_event(path, Facts(tidal_prior="flat-tilde"))
    with pytest.raises(TidingsError, match="not flat"):
        read_event(save(bilby.core.prior.LogUniform(1, 5000)), FLAT)


def test_other_programs_layouts(samples, tmp_path):
    lal = samples.set_axis(["m1", "m2", "lambda1", "lambda2", "dist"], axis=1)
    with gzip.open(tmp_path / "a.dat.gz", "wt") as file:
        lal.to_csv(file, sep="\t", index=False)
    with h5py.File(tmp_path / "b.hdf5", "w") as file:
        file["lalinference/lalinference_nest/posterior_samples"] = lal.to_records(index=False)
    with h5py.File(tmp_path / "c.hdf", "w") as file:
        pycbc = {"mchirp": np.full(2000, 1.25), "q": lal["m1"] / lal["m2"], "distance": lal["dist"]}
        for name, values in (pycbc | dict(lal[["lambda1", "lambda2"]])).items():
            file[f"samples/{name}"] = values
    np.savez(tmp_path / "d.npz", **samples, metadata=np.array({"never": "loaded"}))
    (tmp_path / "e.json").write_text(json.dumps({"posterior": {"content": lal.to_dict("list")}}))
    for path in sorted(tmp_path.iterdir()):
        event = read_event(path, FLAT)
        assert len(event.name) == 1
        assert_is(event, samples)


def test_normalized_a_nested_run_count_only_until_its_points_are_resampled(samples, tmp_path):
    ln_weights = np.random.default_rng(0).normal(0, 0.5, len(samples))
    lal = samples.assign(logw=ln_weights, logL=0.0, logPrior=0.0, temperature=1.0)
    lal.to_csv(tmp_path / "posterior_samples.dat", sep="\t", index=False)
    for name, table in (("nest", lal), ("raw", lal.assign(cycle=1))):
        with h5py.File(tmp_path / f"{name}.hdf5", "w") as file:
            file["lalinference/lalinference_mcmc/posterior_samples"] = table.to_records(index=False)
    for kind in ("posterior_file", "dynesty_file"):
        with h5py.File(tmp_path / f"{kind}.hdf", "w") as file:
            file.attrs["filetype"] = kind
            file.create_group("samples").update(samples.assign(logwt=ln_weights))
    for name in ("posterior_samples.dat", "nest.hdf5", "posterior_file.hdf"):
        assert np.ptp(read_event(tmp_path / name, FLAT).weights) == 0
    raw = samples.assign(logwt=ln_weights, loglikelihood=np.arange(len(samples)))
    for path in (tmp_path / "dynesty_file.hdf", csv(raw, tmp_path)):
        assert read_event(path, FLAT).weights == pytest.approx(np.exp(ln_weights) / np.exp(ln_weights).mean())
    with pytest.raises(TidingsError, match="still apply"):
        read_event(csv(raw.assign(loglikelihood=ln_weights), tmp_path), FLAT)
    with pytest.raises(TidingsError, match="raw chain"):
        read_event(tmp_path / "raw.hdf5", FLAT)


def test_samples_that_stop_at_a_round_number_show_their_bound(samples, tmp_path):
    cut = samples.assign(lambda_1=samples["lambda_1"] / 2, lambda_2=np.arange(2000) * 1.5)
    assert read_event(csv(cut, tmp_path), FLAT).tidal_prior.most == (3000, 3000)


def test_several_analyses_are_listed(samples, tmp_path):
    with h5py.File(tmp_path / "summary.h5", "w") as file:
        file["low/posterior_samples"], file["high/posterior_samples"] = (
            t.to_records(index=False) for t in (samples, samples[:500])
        )
        for name in ("lambda_1", "lambda_2"):
            file[f"low/priors/analytic/{name}"] = [b"Uniform(minimum=0, maximum=5000.0, name='x', unit=None)"]
    with pytest.raises(TidingsError, match=r"high, low\. Choose one with --label"):
        read_event(tmp_path / "summary.h5")
    assert_is(read_event(tmp_path / "summary.h5", Facts(label="LOW")), samples)


def test_pesummary_as_json_and_in_its_first_layout(samples, tmp_path):
    table = {"parameter_names": list(samples), "samples": samples.to_numpy().tolist()}
    priors = dict.fromkeys(["lambda_1", "lambda_2"], "bilby.core.prior.Uniform(minimum=0, maximum=5000, name='x')")
    content = {"low": {"posterior_samples": table, "priors": {"analytic": priors}}, "version": {"pesummary": ["1"]}}
    (tmp_path / "summary.json").write_text(json.dumps(content))
    assert_is(read_event(tmp_path / "summary.json"), samples)
    with h5py.File(tmp_path / "summary.h5", "w") as file:
        file.create_group("posterior_samples/low").update(table)
    assert_is(read_event(tmp_path / "summary.h5", FLAT), samples)


@pytest.mark.parametrize(("name", "words"), [("posterior", "the samples' weight"), ("log_posterior", None)])
def test_a_bare_column_is_not_taken_for_an_analysis(name, words, samples, tmp_path):
    columns = samples.assign(**{name: 0.5}).to_dict("list")
    (tmp_path / "event.json").write_text(json.dumps(columns))
    with h5py.File(tmp_path / "event.h5", "w") as file:
        file.update(columns)
    for path in tmp_path.iterdir():
        with pytest.raises(TidingsError, match=words) if words else nullcontext():
            assert_is(read_event(path, FLAT), samples)


def test_a_bare_label_goes_to_the_files_that_have_labels(samples, tmp_path):
    with h5py.File(tmp_path / "summary.h5", "w") as file:
        file["low/posterior_samples"] = samples[:900].to_records(index=False)
        file["high/posterior_samples"] = samples[:9].to_records(index=False)
    samples[900:].to_csv(tmp_path / "other.csv")
    options = ["--label", "low", "--eos", "MPA1", "--tidal-prior", "flat-components", "--distinct"]
    lines = printed("evidence", tmp_path / "summary.h5", tmp_path / "other.csv", *options).splitlines()
    assert [line.split()[0] for line in lines] == ["event", "summary", "other", "joint", "Bayes"]
    without = csv(samples, tmp_path), tmp_path / "other.csv"
    assert "Leave out --label" in tidings("evidence", *without, *options, fails=True)


def test_swapped_stars_equal_masses_and_rounding_below_zero(samples, tmp_path):
    samples = samples.copy()
    samples.loc[0, "mass_2"], samples.loc[1, "lambda_1"] = samples.loc[0, "mass_1"], -2e-14
    mixed = samples.copy()
    mixed.iloc[2::2, :4] = samples.iloc[2::2, [1, 0, 3, 2]].to_numpy()
    event = read_event(csv(mixed, tmp_path), FLAT)
    assert_is(event, samples)
    for method in ("paper", "auto"):
        assert np.isfinite(rank([event], [load_family("MPA1")], load_family("SLY"), method)[0].ln_bayes_factor)


def test_a_black_hole_companion(tmp_path):
    """A Gaussian likelihood in Λ2, so the Bayes factor has a closed form."""
    rng, models = np.random.default_rng(1), [load_family(name) for name in ("BHF_BBB2", "SLY")]
    table = pd.DataFrame(
        {
            "m1_source": rng.normal(2.3, 0.01, 9000),
            "m2_source": 1.3,
            "lambda1": 0.0,
            "lambda2": rng.normal(500, 110, 9000).clip(1),
        }
    )
    row = rank([read_event(csv(table, tmp_path), FLAT)], models[:1], models[1])[0]
    z = [(family.deformability(1.3) - 500) / 110 for family in models]
    assert row.ln_bayes_factor == pytest.approx((z[1] ** 2 - z[0] ** 2) / 2, abs=0.06)
    assert row.black_hole_fraction == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "facts", "words"),
    [
        (lambda s: s, Facts(), "--tidal-prior"),
        (lambda s: s.drop(columns="luminosity_distance"), FLAT, "--redshift"),
        (lambda s: s.drop(columns=["lambda_1", "lambda_2"]), FLAT, "no tides"),
        (
            lambda s: s.assign(
                lambda_2=s["lambda_1"] * (s["mass_1"] / s["mass_2"]) ** 6 / 5, lambda_1=s["lambda_1"] / 5
            ),
            FLAT,
            "tied",
        ),
        (lambda s: s.assign(lambda_1=4 * s["lambda_1"]), FLAT, "--lambda-max"),
        (lambda s: s.assign(lambda_1=s["lambda_1"] - 5), FLAT, "cannot give"),
        (lambda s: s.assign(mass_1=s["mass_1"] * 2e30), FLAT, "M☉"),
        (lambda s: s.assign(p=0.5), FLAT, "is 'p' the samples' weight"),
        (lambda s: s.assign(posterior=0.5), FLAT, "is 'posterior' the samples' weight"),
        (lambda s: s[:20], FLAT, "at least 100"),
        (lambda s: s.assign(mass_1=s["mass_1"].mask(s.index == 700)), FLAT, "row 701"),
    ],
)
def test_unfit_samples_are_refused(change, facts, words, samples, tmp_path):
    with pytest.raises(TidingsError, match=words):
        read_event(csv(change(samples), tmp_path), facts)


def test_nothing_in_a_file_is_executed(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "result.pkl").write_bytes(pickle.dumps(Trap()))
    np.savez(tmp_path / "result.npz", mass_1=np.array([Trap()]))
    for name in ("result.pkl", "result.npz"):
        with pytest.raises(TidingsError):
            read_event(tmp_path / name, FLAT)
    assert not (tmp_path / "ran").exists()


def test_the_two_copies_of_gw170817_agree(data):
    models = [load_family(name) for name in PAPER_MODELS]
    names = ("GW170817_SourceProperties_low_spin.dat", "gwxtreme_IMRPhenomNRT_uniform_lambdas_prior.json")
    one, two = (pd.DataFrame(rank([read_event(data / "posteriors" / name, FLAT)], models, models[0])) for name in names)
    assert one["ln_bayes_factor"].to_numpy() == pytest.approx(two["ln_bayes_factor"].to_numpy(), abs=0.05)


@pytest.mark.parametrize(
    "name", ["GW170817_EOS.dat", "pycbc_uniform_mass_prior_common_eos_20hz_lowfreq_posteriors.hdf"]
)
def test_public_samples_with_tied_tides_are_refused(name, data):
    with pytest.raises(TidingsError, match="tied together"):
        read_event(data / "posteriors" / name, FLAT)


def test_gwtc1_shows_its_prior(data):
    event = read_event(data / "posteriors/GW170817_GWTC-1.hdf5", Facts(label="lowSpin"))
    assert event.tidal_prior == ("flat-components", (5000, 5000))


def test_frames_weights_and_distances_are_not_lost_in_a_header(tmp_path):
    rng, facts = np.random.default_rng(0), Facts(tidal_prior="flat-components")
    values = rng.uniform([1.4, 1.2, 0, 0, 0.5], [1.6, 1.4, 900, 1500, 1], (500, 5))

    def read(header):
        np.savetxt(tmp_path / "event.csv", values, delimiter=",", header=header)
        return read_event(tmp_path / "event.csv", facts)

    event = read("m1 (source),m2 [Msun; source frame],lambda1,lambda2,sample_weight")
    assert event.mass_1 == pytest.approx(values[:, 0])
    assert event.weights == pytest.approx(values[:, 4] / values[:, 4].mean())
    with pytest.raises(TidingsError, match="the samples' weight"):
        read("m1_source,m2_source,lambda1,lambda2,my weight")
    with pytest.raises(TidingsError, match="Gpc"):
        read("m1,m2,lambda1,lambda2,distance")
