"""Detectors and their noise curves, from Bilby or from the user's files."""

from dataclasses import dataclass
from pathlib import Path

import bilby
import lal
import numpy as np

from tidings.arrays import Array
from tidings.constants import LIGHT_SPEED
from tidings.detectors.network import Network
from tidings.errors import TidingsError
from tidings.formats.tables import read_table
from tidings.settings import Detector

_BILBY = Path(bilby.gw.detector.__file__).parent
_PLACES = {"H1": "HANFORD", "L1": "LIVINGSTON", "V1": "VIRGO"}  # as GWTC-1's files title their columns


@dataclass(frozen=True)
class NoiseCurve:
    name: str
    frequencies: Array
    psd: Array

    def at(self, frequencies: Array) -> Array:
        if frequencies[0] < self.frequencies[0] or frequencies[-1] > self.frequencies[-1]:
            raise TidingsError(
                f"{self.name} covers {self.frequencies[0]:g} to {self.frequencies[-1]:g} Hz, but the band is "
                f"{frequencies[0]:g} to {frequencies[-1]:g} Hz. Change minimum_frequency or maximum_frequency."
            )
        return np.interp(frequencies, self.frequencies, self.psd)


def read_noise_curve(detector: Detector, site: str) -> NoiseCurve | None:
    """The detector's `asd` or `psd`: a file, or the name of one of Bilby's curves."""
    name = detector.asd or detector.psd
    if name is None:
        return None
    shipped = {path.name.lower(): path for path in (_BILBY / "noise_curves").glob("*.txt")}
    path = Path(name) if Path(name).is_file() else shipped.get(name.lower())
    if path is None:
        raise TidingsError(f"{name}: no such file, and Bilby has no noise curve of this name.")
    table = read_table(path)
    names = (site, _PLACES.get(site, site))
    named = (i for i, title in enumerate(table.header) if any(n in title.upper() for n in names))
    column = 1 if table.width == 2 else next(named, None)
    if column is None:
        raise TidingsError(f"{name}: expected two columns (frequency, noise), or a header that names {site}.")
    order = np.argsort(table.numbers(0))
    frequencies, values = table.numbers(0)[order], table.numbers(column)[order]
    frequencies, values = frequencies[values > 0], values[values > 0]
    # Any detector's ASD lies far above 1e-30, and its PSD far below.
    if not len(values) or (values.min() > 1e-30) != bool(detector.asd):
        given, other = ("asd", "psd") if detector.asd else ("psd", "asd")
        raise TidingsError(f"{name}: these values cannot be a detector's {given.upper()}. Is the file its {other}?")
    return NoiseCurve(name, frequencies, values**2 if detector.asd else values)


def interferometers(name: str) -> list[bilby.gw.detector.Interferometer]:
    """Bilby's interferometers at one site: three for the Einstein Telescope."""
    known = sorted(path.stem for path in (_BILBY / "detectors").glob("*.interferometer"))
    if name not in known:
        raise TidingsError(f"Bilby knows no detector '{name}'. Choose from {', '.join(known)}.")
    return list(bilby.gw.detector.InterferometerList([name]))


def build_network(instruments: list[bilby.gw.detector.Interferometer], epoch: float) -> Network:
    return Network(
        np.array([instrument.detector_tensor for instrument in instruments]),
        np.array([instrument.vertex for instrument in instruments]) / LIGHT_SPEED,
        lal.GreenwichMeanSiderealTime(epoch) % (2 * np.pi),
    )


def observatory(detectors: dict[str, Detector], epoch: float) -> tuple[tuple[str, ...], Network, list[NoiseCurve]]:
    """Names, geometry and noise for a simulation. A detector with no curve of its own has Bilby's default."""
    instruments, curves = [], []
    for site, detector in detectors.items():
        given = read_noise_curve(detector, site)
        for instrument in interferometers(site):
            default = instrument.power_spectral_density
            instruments.append(instrument)
            curves.append(given or NoiseCurve(f"{site}'s noise curve", default.frequency_array, default.psd_array))
    return tuple(instrument.name for instrument in instruments), build_network(instruments, epoch), curves
