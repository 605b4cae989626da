"""Posterior files as their programs write them, read as data: nothing in them is evaluated or unpickled.

HDF5 and JSON files are both trees of mappings, so one reader serves both. It finds the samples at:

    Bilby           posterior, with priors and injection_parameters beside it
    PyCBC           samples
    PESummary       LABEL/posterior_samples; before 0.5, posterior_samples/LABEL
    LALInference    lalinference/LABEL/posterior_samples
    GWTC-1          LABEL_posterior, with draws from the prior in LABEL_prior
    any other       the root
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from tidings import FORMAT_VERSION
from tidings.errors import TidingsError
from tidings.files import reading
from tidings.formats.samples import MAX_SAMPLES, NESTED_WEIGHTS, Aliases, Priors, Samples, gather
from tidings.formats.tables import MAX_BYTES, Table, plain, read_table, read_text

_MEND = "A CSV file with a named column for each parameter always serves."
_FLAT = re.compile(r"Uniform\(minimum=([-+.\deE]+), maximum=([-+.\deE]+)")
_FIXED = re.compile(r"DeltaFunction\(peak=([-+.\deE]+)")
_FEW_TIES = 0.01  # rounding makes so many of a nested run's likelihoods equal; resampling makes more


class Wanted(NamedTuple):
    """What to take from a file."""

    aliases: Aliases
    priors: tuple[str, ...] = ()  # those of the parameters whose names start so
    unnamed: Callable[[Table], Sequence[str]] = lambda table: ()  # names the columns of text with no header


def _text(value: Any) -> str:
    value = np.ravel(value)[0]
    return value.decode() if isinstance(value, bytes) else str(value)


def _at(node: Any, *keys: str) -> Any:
    """What lies at this path in a tree, or an empty mapping."""
    for key in keys:
        node = node[key] if isinstance(node, Mapping) and key in node else {}
    return {} if node is None else node


def _is_table(node: Any) -> bool:
    return bool(node.dtype.names if isinstance(node, h5py.Dataset) else isinstance(node, Mapping) and node)


def _priors(entries: Mapping[str, Any], wanted: Wanted) -> Priors:
    """From Bilby's JSON form of priors, or from the text of their definitions."""
    priors: Priors = {}
    for name in (name for name in entries if name.startswith(wanted.priors)):
        if isinstance(entry := entries[name], dict):
            kind, arguments = entry.get("__name__"), entry.get("kwargs", {})
            keys = {"Uniform": ("minimum", "maximum"), "DeltaFunction": ("peak",)}.get(str(kind), ())
            bounds = [arguments[key] for key in keys]
            name = f"constraint on {name}" if kind == "Constraint" else name
        else:
            text = _text(entry).rsplit("prior.", 1)[-1].removeprefix("analytical.")
            bounds = list(match.groups()) if (match := _FLAT.match(text) or _FIXED.search(text)) else []
        priors[name] = (float(bounds[0]), float(bounds[-1])) if bounds else None
    return priors


def _columns_of(path: Path, wanted: Wanted, node: Any, resampled: bool) -> Samples:
    """From an array of records, a matrix with its columns' names, or a mapping of columns."""
    rows = slice(MAX_SAMPLES + 1)
    if isinstance(node, h5py.Dataset):
        return gather(path, wanted.aliases, node.dtype.names or (), lambda name: node.fields(name)[rows], resampled)
    if "parameter_names" in node:
        names, matrix = [_text(name) for name in node["parameter_names"]], node["samples"]
        matrix = np.array(matrix, object) if isinstance(matrix, list) else matrix
        return gather(path, wanted.aliases, names, lambda name: matrix[rows, names.index(name)], resampled)
    return gather(path, wanted.aliases, list(node), lambda name: node[name][rows], resampled)


def _analyses(path: Path, file: Mapping[str, Any]) -> dict[str, Any]:
    """The samples of each analysis, in a file that labels them."""
    runs = _at(file, "lalinference")
    analyses = {name: runs[name]["posterior_samples"] for name in runs if "posterior_samples" in runs[name]}
    if runs and not analyses:
        raise TidingsError(f"{path} holds raw nested samples. Run lalinference_nest2pos on it first.")
    if any("cycle" in node.dtype.names for node in analyses.values()):
        raise TidingsError(f"{path} holds a raw chain with its burn-in. Run cbcBayesMCMC2pos on it first.")
    analyses |= {name: file[name] for name in file if name.endswith("_posterior")}
    analyses |= {name: node for name in file if (node := _at(file, name, "posterior_samples"))}
    if isinstance(file.get("posterior_samples"), h5py.Group):
        analyses |= dict(file["posterior_samples"].items())
    return {name: node for name, node in analyses.items() if _is_table(node)}


def _read_analysis(path: Path, wanted: Wanted, file: Any, analyses: dict[str, Any], label: str | None) -> Samples:
    """The one whose name is `label`, or else holds it."""
    partly = [name for name in analyses if plain(label or "") in plain(name)]
    matches = [name for name in partly if label and plain(name) in (plain(label), plain(f"{label}posterior"))] or partly
    if len(matches) != 1:
        raise TidingsError(f"{path} holds these analyses: {', '.join(analyses)}. Choose one with --label.")
    label = matches[0]
    samples = _columns_of(path, wanted, analyses[label], resampled=True)
    samples.label, samples.priors = label, _priors(_at(file, label, "priors", "analytic"), wanted)
    if not samples.priors and isinstance(file, h5py.File):
        draws = _at(file, label.removesuffix("_posterior") + "_prior") or _at(file, label, "priors", "samples")
        samples.prior_draws = _columns_of(path, wanted, draws, resampled=True).columns
    return samples


