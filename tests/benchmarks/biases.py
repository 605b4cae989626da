"""Biases beside gwfast, and forecasts. Takes about 5 minutes."""

import itertools
import sys
import tempfile
from pathlib import Path

import bilby
import numpy as np
import pandas as pd
import yaml
from timing import best_of, peer, process, tidings

from tidings.bias.methods import predict_bias
from tidings.bias.settings import Analysis
from tidings.bias.setup import Sources
from tidings.bias.source_table import tides_of
from tidings.eos.sources import load_family


def draw(count):
    rng = np.random.default_rng(0)
    lighter, heavier = np.sort(rng.uniform(1, 2, (2, count)), axis=0)
    return pd.DataFrame({"mass_1": heavier, "mass_2": lighter, "eccentricity": rng.uniform(0, 0.03, count), "snr": 30})


def fisher_matrices():
    table = draw(10_000)
    masses = table["mass_1"].to_numpy(), table["mass_2"].to_numpy()
    sources = Sources.of(masses, tides_of(load_family("APR4_EPP"), masses), table["eccentricity"].to_numpy(), 30)
    ours = best_of(lambda: predict_bias(Analysis(), sources, "fcv"))
    curve = Path(bilby.gw.detector.__file__).parent / "noise_curves/aLIGO_O4_high_asd.txt"
    theirs = 10_000 * peer("legacy", "gwfast_fisher", str(curve), 25)  # its memory grows fast with the batch
    print(
        f"10,000 FCV sources: {ours:.2f} s. gwfast, scaled from 25: {theirs:.0f} s, {theirs / ours:.0f} times as long."
    )
    print(f"10,000 nonlinear biases: {best_of(lambda: predict_bias(Analysis(), sources, 'nonlinear'), 2):.1f} s")


def populations(folder):
    for count in (10**5, 10**6):
        draw(count).to_csv(folder / "sources.csv", index=False)
        options = ["--population", folder / "sources.csv", "--eos", "APR4_EPP", "--out", folder / "biases.csv"]
        for method in ("fcv", "nonlinear"):
            seconds, memory, _ = process(sys.executable, "-m", "tidings", "bias", *options, "--method", method)
            print(f"{count:,} sources from CSV to CSV, {method}: {seconds:.1f} s, {memory:.0f} MB", flush=True)


def forecasts(folder):
    networks = {
        "O4": ({"detectors": ["H1", "L1", "V1"]}, 700),
        "ET": ({"detectors": ["ET"], "minimum_frequency": 10, "spin_width": 0.02}, 4000),
    }
    for (name, (analysis, distance)), count in itertools.product(networks.items(), (1000, 10_000)):
        population = {"highest_distance": distance, "eccentricity": {"low": 0, "high": 0.05}, "events": count}
        settings = {
            "true_eos": "APR4_EPP",
            "mass": {"low": 1, "high": 2},
            "analysis": analysis | {"waveform": {"tidal_order": 6}},
        }
        (folder / "forecast.yaml").write_text(
            yaml.safe_dump(settings | {"population": population | {"realizations": 1}})
        )
        seconds, memory, _ = tidings("forecast", folder / "forecast.yaml")
        print(f"{count:,} sources in {name} and 23 models, as a process: {seconds:.0f} s, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    fisher_matrices()
    with tempfile.TemporaryDirectory() as name:
        populations(Path(name))
        forecasts(Path(name))
