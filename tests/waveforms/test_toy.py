"""A new waveform needs one class, and nothing else in the library. The checks use plain sums over the full grid."""

from typing import NamedTuple

import numpy as np
import pytest
from conftest import SHORT, run_of
from scipy.special import i0e, logsumexp

from tidings import Analysis, Sources, load_family, predict_bias, prepare, rank, read_event, read_result, sample
from tidings.detectors.network import response_to
from tidings.waveforms.parameters import UNPLACED, at, to_points
from tidings.waveforms.taylorf2 import TaylorF2
from tidings.waveforms.waveform import Waveform


class Damping(NamedTuple):
    x: np.ndarray  # (f / 300 Hz)²

    def apply(self, point, amplitude, phase):
        for n in range(len(self.x)):
            amplitude[n] /= 1 + self.x[n] * point[at.lambda_tilde] / 1000
            phase[n] += 0.02 * self.x[n] * point[at.chirp_mass]


class Toy(Waveform):
    """Tides take away amplitude."""

    name = "Toy"

    def departure(self, frequencies):
        return Damping((frequencies / 300) ** 2)


def toy(f, point):
    (amplitude, phase), x = Waveform(TaylorF2()).emit(f, point), (f / 300) ** 2
    return amplitude / (1 + x * point[at.lambda_tilde] / 1000) * np.exp(-1j * (phase + 0.02 * x * point[at.chirp_mass]))


def recorded(data, point):
    response, arrivals = response_to(data.network, point)
    delays = np.exp(-2j * np.pi * np.outer(arrivals + data.lead, data.frequencies))
    return response[:, None] * toy(data.frequencies, point) * delays


def ln_likelihood(data, point):
    h = recorded(data, point)
    overlap, norm = (abs(4 / data.duration * np.sum(other.conj() * h / data.psd)) for other in (data.strain, h))
    return np.log(i0e(overlap)) + overlap - norm / 2


RUN = SHORT | {"waveform": {"approximant": "Toy"}, "effective_samples": 500}


def test_a_toy_waveform_is_injected_and_sampled(tmp_path):
    likelihood, _, truth = prepare(run := run_of(RUN, injection={"snr": 60}))
    data = likelihood.data
    assert data.strain == pytest.approx(recorded(data, to_points(truth, data.epoch)[0]), rel=1e-6, abs=0)
    assert 4 / data.duration * np.sum(np.abs(data.strain) ** 2 / data.psd) == pytest.approx(60**2)
    sample(run, tmp_path / "run.hdf5")
    posterior = read_result(tmp_path / "run.hdf5").posterior
    expected = [ln_likelihood(data, point) for point in to_points(posterior[:20], data.epoch)]
    assert posterior["log_likelihood"][:20].to_numpy() == pytest.approx(expected, abs=0.01)
    assert abs(posterior["lambda_tilde"].median() - truth["lambda_tilde"]) < posterior["lambda_tilde"].std()

    other = prepare(run_of(RUN, injection={"snr": 60, "approximant": "Toy"}, waveform={"approximant": "TaylorF2"}))[0]
    assert np.array_equal(other.data.strain, data.strain)
    assert other.log_likelihood_ratio(truth) < likelihood.log_likelihood_ratio(truth) - 3


def test_a_toy_waveform_has_exact_evidence_from_its_stored_result(tmp_path):
    """With the masses known, each model's evidence is one integral over time."""
    run = run_of(RUN, fix=[*SHORT["fix"], "mass_1", "mass_2"])
    (likelihood, _, truth), models = prepare(run), [load_family(name) for name in ("APR4_EPP", "SLY", "MPA1")]
    sample(run, tmp_path / "run.hdf5")
    expected = []
    for model in models:
        tides = {f"lambda_{i}": model.deformability(truth[f"mass_{i}"]) for i in (1, 2)}
        points = to_points(truth | tides | {"geocent_time": np.linspace(-1.5e-3, 1.5e-3, 100)})
        expected.append(logsumexp([ln_likelihood(likelihood.data, point) for point in points]))
    rows = rank([read_event(tmp_path / "run.hdf5")], models, models[0], "exact")
    assert [row.ln_bayes_factor for row in rows] == pytest.approx(np.subtract(expected, expected[0]), abs=0.03)


def test_a_toy_waveform_has_a_fisher_matrix():
    data, source = prepare(run_of(SHORT))[0].data, Sources.of((2, 1), (15, 1700), 0, 34)  # for its band and noise
    f, truth = data.frequencies, {name: values[0] for name, values in source.truth.items()} | UNPLACED
    h, steps = toy(f, source.points[0]), {"chirp_mass": 1e-8, "symmetric_mass_ratio": 1e-7, "lambda_tilde": 1e-2}
    slopes = [h, 1j * h, 1j * f * h]  # distance, phase and time
    for name, step in steps.items():
        up, down = (toy(f, to_points(truth | {name: truth[name] + side * step})[0]) for side in (1, -1))
        slopes.append((up - down) / (2 * step))
    matrix = (np.conj(slopes) / data.psd @ np.transpose(slopes)).real
    expected = np.sqrt(np.diag(np.linalg.inv(matrix / matrix[0, 0] * 34**2)))[3:]
    analysis = Analysis(waveform={"approximant": "Toy"}, minimum_frequency=40, delta_lambda_tilde_width=0)
    found = predict_bias(analysis, source, "fcv")[[f"sigma_{name}" for name in steps]].to_numpy()[0]
    assert found == pytest.approx(expected, rel=0.005)
