import re
from pathlib import Path

import _lalsuite
import h5py
import in_process
import lal
import lalsimulation as lalsim
import numpy as np
import pytest
from conftest import tidings
from reference_star import KM_PER_SOLAR_MASS, star
from scipy.interpolate import PchipInterpolator

from tidings.eos.barotrope import sample_lal_eos, solve_table
from tidings.eos.family import deformability_of
from tidings.eos.sources import load_family
from tidings.eos.tov import solve_stars
from tidings.eos.units import MEV_PER_FM3, PASCAL, UNITS
from tidings.errors import TidingsError
from tidings.settings import EosSource
from tidings.studies.published import published_table

LAL_TABLES = sorted(Path(_lalsuite.__path__[0]).glob("data/LALSimNeutronStarEOS_*"))
LISTED = {
    "compose/RG_SLy9": (2.156, 12.45, 450),
    "compose/DS_CMF-8": (2.088, None, None),
    "compose/APR_mr_only": (2.192, 11.37, None),
    "lorene/eos_sly4.d": (2.049, 11.73, None),
    "rns/eosFPS": (1.799, 10.84, None),
    "lwp/SLY_LAL.csv": (2.049, 11.73, 298),
    "lwp/APR4_EPP.csv": (2.159, 11.32, 249),
    "lwp/macro-APR4_EPP.csv": (2.159, 11.32, 249),
    "ozel-freire/sly.dat": (2.049, 11.73, None),
    "nmma/1.dat": (3.295, 13.26, 808),
    "nmma/nmma_test_macro_1.dat": (2.296, 12.71, 575),
    "jester/H4.npz": (2.031, 13.69, 897),
}
C2 = 2.99792458e10**2
FROM_MEV = {
    "MeV/fm3": (1, 1),
    "cgs": (1.602176634e33, 1.602176634e33 / C2),
    "SI": (1.602176634e32,) * 2,
    "geometric": (1.32383e-12,) * 2,
}


def lal_table(name):
    return next(path for path in LAL_TABLES if path.name.split(".")[0].endswith(f"EOS_{name}"))


@pytest.fixture(scope="module")
def apr():
    """APR4_EPP's pressure and energy density in MeV/fm³."""
    return np.loadtxt(lal_table("APR4_EPP")) * 1e6 / MEV_PER_FM3


def saved(tmp_path, table, header="", name="model.dat", fmt="%.12e", **settings):
    np.savetxt(tmp_path / name, table, fmt, header=header)
    return load_family(EosSource(source=str(tmp_path / name), **settings))


def assert_like(family, name="APR4_EPP", tolerance=0.005):
    theirs, masses = load_family(name), np.linspace(1, 1.9, 10)
    assert family.max_mass == pytest.approx(theirs.max_mass, abs=0.005)
    assert family.deformability(masses) == pytest.approx(theirs.deformability(masses), rel=tolerance)


def test_named_models_have_the_papers_maximum_masses():
    for name, mass in published_table("eos-comparison")["max_mass"].items():
        assert load_family(name.lower()).max_mass == pytest.approx(mass, abs=0.002)
    assert load_family("APR4_EPP").deformability(np.array([2, 1, 2.2])) == pytest.approx([14.7, 1744, 0], rel=0.005)


@pytest.mark.parametrize(("name", "values"), LISTED.items())
def test_public_tables_give_their_listed_values(name, values, data):
    summary = load_family(str(data / "eos" / name)).summary()
    for key, value, tolerance in zip(
        ("max_mass", "radius_1_4", "lambda_1_4"), values, (0.01, 0.1, 0.03 * (values[2] or 0)), strict=True
    ):
        assert value is None or summary[key] == pytest.approx(value, abs=tolerance)
    assert ("CMF" not in name) or "SLy crust is added" in " ".join(summary["notes"])


def test_every_table_of_lalsuite_is_solved():
    assert len(LAL_TABLES) > 100
    for path in LAL_TABLES:
        assert 1.2 < load_family(str(path)).max_mass < 3, path


@pytest.mark.parametrize("name", ["APR4_EPP", "MS1_PP", "GMSR_H1_BSK24", "PT03_MODEL1"])
def test_solver_matches_lal_on_fine_tables(name):
    assert_like(load_family(str(lal_table(name))), name)


