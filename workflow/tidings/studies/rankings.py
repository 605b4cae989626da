"""From each model's stored evidence to Bayes factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tidings.evidence.event import Estimate
from tidings.evidence.ranking import JOINT, BayesFactor, compare, describe_repeat, stack
from tidings.figures.bayes_factors import MOST_GROUPS, bar_chart
from tidings.progress import log
from tidings.settings import Run
from tidings.studies.outputs import write
from tidings.studies.runs import read_evidence


@dataclass
class StoredEvidence:
    """Every model's evidence for a group of events, from the `files` that `runs.evidence` wrote for each."""

    files: dict[str, Path]
    reference: str

    def __post_init__(self) -> None:
        stored = {name: read_evidence(path) for name, path in self.files.items()}
        self.entries = {name: one.entries for name, one in stored.items()}
        self.max_mass = pd.Series({name: one.max_mass for name, one in stored.items()}, dtype=float)
        self.first_analysis = stored[self.reference].first_analysis

    def rows(self, event: str, method: str | None = None) -> list[BayesFactor]:
        """One event's Bayes factors. Without a method: the first that was computed, which is the default one."""
        method = method or next(used for name, used in self.entries[self.reference] if name == event)
        estimates = {name: Estimate(*entries[event, method]) for name, entries in self.entries.items()}
        return compare(event, estimates, self.reference, method)

    def table(self, event: str, method: str | None = None) -> pd.DataFrame:
        """The same rows, indexed by model."""
        return pd.DataFrame(self.rows(event, method)).set_index("eos")

    def stacked(self, events: Sequence[str], method: str | None = None) -> pd.DataFrame:
        """The rows of `tidings evidence`: each event's, and their stack's unless two are of the same event."""
        rows = [row for event in events for row in self.rows(event, method)]
        seen: dict[str, str] = {}
        for event in events:
            if (earlier := seen.setdefault(self.first_analysis.get(event, event), event)) != event:
                log.warning(describe_repeat(event, earlier))
        return pd.DataFrame(rows + stack(rows) if len(seen) == len(events) > 1 else rows)


def by_event(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The stack first; and the events too, if they are few enough to draw."""
    groups = {str(event): rows.set_index("eos") for event, rows in table.groupby("event", sort=False)}
    first = {JOINT: groups[JOINT]} if JOINT in groups else {}
    return first | groups if len(groups) <= MOST_GROUPS else first or dict(list(groups.items())[:MOST_GROUPS])


def ranking(evidence: StoredEvidence, events: list[str], folder: Path) -> None:
    """The Bayes factors of these events and of their stack, as a table and as bars."""
    table = evidence.stacked(events)
    write(folder, {"bayes-factors.csv": table, "bayes-factors.png": bar_chart(by_event(table), evidence.reference)})


def bias_of_run(run: Run, folder: Path) -> None:
    """The Fisher errors of a run's injection, and its bias by FCV and at the true peak."""
    from tidings.bias.methods import predict_bias, setting_of  # loads Bilby, which a ranking does not need

    analysis, source = setting_of(run)
    tables = [predict_bias(analysis, source, method).assign(method=method) for method in ("fcv", "nonlinear")]
    write(folder, {"bias.csv": pd.concat(tables)})
