import tempfile
from dataclasses import replace
from functools import cache

import known_densities as known
import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import SHORT, merge, run_of
from in_process import tidings
from reference_evidence import laplace_evidence
from scipy.stats import gaussian_kde, norm

from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.evidence.event import TidalPrior
from tidings.evidence.paper import PaperEstimator
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import BayesFactor, estimator, rank, stack
from tidings.inference.run import sample
from tidings.settings import Facts
from tidings.studies.published import published_table
from tidings.waveforms import binary

MODELS = [load_family(name) for name in ("SLY", "APR4_EPP", "BHF_BBB2", "SKOP", "SLY9", "MPA1", "RS", "SKI2", "H4")]


def ln_factors(rows):
    return pd.DataFrame(rows).set_index("eos")["ln_bayes_factor"]


@cache
def exact_ln_factors(snr, eccentricity):
    source = ["--mass-1", 2, "--mass-2", 1, "--eos", "APR4_EPP", "--snr", snr, "--eccentricity", eccentricity]
    with tempfile.TemporaryDirectory() as folder:
        tidings("bias", *source, "--eccentricity-frequency", 20, "--method", "mcmc", "--out", f"{folder}/run.hdf5")
        return ln_factors(tidings("evidence", f"{folder}/run.hdf5"))


@pytest.mark.parametrize(
    ("column", "snr", "eccentricity"), [("snr34_circular", 34, 0), ("snr114_e0_0.0152", 114, 0.0152)]
)
def test_exact_evidence_matches_the_reference_table(column, snr, eccentricity, reference):
    theirs = pd.read_csv(reference / "exact-ln-bayes-factors.csv", index_col=0)[column]
    errors = (exact_ln_factors(snr, eccentricity) - theirs)[theirs > theirs.max() - 14].abs()
    assert errors.median() <= 0.02
    assert errors.max() <= 0.1


def test_exact_evidence_of_a_loud_eccentric_signal_matches_lal_waveforms():
    ours, base = exact_ln_factors(114, 0.0152), laplace_evidence("SLY", 114, 0.0152)
    for name in ("APR4_EPP", "MPA1", "RS"):
        assert ours[name] == pytest.approx(laplace_evidence(name, 114, 0.0152) - base, abs=0.02)


def test_exact_evidence_matches_many_samples_with_spins_free_sky_and_redshift(tmp_path):
    injection = {"mass_1_source": 1.7, "mass_2_source": 1.2, "eos": "SLY", "luminosity_distance": 160, "noise_seed": 3}
    settings = {"detectors": ["H1", "L1"], "injection": injection, "prior": "broad", "minimum_frequency": 30}
    sample(run_of(settings, waveform={"tidal_order": 5}, effective_samples=60_000), tmp_path / "run.hdf5")
    event = read_event(tmp_path / "run.hdf5")
    exact, samples = (pd.DataFrame(rank([event], MODELS, MODELS[0], method)) for method in ("exact", "samples"))
    assert exact["ln_error"].max() < 0.02
    errors = np.hypot(exact["ln_error"], samples["ln_error"])
    assert errors.max() < 0.04
    assert ((exact["ln_bayes_factor"] - samples["ln_bayes_factor"]).abs() <= 3 * errors).all()
    assert exact["black_hole_fraction"].to_numpy() == pytest.approx(
        samples["black_hole_fraction"].to_numpy(), abs=0.025
    )
    assert exact["black_hole_fraction"].max() > 0.1


def test_paper_method_matches_gwxtreme(data, reference):
    rows = tidings("evidence", data / "posteriors/lalinference_injection_posterior_samples.dat", "--method", "paper")
    theirs = pd.read_csv(reference / "gwxtreme-bayes-factors.csv", index_col=0).iloc[:, 0]
    assert np.exp(ln_factors(rows))[theirs.index[theirs > 1e-3]].to_numpy() == pytest.approx(
        theirs[theirs > 1e-3], rel=0.06
    )
    assert {row["eos"] for row in rows if row["upper_limit"]} == set(theirs.index[theirs < 1e-3])


@pytest.mark.parametrize("method", ["paper", "auto"])
def test_gw190425_matches_table_3(method, data):
    file = data / "posteriors/gw190425_taylorf2-hs_posterior.npz"
    ours = np.exp(ln_factors(tidings("evidence", file, "--method", method, "--tidal-prior", "flat-components")))
    errors = (ours / published_table("eos-comparison")["gw190425"] - 1).dropna().abs()
    assert len(errors) == 22
    assert errors.median() < 0.03
    assert errors.max() < 0.1


