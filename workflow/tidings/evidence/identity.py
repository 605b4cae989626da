"""Which posteriors are analyses of one event, judged by what they hold and never by their names.

Two are of one event if they share a mark: the same samples, or the same injection in the same noise. Failing that, they
are if their chirp masses agree, and neither their times, their distances nor their injections are known to differ.
"""

import hashlib
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from tidings.arrays import Array
from tidings.evidence.masses import detector_masses
from tidings.formats.samples import Samples
from tidings.waveforms import binary

SAME_TIME = 0.1  # seconds
_ROUNDINGS = (100, 128)  # the steps of a GPS time that was saved with 8 digits, or in single precision
# The quantities that are compared, each with the least σ granted to it as a share of its value. That allows for the
# small shifts between waveforms, frames and cosmologies, which would otherwise part the analyses of a loud event.
_FLOORS = {"chirp_mass": 2e-4, "chirp_mass_source": 2e-4, "luminosity_distance": 0.02}
_WITH_TIME, _WITHOUT_TIME = 3.0, 1.0  # the σ within which two analyses of one event agree
_HUBBLE_DISTANCE = 4400.0  # Mpc
_FIRST_GPS = 1e8  # smaller times are counted from the trigger
_FIXED = 1e-7  # a quantity that varies by less than this share was held fixed, and saved in single precision
_INTRINSIC = ("mass_1", "mass_2", "chi_1", "chi_2", "lambda_1", "lambda_2", "eccentricity")
_EXTRINSIC = ("ra", "dec", "theta_jn", "psi", "geocent_time")
REAL = "real"
Signals = tuple[str | None, str | None]


class Origin(NamedTuple):
    """What a posterior shows of the data that it came from."""

    marks: tuple[Hashable, ...] = ()  # any two posteriors that share one of these are of one event
    # What our record, and Bilby's, say was injected, or REAL. Posteriors that differ in one are of different events.
    signals: Signals = (None, None)
    time: float = np.nan
    summary: tuple[tuple[float, float], ...] = ((np.nan, np.nan),) * len(_FLOORS)  # median and σ


def _digest(values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:12]


def _summarize(columns: Mapping[str, Array], weights: Array, has_time: bool) -> tuple[tuple[float, float], ...]:
    """A quantity that was held fixed says nothing about the data, and is left out unless a time backs it."""
    summary = np.full((len(_FLOORS), 2), np.nan)
    for row, (name, floor) in zip(summary, _FLOORS.items(), strict=True):
        if name in columns and (has_time or np.ptp(columns[name]) > _FIXED * np.abs(columns[name]).max()):
            low, median, high = np.quantile(columns[name], [0.16, 0.5, 0.84], weights=weights, method="inverted_cdf")
            row[:] = median, np.hypot((high - low) / 2, floor * median)
    # Another analysis may have taken any redshift that the distance allows.
    _, source, distance = summary
    source[1] = np.fmax(source[1], source[0] * distance[1] / _HUBBLE_DISTANCE)
    return tuple(map(tuple, summary.tolist()))


def origin_of(samples: Samples, masses: Array, weights: Array, distinct: bool) -> Origin:
    """`masses` are in the source frame. A posterior that is stated to be `distinct` keeps only its marks."""
    c, own, injected = samples.columns, samples.own, samples.injection
    marks: list[str] = []
    signals: Signals = (REAL, REAL) if own else (None, _digest(injected) if injected else None)
    if own and (injection := own["settings"]["injection"]):
        # One source in one noise. With another band or network, either its distance or its SNR may differ.
        source = [injection["noise_seed"], *(f"{injected[name]:.9g}" for name in (*_INTRINSIC, *_EXTRINSIC))]
        marks = [_digest([*source, f"{injected[size]:.5g}"]) for size in ("luminosity_distance", "network_optimal_snr")]
        table = own["inputs"].get((injection["eos"] or {}).get("source"))
        marks.append(_digest([injection, own["settings"]["redshift"], table]))
        signals = (marks[0], None)
    if distinct:
        return Origin(tuple(marks))
    columns = {"chirp_mass_source": binary.chirp_mass(*masses)} | c
    if (detector := detector_masses(c)) is not None:
        columns["chirp_mass"] = binary.chirp_mass(*detector)
    time = float(np.median(c.get("geocent_time", 0)))
    has_time = time > _FIRST_GPS
    return Origin(tuple(marks), signals, time if has_time else np.nan, _summarize(columns, weights, has_time))


class Register:
    """The posteriors seen so far. Each has a row: its two signals as codes, its time, and its summary."""

    def __init__(self) -> None:
        self._marks: dict[Hashable, str] = {}
        self._names: list[str] = []
        self._rows = np.empty((0, 3 + 2 * len(_FLOORS)))
        self._codes: dict[str | None, float] = {None: np.nan}

    def enter(self, name: str, origin: Origin) -> str | None:
        """Returns the name of an earlier posterior of the same event, if there is one."""
        signals = [self._codes.setdefault(signal, len(self._codes)) for signal in origin.signals]
        row = np.r_[signals, origin.time, np.ravel(origin.summary)]
        same = [self._marks[mark] for mark in origin.marks if mark in self._marks]
        same += [self._names[i] for i in np.flatnonzero(_agree(self._rows, row))[:1]]
        self._rows = np.vstack([self._rows, row])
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