def phase_of(pressure, energy):
    curve = PchipInterpolator(np.log(pressure), np.log(energy))
    return pressure[0], lambda p: np.exp(curve(np.log(p))), lambda p: np.exp(curve(np.log(p))) / p * curve(np.log(p), 1)


def test_a_hybrid_table_matches_plain_integration():
    """LAL's own Λ is 0.7 % above both."""
    table = np.loadtxt(path := lal_table("CMF1_HYBRID_META"))
    pressure, energy = table[:, 3] * UNITS["dyn/cm²"], table[:, 2] * UNITS["g/cm³"]
    surface, jump = np.searchsorted(pressure, 1e-14), np.argmin(np.diff(np.log(pressure))) + 1
    phases = [phase_of(pressure[part], energy[part]) for part in (slice(jump, None), slice(surface, jump))]
    mass, _, deformability = star(phases, 3e34 * PASCAL)
    assert load_family(str(path)).deformability(mass) == pytest.approx(deformability, rel=0.001)


def test_uniform_stars_have_schwarzschilds_closed_form():
    density, pressure = 4e-4, np.geomspace(1e-14, 1e-3, 300)
    mass, radius, deformability, _ = solve_stars(pressure, np.full(300, density)).T
    assert mass * KM_PER_SOLAR_MASS == pytest.approx(4 / 3 * np.pi * density * radius**3, rel=1e-4)
    gap = np.sqrt(1 - 2 * mass[-1] * KM_PER_SOLAR_MASS / radius[-1])
    assert density * (1 - gap) / (3 * gap - 1) == pytest.approx(pressure[-1], rel=1e-3)
    # Chan, Chan and Leung 2015: the series of Λ in the compactness, for an incompressible star.
    c = mass[0] * KM_PER_SOLAR_MASS / radius[0]
    assert deformability[0] * c**5 == pytest.approx(
        1 / 2 - 20 / 7 * c + 2515 / 441 * c**2 - 51550 / 11319 * c**3, rel=1e-3
    )


def test_bare_quark_star():
    surface, pressure = 240 * MEV_PER_FM3, np.linspace(0, 900, 150) * MEV_PER_FM3
    family = solve_table("bag", pressure, surface + 3 * pressure)
    assert "bare quark star" in family.notes[0]
    assert family.max_mass == pytest.approx(
        2.033 * np.sqrt(56 / 60), rel=2e-3
    )  # Witten's scaling with the bag constant
    for centre in np.array([20, 60, 200]) * MEV_PER_FM3:
        mass, radius, deformability = star([(0.0, lambda p: surface + 3 * p, lambda p: 3.0)], centre)
        assert (family.radius(mass), family.deformability(mass)) == pytest.approx((radius, deformability), rel=0.005)


def test_twin_stars_across_a_phase_transition():
    def hadrons(p):
        return np.sqrt(p / 300) + p

    onset = 40 * MEV_PER_FM3
    jump, low, high = 1.9 * hadrons(onset), np.geomspace(1e-18, onset, 900), np.geomspace(onset, 1e-2, 300)
    family = solve_table("twins", np.r_[low, high], np.r_[hadrons(low), jump + high - onset])
    first, second = family.branches
    assert second.mass[0] < first.mass[-1] < second.mass[-1]
    phases = [
        (onset, lambda p: jump + p - onset, lambda p: 1.0),
        (1e-18, hadrons, lambda p: 1 + 0.5 / np.sqrt(300 * p)),
    ]
    for centre, branch in ((0.9 * onset, first), (9 * onset, second)):
        mass, _, deformability = star(phases, centre)
        assert np.exp(np.interp(mass, branch.mass, np.log(branch.deformability))) == pytest.approx(
            deformability, rel=0.005
        )
    shared = (second.mass[0] + first.mass[-1]) / 2
    both = [np.interp(shared, branch.mass, branch.deformability) for branch in family.branches]
    assert [family.deformability(shared, pick) for pick in (0.25, 0.75)] == pytest.approx(both, rel=0.005)


@pytest.mark.parametrize(("units", "factors"), FROM_MEV.items())
def test_one_table_in_four_systems_of_units(units, factors, apr, tmp_path):
    for stated in (units, None):
        # A density of mass, outside LALSimulation's layout, could be that of the rest mass.
        assert_like(saved(tmp_path, apr * factors, units=stated, density="energy" if units == "cgs" else None))
        kind = "energy" if units in ("cgs", "geometric") else None
        assert_like(saved(tmp_path, (apr * factors)[::-1, ::-1], units=stated, density=kind))


