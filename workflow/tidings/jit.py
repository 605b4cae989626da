"""Numba, set up once for the whole library."""

import hashlib
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from tidings.files import PACKAGE, cache_folder

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorize; infinities and NaN keep their meaning. Kernels allocate nothing,
# which lets reference counting go: it would cost as much as the likelihood itself.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "_nrt": False,
}


def _fingerprint() -> str:
    # Numba notices a change to a kernel's own file only, not to the files of the functions that it calls.
    sources = (path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"tidings.jit" in text)).hexdigest()[:16]


_CACHE = cache_folder() / "compiled" / _fingerprint()


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C and SIGTERM wait until the end. Python runs their handlers in the main thread alone."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    held: list[int] = []
    try:
        for number in handlers:
            signal.signal(number, lambda caught, _: held.append(caught))
        yield
    finally:
        for number in reversed(handlers):  # Ctrl-C last, since a program may go on after it
            signal.signal(number, handlers[number])
        for caught in held:
            signal.raise_signal(caught)


def kernel(function: F) -> F:
    """Compile a function that Python calls, and keep the machine code in the user's cache."""
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = theirs
    if np.random.Generator in function.__annotations__.values():
        # Numba unpacks a generator through Python code, and crashes if a signal's handler raises there.
        return cast(F, _signals_held()(compiled))
    return compiled


def formula(function: F) -> F:
    """Let kernels call a function, which stays plain Python for other callers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def subroutine(function: F) -> F:
    """As `formula`, for a long function with several callers: compiled once and not copied into each."""
    return register_jitable(**_OPTIONS)(function)
