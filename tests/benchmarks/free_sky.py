"""Three detectors, aligned spins, tides and a free sky, beside cogwheel. Takes about 10 minutes."""

import tempfile
from pathlib import Path

import numpy as np
import yaml
from timing import peer, tidings

from tidings.detectors.observatory import interferometers

SOURCE = {
    "mass_1": 1.5, "mass_2": 1.3, "chi_1": 0.02, "chi_2": -0.01, "lambda_1": 200, "lambda_2": 500, "theta_jn": 0.6,
    "luminosity_distance": 120, "ra": 1.4, "dec": -0.3, "psi": 0.5, "geocent_time": 1126259462,
}  # fmt: skip
COGWHEEL_NAMES = ("m1", "m2", "s1z", "s2z", "l1", "l2", "iota", "d_luminosity", "ra", "dec", "psi", "tgps")
DETECTORS = ["H1", "L1", "V1"]


def main(folder):
    # As cogwheel's: isotropic spins of any size, and a band that ends at 1024 Hz.
    priors = dict.fromkeys(("chi_1", "chi_2"), "bilby.gw.prior.AlignedSpin(a_prior=Uniform(minimum=0, maximum=0.99))")
    settings = {"detectors": DETECTORS, "injection": SOURCE | {"noise_seed": 1}, "prior": "validation"}
    settings["waveform"] = {"approximant": "TaylorF2"}
    costs = {}
    for sampler in ("mcmc", "dynesty"):
        changes = {"priors": priors, "maximum_frequency": 1024, "sampler": sampler}
        (folder / "run.yaml").write_text(yaml.safe_dump(settings | changes))
        seconds, _, summary = tidings("sample", folder / "run.yaml", "--out", folder / f"{sampler}.hdf5")
        costs[sampler] = seconds / summary["effective_samples"]
        print(f"{sampler}: {seconds:.1f} s, {summary['effective_samples']} effective samples", flush=True)
    for name in DETECTORS:
        curve = interferometers(name)[0].power_spectral_density
        np.savetxt(folder / name, np.column_stack([curve.frequency_array, curve.asd_array]))
    source = dict(zip(COGWHEEL_NAMES, SOURCE.values(), strict=True)) | {"f_ref": 100}
    source |= dict.fromkeys(("s1x_n", "s1y_n", "s2x_n", "s2y_n", "phi_ref", "t_geocenter"), 0)
    seconds, effective, snr = peer("cogwheel", "cogwheel_run", source, [str(folder / name) for name in DETECTORS])
    print(f"cogwheel: {seconds:.0f} s, {effective:.0f} effective samples, SNR {snr:.1f}")
    for sampler, cost in costs.items():
        print(f"For each effective sample, {sampler} is {seconds / effective / cost:.0f} times faster.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
