"""Posterior files as their programs write them, read as data: nothing in them is evaluated or unpickled."""

import json
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tidings import FORMAT_VERSION
from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.tables import plain, read_table, read_text

MAX_SAMPLES = 20_000_000
# Bilby's name first; then PESummary's, LALInference's, GWTC-1's, PyCBC's and GWXtreme's. Case and punctuation are free.
ALIASES = {
    "mass_1": ("m1", "m1_detector_frame_Msun", "m1_detector_frame", "mass_1_detector", "m1_det"),
    "mass_2": ("m2", "m2_detector_frame_Msun", "m2_detector_frame", "mass_2_detector", "m2_det"),
    "mass_1_source": ("m1_source", "m1_source_frame_Msun", "m1_source_frame", "srcmass1", "m1_src"),
    "mass_2_source": ("m2_source", "m2_source_frame_Msun", "m2_source_frame", "srcmass2", "m2_src"),
    "chirp_mass": ("mc", "mchirp"),
    "chirp_mass_source": ("mc_source", "srcmchirp", "mchirp_source"),
    "mass_ratio": ("q",),
    "symmetric_mass_ratio": ("eta",),
    "lambda_1": ("Λ1",),
    "lambda_2": ("Λ2",),
    "lambda_tilde": ("lambdat", "lam_tilde", "lambdaT"),
    "redshift": ("z",),
    "luminosity_distance": ("luminosity_distance_Mpc", "distance", "dist", "distMpc"),
    "log_distance": (),
    "weights": ("weight", "w", "sample_weight", "sample_weights", "importance_weight", "importance_weights"),
    "log_weights": ("log_weight", "logwt", "ln_weight", "ln_weights", "logw"),
}
_MEND = "A CSV file with a named column for each parameter always serves."
Aliases = Mapping[str, tuple[str, ...]]
_FLAT = re.compile(r"\bUniform\(minimum=([-+.\deE]+), maximum=([-+.\deE]+)")


@dataclass
class Samples:
    columns: dict[str, Array]  # under Bilby's names
    names: list[str]  # all that the file has
    # The recorded priors on tides: (low, high) if flat or fixed, else none. Empty if the file records none.
    priors: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    own: dict[str, Any] | None = None  # the record of a run of ours
    label: str | None = None


def _gather(path: Path, names: Iterable[str], read: Callable[[str], Any], aliases: Aliases = ALIASES) -> Samples:
    names = list(names)
    present: dict[str, list[str]] = {}
    for name in names:
        present.setdefault(plain(name), []).append(name)
    columns = {}
    for ours, theirs in aliases.items():
        found = next((present[plain(name)] for name in (ours, *theirs) if plain(name) in present), None)
        if found is None:
            continue
        if len(found) > 1:
            raise TidingsError(f"{path}: both '{found[0]}' and '{found[1]}' could be {ours}. Rename or remove one.")
        values = read(found[0])
        if np.size(values) > MAX_SAMPLES:
            raise TidingsError(f"{path}: a posterior may have up to {MAX_SAMPLES:,} samples. Thin it.")
        columns[ours] = np.asarray(values, float)
        if ours == "luminosity_distance" and (unit := re.search(r"[(\[]\s*([kg]?)pc", found[0].lower())):
            columns[ours] = columns[ours] * {"": 1e-6, "k": 1e-3, "g": 1e3}[unit[1]]
    if not columns.keys() & {"weights", "log_weights"} and (
        unread := [name for name in names if re.search("weight(?!ed)", name.lower())]
    ):
        raise TidingsError(
            f"{path}: is '{unread[0]}' the samples' weight? Name it weights or log_weights, or remove it."
        )
    return Samples(columns, names)


