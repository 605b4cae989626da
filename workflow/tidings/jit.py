"""Numba, set up once for the whole library."""

import hashlib
import pickle
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import overload, register_jitable

from tidings.files import PACKAGE, cache_folder
from tidings.progress import log

# Sums may be reordered, so that they vectorize; infinities and NaN keep their meaning. Kernels allocate nothing,
# which lets reference counting go: it would cost as much as the likelihood itself.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
    "_nrt": False,
}
_IMPORT = re.compile(r"^from (tidings[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _source(module: str) -> str:
    path = PACKAGE.joinpath(*module.split(".")[1:])
    files = [file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()]
    return files[0].read_text("utf-8") if files else ""


@cache
def _fingerprint(module: str) -> str:
    """Of a module and all that it imports from Tidings, since Numba notices a change to a kernel's own file only."""
    found, pending = set(), {module}
    while pending:
        found.add(current := pending.pop())
        for parent, names in _IMPORT.findall(_source(current)):
            pending |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))} - found
    return hashlib.sha256("".join(map(_source, sorted(found))).encode()).hexdigest()[:16]


def _modules(types: Any) -> set[str]:
    """Of the named tuples among Numba's types. Their methods are compiled into a kernel that does not import them."""
    tuples: list[Any] = [one for one in types if isinstance(one, numba.types.BaseNamedTuple)]
    return {module for one in tuples for module in (one.instance_class.__module__, *_modules(one))}


class _Cache(FunctionCache):
    """Compiled code can always be made again, so a damaged cache or a full disk costs only time."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), *map(_fingerprint, sorted(_modules(sig)))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            log.info("The compiled code in %s is damaged: compiling afresh", self.cache_path)
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            if all(module.startswith("tidings.") for module in _modules(sig)):  # no fingerprint follows the others
                super().save_overload(sig, data)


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


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the machine code in the user's cache."""
    config: Any = numba.config
    compiled = numba.njit(**_OPTIONS)(function)
    theirs, config.CACHE_DIR = config.CACHE_DIR, str(cache_folder() / "compiled" / _fingerprint(function.__module__))
    try:
        with suppress(RuntimeError):  # no folder can be written
            compiled._cache = _Cache(function)
    finally:
        config.CACHE_DIR = theirs
    if np.random.Generator in function.__annotations__.values():
        # Numba unpacks a generator through Python code, and crashes if a signal's handler raises there.
        return cast(F, _signals_held()(compiled))
    return compiled


def formula[F: Callable[..., Any]](function: F) -> F:
    """Let kernels call a function, which stays plain Python for other callers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def subroutine[F: Callable[..., Any]](function: F) -> F:
    """As `formula`, for a long function with several callers: compiled once and not copied into each."""
    return register_jitable(**_OPTIONS)(function)


def call_method(name: str) -> Callable[..., None]:
    """A function by which kernels call a named tuple's method with three arguments. A plain () has nothing to do."""

    def call(self: Any, a: Any, b: Any, c: Any) -> None:
        raise NotImplementedError("only compiled code calls this")

    @overload(call, jit_options=cast(Any, _OPTIONS), strict=False)
    def choose(self: Any, a: Any, b: Any, c: Any) -> Callable[..., None]:
        return getattr(self.instance_class, name) if len(self) else lambda self, a, b, c: None

    return call
