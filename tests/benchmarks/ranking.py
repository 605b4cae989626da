"""Evidence, beside GWXtreme, and on large inputs. Takes about 4 minutes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_of, data, peer, tidings

from tidings.eos.sources import load_family
from tidings.evidence.identity import Origin
from tidings.evidence.posterior import read_event
from tidings.evidence.ranking import rank
from tidings.settings import PAPER_MODELS

POSTERIOR = data("posteriors/lalinference_injection_posterior_samples.dat")


def bootstrap(event, families):
    ours = best_of(lambda: rank([event], families, families[0], "paper"))
    trial = peer("legacy", "gwxtreme_trial", str(POSTERIOR))
    print(f"22 models, 10,000 trials: {ours:.2f} s. GWXtreme: {trial:.3f} s for one trial of one, scaled from 8.")
    print(f"  {trial * 22 * 10_000 / ours:.0f} times faster")


def stacks(event, families):
    event = replace(event, origin=Origin())  # or its copies would be known for one event
    for count in (100, 1000):
        events = (replace(event, name=str(i), lambda_tilde=event.lambda_tilde * (1 - i / 2e4)) for i in range(count))
        print(f"A stack of {count} events: {best_of(lambda e=events: rank(e, families[:2], families[0]), 1):.1f} s")


def commands(folder):
    (table,) = list(data("eos/lwp").iterdir())[:1]
    for _ in range(2):
        seconds, memory, _ = tidings("evidence", "GW170817", "--eos", table)
    print(f"One new table against GW170817, as a process: {seconds:.1f} s, {memory:.0f} MB")
    rng = np.random.default_rng(0)
    for rows in (10**5, 10**6):
        columns = {"m1_source": (1.4, 1.6), "m2_source": (1.2, 1.4), "lambda1": (0, 900), "lambda2": (0, 1500)}
        samples = {name: low + (high - low) * rng.beta(2, 3, rows) for name, (low, high) in columns.items()}
        pd.DataFrame(samples).to_csv(folder / "event.csv", index=False)
        seconds, memory, _ = tidings("evidence", folder / "event.csv", "--tidal-prior", "flat-components")
        print(f"23 models against {rows:,} samples, as a process: {seconds:.1f} s, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    event, families = read_event(POSTERIOR), [load_family(name) for name in PAPER_MODELS]
    bootstrap(event, families)
    with tempfile.TemporaryDirectory() as name:
        commands(Path(name))
    stacks(event, families)
