"""Writing a result: Bilby's own file, with a record of how it was made and the likelihood that exact evidence needs."""

import io
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import bilby
import h5py
import numpy as np

from tidings import FORMAT_VERSION, __version__
from tidings.files import atomic, sha256
from tidings.inference.likelihood import CompiledLikelihood
from tidings.inference.stored import StoredLikelihood
from tidings.samplers.prior import Prior
from tidings.settings import Run
from tidings.waveforms.lal import REFERENCE_FREQUENCY
from tidings.waveforms.parameters import COMPONENT_TIDES, TIDES

_LIBRARIES = ("bilby", "dynesty", "lalsuite", "numba", "numpy", "scipy")


def provenance(run: Run) -> dict[str, Any]:
    """All that decides a run's numbers."""
    return {
        "settings": run.model_dump(mode="json"),
        "inputs": {str(path): sha256(path) for path in run.input_files()},
        "versions": {"tidings": __version__} | {name: version(name) for name in _LIBRARIES},
    }


def conventions(run: Run, likelihood: CompiledLikelihood) -> dict[str, Any]:
    """The physical conventions that the run settled."""
    data = likelihood.data
    waveform = likelihood.grid.waveform
    own = waveform.guide._asdict()
    if waveform.is_emulated:
        own = {"eccentricity_frequency": own["eccentricity_frequency"], "reference_frequency": REFERENCE_FREQUENCY}
    return own | {
        "approximant": run.waveform.approximant,
        "physical_delta_lambda_tilde": likelihood.prior.has_conditional_delta,
        "band": [data.frequencies[0], data.frequencies[-1]],
        "duration": data.duration,
        "detectors": data.names,
        "calibration_marginalized": run.is_calibrated,
    }


def _tidal_prior(prior: Prior) -> dict[str, Any]:
    """What evidence from samples must divide out."""
    tides = {name: marginal for name, marginal in prior.marginals.items() if name in TIDES}
    cuts = {name: bounds for name, bounds in prior.constraints.items() if name in TIDES}
    if prior.has_conditional_delta:  # which keeps the prior on Λ̃ flat
        cuts = {name: bounds for name, bounds in cuts.items() if bounds != (0, np.inf)}
    if all(m.is_flat for m in tides.values()) and not cuts and len(tides) == 2 - prior.black_hole:
        if "lambda_tilde" in tides and tides["lambda_tilde"].low == 0:
            return {"kind": "flat-tilde", "most": [tides["lambda_tilde"].high] * 2}
        if all(name in COMPONENT_TIDES and marginal.low == 0 for name, marginal in tides.items()):
            return {"kind": "flat-components", "most": [prior.bounds(name)[1] for name in COMPONENT_TIDES]}
    return {"kind": "other"}


def write_result(
    result: bilby.result.Result, record: dict[str, Any], run: Run, likelihood: CompiledLikelihood, out: Path
) -> None:
    """As Bilby's own `save_to_file`, but through memory: the HDF5 library crashes on a full disk."""
    record, local = record | {"tidal_prior": _tidal_prior(likelihood.prior)}, likelihood.local
    ours: dict[str, Any] = {"format_version": FORMAT_VERSION, "record": json.dumps(record)}
    if run.has_compiled_likelihood:
        stored = StoredLikelihood(
            local.fine, likelihood.prior, local.exact.to_model_time(local.peak.point[None])[0], likelihood.data.epoch
        )
        ours["likelihood"] = stored.to_dict()
    result.label, result.outdir, result.meta_data = out.stem, ".", {"tidings": ours}
    content, names = io.BytesIO(), {"__module__": result.__module__, "__name__": type(result).__name__}
    with h5py.File(content, "w") as file:
        bilby.core.utils.recursively_save_dict_contents_to_group(file, "/", result._get_save_data_dictionary() | names)
    with atomic(out) as draft:
        draft.write_bytes(content.getbuffer())
