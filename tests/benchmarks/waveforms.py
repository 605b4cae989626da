"""IMRPhenomXAS_NRTidalv3 beside release 0.1.1's TaylorF2, which is taken from git. Takes about 20 minutes."""

import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from timing import HERE, data, process

RELEASE, STRAIN = "f3c5452", data("strain/GW170817")
SPIN = "bilby.gw.prior.AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.05))"
# It names no waveform, so each release takes its default.
GW170817 = {
    "detectors": {
        name: {"strain": f"{STRAIN}/{name}-strain.hdf5", "psd": f"{STRAIN}/{name}-psd.txt"}
        | {"glitches": [[1187008881.29, 1187008881.49]] * (name == "L1")}
        for name in ("H1", "L1", "V1")
    },
    "trigger_time": 1187008882.43,
    "chirp_mass": 1.2,
    "minimum_frequency": 40,
    "redshift": 0.0099,
    "prior": "broad",
    "priors": {
        "mass_ratio": "Constraint(minimum=0.25, maximum=1)", "chi_1": SPIN, "chi_2": SPIN, "ra": 3.44616,
        "dec": -0.408084, "lambda_1": "Uniform(0, 5000)", "lambda_2": "Uniform(0, 5000)",
        "luminosity_distance": "PowerLaw(alpha=2, minimum=1, maximum=75)",
    },
}  # fmt: skip
NETWORKS = {
    "O4": ({"detectors": ["H1", "L1", "V1"]}, 700),
    "ET": ({"detectors": ["ET"], "minimum_frequency": 10, "spin_width": 0.02}, 4000),
}


def compare(folder, work, arguments, warm_up=None, repeats=2):
    """Whole processes, in turn. The first round fills the caches of compiled code."""
    sources, times = {"0.1.1": folder / "workflow", "now": HERE.parents[1] / "workflow"}, {"0.1.1": [], "now": []}
    for command in [warm_up or arguments, *[arguments] * repeats]:
        for name, source in sources.items():
            words = [str(word).format(name) for word in command]
            times[name].append(process("env", f"PYTHONPATH={source}", sys.executable, "-m", "tidings", *words)[0])
    old, new = (min(seconds[1:]) for seconds in times.values())
    print(f"{work}: {new:.1f} s, against {old:.1f} s: {new / old:.2f} times as long", flush=True)


def main(folder, parts):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=HERE.parents[1], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    if "GW170817" in parts:
        (folder / "run.yaml").write_text(yaml.safe_dump(GW170817))
        compare(folder, "GW170817", ["sample", folder / "run.yaml", "--out", folder / "{}.hdf5"])
        compare(folder, "Exact evidence for 23 models", ["evidence", folder / "{}.hdf5", "--method", "exact"])
    for name in NETWORKS.keys() & parts:
        analysis, distance = NETWORKS[name]
        for events in (2, 10_000):
            population = {"highest_distance": distance, "eccentricity": {"low": 0, "high": 0.05}, "events": events}
            settings = {"true_eos": "APR4_EPP", "mass": {"low": 1, "high": 2}, "analysis": analysis}
            settings["population"] = population | {"realizations": 1}
            (folder / f"{events}.yaml").write_text(yaml.safe_dump(settings))
        warm_up, timed = (["forecast", folder / f"{events}.yaml"] for events in (2, 10_000))
        compare(folder, f"A forecast of 10,000 sources in {name}", timed, warm_up, 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), sys.argv[1:] or ["GW170817", *NETWORKS])
