"""The solver beside LAL's, and inference beside GWXtreme's likelihood. Takes about 3 minutes."""

import tempfile
from pathlib import Path

import _lalsuite
import lalsimulation as lalsim
import numpy as np
import pandas as pd
from timing import best_of, data, peer, tidings

from tidings.constraints.observations import Observations
from tidings.eos.barotrope import solve, solve_table
from tidings.eos.parametric import PARAMETRIZATIONS
from tidings.eos.sources import load_family
from tidings.eos.units import MEV_PER_FM3
from tidings.evidence.posterior import read_event

MASSES = np.array([1.0, 1.2, 1.4, 1.6, 1.8])


def family(kind, member):
    return solve(kind, *PARAMETRIZATIONS[kind].matter(member), twins=False)


def inference(kind, folder):
    """Returns members of the posterior."""
    event = data("posteriors/GW170817_SourceProperties_low_spin.dat")
    options = ["--tidal-prior", "flat-components", "--redshift", 0.0099, "--out", folder]
    seconds, memory, summary = tidings("infer", event, "--family", kind, *options)
    print(f"infer, {kind}: {seconds:.0f} s, {memory:.0f} MB, {summary['effective_samples']:.0f} effective samples")
    print("  radii:", [star["median"] for stars in summary["radii"].values() for star in stars.values()])
    return pd.read_csv(folder / "samples.csv")[list(PARAMETRIZATIONS[kind].names)].to_numpy()


def solver(kind, members):
    theirs, curves = peer("legacy", "lal_families", kind, members.tolist(), MASSES.tolist())
    matter = [PARAMETRIZATIONS[kind].matter(member) for member in members]
    ours = best_of(lambda: [solve(kind, *table, twins=False) for table in matter]) / len(members)
    print(f"One {kind} family: {1e3 * ours:.2f} ms. LAL: {1e3 * theirs:.0f} ms, {theirs / ours:.0f} times as long.")
    families = [family(kind, member) for member in members]
    errors = 100 * np.abs(
        np.divide([[f.max_mass, *f.radius(MASSES), *f.deformability(MASSES)] for f in families], curves) - 1
    )
    for name, part in zip(("maximum mass", "radius", "Λ"), np.split(errors, [1, 1 + len(MASSES)], axis=1), strict=True):
        print(f"  {name} differs by {np.median(part):.2f} % at the median, {part.max():.2f} % at worst")


def tables():
    for name in ("APR4_EPP", "MS1_PP"):
        eos = lalsim.SimNeutronStarEOSByName(name)
        path = next(Path(_lalsuite.__path__[0]).glob(f"data/LALSimNeutronStarEOS_{name}.*"))
        table = load_family(str(path)).matter
        ours = best_of(lambda table=table: solve_table("", *table), 20)
        theirs = best_of(lambda eos=eos: lalsim.CreateSimNeutronStarFamily(eos, 1))
        print(f"The table {name}: {1e3 * ours:.2f} ms. LAL: {1e3 * theirs:.0f} ms, {theirs / ours:.0f} times as long.")


def likelihood(members):
    posterior = data("posteriors/lalinference_injection_posterior_samples.dat")
    observations = Observations([read_event(posterior)])
    ours = best_of(lambda: [observations.ln_likelihoods(family("spectral", x)) for x in members]) / len(members)
    theirs = peer("legacy", "gwxtreme_likelihood", str(posterior), members.tolist())
    print(
        f"One likelihood call: {1e3 * ours:.2f} ms. GWXtreme: {1e3 * theirs:.0f} ms, {theirs / ours:.0f} times as long."
    )


def ensemble(members, folder):
    (folder / "tables").mkdir()
    for i, member in enumerate(np.resize(members, (10_000, 4))):
        np.savetxt(
            folder / f"tables/{i}.dat", np.column_stack(PARAMETRIZATIONS["polytrope"].matter(member)) / MEV_PER_FM3
        )
    first, *_, last = sorted(data("pulsars").iterdir())  # not all: one pulsar has two analyses there
    pulsars = ["--nicer", first, "--nicer", last]
    seconds, memory, summary = tidings("weigh", folder / "tables", "GW170817", "GW190425", *pulsars, "--out", folder)
    print(f"10,000 tables, two events, two pulsars: {seconds:.0f} s, {memory:.0f} MB, {summary['skipped']} skipped")


if __name__ == "__main__":
    tables()
    with tempfile.TemporaryDirectory() as name:
        members = {kind: inference(kind, Path(name)) for kind in PARAMETRIZATIONS}
        for kind, drawn in members.items():
            solver(kind, drawn[:30])
        likelihood(members["spectral"][:30])
        ensemble(members["polytrope"], Path(name))
