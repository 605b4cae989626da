"""Samples as named columns with weights, whatever file they came from."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tidings.arrays import Array
from tidings.errors import TidingsError
from tidings.formats.tables import bracketed, plain
from tidings.weights import effective_size

MAX_SAMPLES = 20_000_000  # 160 MB a column
FEWEST_SAMPLES = 100  # effective ones; fewer do not outline a density
WEIGHTS = {
    "weights": ("weight", "w", "wt", "wts", "wgt", "multiplicity", "sample_weight", "sample_weights",
                "importance_weight", "importance_weights"),
    "log_weights": ("log_weight", "logwt", "ln_weight", "ln_weights", "logw", "lnw", "lnwt", "log_wts"),
}  # fmt: skip
# What nested samplers call the weights of their raw points. Programs that resample those leave the column in.
NESTED_WEIGHTS = ("logw", "logwt")
# Such a column is a weight in some files. In others it is the density at samples that count equally.
_PROBABILITY = re.compile("p|posterior|(posterior)?(prob|probability|pdf)")
_WEIGHT_ROUNDING = 1e-3  # of the largest weight: how far weights and their printed logarithms may differ
Aliases = Mapping[str, tuple[str, ...]]  # for each column that is wanted, its other names
Priors = dict[str, tuple[float, float] | None]  # (low, high) of a prior that is flat or fixed; none for any other


@dataclass
class Samples:
    """The wanted columns of one analysis, and what its file records about it."""

    path: Path
    names: list[str]  # of all the columns that the file has
    columns: dict[str, Array] = field(default_factory=dict)  # under the caller's names
    written: dict[str, str] = field(default_factory=dict)  # the file's name for each of those, with any unit
    notes: list[str] = field(default_factory=list)  # for the user, on how it was read
    priors: Priors = field(default_factory=dict)
    prior_draws: dict[str, Array] = field(default_factory=dict)  # only where no priors are recorded
    own: dict[str, Any] | None = None  # the record of a run of ours
    label: str | None = None
    injection: dict[str, float] = field(default_factory=dict)  # as Bilby records it
    is_text: bool = False

    def error(self, message: str) -> TidingsError:
        return TidingsError(f"{self.path}: {message}")

    def weights(self) -> Array:
        """Each sample's weight, with a mean of 1. Unequal weights are noted."""
        c = self.columns
        with np.errstate(invalid="ignore"):
            given = [np.exp(c["log_weights"] - c["log_weights"].max(initial=-np.inf))] if "log_weights" in c else []
        given += [c["weights"]] if "weights" in c else []
        weights = given[-1] if given else np.ones(len(next(iter(c.values()))))
        if not (np.isfinite(weights).all() and weights.any() and weights.min() >= 0):
            raise TidingsError(f"{self.path} has no samples, or weights that are negative, NaN or all zero.")
        weights = weights / weights.max()
        if len(given) > 1 and not np.allclose(given[0], weights, atol=_WEIGHT_ROUNDING):
            raise self.error("its weights and their logarithms disagree. Remove one column.")
        if effective_size(weights) < FEWEST_SAMPLES:
            raise self.error(f"evidence needs at least {FEWEST_SAMPLES} effective samples.")
        self.notes += ["its samples are weighted"] * bool(np.ptp(weights))
        return weights / weights.mean()


def _require_clear_weights(samples: Samples) -> None:
    """No column that may be a weight goes unread, and none is read as linear if its unit says 'log'."""
    known = {plain(name) for aliases in WEIGHTS.values() for name in aliases}
    for name in samples.names:
        is_like = plain(name) in known or _PROBABILITY.fullmatch(plain(name)) or re.search("(?i)weight(?!ed)", name)
        if is_like and (name not in samples.written.values() or re.search("log|ln", bracketed(name))):
            raise samples.error(
                f"is '{name}' the samples' weight? Keep one column, named weights or log_weights, or none."
            )


def gather(path: Path, aliases: Aliases, names: Sequence[str], read: Callable[[str], Any], resampled: bool) -> Samples:
    """Of the columns with these `names`, read the weights and those in `aliases`. Case and punctuation are free.

    `resampled` samples count equally, whatever weights they had in the nested run that they were drawn from.
    """
    # LALInference's programs give only such samples, in every layout.
    resampled = resampled or {"logl", "logprior"} <= set(map(plain, names))
    stale = [name for name in names if resampled and plain(name) in NESTED_WEIGHTS]
    samples = Samples(path, [name for name in names if name not in stale])
    samples.notes += [f"its samples count equally: '{name}' is from before they were drawn" for name in stale]
    present = [(plain(name), name) for name in samples.names]
    for ours, theirs in {**aliases, **WEIGHTS}.items():
        found = [name for alias in map(plain, (ours, *theirs)) for key, name in present if key == alias]
        if not found:
            continue
        if len(rivals := [name for key, name in present if key == plain(found[0])]) > 1:
            raise samples.error(f"both '{rivals[0]}' and '{rivals[1]}' could be {ours}. Rename or remove one.")
        samples.written[ours], samples.columns[ours] = found[0], np.asarray(read(found[0]), float)
        if samples.columns[ours].size > MAX_SAMPLES:
            raise samples.error(f"a posterior may have up to {MAX_SAMPLES:,} samples. Thin it.")
    _require_clear_weights(samples)
    return samples
