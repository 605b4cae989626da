"""The fast evidence beside a plain sum over a grid, which shares with it only the waveform and the noise curves."""

import numpy as np
import pytest
from scipy.special import logsumexp

from tidings.bias.methods import predict_bias
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.detectors.observatory import observatory
from tidings.eos.family import Branch, Family
from tidings.eos.sources import load_family
from tidings.forecast.fast import FastEvidence
from tidings.forecast.settings import Distribution
from tidings.likelihood.bands import lagrange_bands
from tidings.waveforms import binary, taylorf2

MODEL = taylorf2.TaylorF2(6, 10.0, False)
MASS = Distribution(low=1, high=2)


class Signal:
    """In one detector, from 10 Hz, with no spin and no redshift."""

    def __init__(self, detector, family, masses, eccentricity, snr, seed=None):
        self.analysis = Analysis(detectors=[detector], minimum_frequency=10)
        self.source = Sources.of(masses, family.deformability(np.array(masses)), eccentricity, snr)
        fine = np.geomspace(10, binary.isco_frequency(sum(masses)), 100_000)
        progress = fine / 3 + 150 * np.log(fine) - 3e4 * fine ** (-5 / 3)
        edges = np.interp(np.linspace(progress[0], progress[-1], 1801), progress, fine)
        self.f, curve = (edges[1:] + edges[:-1]) / 2, observatory(self.analysis.detectors, 1e9)[2][0]
        power = np.diff(np.interp(edges, fine, np.cumsum(fine ** (-4 / 3) / curve.at(fine))))
        self.data = (power * snr**2 / power.sum()).astype(complex)
        if seed is not None:
            self.data += np.sqrt(self.data) * np.random.default_rng(seed).standard_normal(2 * len(power)).view(complex)

    def fast(self, families):
        evidence = FastEvidence(self.analysis, families, MASS)
        nodes, band, polynomials = lagrange_bands(self.f, evidence.band_of(self.source).edges)
        moments = np.zeros(nodes.shape, complex)
        np.add.at(moments, band, self.data[:, None] * polynomials)
        return evidence.of_one(self.source, 0.0, moments.ravel())

    def matched_snr(self, family, chirp_shifts, asymmetries, times, picks=(0, 0)):
        """Shape (asymmetries, chirp masses, times), and the masses. Each row may have chirp masses of its own."""
        basis, shifts = taylorf2.basis(self.f), np.exp(-2j * np.pi * np.outer(self.f, times)).astype(np.complex64)
        chirp_mass = self.source.truth["chirp_mass"] + chirp_shifts
        masses = np.array(binary.component_masses(chirp_mass, ((1 - asymmetries) / (1 + asymmetries))[:, None]))
        rows = []
        for pair in masses.swapaxes(0, 1):
            tides = [family.deformability(mass, pick) for mass, pick in zip(pair, picks, strict=True)]
            templates = Sources.of(pair, tides, 0, 1).points
            change = taylorf2.coefficients(MODEL, templates) - taylorf2.coefficients(MODEL, self.source.points)
            phase = (change @ basis).astype(np.float32)
            rows.append(np.abs((self.data.astype(np.complex64) * (np.cos(phase) - 1j * np.sin(phase))) @ shifts))
        return np.array(rows, float) / self.source.snr, masses

    def summed(self, family, chirp_shifts, asymmetry_edges, times, picks=(0, 0)):
        asymmetries = (asymmetry_edges[1:] + asymmetry_edges[:-1]) / 2
        z, masses = self.matched_snr(family, chirp_shifts, asymmetries, times, picks)
        prior = masses.sum(0) ** 2 * np.diff(asymmetry_edges)[:, None] * (masses[1] >= MASS.low)
        ln_likelihood = z**2 / 2 - 5 * np.log(z.clip(3))
        for rim in (ln_likelihood[:, [0, -1]], ln_likelihood[..., [0, -1]]):
            assert rim.max() < ln_likelihood.max() - 8, "the grid must hold the peak"
        return logsumexp(ln_likelihood, b=prior[..., None])


def assert_agree(fast, summed):
    best = np.argmax(summed)
    print(np.round(summed - np.max(summed), 2), np.round(fast - fast[best] - summed + np.max(summed), 2))
    assert fast - fast[best] == pytest.approx(np.subtract(summed, summed[best]), abs=0.3, rel=0.01)


@pytest.fixture(scope="module")
def families():
    return [load_family(name) for name in ("APR4_EPP", "SKOP", "H4")]


@pytest.mark.parametrize(("detector", "snr", "eccentricity", "seed"), [("ET", 40, 0.045, 1), ("CE", 70, 0.035, 2)])
def test_a_signal_that_templates_follow_in_part(families, detector, snr, eccentricity, seed):
    signal = Signal(detector, families[0], (1.45, 1.3), eccentricity, snr, seed)
    grid = np.arange(0, 1e-3, 2e-6), 0.12 * np.linspace(0, 1, 17) ** 2, np.arange(-0.02, 0.005, 4e-5)
    assert_agree(signal.fast(families), [signal.summed(family, *grid) for family in families])


