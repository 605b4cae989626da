"""What all rules share: the checked settings, and `step`, which makes a rule out of a call of the library."""

import hashlib
import json
import re
import sys
from pathlib import Path

from pydantic_core import to_jsonable_python
from snakemake.settings.types import DeploymentMethod

from tidings import __version__
from tidings.config import load_config
from tidings.config.files import OUTPUTS, files_read
from tidings.config.models import DOWNLOADS, NAME_PATTERN, posterior_path
from tidings.errors import TidingsError
from tidings.files import BUNDLE, PACKAGE, atomic, fingerprint
from tidings.settings_files import read_yaml

try:
    for path in map(Path, workflow.configfiles):
        if path.suffix != ".json":
            read_yaml(path)  # Snakemake's reader lets the last of two equal keys win
    SETTINGS = load_config(config)
except TidingsError as error:
    raise WorkflowError(str(error)) from None

# Every job but a download reads this file, which changes with the release. So no result outlives the code that made it.
RELEASE = Path("results/.release")
if not RELEASE.is_file() or RELEASE.read_text() != __version__:
    with atomic(RELEASE) as draft:
        draft.write_text(__version__)

DIGESTS = Path(".snakemake/digests")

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


wildcard_constraints:
    name=NAME_PATTERN,
    eos=NAME_PATTERN,


def step(
    function, folder=None, *, out=None, name=None, reads=(), writes=None, log=None, group=None, local=False, **size
):
    """Make a rule that calls `function` of tidings.studies, out of a function that returns the arguments.

    The decorated function gives the rule its name and description, and takes its wildcards as keywords. The inputs are
    every Path among the arguments, and the files that settings among them name. A job holds those arguments and no
    other setting, so only they can cause a rerun.

    folder   where `function` writes the files that resources/outputs.yaml lists for it; it is passed on
    out      the one file that `function` writes, in place of a folder; it is passed on
    name     the name, for rules that a loop makes
    reads    the inputs that the arguments do not name
    writes   the outputs, where the settings decide them
    log      the log's name under logs/, which must hold the wildcards
    group    the group in which a cluster may run several jobs
    local    never send the job to a cluster
    size     `megabytes` and `minutes`, as `needs` takes them
    """

    def define(arguments):
        title = name or arguments.__name__

        def call(wildcards):
            place = {"out": out.format(**wildcards)} if out else {"folder": folder.format(**wildcards)}
            given = arguments(**wildcards) | place
            return [function, json.dumps(to_jsonable_python(given)), digest(given)]

        rule:
            name:
                title
            input:
                lambda wildcards: existing(files_read(arguments(**wildcards))),
                *reads,
                [] if function == "runs.download" else RELEASE,
            output:
                writes or out or written_by(function, folder),
            params:
                step=call,
            log:
                f"logs/{log or title}.log",
            group:
                group
            localrule:
                local
            resources:
                **needs(**size),
            conda:
                str(BUNDLE / "envs/tidings.yaml")
            shell:
                "tidings step {params.step:q} > {log:q} 2>&1"

        workflow.get_rule(title).docstring = arguments.__doc__

    return define


def digest(arguments):
    """Of the contents of the user's files among them, since Snakemake overlooks a file replaced by an older one."""
    files = [path for path in files_read(arguments) if not path.is_relative_to("results") and path.is_file()]
    contents = " ".join(fingerprint(path, DIGESTS) for path in files)
    return hashlib.sha256(contents.encode()).hexdigest()[:16]


def existing(files):
    """Refuse a missing input, for which Snakemake would keep an old result, whatever else has changed."""
    for path in files:
        if not path.is_relative_to("results") and not path.exists():
            raise WorkflowError(f"{path}: no such file.")
    return list(dict.fromkeys(map(str, files)))


def written_by(function, folder):
    """The files of one step. Those with a caption go into `snakemake --report`."""
    files = {f"{folder}/{name}": caption for name, caption in OUTPUTS[function].items()}
    category = re.sub(r"^results/|/.*", "", folder)
    return [report(path, category=category) if caption else path for path, caption in files.items()]


def written_under(folder):
    """The outputs in this folder of all the rules so far. So a new one joins its study's target and the report."""
    return [str(path) for each in workflow.rules for path in each.output if path.startswith(f"{folder}/")]


def posteriors(runs):
    return [posterior_path(name) for name in runs]


def observations(names):
    return {name: SETTINGS.observation(name) for name in names}
