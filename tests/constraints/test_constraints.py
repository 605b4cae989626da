import h5py
import known_densities as known
import numpy as np
import pandas as pd
import pytest
from in_process import tidings
from scipy.stats import norm, qmc

from tidings.constraints import parametric
from tidings.constraints.ensemble import weigh
from tidings.constraints.members import QUANTITIES, interval
from tidings.constraints.observations import Observations
from tidings.eos.barotrope import solve
from tidings.eos.parametric import Parametrization, Polytrope
from tidings.eos.sources import load_family
from tidings.eos.units import MEV_PER_FM3
from tidings.errors import TidingsError
from tidings.evidence.pulsars import XrayPulsar, load_pulsars, radio_pulsar
from tidings.studies.inference import write_constraints

PEAKS = known.DENSITIES["one peak"]
MEMBERS = [(34.3, 3.2, 3.1, 3), (34.45, 3.2, 3, 2.8), (34.6, 3.2, 3, 2.8), (34.3, 2.8, 2.3, 2.3)]


@pytest.fixture(scope="module")
def event():
    return known.draw_event(PEAKS, known.PRIORS["flat-components"], 20_000, np.random.default_rng(0))


def test_pulsar_evidence_matches_quadrature():
    family, rng = load_family("MPA1"), np.random.default_rng(0)
    mass = np.linspace(1, family.max_mass, 20_000)
    assert np.exp(radio_pulsar("mine=2.4+-0.1").ln_evidence(family)) == pytest.approx(
        norm.pdf(mass, 2.4, 0.1).mean(), rel=1e-3
    )
    pulsar = XrayPulsar("mine", rng.normal(1.5, 0.1, 50_000), rng.normal(12, 0.8, 50_000), np.ones(50_000))
    expected = np.mean(norm.pdf(mass, 1.5, 0.1) * norm.pdf(family.radius(mass), 12, 0.8))
    assert pulsar(family).ln_evidence == pytest.approx(np.log(expected), abs=0.03)


def test_each_pulsar_and_its_mass_enter_once(data):
    (nicer,) = (data / "pulsars").glob("J0740*")
    with pytest.raises(TidingsError, match="already hold its radio mass"):
        load_pulsars(["J0740"], [nicer])
    with pytest.raises(TidingsError, match="replaces --min-max-mass"):
        Observations([], load_pulsars([], [nicer]), 1.97)
    assert Observations([], load_pulsars(["J0348+0432"], [])).min_max_mass == 0
    rows = tidings("evidence", "GW170817", "--pulsar", "J0348", "--nicer", nicer, "--eos", "MPA1")
    assert [row["method"] for row in rows[:3]] == ["samples", "radio", "x-ray"]
    assert rows[3]["ln_bayes_factor"] == pytest.approx(sum(row["ln_bayes_factor"] for row in rows[:3]))