@pytest.mark.long
@pytest.mark.parametrize("seed", range(20))
def test_many_signals_that_templates_follow_in_part(families, seed):
    rng = np.random.default_rng(seed)
    masses, eccentricity, snr = (
        np.sort(rng.uniform(1.25, 1.5, 2))[::-1],
        rng.uniform(0.03, 0.05),
        20 * 6 ** rng.random(),
    )
    signal = Signal(["ET", "CE"][seed % 2], families[0], masses, eccentricity, snr, seed)
    scale = max(1, 80 / snr)  # a fainter signal has wider peaks, and more of them
    asymmetries = 0.2 * np.linspace(0, 1, 33) ** 2
    grid = scale * np.arange(-4e-4, 1e-3, 2e-6), asymmetries, scale * np.arange(-0.03, 0.008, 4e-5)
    assert_agree(signal.fast(families), [signal.summed(family, *grid) for family in families])


def test_models_far_behind_and_pressed_against_the_mass_prior(families):
    signal = Signal("ET", families[2], (1.15, 1.001), 0.0, 100)
    grid = np.arange(-3e-5, 2e-5, 2e-7), np.linspace(0, 0.075, 61), np.arange(-2e-3, 2e-3, 2e-5)
    assert_agree(signal.fast(families), [signal.summed(family, *grid) for family in families])


def test_twin_stars(families):
    hadronic = families[2].branches[0]
    light, heavy = hadronic.mass < 1.5, hadronic.mass > 1.42
    hybrid = Branch(hadronic.mass[heavy], hadronic.radius[heavy], 0.2 * hadronic.deformability[heavy])
    twins = Family("twins", (Branch(*(column[light] for column in hadronic)), hybrid))
    signal = Signal("CE", families[1], (1.46, 1.3), 0.005, 40, seed=3)
    grid = np.arange(-5e-5, 8e-5, 5e-7), np.linspace(0, 0.13, 66), np.arange(-2e-3, 2e-3, 4e-5)
    either = logsumexp([signal.summed(twins, *grid, (pick, 0)) for pick in (0, 0.5)], b=0.5)
    assert_agree(signal.fast([families[1], twins]), [signal.summed(families[1], *grid), either])


def test_a_model_that_collapses_near_the_source_is_found_beside_any_other(families):
    def cut(heaviest):
        branch = families[2].branches[0]
        return Family("cut", (Branch(*(column[branch.mass < heaviest] for column in branch)),))

    signal = Signal("CE", cut(1.7), (1.75, 1.45), 0.0, 100)
    grid = np.arange(-1e-4, 1e-4, 5e-7), np.linspace(0, 0.13, 131), np.arange(-3e-3, 3e-3, 2e-5)
    models = [cut(1.7), cut(1.76), cut(1.45)]
    assert_agree(signal.fast(models), [signal.summed(family, *grid) for family in models])


@pytest.mark.parametrize("heaviest", [1.447, 1.45, 1.452])
def test_a_peak_pressed_against_a_jump(families, heaviest):
    masses = np.linspace(0.9, heaviest, 200)
    cut = Family("cut", (Branch(masses, families[2].radius(masses), families[2].deformability(masses)),))
    signal = Signal("CE", families[0], (1.9, 1.45), 0.0, 120)
    grid = np.arange(-5e-5, 5e-5, 5e-7), np.linspace(0.125, 0.145, 101), np.arange(-1e-3, 1e-3, 2e-5)
    assert_agree(signal.fast([families[0], cut]), [signal.summed(family, *grid) for family in (families[0], cut)])


def test_a_source_far_in_the_tail_of_the_mass_prior(families):
    mass = Distribution(shape="gaussian", mean=1.33, width=0.01, low=1, high=2)
    source = Sources.of((1.9, 1.6), families[0].deformability(np.array([1.9, 1.6])), 0.0, 30)
    together = FastEvidence(Analysis(), families, mass)(source)[0]
    assert together == pytest.approx(
        [FastEvidence(Analysis(), [one], mass)(source).item() for one in families], abs=0.1
    )


def test_a_signal_that_no_circular_template_finds_says_nothing(families):
    assert np.ptp(Signal("ET", families[0], (1.4, 1.3), 0.1, 12).fast(families)) == 0
    assert np.ptp(Signal("ET", families[0], (1.4, 1.3), 0.0, 12).fast(families)) > 1


def test_no_template_beats_the_nonlinear_peak_of_a_poor_match(families):
    signal = Signal("ET", families[0], (1.45, 1.3), 0.045, 40)
    z = signal.matched_snr(families[2], np.arange(0, 1e-3, 4e-6), np.zeros(1), np.arange(-0.02, 0.005, 1e-4))[0]
    assert z.max() / 40 < predict_bias(signal.analysis, signal.source, "nonlinear")["match"][0] < 0.9
