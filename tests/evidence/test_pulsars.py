import numpy as np
import pytest
from scipy.stats import norm, skewnorm

from tidings.constraints.observations import Observations
from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.evidence.pulsars import radio_pulsar, xray_pulsar
from tidings.evidence.ranking import rank

MODELS = [load_family(name) for name in ("SLY", "WFF1", "APR4_EPP", "MPA1", "H4")]


def ln_factors(density, lightest=1.0):
    """By quadrature of a known density in (mass, radius), over SLY."""
    grids = [np.linspace(lightest, family.max_mass, 5000) for family in MODELS]
    values = np.log([density(mass, family.radius(mass)).mean() for mass, family in zip(grids, MODELS, strict=True)])
    return values - values[0]


def assert_covers(path, truth, deepest=-np.inf):
    pulsar = xray_pulsar(path)
    for row, family, expected in zip(rank([], MODELS, MODELS[0], pulsars=[pulsar]), MODELS, truth, strict=True):
        if row.upper_limit:
            assert expected < min(row.ln_bayes_factor, -4)
        elif expected > deepest:
            assert row.ln_bayes_factor == pytest.approx(expected, abs=3 * row.ln_error + 1e-9)
            quick = pulsar.ln_evidence(family) - pulsar.ln_evidence(MODELS[0])
            assert quick == pytest.approx(row.ln_bayes_factor, abs=0.02)


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("mass radius logwt", lambda m, r, w: (m, r, np.log(w))),
        ("", lambda m, r, w: (r, m, w)),
        ("", lambda m, r, w: (w, -2 * np.log(w), m, r)),
    ],
    ids=["log weights", "Maryland", "Amsterdam"],
)
def test_weights_count_in_every_layout(header, layout, tmp_path):
    def density(mass, radius):
        return norm.pdf(mass, 1.4, 0.1) * norm.pdf(radius, 11.5, 0.5)

    mass, radius = np.random.default_rng(0).uniform([1, 9], [1.8, 15], (3000, 2)).T
    np.savetxt(tmp_path / "star.txt", np.column_stack(layout(mass, radius, density(mass, radius))), header=header)
    assert_covers(tmp_path / "star.txt", ln_factors(density))


@pytest.mark.parametrize(
    "names", ["prob", "p", "posterior", "Posterior_PDF", "weight(log)", "weight w", "weights log_weight_new"]
)
def test_a_column_that_may_be_a_weight_is_not_passed_over(names, tmp_path):
    columns = np.random.default_rng(0).normal([1.4, 12, 1, 1], 0.1, (500, 4))[:, : 2 + len(names.split())]
    np.savetxt(tmp_path / "star.txt", columns, header=f"mass radius {names}")
    with pytest.raises(TidingsError, match="the samples' weight"):
        xray_pulsar(tmp_path / "star.txt")


def test_a_light_star_keeps_its_samples(tmp_path):
    np.savetxt(tmp_path / "star.txt", np.random.default_rng(1).normal([0.8, 10.7], [0.17, 0.8], (3000, 2)))
    assert_covers(tmp_path / "star.txt", ln_factors(lambda m, r: norm.pdf(m, 0.8, 0.17) * norm.pdf(r, 10.7, 0.8), 0.4))


def test_a_steep_edge_is_not_smoothed_away(tmp_path):
    """At its very foot, where WFF1 lies among a handful of samples, the value is too high by 1 (docs/accuracy.md)."""
    rng, radii = np.random.default_rng(2), skewnorm(6, 11.3, 2.2)
    np.savetxt(tmp_path / "star.txt", np.column_stack([rng.normal(1.9, 0.06, 8000), radii.rvs(8000, rng)]))
    assert_covers(tmp_path / "star.txt", ln_factors(lambda m, r: norm.pdf(m, 1.9, 0.06) * radii.pdf(r)), deepest=-4)


def test_radio_masses_are_the_current_ones():
    assert (radio_pulsar("J1614").mass, radio_pulsar("J1614").error) == (1.937, 0.014)
    (row,) = rank([], [load_family("BHF_BBB2")], MODELS[0], pulsars=[radio_pulsar("J0348")])
    assert row.ln_bayes_factor == pytest.approx(0.1, abs=0.05)


def test_a_method_has_no_use_without_events():
    pulsars = [radio_pulsar("J0348")]
    for use in (
        lambda: rank([], MODELS, MODELS[0], "paper", 0, pulsars),
        lambda: Observations([], pulsars, 0, "paper"),
    ):
        with pytest.raises(TidingsError, match="no effect on pulsars"):
            use()


def test_real_samples_agree_with_a_count_near_the_curve(data):
    for path in sorted(data.glob("pulsars/*")):
        pulsar, samples = xray_pulsar(path), np.load(path)
        for family in MODELS:
            near = samples["mass"][np.abs(samples["radius"] - family.radius(samples["mass"])) < 0.2]
            count, copies = len(near), np.unique(near, return_counts=True)[1]
            if count > 2000:
                expected = np.log(count / len(samples["mass"]) / 0.4 / (family.max_mass - 1))
                assert pulsar(family).ln_evidence == pytest.approx(
                    expected, abs=0.02 + 3 * np.linalg.norm(copies) / count
                )
