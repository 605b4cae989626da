"""Steps that every study uses: downloads, posteriors, and the evidence for one model.

Each imports what it needs when it is called, since hundreds of short jobs start from here.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tidings import FORMAT_VERSION
from tidings.config import Observation
from tidings.errors import TidingsError
from tidings.files import atomic, reading
from tidings.settings import EosSource, Run


def download(name: str, out: Path) -> None:
    """Link `out` to a file of resources/downloads.yaml, which is fetched into the cache if need be."""
    from tidings.downloads import fetch

    source = fetch(name).resolve()
    with atomic(out) as draft:
        draft.symlink_to(source)


def posterior(run: Run, out: Path) -> None:
    """Sample a run, and print its summary for the job's log."""
    from tidings.inference.run import sample

    print(json.dumps(sample(run, out), indent=1))


def evidence(eos: EosSource, events: Mapping[str, Observation], methods: list[str], seed: int, out: Path) -> None:
    """One model's ln Z for each event and method. It depends on no other model."""
    from tidings.eos.sources import load_family
    from tidings.evidence.posterior import read_event
    from tidings.evidence.ranking import estimator, resolve, with_repeats

    family, noise = load_family(eos), {}
    repeats: dict[str, str] = {}
    entries: list[list[object]] = []
    for event, same in with_repeats(read_event(Path(one.file), one, name) for name, one in events.items()):
        repeats[event.name] = repeats[same] if same else event.name
        for method in dict.fromkeys(resolve(method, event) for method in methods):  # type: ignore[arg-type]
            estimate = estimator(event, method, seed)(family)
            noise[str(len(entries))] = estimate.noise
            values = [float(estimate.ln_evidence), float(estimate.black_hole_fraction), bool(estimate.upper_limit)]
            entries.append([event.name, method, *values])
    record = {"entries": entries, "max_mass": family.summary()["max_mass"], "first_analysis": repeats}
    with atomic(out) as draft:
        np.savez(draft, allow_pickle=False, record=json.dumps(record | {"format_version": FORMAT_VERSION}), **noise)


class Evidence(NamedTuple):
    """One model's stored evidence."""

    entries: dict[tuple[str, str], tuple]  # the fields of an `Estimate`, for each (event, method)
    max_mass: float | None
    first_analysis: dict[str, str]  # for each posterior, the first that is of the same event


def read_evidence(path: Path) -> Evidence:
    """What `evidence` wrote, in this format or an earlier one."""
    with reading(path, "Delete it, and run the workflow again."), np.load(path) as stored:
        record = json.loads(str(stored["record"]))
        if record["format_version"] > FORMAT_VERSION:
            raise TidingsError(f"{path} was written by a newer Tidings. Upgrade to read it.")
        rows = enumerate(record["entries"])
        entries = {(name, method): (ln_z, stored[str(i)], *rest) for i, (name, method, ln_z, *rest) in rows}
        return Evidence(entries, record["max_mass"], record.get("first_analysis", {}))
