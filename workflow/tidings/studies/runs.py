"""Steps that every study uses: downloads, posteriors, and the evidence for one model."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tidings import FORMAT_VERSION
from tidings.config import Observation
from tidings.errors import TidingsError
from tidings.files import atomic
from tidings.settings import EosSource, Run


def download(name: str, out: Path) -> None:
    from tidings.downloads import fetch

    source = fetch(name).resolve()
    with atomic(out) as draft:
        draft.symlink_to(source)


def posterior(run: Run, out: Path) -> None:
    from tidings.inference.run import sample

    print(json.dumps(sample(run, out), indent=1))


def evidence(eos: EosSource, events: Mapping[str, Observation], methods: list[str], seed: int, out: Path) -> None:
    """One model's ln Z for each event and method. It depends on no other model."""
    from tidings.eos.sources import load_family
    from tidings.evidence.posterior import read_event
    from tidings.evidence.ranking import distinct, estimator, resolve

    family, noise = load_family(eos), {}
    entries: list[list[object]] = []
    for name, observation in events.items():
        (event,) = distinct([read_event(Path(observation.file), observation, name)])
        for method in dict.fromkeys(resolve(method, event) for method in methods):  # type: ignore[arg-type]
            estimate = estimator(event, method, seed)(family)
            noise[str(len(entries))] = estimate.noise
            values = [float(estimate.ln_evidence), float(estimate.black_hole_fraction), bool(estimate.upper_limit)]
            entries.append([name, method, *values])
    record = {"format_version": FORMAT_VERSION, "entries": entries, "max_mass": family.summary()["max_mass"]}
    with atomic(out) as draft:
        np.savez(draft, allow_pickle=False, record=json.dumps(record), **noise)


def read_evidence(path: Path) -> tuple[dict[tuple[str, str], tuple], float | None]:
    """The fields of an `Estimate` for each (event, method), and the model's maximum mass."""
    with np.load(path) as stored:
        record = json.loads(str(stored["record"]))
        if record["format_version"] > FORMAT_VERSION:
            raise TidingsError(f"{path} was written by a newer Tidings. Upgrade to read it.")
        entries = enumerate(record["entries"])
        return {(name, method): (ln_z, stored[str(i)], *rest) for i, (name, method, ln_z, *rest) in entries}, record[
            "max_mass"
        ]