def test_paper_method_and_its_bootstrap_match_a_refitted_kde():
    rng = np.random.default_rng(0)
    event = known.draw_event(known.DENSITIES["against q = 1"], known.PRIORS["flat-tilde"], 1500, rng)
    q = np.linspace(event.mass_ratio.min(), 1, 100)
    curves = [
        event.predicted(family, *binary.component_masses(known.CHIRP_MASS, q)) for family in (MODELS[0], MODELS[6])
    ]

    def refit(points):
        kde = gaussian_kde(points)
        z = [
            sum(np.trapezoid(kde([side, sign * curve]), q) for side in (q, 2 - q) for sign in (1, -1))
            for curve in curves
        ]
        return np.log(z[1] / z[0]), kde

    value, kde = refit([event.mass_ratio, event.lambda_tilde])
    trials = [kde.resample(1500, rng) for _ in range(150)]
    spread = np.std([refit([1 - np.abs(1 - a), np.abs(b)])[0] for a, b in trials])
    row = rank([event], [MODELS[6]], MODELS[0], "paper")[0]
    assert row.ln_bayes_factor == pytest.approx(value, abs=0.005)
    assert row.ln_error == pytest.approx(2 * spread, rel=0.15)


def test_samples_method_halves_the_papers_error_and_covers_the_truth():
    rng, rows = np.random.default_rng(1), []
    for peaks in known.DENSITIES.values():
        truth = np.array([known.ln_evidence(peaks, family) - known.ln_evidence(peaks, MODELS[0]) for family in MODELS])
        for prior in known.PRIORS.values():
            for _ in range(10):
                event = known.draw_event(peaks, prior, 5000, rng)
                paper = PaperEstimator(event, prior, trials=0)
                table = pd.DataFrame(rank([event], MODELS, MODELS[0])).assign(truth=truth)
                table["paper"] = np.array([*map(paper.ln_evidence, MODELS)]) - paper.ln_evidence(MODELS[0])
                rows.append(table[1:])
    table = pd.concat(rows)
    limits, table = table.query("upper_limit"), table.query(f"not upper_limit and truth > {np.log(1e-3)}")
    errors = (table["ln_bayes_factor"] - table["truth"]).abs()
    assert errors.median() <= 0.5 * (table["paper"] - table["truth"]).abs().median()
    assert 0.6 <= np.mean(errors < table["ln_error"]) <= 0.8
    assert np.mean(limits["ln_bayes_factor"] > limits["truth"]) >= 0.95


@pytest.mark.parametrize("prior", known.PRIORS.values(), ids=known.PRIORS)
def test_black_holes_are_a_model_at_the_boundary(prior):
    peaks, models = known.DENSITIES["against Λ̃ = 0"], [load_family("bbh")]
    (row,) = rank([known.draw_event(peaks, prior, 20_000, np.random.default_rng(2))], models, MODELS[0])
    truth = known.ln_evidence(peaks, models[0]) - known.ln_evidence(peaks, MODELS[0])
    assert row.ln_bayes_factor == pytest.approx(truth, abs=3 * row.ln_error)
    assert row.ln_error < 0.2
    assert row.black_hole_fraction == pytest.approx(1)


@pytest.mark.parametrize("q", [1.0, 0.9])
def test_a_fixed_mass_ratio_gives_the_closed_form(q, tmp_path):
    rng, masses = np.random.default_rng(0), binary.component_masses(1.186, q)
    tides = rng.uniform(0, 5000, (2, 300_000))
    likelihood = norm(400, 200).pdf
    kept = rng.random(300_000) * likelihood(400) < likelihood(binary.tides_to_tilde(*tides, q)[0])
    columns = {"m1_source": masses[0], "m2_source": masses[1], "lambda1": tides[0, kept], "lambda2": tides[1, kept]}
    pd.DataFrame(columns).to_csv(tmp_path / "fixed.csv", index=False)
    rows = rank([read_event(tmp_path / "fixed.csv", Facts(tidal_prior="flat-components"))], MODELS, MODELS[0])
    truth = np.log([likelihood(binary.tides_to_tilde(*m.deformability(np.array(masses)), q)[0]) for m in MODELS])
    for row, expected in zip(rows, truth - truth[0], strict=True):
        assert row.ln_bayes_factor == pytest.approx(expected, abs=3 * row.ln_error + 1e-9)
        assert not row.upper_limit


def test_weighted_samples_give_the_unweighted_result():
    rng, prior = np.random.default_rng(3), known.PRIORS["flat-tilde"]
    peaks, wide = known.DENSITIES["one peak"], [(1, 0.75, 500, 0.09, 230, 0.3)]
    event = known.draw_event(wide, prior, 20_000, rng)
    weights = np.divide(*(known.likelihood(p, event.mass_ratio, event.lambda_tilde) for p in (peaks, wide)))
    for row, family in zip(
        rank([replace(event, weights=weights / weights.mean())], MODELS, MODELS[0])[1:], MODELS[1:], strict=True
    ):
        truth = known.ln_evidence(peaks, family) - known.ln_evidence(peaks, MODELS[0])
        assert row.ln_bayes_factor == pytest.approx(truth, abs=4 * row.ln_error)