@pytest.fixture(scope="module")
def polytropic():
    """Rest-mass density, pressure and energy density in MeV/fm³, in closed form: two polytropes that meet at 90."""
    density = np.r_[np.geomspace(1e-8, 90, 90, endpoint=False), np.geomspace(90, 1500, 90)]
    index = np.where(density < 90, 1.35, 2.9)
    pressure = 0.55 * (density / 90) ** index
    return (
        density,
        pressure,
        density + pressure / (index - 1) + (density >= 90) * density * 0.55 / 90 * (1 / 0.35 - 1 / 1.9),
    )


def assert_same_stars(family, polytropic, tolerance=0.002):
    expected = solve_table("polytropic", polytropic[1] * MEV_PER_FM3, polytropic[2] * MEV_PER_FM3)
    assert (family.max_mass, family.deformability(1.4)) == pytest.approx(
        (expected.max_mass, expected.deformability(1.4)), rel=tolerance
    )


def test_a_rest_mass_density_is_converted_where_it_is_named_and_else_asked_for(polytropic, tmp_path):
    table = np.column_stack([polytropic[0] * FROM_MEV["cgs"][1], polytropic[1] * FROM_MEV["cgs"][0]])
    with_units = ("baryon density [g/cm3] pressure [dyn/cm2]", "rho_rest P\n--- ---\ng/cm3 dyn/cm2")
    for header in (*with_units, "rest-mass density   pressure", "rho0 P"):
        assert_same_stars(saved(tmp_path, table, header), polytropic)
    for header in ("", "rho P", "baryon density pressure"):
        with pytest.raises(TidingsError, match="rest-mass density or the energy density"):
            saved(tmp_path, table, header)
        assert_same_stars(saved(tmp_path, table, header, density="rest-mass"), polytropic)
    for header in ("rest mass density pressure", "rest_mass_density pressure\nToy EOS"):
        with pytest.raises(TidingsError, match="rest-mass density or the energy density"):
            saved(tmp_path, np.column_stack(polytropic[:2]), header)
    with pytest.raises(TidingsError, match="says otherwise"):
        saved(tmp_path, table, "rho0 P", density="energy")
    with pytest.raises(TidingsError, match="energy density"):
        saved(tmp_path, np.column_stack([polytropic[0] / 939.565, polytropic[1]]), "baryon_density(fm^-3) P(MeV/fm3)")


@pytest.mark.parametrize("name", ["energy_density(rest-mass)", "rest_mass_energy_density", "eps[rest]"])
def test_a_name_that_mixes_the_two_densities_settles_nothing(name, polytropic, tmp_path):
    table = np.column_stack(polytropic[:2])
    with pytest.raises(TidingsError, match="rest-mass density or the energy density"):
        saved(tmp_path, table, f"{name} pressure")
    assert_same_stars(saved(tmp_path, table, f"{name} pressure", density="rest-mass"), polytropic)


def test_an_energy_density_may_say_that_it_includes_the_rest_mass(polytropic, tmp_path):
    table = np.column_stack(polytropic[1:])
    assert_same_stars(saved(tmp_path, table, "pressure  energy_density (incl. rest mass)"), polytropic)


@pytest.mark.parametrize("header", ["", "rest_mass_density pressure energy_density"])
@pytest.mark.parametrize("density", ["energy", "rest-mass"])
def test_a_table_with_both_densities_takes_no_word_on_them(header, density, polytropic, tmp_path):
    assert_same_stars(saved(tmp_path, np.column_stack(polytropic), header), polytropic)
    with pytest.raises(TidingsError, match=r"has both .* takes no density"):
        saved(tmp_path, np.column_stack(polytropic), header, density=density)


def test_a_stated_density_counts_beside_any_other_column(polytropic, tmp_path):
    table = np.column_stack([polytropic[1], polytropic[0], 0 * polytropic[0] + 0.05])
    assert_same_stars(saved(tmp_path, table, density="rest-mass"), polytropic)


