"""Commands that serve the workflow."""

import importlib
import json
from pathlib import Path
from typing import Annotated

import typer

from tidings.errors import TidingsError
from tidings.files import BUNDLE, atomic


def init(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write a project folder in which `snakemake --cores N` runs."""
    files = {
        Path("Snakefile"): BUNDLE / "Snakefile",
        Path("config/config.yaml"): BUNDLE / "config" / "config.yaml",
        Path("config/local-data.yaml"): BUNDLE / "config" / "local-data.yaml",
    }
    files |= {path.relative_to(BUNDLE / "workflow"): path for path in BUNDLE.glob("workflow/profiles/*/*.yaml")}
    if present := [name for name in files if (folder / name).exists()]:
        raise TidingsError(f"{folder / present[0]} exists already. Choose another folder, or move it away.")
    for name, source in files.items():
        with atomic(folder / name) as draft:
            draft.write_bytes(source.read_bytes())
    print(f"Wrote a project in {folder}. There, edit config/config.yaml and run: snakemake --cores 2 quick")


def step(name: str, arguments: str, digest: str) -> None:
    """Run MODULE.FUNCTION of tidings.studies. Its arguments come as JSON, and take the types of its signature.

    The digest of its files serves Snakemake alone, which reruns a job whose command has changed.
    """
    from pydantic import validate_call

    module, _, function = name.partition(".")
    validate_call(getattr(importlib.import_module(f"tidings.studies.{module}"), function))(**json.loads(arguments))