def _bilby_priors(entries: Mapping[str, Any]) -> dict[str, tuple[float, float] | None]:
    """From Bilby's JSON form of priors, or from the text of their definitions."""
    priors: dict[str, tuple[float, float] | None] = {}
    for name, entry in entries.items():
        if not name.startswith(("lambda_", "delta_lambda", "eos_")):
            continue
        priors[name] = None
        if isinstance(entry, dict):
            kind, arguments = entry.get("__name__"), entry.get("kwargs", {})
            if kind == "Uniform":
                priors[name] = (float(arguments["minimum"]), float(arguments["maximum"]))
            elif kind == "DeltaFunction":
                priors[name] = (float(arguments["peak"]),) * 2
            elif kind == "Constraint":
                priors[f"constraint on {name}"] = priors.pop(name)
        elif flat := _FLAT.match(str(entry).rsplit("prior.", 1)[-1].removeprefix("analytical.")):
            priors[name] = (float(flat[1]), float(flat[2]))
        elif fixed := re.search(r"DeltaFunction\(peak=([-+.\deE]+)", str(entry)):
            priors[name] = (float(fixed[1]),) * 2
    return priors


def _priors_from_draws(draws: Samples) -> dict[str, tuple[float, float] | None]:
    """Flat priors on Λ1 and Λ2, if draws from the prior show them to be."""
    priors: dict[str, tuple[float, float] | None] = {}
    for name in ("lambda_1", "lambda_2"):
        values = np.sort(draws.columns.get(name, np.zeros(1)))
        if len(values) < 500 or values[-1] <= 0:
            return {}
        high = float(f"{values[-1] * (1 + 2 / len(values)):.2g}")
        # Prior draws come from a chain, so the test of uniformity is a lenient one.
        flat = np.abs(values / high - np.linspace(0, 1, len(values))).max() < 3 / np.sqrt(len(values))
        priors[name] = (0.0, max(high, values[-1])) if flat else None
    return priors


def _columns_of(path: Path, node: h5py.Group | h5py.Dataset) -> Samples:
    if isinstance(node, h5py.Dataset):
        return _gather(path, node.dtype.names or (), lambda name: node.fields(name)[: MAX_SAMPLES + 1])
    if "parameter_names" in node:  # PESummary's first layout
        names = [name.decode() for name in node["parameter_names"][()]]
        return _gather(path, names, lambda name: node["samples"][: MAX_SAMPLES + 1, names.index(name)])
    return _gather(path, node, lambda name: node[name][: MAX_SAMPLES + 1])


def _choose(path: Path, labels: list[str], label: str | None) -> str:
    if not labels:
        raise TidingsError(f"{path}: found no posterior samples in any layout that Tidings knows. {_MEND}")
    matches = [name for name in labels if label is None or plain(label) in plain(name)]
    matches = [
        name for name in matches if label and plain(name) in (plain(label), plain(f"{label}posterior"))
    ] or matches
    if len(matches) != 1:
        raise TidingsError(f"{path} holds these analyses: {', '.join(labels)}. Choose one with --label.")
    return matches[0]


def _text(dataset: h5py.Dataset) -> str:
    value = np.ravel(dataset[()])[0]
    return value.decode() if isinstance(value, bytes) else str(value)