def test_an_ensemble_gets_its_true_weights_from_a_folder_or_hdf5(event, tmp_path):
    tables = [np.column_stack(Polytrope().matter(np.array(member))) / MEV_PER_FM3 for member in MEMBERS]
    (tmp_path / "folder").mkdir()
    with h5py.File(tmp_path / "groups.h5", "w") as groups, h5py.File(tmp_path / "arrays.h5", "w") as arrays:
        arrays["pressure"], arrays["energy_density"] = np.transpose([*tables, np.nan * tables[0]], (2, 0, 1))
        for i, table in enumerate([*tables, np.ones((9, 2))]):
            np.savetxt(tmp_path / "folder" / f"{i}.dat", table)
            groups[f"{i}/pressure"], groups[f"{i}/energy_density"] = table.T
    families = [load_family("polytrope:" + ",".join(map(str, member))) for member in MEMBERS]
    expected = np.array([np.exp(known.ln_evidence(PEAKS, family)) * (family.max_mass > 1.97) for family in families])
    assert expected[3] == 0
    for name in ("folder", "groups.h5", "arrays.h5"):
        found = weigh(tmp_path / name, Observations([event]))
        assert found.samples["weight"].to_numpy() == pytest.approx([*expected / expected.sum(), 0], rel=0.05)
        assert [bool(fault) for fault in found.samples["fault"]] == [False] * 4 + [True]
        assert found.summary["effective_samples"] == pytest.approx(expected.sum() ** 2 / np.sum(expected**2), rel=0.05)
    tidings("weigh", tmp_path / "folder", "--pulsar", "J0348", "--out", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/samples.csv")["weight"].sum() == pytest.approx(1)


def test_curves_that_are_cut_or_padded_all_keep_their_weight_or_stop_the_ensemble(event, tmp_path):
    families, mass = [load_family(name) for name in ("SLY", "APR4_EPP", "MPA1")], np.arange(0.8, 2.6, 0.03)
    radii, tides = (np.array([getattr(one, name)(mass) for one in families]) for name in ("radius", "deformability"))
    np.savez(tmp_path / "zeros.npz", masses=np.tile(mass, (3, 1)), radii=np.nan_to_num(radii), lambdas=tides)
    np.savez(tmp_path / "nan.npz", masses=mass, radii=radii, lambdas=np.where(tides, tides, np.nan))
    np.savez(tmp_path / "short.npz", masses=mass[:43], radii=radii[:, :43], lambdas=tides[:, :43])
    observations = Observations([event], [radio_pulsar("J0740")])
    expected = np.exp([observations.ln_likelihoods(family).sum() for family in families])
    for name in ("zeros.npz", "nan.npz"):
        found = weigh(tmp_path / name, observations)
        assert found.samples["weight"].to_numpy() == pytest.approx(expected / expected.sum(), rel=0.05)
    with pytest.raises(TidingsError, match=r"would bias the weights.*--ends-at-max-mass"):
        weigh(tmp_path / "short.npz", observations)
    assert weigh(tmp_path / "short.npz", observations, ends_at_max_mass=True).summary["skipped"] == 0
    write_constraints(found, tmp_path / "out")
    assert (tmp_path / "out/corner.png").is_file()


def test_a_member_with_a_gap_stops_the_ensemble(event, tmp_path):
    """A code fails on some kinds of matter and not on others, so such members are no fair sample."""
    tables = np.array([Polytrope().matter(np.array(member)) for member in MEMBERS]) / MEV_PER_FM3
    tables[1, 0, 120] = np.nan
    np.savez(tmp_path / "arrays.npz", pressure=tables[:, 0], energy_density=tables[:, 1])
    (tmp_path / "folder").mkdir()
    for i, table in enumerate(tables):
        np.savetxt(tmp_path / "folder" / f"{i}.dat", table.T)
    for name, cause in (("arrays.npz", "member 1 has NaN"), ("folder", "1.dat: data row 121")):
        with pytest.raises(TidingsError, match=f"(?s){cause}.*would bias the weights"):
            weigh(tmp_path / name, Observations([event]))


class TwoParameters(Parametrization):
    name, names, low, high = "toy", ("log10_p1", "gamma"), (34.1, 2.6), (34.8, 3.2)

    def matter(self, parameters):
        return Polytrope().matter(parameters[[0, 1, 1, 1]])


def test_both_samplers_match_quadrature_for_a_family_of_ones_own(event, monkeypatch):
    monkeypatch.setattr(parametric, "PRIOR_DRAWS", 300)
    monkeypatch.setattr(parametric, "_BATCH", 500)
    form, observations = TwoParameters(), Observations([event])
    points = qmc.scale(qmc.Sobol(2, scramble=False).random(1024), form.low, form.high)
    families = [solve("", *form.matter(point), twins=False) for point in points]
    families = [family for family in families if family.max_mass > 1.97 and family.sound_speed <= 1]
    weights = np.exp([observations.ln_likelihoods(family).sum() for family in families])
    table = pd.DataFrame([family.summary() for family in families])
    for sampler in ("adaptive", "prior"):
        summary = parametric.infer(form, observations, 1000, sampler).summary
        assert list(summary["parameters"]) == ["log10_p1", "gamma"]
        for name in QUANTITIES:
            expected = interval(table[name].to_numpy(), weights)
            assert summary[name] == pytest.approx(expected, abs=0.06 * (expected["high"] - expected["low"]))


@pytest.mark.long
def test_weighting_the_prior_and_sampling_agree(event, monkeypatch):
    """The scatter of a 95 % quantile must lie well within the tolerance, which takes thousands of samples."""
    monkeypatch.setattr(parametric, "PRIOR_DRAWS", 1000)
    one, two = (
        parametric.infer("polytrope", Observations([event]), 4000, sampler).summary for sampler in ("adaptive", "prior")
    )
    for name in ("radius_1_4", "lambda_1_4", "max_mass"):
        assert one[name] == pytest.approx(two[name], abs=0.06 * (two[name]["high"] - two[name]["low"]))
    assert one["max_mass"]["low"] > 1.97


def test_gw170817_gives_the_published_radii(data, tmp_path, monkeypatch):
    monkeypatch.setattr(parametric, "PRIOR_DRAWS", 1000)
    summary = tidings("infer", "GW170817", "--family", "spectral", "--effective-samples", 1000, "--out", tmp_path)
    assert [star["median"] for star in summary["radii"]["GW170817"].values()] == pytest.approx([11.9, 11.9], abs=0.5)
    assert {"bands.png", "corner.png", "by-observation.png"} <= {path.name for path in tmp_path.iterdir()}