def _read_pycbc(path: Path, wanted: Wanted, file: h5py.File) -> Samples:
    resampled = _text(file.attrs.get("filetype", "")) == "posterior_file" or "posterior_only" in file.attrs
    samples = _columns_of(path, wanted, file["samples"], resampled)
    if any(values.ndim > 1 for values in samples.columns.values()):
        raise TidingsError(f"{path} holds raw chains. Run pycbc_inference_extract_samples on it first.")
    return samples


def _read_bilby(path: Path, wanted: Wanted, file: Any) -> Samples:
    """Bilby's result, of which ours is one; or bare columns."""
    table = next(filter(_is_table, [_at(file, "posterior", "content"), _at(file, "posterior")]), file)
    samples = _columns_of(path, wanted, table, resampled=False)
    if table is file and not samples.columns:
        raise samples.error(f"found no posterior samples in any layout that Tidings knows. {_MEND}")
    if isinstance(injected := file.get("injection_parameters"), Mapping):
        values = {name: np.asarray(injected[name]).tolist() for name in sorted(injected)}
        samples.injection = {name: float(value) for name, value in values.items() if isinstance(value, int | float)}
    if isinstance(own := _at(file, "meta_data", "tidings"), h5py.Group):
        if own["format_version"][()] > FORMAT_VERSION:
            raise TidingsError(f"{path} was written by a newer Tidings. Upgrade to read it.")
        samples.own = json.loads(_text(own["record"]))
    else:
        priors = _at(file, "priors")
        samples.priors = _priors(json.loads(_text(priors)) if isinstance(priors, h5py.Dataset) else priors, wanted)
    return samples


def _read_npz(path: Path, wanted: Wanted) -> Samples:
    with np.load(path, allow_pickle=False) as arrays:
        for member in arrays.zip.infolist():
            if member.file_size > MAX_BYTES:
                raise TidingsError(f"{path}: '{member.filename}' unpacks to more than 2 GiB. Thin it.")
        return gather(path, wanted.aliases, arrays.files, arrays.get, resampled=False)


def _read_table(path: Path, wanted: Wanted) -> Samples:
    table = read_table(path)
    header = table.header or list(wanted.unnamed(table))
    if not header:
        raise TidingsError(f"{path}: found no header with one name for each of its {table.width} columns. Add one.")
    samples = gather(path, wanted.aliases, header, lambda name: table.numbers(header.index(name)), resampled=False)
    samples.is_text = True
    samples.notes += [f"it has no header, and is read as {', '.join(header)}"] * (not table.header)
    # A nested sampler's raw points rise in likelihood. In any other order they may have been drawn by their weights.
    raw, likelihood = table.find(NESTED_WEIGHTS), table.find(["loglikelihood"])
    if raw is not None and likelihood is not None and header[raw] in samples.names:
        rises = np.diff(table.numbers(likelihood))
        if rises.min(initial=1) < 0 or np.mean(rises == 0) > _FEW_TIES:
            raise samples.error(
                f"does '{header[raw]}' still apply, or were these samples drawn by it? Name it log_weights, "
                "or remove it."
            )
    return samples


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """The tree of an HDF5 or JSON file, or none for any other. Within the block, damage is named as such."""
    if not path.is_file():
        raise TidingsError(f"{path}: no such file.")
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".pkl", ".pickle"}:
        raise TidingsError(f"{path}: a pickle can run code, so it is not read. Save the result as HDF5 or JSON.")
    with reading(path, _MEND):
        if h5py.is_hdf5(path) or path.suffix.lower() in (".h5", ".hdf", ".hdf5"):
            with h5py.File(path) as file:
                yield file
        else:
            yield json.loads(read_text(path)) if ".json" in suffixes else None


def has_labels(path: Path) -> bool:
    """Whether a label can choose an analysis in this file."""
    with _opened(path) as file:
        return file is not None and bool(_analyses(path, file))


def read_samples(path: Path, wanted: Wanted, label: str | None = None) -> Samples:
    """The wanted columns that the file has, all of one length. `label` chooses among several analyses."""
    with _opened(path) as file:
        if file is None:
            samples = (_read_npz if path.suffix.lower() == ".npz" else _read_table)(path, wanted)
        elif analyses := _analyses(path, file):
            samples = _read_analysis(path, wanted, file, analyses, label)
        elif isinstance(file.get("samples"), h5py.Group) and "posterior" not in file:
            samples = _read_pycbc(path, wanted, file)
        else:
            samples = _read_bilby(path, wanted, file)
    if label is not None and samples.label is None:
        raise TidingsError(f"{path} holds one analysis, with no label. Leave out --label.")
    if len(shapes := {values.shape for values in samples.columns.values()}) > 1 or any(len(s) != 1 for s in shapes):
        raise samples.error("its columns are not lists of one length.")
    return samples
