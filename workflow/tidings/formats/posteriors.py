"""Posterior files as their programs write them, read as data: nothing in them is evaluated or unpickled."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tidings import FORMAT_VERSION
from tidings.arrays import Array
from tidings.errors import TidingsError, UnusedSettingError
from tidings.files import reading
from tidings.formats.tables import bracketed, plain, read_table, read_text

MAX_SAMPLES = 20_000_000
FEWEST_SAMPLES = 100
WEIGHTS = {
    "weights": ("weight", "w", "wt", "wts", "wgt", "multiplicity", "sample_weight", "sample_weights",
                "importance_weight", "importance_weights"),
    "log_weights": ("log_weight", "logwt", "ln_weight", "ln_weights", "logw", "lnw", "lnwt", "log_wts"),
}  # fmt: skip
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
    "delta_lambda_tilde": ("dlambdat", "dlam_tilde", "delta_lambda"),
    "redshift": ("z",),
    "luminosity_distance": ("luminosity_distance_Mpc", "distance", "dist", "distMpc"),
    "log_distance": (),
    "geocent_time": ("time", "tc", "geocenter_time"),
} | WEIGHTS
# What nested samplers call the weights of their raw points. Programs that resample those leave the column in.
_NESTED_WEIGHTS = ("logw", "logwt")
_MEND = "A CSV file with a named column for each parameter always serves."
Aliases = Mapping[str, tuple[str, ...]]
Unnamed = Callable[[list[Array]], Sequence[str]]
_FLAT = re.compile(r"\bUniform\(minimum=([-+.\deE]+), maximum=([-+.\deE]+)")


@dataclass
class Samples:
    columns: dict[str, Array]  # under Bilby's names
    names: list[str]  # all that the file has
    # The recorded priors on tides: (low, high) if flat or fixed, else none. Empty if the file records none.
    priors: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    own: dict[str, Any] | None = None  # the record of a run of ours
    label: str | None = None
    injection: dict[str, float] = field(default_factory=dict)  # as Bilby records it
    notes: list[str] = field(default_factory=list)


def weights_from(path: Path, columns: Mapping[str, Array], count: int) -> Array:
    """With a mean of 1."""
    with np.errstate(invalid="ignore"):
        given = [np.exp(columns["log_weights"] - columns["log_weights"].max())] if "log_weights" in columns else []
    given += [columns["weights"]] if "weights" in columns else []
    weights = given[-1] if given else np.ones(count)
    if not (count and np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise TidingsError(f"{path} has no samples, or weights that are negative, NaN or all zero.")
    weights = weights / weights.max()
    if len(given) > 1 and not np.allclose(given[0], weights, atol=1e-3):
        raise TidingsError(f"{path} has weights and their logarithms, and the two disagree. Remove one column.")
    if weights.sum() ** 2 < FEWEST_SAMPLES * np.sum(weights**2):
        raise TidingsError(f"{path}: evidence needs at least {FEWEST_SAMPLES} effective samples.")
    return weights / weights.mean()


def _require_clear_weights(path: Path, names: list[str], used: list[str]) -> None:
    """No column that may be a weight goes unread, and none is read as linear if its unit says 'log'."""
    like_weights = {plain(name) for aliases in WEIGHTS.values() for name in aliases} | {"prob", "probability", "pdf"}
    for name in names:
        may_be_weight = plain(name) in like_weights or re.search("weight(?!ed)", name.lower())
        if may_be_weight and (name not in used or re.search("log|ln", bracketed(name))):
            raise TidingsError(
                f"{path}: is '{name}' the samples' weight? Keep one column, named weights or log_weights, or none."
            )


def _gather(
    path: Path, names: Iterable[str], read: Callable[[str], Any], aliases: Aliases = ALIASES, resampled: bool = False
) -> Samples:
    """`resampled` samples count equally, whatever weights they had in the nested run that they were drawn from."""
    names = list(names)
    # LALInference's programs give only such samples, in every layout.
    resampled = resampled or {"logl", "logprior"} <= set(map(plain, names))
    stale = [name for name in names if resampled and plain(name) in _NESTED_WEIGHTS]
    names = [name for name in names if name not in stale]
    present: dict[str, list[str]] = {}
    for name in names:
        present.setdefault(plain(name), []).append(name)
    columns, used = {}, []
    for ours, theirs in aliases.items():
        found = next((present[plain(name)] for name in (ours, *theirs) if plain(name) in present), None)
        if found is None:
            continue
        if len(found) > 1:
            raise TidingsError(f"{path}: both '{found[0]}' and '{found[1]}' could be {ours}. Rename or remove one.")
        values = read(found[0])
        used += found
        if np.size(values) > MAX_SAMPLES:
            raise TidingsError(f"{path}: a posterior may have up to {MAX_SAMPLES:,} samples. Thin it.")
        columns[ours] = np.asarray(values, float)
        if ours == "luminosity_distance" and (unit := re.search(r"[(\[]\s*([kg]?)pc", found[0].lower())):
            columns[ours] = columns[ours] * {"": 1e-6, "k": 1e-3, "g": 1e3}[unit[1]]
    _require_clear_weights(path, names, used)
    return Samples(
        columns, names, notes=[f"its samples count equally: '{name}' is from before they were drawn" for name in stale]
    )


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


def _columns_of(path: Path, node: h5py.Group | h5py.Dataset, aliases: Aliases, resampled: bool = True) -> Samples:
    gather = partial(_gather, path, aliases=aliases, resampled=resampled)
    if isinstance(node, h5py.Dataset):
        return gather(node.dtype.names or (), lambda name: node.fields(name)[: MAX_SAMPLES + 1])
    if "parameter_names" in node:  # PESummary's first layout
        names = [name.decode() for name in node["parameter_names"][()]]
        return gather(names, lambda name: node["samples"][: MAX_SAMPLES + 1, names.index(name)])
    return gather(node, lambda name: node[name][: MAX_SAMPLES + 1])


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


def _numbers(entries: Mapping[str, Any]) -> dict[str, float]:
    return {name: float(value) for name, value in sorted(entries.items()) if isinstance(value, int | float)}


def _text(dataset: h5py.Dataset) -> str:
    value = np.ravel(dataset[()])[0]
    return value.decode() if isinstance(value, bytes) else str(value)


def _read_hdf5(path: Path, label: str | None, aliases: Aliases) -> Samples:
    with h5py.File(path) as file:
        if "posterior" in file:  # Bilby
            samples = _columns_of(path, file["posterior"], aliases, resampled=False)
            if isinstance(injected := file.get("injection_parameters"), h5py.Group):
                samples.injection = _numbers({name: np.asarray(node).tolist() for name, node in injected.items()})
            if "meta_data/tidings" in file:
                if file["meta_data/tidings/format_version"][()] > FORMAT_VERSION:
                    raise TidingsError(f"{path} was written by a newer Tidings. Upgrade to read it.")
                samples.own = json.loads(_text(file["meta_data/tidings/record"]))
            elif isinstance(file.get("priors"), h5py.Dataset):
                samples.priors = _bilby_priors(json.loads(_text(file["priors"])))
            return samples
        if isinstance(file.get("samples"), h5py.Group):  # PyCBC
            kind = np.asarray(file.attrs.get("filetype", "")).astype(str)
            samples = _columns_of(
                path, file["samples"], aliases, kind == "posterior_file" or "posterior_only" in file.attrs
            )
            if any(values.ndim > 1 for values in samples.columns.values()):
                raise TidingsError(f"{path} holds raw chains. Run pycbc_inference_extract_samples on it first.")
            return samples
        runs = file.get("lalinference", {})
        analyses = {name: runs[name]["posterior_samples"] for name in runs if "posterior_samples" in runs[name]}
        if runs and not analyses:
            raise TidingsError(f"{path} holds raw nested samples. Run lalinference_nest2pos on it first.")
        if any("cycle" in node.dtype.names for node in analyses.values()):
            raise TidingsError(f"{path} holds a raw chain with its burn-in. Run cbcBayesMCMC2pos on it first.")
        analyses |= {name: node for name, node in file.items() if name.endswith("_posterior")}  # GWTC-1
        groups = {name: node for name, node in file.items() if isinstance(node, h5py.Group)}
        analyses |= {name: node["posterior_samples"] for name, node in groups.items() if "posterior_samples" in node}
        if isinstance(file.get("posterior_samples"), h5py.Group):  # PESummary before 0.5
            analyses |= dict(file["posterior_samples"].items())
        if not analyses and not groups and (samples := _columns_of(path, file, aliases, resampled=False)).columns:
            return samples
        chosen = _choose(path, list(analyses), label)
        samples = _columns_of(path, analyses[chosen], aliases)
        samples.label = chosen
        analytic = file.get(f"{chosen}/priors/analytic", {})
        samples.priors = _bilby_priors({name: _text(analytic[name]) for name in analytic if "lambda" in name})
        draws = file.get(chosen.removesuffix("_posterior") + "_prior") or file.get(f"{chosen}/priors/samples")
        if not samples.priors and draws is not None:
            samples.priors = _priors_from_draws(_columns_of(path, draws, aliases))
        return samples


def _read_json(path: Path, label: str | None, aliases: Aliases) -> Samples:
    content = json.loads(read_text(path))
    analyses = {name: node for name, node in content.items() if isinstance(node, dict) and "posterior_samples" in node}
    if analyses:  # PESummary
        chosen = _choose(path, list(analyses), label)
        table = analyses[chosen]["posterior_samples"]
        names = table["parameter_names"]
        samples = _gather(path, names, lambda name: [row[names.index(name)] for row in table["samples"]], aliases, True)
        samples.label, priors = chosen, analyses[chosen].get("priors", {}).get("analytic", {})
    else:
        table = content.get("posterior", content)
        table, priors = table.get("content", table), content.get("priors") or {}
        samples = _gather(path, table, table.get, aliases)
        samples.injection = _numbers(content.get("injection_parameters") or {})
    samples.priors = _bilby_priors(priors)
    return samples


def _read_npz(path: Path, aliases: Aliases) -> Samples:
    with np.load(path, allow_pickle=False) as arrays:
        for member in arrays.zip.infolist():
            if member.file_size > 2**31:
                raise TidingsError(f"{path}: '{member.filename}' unpacks to more than 2 GiB. Thin it.")
        return _gather(path, arrays.files, lambda name: arrays[name], aliases)


def _read_columns(path: Path, aliases: Aliases, unnamed: Unnamed | None) -> Samples:
    table = read_table(path)
    header = table.header or list(unnamed([table.numbers(i) for i in range(table.width)]) if unnamed else ())
    if not header:
        raise TidingsError(f"{path}: found no header with one name for each of its {table.width} columns. Add one.")
    samples = _gather(path, header, lambda name: table.numbers(header.index(name)), aliases)
    samples.notes += [f"it has no header, and is read as {', '.join(header)}"] * (not table.header)
    # A nested sampler's raw points rise in likelihood. In any other order they may have been drawn by their weights.
    raw, likelihood = table.find(_NESTED_WEIGHTS), table.find(["loglikelihood"])
    if raw is not None and likelihood is not None and header[raw] in samples.names:
        rises = np.diff(table.numbers(likelihood))
        if rises.min(initial=1) < 0 or np.mean(rises == 0) > 0.01:
            raise TidingsError(
                f"{path}: does '{header[raw]}' still apply, or were these samples drawn by it? Name it log_weights, "
                "or remove it."
            )
    names = set(map(plain, table.header))
    # LALInference has these columns only from --tidalT, under which it samples them with flat priors.
    if {"lambdat", "dlambdat", "logl", "logprior"} <= names and "lambda1" not in names:
        samples.priors = {"lambda_tilde": (0.0, np.inf), "delta_lambda_tilde": (-np.inf, np.inf)}
    return samples


def read_samples(
    path: Path, label: str | None = None, aliases: Aliases = ALIASES, unnamed: Unnamed | None = None
) -> Samples:
    """`aliases` names other columns than a binary's, and `unnamed` those of a text file without a header."""
    if not path.is_file():
        raise TidingsError(f"{path}: no such file.")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".pkl", ".pickle"}:
        raise TidingsError(f"{path}: a pickle can run code, so it is not read. Save the result as HDF5 or JSON.")
    with reading(path, _MEND):
        if h5py.is_hdf5(path) or path.suffix.lower() in (".h5", ".hdf", ".hdf5"):
            samples = _read_hdf5(path, label, aliases)
        elif ".json" in suffixes:
            samples = _read_json(path, label, aliases)
        else:
            samples = _read_npz(path, aliases) if ".npz" in suffixes else _read_columns(path, aliases, unnamed)
    if label is not None and samples.label is None:
        raise UnusedSettingError(f"{path} holds one analysis, with no label. Leave out --label.")
    return samples