def _read_hdf5(path: Path, label: str | None) -> Samples:
    with h5py.File(path) as file:
        if "posterior" in file:  # Bilby
            samples = _columns_of(path, file["posterior"])
            if "meta_data/tidings" in file:
                if file["meta_data/tidings/format_version"][()] > FORMAT_VERSION:
                    raise TidingsError(f"{path} was written by a newer Tidings. Upgrade to read it.")
                samples.own = json.loads(_text(file["meta_data/tidings/record"]))
            elif isinstance(file.get("priors"), h5py.Dataset):
                samples.priors = _bilby_priors(json.loads(_text(file["priors"])))
            return samples
        if isinstance(file.get("samples"), h5py.Group):  # PyCBC
            samples = _columns_of(path, file["samples"])
            if any(values.ndim > 1 for values in samples.columns.values()):
                raise TidingsError(f"{path} holds raw chains. Run pycbc_inference_extract_samples on it first.")
            return samples
        runs = file.get("lalinference", {})
        analyses = {name: runs[name]["posterior_samples"] for name in runs if "posterior_samples" in runs[name]}
        if analyses and "temperature" in (first := next(iter(analyses.values()))).dtype.names + tuple(first.attrs):
            raise TidingsError(f"{path} holds a raw chain with its burn-in. Run cbcBayesMCMC2pos on it first.")
        analyses |= {name: node for name, node in file.items() if name.endswith("_posterior")}  # GWTC-1
        groups = {name: node for name, node in file.items() if isinstance(node, h5py.Group)}
        analyses |= {name: node["posterior_samples"] for name, node in groups.items() if "posterior_samples" in node}
        if isinstance(file.get("posterior_samples"), h5py.Group):  # PESummary before 0.5
            analyses |= dict(file["posterior_samples"].items())
        if not analyses and not groups and (samples := _columns_of(path, file)).columns:
            return samples
        chosen = _choose(path, list(analyses), label)
        samples = _columns_of(path, analyses[chosen])
        samples.label = chosen
        analytic = file.get(f"{chosen}/priors/analytic", {})
        samples.priors = _bilby_priors({name: _text(analytic[name]) for name in analytic if "lambda" in name})
        draws = file.get(chosen.removesuffix("_posterior") + "_prior") or file.get(f"{chosen}/priors/samples")
        if not samples.priors and draws is not None:
            samples.priors = _priors_from_draws(_columns_of(path, draws))
        return samples


def _read_json(path: Path, label: str | None) -> Samples:
    content = json.loads(read_text(path))
    analyses = {name: node for name, node in content.items() if isinstance(node, dict) and "posterior_samples" in node}
    if analyses:  # PESummary
        chosen = _choose(path, list(analyses), label)
        table = analyses[chosen]["posterior_samples"]
        names = table["parameter_names"]
        samples = _gather(path, names, lambda name: [row[names.index(name)] for row in table["samples"]])
        samples.label, priors = chosen, analyses[chosen].get("priors", {}).get("analytic", {})
    else:
        table = content.get("posterior", content)
        table, priors = table.get("content", table), content.get("priors") or {}
        samples = _gather(path, table, table.get)
    samples.priors = _bilby_priors(priors)
    return samples


def _read_npz(path: Path, aliases: Aliases) -> Samples:
    with np.load(path, allow_pickle=False) as arrays:
        for member in arrays.zip.infolist():
            if member.file_size > 2**31:
                raise TidingsError(f"{path}: '{member.filename}' unpacks to more than 2 GiB. Thin it.")
        return _gather(path, arrays.files, lambda name: arrays[name], aliases)


def _read_columns(path: Path, aliases: Aliases) -> Samples:
    table = read_table(path)
    if not table.header:
        raise TidingsError(f"{path}: found no header with one name for each of its {table.width} columns. Add one.")
    samples = _gather(path, table.header, lambda name: table.numbers(table.header.index(name)), aliases)
    names = set(map(plain, table.header))
    # LALInference has these columns only from --tidalT, under which it samples them with flat priors.
    if {"lambdat", "dlambdat", "logl", "logprior"} <= names and "lambda1" not in names:
        samples.priors = {"lambda_tilde": (0.0, np.inf), "delta_lambda_tilde": (-np.inf, np.inf)}
    return samples


def read_samples(path: Path, label: str | None = None, aliases: Aliases = ALIASES) -> Samples:
    """`aliases` names other columns than a binary's, for npz and text files."""
    if not path.is_file():
        raise TidingsError(f"{path}: no such file.")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    try:
        if h5py.is_hdf5(path) or path.suffix.lower() in (".h5", ".hdf", ".hdf5"):
            return _read_hdf5(path, label)
        if suffixes & {".pkl", ".pickle"}:
            raise TidingsError(f"{path}: a pickle can run code, so it is not read. Save the result as HDF5 or JSON.")
        if ".json" in suffixes:
            return _read_json(path, label)
        return _read_npz(path, aliases) if ".npz" in suffixes else _read_columns(path, aliases)
    except (
        OSError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        EOFError,
        zipfile.BadZipFile,
    ) as error:
        raise TidingsError(
            f"{path}: the file is damaged, or not in a layout that Tidings knows ({error}). {_MEND}"
        ) from error
