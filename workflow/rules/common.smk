"""What all rules share: the checked settings, and how a rule calls the library."""

import hashlib
import json
import re
import sys
from pathlib import Path

from pydantic_core import to_jsonable_python
from snakemake.settings.types import DeploymentMethod

from tidings import __version__
from tidings.config import DOWNLOADS, NAME_PATTERN, OUTPUTS, files_read, is_result, load_config, posterior_path
from tidings.errors import TidingsError
from tidings.files import BUNDLE, PACKAGE, atomic, fingerprint
from tidings.settings import read_yaml

try:
    for path in map(Path, workflow.configfiles):
        if path.suffix != ".json":
            read_yaml(path)  # Snakemake's reader lets the last of two equal keys win
    SETTINGS = load_config(config)
except TidingsError as error:
    raise WorkflowError(str(error)) from None

# Every job reads this file, which changes with the release. So no result outlives the code that made it.
RELEASE = Path("results/.release")
if not RELEASE.is_file() or RELEASE.read_text() != __version__:
    with atomic(RELEASE) as draft:
        draft.write_text(__version__)

DIGESTS = Path(".snakemake/digests")

ENVIRONMENT = str(BUNDLE / "envs/tidings.yaml")
PYTHON = [sys.executable]
if DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method:
    # The conda environment holds the dependencies. Tidings itself is the copy that these rules came from.
    link = Path(".snakemake/library") / "tidings"
    if link.resolve() != PACKAGE:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(PACKAGE)
    PYTHON = ["env", f"PYTHONPATH={link.parent.absolute()}", "python"]
# Outside the rules' commands, so that another interpreter's path reruns nothing.
shell.prefix('tidings() {{ {PYTHON:q} -m tidings "$@"; }};')
STEP = "tidings step {params.step:q} > {log:q} 2>&1"


wildcard_constraints:
    name=NAME_PATTERN,
    eos=NAME_PATTERN,


def step(function, **arguments):
    """A call of a function in tidings.studies. It holds just the settings used, so only they can cause a rerun.

    It holds a digest of the files that they name too, since Snakemake overlooks a file replaced by an older one.
    """

    def call(wildcards):
        settings = {key: value(wildcards) if callable(value) else value for key, value in arguments.items()}
        contents = " ".join(fingerprint(path, DIGESTS) for path in files_read(settings) if path.is_file())
        return [function, json.dumps(to_jsonable_python(settings)), hashlib.sha256(contents.encode()).hexdigest()[:16]]

    return call


def existing(files):
    """For a missing input, Snakemake would keep an old result, whatever else has changed."""
    for path in files:
        if not is_result(path) and not Path(path).exists():
            raise WorkflowError(f"{path}: no such file.")
    return list(map(str, files))


def written_by(function, folder):
    """The step's files. Those with a caption go into `snakemake --report`."""
    files = {f"{folder}/{name}": caption for name, caption in OUTPUTS[function].items()}
    category = re.sub(r"^results/|/.*", "", folder)
    return [report(path, category=category) if caption else path for path, caption in files.items()]


def files_of(folder, *functions):
    return [f"{folder}/{name}" for function in functions for name in OUTPUTS[function]]


def paths(runs):
    return [posterior_path(name) for name in runs]


def observations(names):
    return {name: SETTINGS.observation(name) for name in names}


def observed_files(names):
    return existing([observation.file for observation in observations(names).values()])


def evidence_files(group):
    return {model: f"results/evidence/{group}/{model}.npz" for model in SETTINGS.models}


def needed_parts(wildcards):
    """Of agreement.csv. `events` must not set off the studies, nor `all` a download, so only the targets' own."""
    targets = set(map(str, workflow.dag_settings.targets))
    return EVENT_PARTS * ("events" in targets) + STUDY_PARTS * ("events" not in targets or "all" in targets)


def present_parts(wildcards):
    """Another target's parts count too, unless an earlier release made them."""
    files = filter(Path.is_file, map(Path, STUDY_PARTS + EVENT_PARTS))
    current = [str(path) for path in files if path.stat().st_mtime >= RELEASE.stat().st_mtime]
    return [path for path in STUDY_PARTS + EVENT_PARTS if path in needed_parts(wildcards) or path in current]


def inputs_of(settings):
    return existing(settings.input_files())
