import json
import os
import subprocess
import sys
from pathlib import Path

# As the command sets them, so that numbers repeat exactly. And no test may reach a publisher's site.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", TIDINGS_MIRROR="http://127.0.0.1:9")

import pytest

from tidings.config import merge
from tidings.files import BUNDLE
from tidings.settings import Run
from tidings.settings_files import read_yaml

FIDUCIAL = read_yaml(BUNDLE / "config/runs/fiducial.yaml")
# A short signal, where the test is not about the source.
SHORT = merge(FIDUCIAL, {"minimum_frequency": 40, "prior": "eccentricity", "sampler": "mcmc"})


def run_of(base=FIDUCIAL, **changes):
    return Run.model_validate(merge(base, changes))


def tidings(*arguments, fails=False, **options):
    """The command's JSON; or, for one that must fail, its message."""
    command = [sys.executable, "-m", "tidings", *map(str, arguments), *["--json"] * (arguments[0] != "init")]
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails or arguments[0] == "init" else json.loads(done.stdout)


def snakemake(folder, *arguments, fails=False, **options):
    command = [sys.executable, "-m", "snakemake", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert (done.returncode != 0) == fails, done.stdout[-6000:]
    return done.stdout


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("TIDINGS_DATA")
    if not folder or not Path(folder, "posteriors").is_dir():
        pytest.skip("needs the public data in $TIDINGS_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def reference(data):
    if not (data.parent / "reference").is_dir():
        pytest.skip("needs the folder of independent reference values beside $TIDINGS_DATA")
    return data.parent / "reference"


@pytest.fixture(scope="session")
def fiducial(tmp_path_factory):
    """The result file of the fiducial problem, by dynesty."""
    from tidings.inference.run import sample

    path = tmp_path_factory.mktemp("fiducial") / "fiducial.hdf5"
    sample(run_of(), path)
    return path


@pytest.fixture
def project(tmp_path):
    """A new project that ranks three models, in a folder whose name has a space."""
    folder = tmp_path / "my project"
    tidings("init", folder)
    (folder / "config/config.yaml").write_text("eos:\n  - SLY\n  - APR4_EPP\n  - MPA1\n")
    return folder