def test_bare_options_go_to_each_table_that_has_a_use_for_them(polytropic, tmp_path):
    np.savetxt(both := tmp_path / "both.dat", np.column_stack(polytropic))
    np.savetxt(one := tmp_path / "one.dat", np.column_stack(polytropic[:2]))
    options = ["--units", "MeV/fm3", "--density", "rest-mass"]
    rows = in_process.tidings("eos", "SLY", both, one, *options)
    assert rows[1]["lambda_1_4"] == pytest.approx(rows[2]["lambda_1_4"], rel=0.002)
    assert "takes no density" in in_process.tidings("eos", "SLY", both, *options, fails=True)


def test_scattered_points_are_no_curve(tmp_path):
    with pytest.raises(TidingsError, match="scattered points"):
        saved(tmp_path, np.random.default_rng(0).uniform([1, 9], [1.8, 15], (3000, 2)), "mass radius")


def test_composes_output_hdf5_and_doubled_rows_give_the_same_stars(polytropic, tmp_path):
    density, pressure, energy = polytropic
    start = [0 * density + 0.1, density / 939.56542, 0 * density + 0.05]
    for rest in ([pressure, energy / density - 1], [0 * density + 0.3, energy, pressure]):
        assert_same_stars(saved(tmp_path, np.column_stack(start + rest), name="eos.table"), polytropic)
    table = np.column_stack([pressure, energy])
    for twice in (np.repeat(table, 2, axis=0), np.tile(table, (2, 1))):
        assert_same_stars(saved(tmp_path, twice), polytropic)
    with h5py.File(tmp_path / "one.h5", "w") as file:
        file["pressure"], file["energy_density"] = pressure, energy
    assert_same_stars(load_family(str(tmp_path / "one.h5")), polytropic)


def test_one_step_across_the_crust_is_no_crust(apr, tmp_path):
    family = saved(tmp_path, np.vstack([apr[:1], apr[apr[:, 1] > 12]]))
    assert "SLy crust is added" in family.notes[-1]
    assert family.radius(1.4) == pytest.approx(load_family("APR4_EPP").radius(1.4), abs=0.02)


@pytest.mark.parametrize("name", ["SLY", "MPA1", "H4", "SKI5"])
@pytest.mark.parametrize("step", [0.01, 0.03, 0.05])
def test_a_curve_on_a_grid_of_masses_is_continued_to_its_maximum(name, step, tmp_path):
    theirs = load_family(name)
    mass = np.arange(0.8, theirs.max_mass, step)
    table = np.column_stack([theirs.radius(mass), mass, theirs.deformability(mass)])
    assert saved(tmp_path, table, "R M Lambda", fmt="%.6g").summary()["max_mass"] == pytest.approx(
        theirs.max_mass, abs=0.01
    )
    assert not saved(tmp_path, table[mass < theirs.max_mass - 0.1], "R M Lambda", fmt="%.6g").collapses


def test_lals_wrong_quark_stars_are_refused():
    with pytest.raises(TidingsError, match="Give its table"):
        load_family("SQM3")


def test_a_wrong_label_is_refused(apr, tmp_path):
    with pytest.raises(TidingsError, match=r"header says MeV/fm³.*dyn/cm²"):
        saved(tmp_path, apr * FROM_MEV["cgs"], "P [MeV/fm^3]  eps [MeV/fm^3]")
    with pytest.raises(TidingsError, match="--units says cgs"):
        saved(tmp_path, apr, units="cgs")
    with pytest.raises(TidingsError, match="rest-mass density or the energy density"):
        saved(tmp_path, apr, "pressure rho")


def test_units_that_differ_little_need_a_crust_or_a_word(apr, tmp_path):
    assert_like(saved(tmp_path, apr * MEV_PER_FM3))
    core = apr[apr[:, 1] > 100] * MEV_PER_FM3
    with pytest.raises(TidingsError, match="several readings"):
        saved(tmp_path, core)
    assert_like(saved(tmp_path, core, units="km-2"), tolerance=0.02)


def test_a_coarse_crust_joined_to_a_core_and_rounded(apr, tmp_path):
    crust = np.loadtxt(lal_table("SLY")) * 1e6 / MEV_PER_FM3
    assert_like(
        saved(tmp_path, np.vstack([crust[crust[:, 1] < 80][::3], apr[apr[:, 1] > 70]]), fmt="%.3e"), tolerance=0.02
    )


