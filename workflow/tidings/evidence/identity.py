"""Which posteriors are analyses of one event, judged by what they hold and never by their names."""

import hashlib
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array

SAME_TIME = 0.1  # seconds
_ROUNDINGS = (100, 128)  # the steps of a GPS time that was saved with 8 digits, or in single precision
# The quantities that are compared, each with the least σ granted to it as a share of its value. That allows for the
# small shifts between waveforms, frames and cosmologies, which would otherwise part the analyses of a loud event.
_FLOORS = {"chirp_mass": 2e-4, "chirp_mass_source": 2e-4, "luminosity_distance": 0.02}
_WITH_TIME, _WITHOUT_TIME = 3.0, 1.0  # the σ within which two analyses of one event agree
_HUBBLE_DISTANCE = 4400.0  # Mpc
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


def summarize(columns: Mapping[str, Array], weights: Array, has_time: bool) -> tuple[tuple[float, float], ...]:
    """A quantity that was held fixed says nothing about the data, and is left out unless a time backs it."""
    summary = np.full((len(_FLOORS), 2), np.nan)
    for row, (name, floor) in zip(summary, _FLOORS.items(), strict=True):
        if name in columns and (has_time or np.ptp(columns[name]) > 1e-7 * np.abs(columns[name]).max()):
            low, median, high = np.quantile(columns[name], [0.16, 0.5, 0.84], weights=weights, method="inverted_cdf")
            row[:] = median, np.hypot((high - low) / 2, floor * median)
    # Another analysis may have taken any redshift that the distance allows.
    _, source, distance = summary
    source[1] = np.fmax(source[1], source[0] * distance[1] / _HUBBLE_DISTANCE)
    return tuple(map(tuple, summary.tolist()))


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
    is_round = np.any([(rows[:, 2] % step == 0) | (row[2] % step == 0) for step in _ROUNDINGS], axis=0)
    same_time = np.where(is_round, max(_ROUNDINGS), SAME_TIME)
    differ = (gaps[:, :2] > 0).any(1) | (gaps[:, 2] > same_time) | (distance > allowed)
    return ~differ & (np.where(np.isnan(detector), source, detector) < allowed)
