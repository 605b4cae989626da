"""Where the workflow's own files are, and how outputs reach the disk."""

import errno
import hashlib
import os
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tokenize import TokenError

import platformdirs

from tidings.errors import TidingsError

PACKAGE = Path(__file__).resolve().parent
# Holds config/, resources/ and workflow/rules/: inside the package when installed from a wheel, else the checkout.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]
DAMAGE = (
    OSError, ValueError, TypeError, LookupError, AttributeError, RuntimeError, EOFError, SyntaxError, TokenError,
    zipfile.BadZipFile, zlib.error,
)  # fmt: skip
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_QUICK_TO_HASH = 2**20  # bytes; about as quick as looking the hash up


def cache_folder() -> Path:
    return Path(os.environ.get("TIDINGS_CACHE") or platformdirs.user_cache_dir("tidings"))


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Yield a draft to write, which replaces `path` only once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        try:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
        except OSError as error:
            if error.errno in _NO_ROOM:
                error.filename = str(path)  # a failed write names no file
            raise
        draft.replace(path)


def require_new(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to write over an input, under any of its names."""
    present = [path for path in outputs if path.exists()]
    for source in filter(Path.exists, inputs):
        if clash := [path for path in present if path.samefile(source)]:
            raise TidingsError(f"{clash[0]} is one of the run's inputs, and would be replaced. Write somewhere else.")


@contextmanager
def reading(path: Path | str, mend: str = "Copy it again.") -> Iterator[None]:
    """Turn what h5py, NumPy, json and gzip raise on a damaged file into one error that names it."""
    try:
        yield
    except FileNotFoundError, PermissionError:
        raise
    except DAMAGE as error:
        raise TidingsError(
            f"{path}: the file is damaged, or not in a layout that Tidings knows ({error}). {mend}"
        ) from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def fingerprint(path: Path, memory: Path) -> str:
    """The hash of a file's contents. The folder `memory` keeps that of a large file, for as long as it is untouched."""
    status = path.stat()
    if status.st_size < _QUICK_TO_HASH:
        return sha256(path)
    known = memory / f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    if not known.is_file():
        with atomic(known) as draft:
            draft.write_text(sha256(path))
    return known.read_text()


def file_stem(path: Path) -> str:
    """The name that a file gives to its event or model: 'SLy.dat.gz' is 'SLy'."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def names_of(paths: Sequence[Path]) -> list[str]:
    """Each file's stem, after as many of its folders as tell it from the others."""
    whole = [(*path.absolute().parent.parts[1:], file_stem(path), path.name) for path in paths]
    names = [parts[-2] for parts in whole]
    for depth in range(2, max(map(len, whole), default=0) + 1):
        counts = Counter(names)
        folders = Counter(parts[:-1] for parts in whole)
        names = [
            name if counts[name] == 1 else parts[-1] if folders[parts[:-1]] > 1 else "/".join(parts[-depth - 1 : -1])
            for name, parts in zip(names, whole, strict=True)
        ]
    return names