def test_a_table_that_stops_early_makes_no_black_holes(apr, tmp_path):
    short = apr[apr[:, 1] < 700]
    family = saved(tmp_path, short)
    assert family.summary()["max_mass"] is None
    with pytest.raises(TidingsError, match="before reaching a maximum"):
        family.require_tides([1.3, 1.9], "An event")
    stated = saved(tmp_path, short, max_mass=1.5)
    assert stated.deformability(np.array([1.4, 1.51])) == pytest.approx([family.deformability(1.4), 0])


def test_faults_of_the_matter_itself_are_reported(apr, tmp_path):
    assert "sound speed reaches" in load_family(str(lal_table("AP4"))).notes[-1]
    dipping = apr.copy()
    dipping[(apr[:, 1] > 400) & (apr[:, 1] < 450), 0] *= 0.6
    with pytest.raises(TidingsError, match="Maxwell"):
        saved(tmp_path, dipping)


def test_finished_curves_in_any_layout(tmp_path):
    mass, radius, deformability = (values[::-4][::-1] for values in load_family("APR4_EPP").branches[0])
    love = 1.5 * deformability * (mass * KM_PER_SOLAR_MASS / radius) ** 5
    dimensional = deformability * (mass * KM_PER_SOLAR_MASS * 1e3) ** 5 / 6.6743e-11
    layouts = [
        ((mass, deformability), ""),
        ((mass, 1e3 * radius, love), ""),
        ((mass, dimensional), ""),
        ((love, mass, radius), "k2 M R"),
        ((mass * KM_PER_SOLAR_MASS, radius, love), "M[km] R[km] k2"),
        ((mass, radius, deformability * (mass * KM_PER_SOLAR_MASS) ** 5), "M(Msun) R(km) lambda(km^5)"),
        ((mass, dimensional / 1e29), "M(M_sun) lambda(10^36 g cm^2 s^2)"),
    ]
    for columns, header in layouts:
        family = saved(tmp_path, np.column_stack(columns)[::-1], header)
        assert family.collapses
        assert_like(family)
    for columns, header in (layout for layout in layouts if "km" in layout[1]):
        with pytest.raises(TidingsError, match="Give the units"):
            saved(tmp_path, np.column_stack(columns), re.sub(r"[(\[].*?[)\]]", "", header))
    with pytest.raises(TidingsError, match="no tidal deformability"):
        saved(tmp_path, np.column_stack([radius, mass])).require_tides(1.4, "An event")


@pytest.mark.parametrize(
    "parameters",
    ["spectral:0.8651,0.1548,-0.0151,-0.0002", "polytrope:34.384,3.005,2.988,2.851", "polytrope:34.6,3.6,2.2,2.4"],
)
def test_parametrized_families_match_lal(parameters):
    values = [float(part) for part in parameters.partition(":")[2].split(",")]
    if parameters.startswith("spectral"):
        eos = lalsim.SimNeutronStarEOS4ParameterSpectralDecomposition(*values)
    else:
        eos = lalsim.SimNeutronStarEOS4ParameterPiecewisePolytrope(values[0] - 1, *values[1:])
    ours = load_family(parameters)
    for pressure in (1.2e34, 2.5e34):
        radius, mass, love = lalsim.SimNeutronStarTOVODEIntegrate(pressure, eos)
        mass, radius = mass / lal.MSUN_SI, radius / 1e3
        theirs = deformability_of(mass, radius, love)
        if parameters.startswith("polytrope"):  # LALSuite 8.0 gives NaN for k2 here, so only its matter is used
            grid = np.geomspace(1e-16, 1e-3, 3000)
            theirs = star([phase_of(grid, sample_lal_eos(eos, grid))], pressure * PASCAL)[2]
        assert ours.radius(mass) == pytest.approx(radius, rel=0.005)
        assert ours.deformability(mass) == pytest.approx(theirs, rel=0.005)


def test_command(tmp_path):
    # LAL prints from C while it loads the second model; the JSON must stay clean.
    rows = tidings("eos", "sly", "PT03_MODEL1", "--plot", tmp_path / "stars.png")
    assert rows[0] == {
        "name": "SLY",
        "max_mass": pytest.approx(2.054, abs=1e-3),
        "radius_1_4": pytest.approx(11.78, abs=0.01),
        "lambda_1_4": pytest.approx(314, abs=1),
        "notes": [],
    }
    assert (tmp_path / "stars.png").read_bytes().startswith(b"\x89PNG")
    assert "Did you mean APR4_EPP" in tidings("eos", "APR4_EP", fails=True)
