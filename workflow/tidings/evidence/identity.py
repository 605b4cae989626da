"""Which posteriors are analyses of one event, judged by what they hold and never by their names."""

import hashlib
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array

SAME_TIME = 0.1  # seconds
# The quantities that are compared, each with the least σ granted to it as a share of its value. That allows for the
# small shifts between waveforms, frames and cosmologies, which would otherwise part the analyses of a loud event.
_FLOORS = {"chirp_mass": 2e-4, "chirp_mass_source": 2e-4, "luminosity_distance": 0.02}
_WITH_TIME, _WITHOUT_TIME = 3.0, 1.0  # the σ within which two analyses of one event agree
REAL = "real"


class Origin(NamedTuple):
    """What a posterior shows of the data that it came from."""

    marks: tuple[Hashable, ...] = ()  # any two posteriors that share one of these are of one event
    # What our record, and Bilby's, say was injected, or REAL. Posteriors that differ in one are of different events.
    signals: tuple[str | None, str | None] = (None, None)
    time: float = np.nan
    summary: tuple[tuple[float, float], ...] = ((np.nan, np.nan),) * len(_FLOORS)  # median and σ


def digest(values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def summarize(columns: Mapping[str, Array], weights: Array) -> tuple[tuple[float, float], ...]:
    """A quantity that was held fixed says nothing about the data, and is left out."""
    summary = []
    for name, floor in _FLOORS.items():
        if name in columns and np.ptp(columns[name]) > 1e-7 * np.abs(columns[name]).max():
            low, median, high = np.quantile(columns[name], [0.16, 0.5, 0.84], weights=weights, method="inverted_cdf")
            summary.append((float(median), float(np.hypot((high - low) / 2, floor * median))))
        else:
            summary.append((np.nan, np.nan))
    return tuple(summary)


class Register:
    """The posteriors seen so far."""

    def __init__(self) -> None:
        self._marks: dict[Hashable, str] = {}
        self._names: list[str] = []
        self._rows = np.empty((16, 3 + 2 * len(_FLOORS)))
        self._codes: dict[str | None, float] = {None: np.nan}

    def enter(self, name: str, origin: Origin) -> str | None:
        """Returns the name of an earlier posterior of the same event, if there is one."""
        signals = [self._codes.setdefault(signal, len(self._codes)) for signal in origin.signals]
        row, count = np.r_[signals, origin.time, np.ravel(origin.summary)], len(self._names)
        same = [self._marks[mark] for mark in origin.marks if mark in self._marks]
        same += [self._names[i] for i in np.flatnonzero(_agree(self._rows[:count], row))[:1]]
        if count == len(self._rows):
            self._rows = np.vstack([self._rows, np.empty_like(self._rows)])
        self._rows[count] = row
        self._names.append(name)
        self._marks.update(dict.fromkeys(origin.marks, name))
        return same[0] if same else None


def _agree(rows: Array, row: Array) -> Array:
    """NaN stands for what is not known. Some chirp mass must be known to agree, and nothing known to differ."""
    gaps = np.abs(rows - row)
    detector, source, distance = (gaps[:, 3::2] / np.hypot(rows[:, 4::2], row[4::2])).T
    allowed = np.where(np.isnan(gaps[:, 2]), _WITHOUT_TIME, _WITH_TIME)
    differ = (gaps[:, :2] > 0).any(1) | (gaps[:, 2] > SAME_TIME) | (distance > allowed)
    return ~differ & (np.where(np.isnan(detector), source, detector) < allowed)
