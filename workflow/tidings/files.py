"""Where the workflow's own files are, and how outputs reach the disk."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent
# Holds config/, resources/ and workflow/rules/: inside the package when installed from a wheel, else the checkout.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parents[1]


def cache_folder() -> Path:
    return Path(os.environ.get("TIDINGS_CACHE") or platformdirs.user_cache_dir("tidings"))


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Yield a draft to write, which replaces `path` only once it is whole and on disk."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def fingerprint(path: Path) -> str:
    """Changes when the file does. A large file goes by its size and date, since planning must not read it."""
    status = path.stat()
    return sha256(path) if status.st_size < 2**24 else f"{status.st_size} {status.st_mtime_ns}"


def file_stem(path: Path) -> str:
    """The name that a file gives to its event or model: 'SLy.dat.gz' is 'SLy'."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
