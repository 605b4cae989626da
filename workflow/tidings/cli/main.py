"""The entry point: it gathers the commands and turns errors into messages."""

import inspect
import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Annotated, Any

import typer

from tidings import __version__
from tidings.cli.bias import bias
from tidings.cli.eos import eos
from tidings.cli.evidence import evidence
from tidings.cli.forecast import forecast
from tidings.cli.infer import infer, weigh
from tidings.cli.output import Answer, chatter_to_stderr
from tidings.cli.project import init, step
from tidings.cli.sample import sample
from tidings.errors import TidingsError
from tidings.progress import log


def as_command(command: Callable[..., Answer]) -> Callable[..., None]:
    """The function as Typer needs it. It gains --json, and a parameter whose type is a dataclass becomes its fields."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def run(as_json: Annotated[bool, typer.Option("--json", help="Print JSON only.")] = False, **values: Any) -> None:
        gathered = {name: group(**{key: values.pop(key) for key in fields[name]}) for name, group in groups.items()}
        with chatter_to_stderr():
            answer = command(**values, **gathered)
        answer.print(as_json)

    every = [one for name in own for one in fields.get(name, {name: own[name]}).values()]
    every = [one.replace(kind=one.KEYWORD_ONLY) for one in (*every, inspect.signature(run).parameters["as_json"])]
    run.__annotations__ = {one.name: one.annotation for one in every}
    vars(run)["__signature__"] = inspect.Signature(every)
    return run


app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (eos, evidence, infer, weigh, bias, forecast, sample):
    app.command(command.__name__, help=command.__doc__)(as_command(command))
app.command()(init)
app.command(hidden=True)(step)


@app.callback(invoke_without_command=True)
def tidings(show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """From binary neutron star gravitational waves to a ranking of equations of state."""
    if show_version:
        print(__version__)
        raise typer.Exit


def main() -> None:
    # Our matrices are small, and a sum split over threads would round differently for each number of cores.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # As an exception, a scheduler's signal lets samplers save their state and drafts be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="tidings")
    except TidingsError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
