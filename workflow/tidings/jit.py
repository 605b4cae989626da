"""Numba, set up once for the whole library."""

import hashlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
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


def kernel(function: F) -> F:
    """Compile a function that Python calls, and keep the machine code in the user's cache."""
    config: Any = numba.config
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(_CACHE)
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = theirs


def formula(function: F) -> F:
    """Let kernels call a function, which stays plain Python for other callers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def subroutine(function: F) -> F:
    """As `formula`, for a long function with several callers: compiled once and not copied into each."""
    return register_jitable(**_OPTIONS)(function)
