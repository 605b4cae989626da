"""Strain files: GWF frames, GWOSC's or GWpy's HDF5, and text."""

import faulthandler
import importlib
import io
import multiprocessing
import re
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
import pandas as pd

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.files import reading
from tidings.formats.tables import read_table, read_text

_HEADER = 2000  # characters, within which GWOSC's header lies
_RATE_ROUNDING, _TIME_ROUNDING = 0.01, 0.2  # what printed times may be off by, in Hz and in samples
_LONGEST_SPAN = 4  # times the samples that a file has; its gaps are filled with NaN


@dataclass(frozen=True)
class Series:
    """Evenly spaced strain from the GPS time `start`, at `rate` samples a second. NaN marks a gap."""

    path: Path
    start: float
    rate: float
    values: Array
    site: str | None = None  # where the file names its detector

    @property
    def end(self) -> float:
        return self.start + len(self.values) / self.rate

    def index(self, time: float) -> int:
        return int(np.clip(round((time - self.start) * self.rate), 0, len(self.values)))

    def between(self, start: float, end: float) -> Self:
        first = self.index(start)
        return replace(self, start=self.start + first / self.rate, values=self.values[first : self.index(end)])

    def unbroken_around(self, time: float) -> Self:
        """The stretch without NaN that holds `time`."""
        if not self.start < time < self.end:
            raise TidingsError(f"{self.path} runs from GPS {self.start:.2f} to {self.end:.2f}, and lacks {time:.2f}.")
        gaps, at = np.flatnonzero(~np.isfinite(self.values)), self.index(time)
        first, last = gaps[gaps <= at].max(initial=-1) + 1, gaps[gaps > at].min(initial=len(self.values))
        if first > at:
            raise TidingsError(f"{self.path} has a gap (NaN) at the trigger, GPS {time:.2f}.")
        return self.between(self.start + first / self.rate, self.start + last / self.rate)


def _read_text(path: Path) -> Series:
    """GWOSC's one column under a header, or two columns of GPS time and strain."""
    text = read_text(path)
    rate = re.search(r"(\d+) samples per second", text[:_HEADER])
    start = re.search(r"starting GPS (\d+(?:\.\d+)?)", text[:_HEADER])
    if rate and start:
        values = pd.read_csv(io.BytesIO(text.encode()), comment="#", header=None, dtype=float)[0].to_numpy()
        site = re.search(r"strain for \S+ for ([A-Z]\d)\b", text[:_HEADER])
        return Series(path, float(start[1]), float(rate[1]), values, site and site[1])
    table = read_table(path)
    if table.width != 2:
        raise TidingsError(f"{path}: expected GWOSC's header, or two columns of GPS time and strain.")
    times, values = table.numbers(0), table.numbers(1, allow_missing=True)
    # Printed times are rounded, so the rate comes from the longest stretch without a gap.
    breaks = np.r_[0, np.flatnonzero(np.abs(np.diff(times) / np.median(np.diff(times)) - 1) > 0.5) + 1, len(times)]
    first, end = breaks[np.argmax(np.diff(breaks)) :][:2]
    found = (end - 1 - first) / (times[end - 1] - times[first])
    places = (times - times[0]) * round(found)
    is_even = abs(found - round(found)) < _RATE_ROUNDING and np.abs(places - places.round()).max() < _TIME_ROUNDING
    if not (is_even and (np.diff(places) > 0.5).all()):
        raise TidingsError(f"{path}: its times do not rise in steps of a whole number of samples per second.")
    if places[-1] > _LONGEST_SPAN * len(times):
        raise TidingsError(f"{path}: most of its span is gaps. Keep the stretch around the trigger.")
    filled = np.full(round(places[-1]) + 1, np.nan)
    filled[places.round().astype(int)] = values
    return Series(path, times[0], float(round(found)), filled)


def _series_of(path: Path, series: Any) -> Series:
    site = re.match(r"([A-Z]\d):", str(series.name))
    return Series(path, series.t0.value, series.sample_rate.value, np.asarray(series.value, float), site and site[1])


def _read_frame(path: Path, channel: str | None) -> Series:
    from gwpy.io.gwf import get_channel_names  # GWpy takes a second to import
    from gwpy.timeseries import TimeSeries

    names = list(get_channel_names(str(path)))
    matches = [name for name in names if (name == channel if channel else name.upper().endswith("STRAIN"))]
    if len(matches) != 1:
        raise TidingsError(f"{path}: set 'channel' to one of {', '.join(names[:20])}.")
    return _series_of(path, TimeSeries.read(str(path), matches[0]))


def _read_frame_apart(path: Path, channel: str | None) -> Series:
    """The frame library crashes on a damaged file, so it gets a process of its own."""
    importlib.import_module("gwpy.timeseries")  # once, for all those processes
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), faulthandler.disable) as pool:
        try:
            return pool.submit(_read_frame, path, channel).result()
        except BrokenProcessPool:
            raise TidingsError(f"{path}: the frame file is damaged or cut short. Copy it again.") from None


def _read_hdf5(path: Path, channel: str | None) -> Series:
    from gwpy.timeseries import TimeSeries

    with h5py.File(path) as file:
        from_gwosc = "strain/Strain" in file
    if from_gwosc and channel:
        raise TidingsError(f"{path} has no channels. Leave out 'channel'.")
    series = TimeSeries.read(path, format="hdf5.gwosc") if from_gwosc else TimeSeries.read(path, channel, format="hdf5")
    return _series_of(path, series)


def read_series(path: Path, channel: str | None) -> Series:
    if not path.is_file():
        raise TidingsError(f"{path}: no such strain file.")
    with reading(path, "Strain may be GWF, GWOSC's or GWpy's HDF5, or text."):
        if path.suffix.lower() == ".gwf":
            return _read_frame_apart(path, channel)
        if h5py.is_hdf5(path):
            return _read_hdf5(path, channel)
        if channel:
            raise TidingsError(f"{path} has no channels. Leave out 'channel'.")
        return _read_text(path)
