"""Both samplers, each with a resume, and the other commands briefly. `.ci/run` runs this under the newest and the
lowest versions that pyproject.toml allows, so it needs nothing but Tidings."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

RUN = """
detectors: [H1]
injection: {mass_1: 1.5, mass_2: 1.3, eos: SLY, snr: 30}
minimum_frequency: 50
redshift: 0
prior: eccentricity
waveform: {approximant: TaylorF2}
fix: [luminosity_distance, theta_jn, psi, ra, dec]
checkpoint_seconds: 0
"""
SAMPLERS = {"dynesty": "sampler: dynesty\nlive_points: 600\n", "mcmc": "effective_samples: 30000\n"}


def command(*arguments):
    return [sys.executable, "-m", *map(str, arguments)]


def run(folder, *arguments):
    done = subprocess.run(command(*arguments), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def interrupted_and_resumed(folder, name):
    (folder / f"{name}.yaml").write_text(RUN + SAMPLERS[name])
    arguments = ("tidings", "sample", f"{name}.yaml", "--out", f"{name}.hdf5", "--json")
    with subprocess.Popen(command(*arguments), cwd=folder, stdout=subprocess.DEVNULL) as first:
        while first.poll() is None and not list(folder.glob(f".{name}.hdf5.checkpoints/*/*.npz")):
            time.sleep(0.01)
        first.send_signal(signal.SIGTERM)
    assert first.returncode == 143, first.returncode
    done = run(folder, *arguments)
    assert "Resuming" in done.stderr
    tides = json.loads(done.stdout)["parameters"]["lambda_tilde"]
    assert tides["low"] < 314 < tides["high"], tides


def main(folder):
    print(*(f"{name} {version(name)}" for name in ("bilby", "dynesty", "numpy", "numba", "snakemake")), sep=", ")
    for name in SAMPLERS:
        interrupted_and_resumed(folder, name)
    exact, samples = (
        json.loads(
            run(folder, "tidings", "evidence", "mcmc.hdf5", "--eos", "MPA1", "--method", method, "--json").stdout
        )
        for method in ("exact", "samples")
    )
    assert abs(exact[0]["ln_bayes_factor"] - samples[0]["ln_bayes_factor"]) < 0.1
    source = ("--mass-1", 2, "--mass-2", 1, "--eos", "SLY", "--snr", 34, "--eccentricity", 0.01)
    run(folder, "tidings", "bias", *source, "--method", "fcv")
    run(folder, "tidings", "eos", "SLY", "--plot", "stars.png")
    run(folder, "tidings", "init", "project")
    run(folder / "project", "snakemake", "--cores", 1, "results/evidence/quick/SLY.npz")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