def test_unreached_models_get_limits_and_cannot_be_the_reference():
    event = known.draw_event(known.DENSITIES["one peak"], known.PRIORS["flat-tilde"], 3000, np.random.default_rng(4))
    stiff = load_family("MS1_PP")
    assert estimator(event)(stiff).upper_limit
    with pytest.raises(TidingsError, match=r"do not reach the reference model MS1_PP\. Try --reference SLY9"):
        rank([event], [MODELS[4], MODELS[7]], stiff)
    limit, best = rank([event], [stiff, MODELS[4]], stiff, may_replace_reference=True)
    assert (limit.upper_limit, best.ln_bayes_factor, limit.reference) == (True, 0, "SLY9")
    assert {row.event for row in rank([event, replace(event, name="again")], MODELS, MODELS[0])} == {"known", "again"}


def test_a_model_beyond_the_tidal_prior_gets_a_limit_only_where_the_likelihood_falls():
    rng, prior, stiff = np.random.default_rng(5), TidalPrior("flat-tilde", (800.0, 800.0)), load_family("H4")
    falling, rising = ([(1, 0.8, centre, 0.07, 150, 0)] for centre in (450, 900))
    (row,) = rank([known.draw_event(falling, prior, 5000, rng)], [stiff], MODELS[0])
    assert row.upper_limit
    assert known.ln_evidence(falling, stiff) - known.ln_evidence(falling, MODELS[0]) < row.ln_bayes_factor < 0
    with pytest.raises(TidingsError, match="wider prior"):
        estimator(known.draw_event(rising, prior, 5000, rng))(stiff)


def test_samples_cover_exact_evidence_with_large_spins(tmp_path):
    injection = {"mass_1_source": 1.5, "mass_2_source": 1.3, "chi_1": 0.6, "chi_2": 0.5, "eos": "MPA1", "snr": 60}
    sample(
        run_of(
            {"detectors": ["H1", "L1"], "injection": injection, "prior": "broad"}, waveform={"approximant": "TaylorF2"}
        ),
        tmp_path / "run.hdf5",
    )
    event, best = read_event(tmp_path / "run.hdf5"), MODELS[5]
    exact = rank([event], MODELS, best, "exact")
    assert not exact[0].upper_limit
    truth = ln_factors(exact)
    over_sly = truth[["APR4_EPP", "MPA1"]].to_numpy() - truth["SLY"]
    assert over_sly == pytest.approx([-5.42, 3.46], abs=0.1)  # as nested runs give them
    for row in rank([event], MODELS, best, "samples"):
        miss = truth[row.eos] - row.ln_bayes_factor
        assert miss < 0 if row.upper_limit else abs(miss) <= 3 * row.ln_error


def test_exact_evidence_gives_a_limit_for_a_model_out_of_reach(tmp_path):
    injection = {"mass_1_source": 1.4, "mass_2_source": 1.4, "eos": "SLY", "snr": 300}
    sample(run_of({"detectors": ["H1", "L1", "V1"], "injection": injection, "prior": "narrow"}), tmp_path / "run.hdf5")
    near, far = rank([read_event(tmp_path / "run.hdf5")], [MODELS[1], load_family("MS1_PP")], MODELS[0])
    assert not near.upper_limit
    assert far.ln_bayes_factor < 10 * near.ln_bayes_factor < 0


def test_the_eccentricity_is_weighed_under_the_runs_own_equation_of_state(tmp_path):
    """Against two nested runs."""
    base = merge(SHORT, {"eos": "APR4_EPP", "sampler": "dynesty", "injection": {"eccentricity": 0.05}})
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(base | {"sample_eccentricity": True}))
    eccentric = tidings("sample", tmp_path / "run.yaml", "--out", tmp_path / "eccentric.hdf5")
    circular = sample(run_of(base), tmp_path / "circular.hdf5")
    assert eccentric["ln_bayes_factor_eccentric"] == pytest.approx(
        eccentric["ln_bayes_factor"] - circular["ln_bayes_factor"], abs=4 * circular["ln_bayes_factor_error"]
    )


def test_a_stack_adds_logarithms_and_carries_a_limit():
    rows = [
        BayesFactor("a", "soft", -800.0, 0.3, False, 0.5, "exact"),
        BayesFactor("b", "soft", -1.0, 0.4, False, 0.5, "exact"),
        BayesFactor("a", "stiff", -2.0, 0.2, False, 0.0, "exact"),
        BayesFactor("b", "stiff", -6.0, 0.0, True, 0.0, "samples"),
    ]
    soft, stiff = stack(rows)
    assert soft[:6] == ("joint", "soft", -801, pytest.approx(0.5), False, 0.75)
    assert stiff.upper_limit
    assert stiff.ln_bayes_factor == pytest.approx(-8 + 1.645 * 0.2)


def test_public_events_by_name(data):
    rows = pd.DataFrame(tidings("evidence", "GW170817", "gw190425", "--eos", data / "eos/lorene/eos_sly4.d")).set_index(
        "event"
    )
    assert list(rows.index) == ["GW170817", "GW190425", "joint"]
    assert rows.loc["joint", "ln_bayes_factor"] == pytest.approx(rows["ln_bayes_factor"][:2].sum())
    assert "twice" in tidings("evidence", "GW170817", "gw170817", fails=True)
    assert "whose redshift" in tidings("evidence", "GW170817", "GW190425", "--redshift", 0.01, fails=True)
