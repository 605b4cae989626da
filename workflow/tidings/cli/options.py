"""Options that several commands share."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidings.errors import TidingsError

if TYPE_CHECKING:
    from tidings.evidence.event import Event

Posteriors = Annotated[list[str], typer.Argument(metavar="POSTERIOR...", help="Posterior files, one for each event.")]
TidalPrior = Annotated[
    list[str] | None,
    typer.Option(metavar="[EVENT=]PRIOR", help="flat-tilde or flat-components, where the file does not record it."),
]
Redshift = Annotated[list[str] | None, typer.Option(metavar="[EVENT=]Z", help="Converts detector-frame masses.")]
LambdaMax = Annotated[list[str] | None, typer.Option(metavar="[EVENT=]MAX", help="The tidal prior's upper bound.")]
Label = Annotated[list[str] | None, typer.Option(metavar="[EVENT=]LABEL", help="One of a file's several analyses.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds every random draw.")]


def read_events(posteriors: list[str], **options: list[str] | None) -> Iterator["Event"]:
    """The events, one at a time, each with the facts that the options give for it or for all."""
    from tidings.evidence.posterior import Facts, event_name, read_event
    from tidings.settings import validate

    names = [event_name(Path(posterior)) for posterior in posteriors]
    own: dict[str, dict[str, str]] = {name: {} for name in names}
    shared: dict[str, str] = {}
    if len(own) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise TidingsError(f"The event {twice} is given twice. If these are two events, rename one file.")
    for key, values in options.items():
        flag = "--" + key.replace("_", "-")
        for entry in values or []:
            name, _, value = entry.rpartition("=")
            if name and name not in own:
                raise TidingsError(f"{flag} {entry}: no event is named {name}. They are: {', '.join(names[:20])}.")
            if not name and key == "redshift" and len(names) > 1:
                raise TidingsError(f"With several files, say whose redshift it is: --redshift {names[0]}={value}.")
            facts = own[name] if name else shared
            if key in facts:
                raise TidingsError(f"{flag} is given twice{' for ' + name if name else ''}.")
            facts[key] = value.lower() if key == "tidal_prior" else value
    checked = [validate(Facts, shared | own[name], f"The options for {name}") for name in names]
    return (read_event(Path(posterior), facts) for posterior, facts in zip(posteriors, checked, strict=True))
