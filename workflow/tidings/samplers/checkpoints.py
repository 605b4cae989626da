"""Samplers advance in chunks. Each is seeded by its number, so a resumed run repeats an uninterrupted one."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from tidings.arrays import Array
from tidings.files import DAMAGE, atomic
from tidings.progress import Progress, log
from tidings.samplers.space import Walkers

State = dict[str, Array]


@dataclass(frozen=True)
class Draws:
    """What a sampler returns."""

    walkers: Walkers  # independent posterior samples
    diagnostics: dict[str, float]
    ln_evidence: float = np.nan  # before the normalization of the prior's constraints
    ln_evidence_error: float = np.nan


class Sampler(Protocol):
    def start(self, rng: np.random.Generator) -> State: ...

    def advance(self, state: State, rng: np.random.Generator) -> State:
        """The next state, with `done` set when it is the last. The given state is left as it is."""

    def progress(self, state: State) -> str: ...

    def finish(self, state: State, rng: np.random.Generator) -> Draws: ...


@dataclass(frozen=True)
class Checkpoint:
    """The caller puts all that the run depends on into the name, so another run's state is never found."""

    path: Path
    seconds: float

    def load(self) -> State | None:
        if not self.path.is_file():
            return None
        try:
            with np.load(self.path) as stored:
                return dict(stored)
        except DAMAGE as error:
            log.warning("The checkpoint %s is damaged (%s): starting afresh", self.path, error)
            return None

    def save(self, state: State) -> None:
        with atomic(self.path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **state)


def run_in_chunks(sampler: Sampler, seed: tuple[int, ...], checkpoint: Checkpoint | None = None) -> Draws:
    def rng(chunk: int) -> np.random.Generator:
        return np.random.default_rng([*seed, chunk])

    state = checkpoint.load() if checkpoint else None
    if state is None:
        state = sampler.start(rng(0)) | {"chunk": np.array(0), "done": np.array(False)}
    else:
        log.info("Resuming from chunk %d", state["chunk"])
    saved, progress = time.monotonic(), Progress()
    try:
        while not state["done"]:
            chunk = int(state["chunk"]) + 1
            state = state | sampler.advance(state, rng(chunk)) | {"chunk": np.array(chunk)}
            progress(sampler.progress(state))
            # The last state is saved too, or an interruption of what follows would lose it.
            if checkpoint and (state["done"] or time.monotonic() - saved >= checkpoint.seconds):
                checkpoint.save(state)
                saved = time.monotonic()
    except KeyboardInterrupt, SystemExit:
        if checkpoint:
            checkpoint.save(state)
        raise
    return sampler.finish(state, rng(int(state["chunk"]) + 1))
