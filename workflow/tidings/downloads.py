"""Public data: from $TIDINGS_DATA if it is there, else from the cache, which is filled on first use."""

import hashlib
import os
import time
from pathlib import Path

from tidings.errors import TidingsError
from tidings.files import BUNDLE, atomic, cache_folder
from tidings.progress import Progress, log
from tidings.settings_files import read_yaml

ATTEMPTS = 5
FIRST_PAUSE = 1.0  # seconds; it doubles
TIMEOUT = 30.0  # seconds without a byte
_TRANSIENT = {408, 429, 500, 502, 503, 504}  # the HTTP statuses that are worth another attempt


def local_copy(name: str) -> Path | None:
    folders = [Path(folder) for folder in [os.environ.get("TIDINGS_DATA")] if folder] + [cache_folder() / "data"]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _transfer(url: str, checksums: str | None, path: Path) -> None:
    """One attempt, which leaves the whole file or none."""
    import requests

    expected, digest, progress = None, hashlib.md5(usedforsecurity=False), Progress()
    if checksums:  # a Zenodo record lists each file's MD5
        record = requests.get(checksums, timeout=TIMEOUT)
        record.raise_for_status()
        expected = {file["key"]: file["checksum"] for file in record.json()["files"]}.get(path.name)
    with requests.get(url, stream=True, timeout=TIMEOUT) as response, atomic(path) as draft, draft.open("wb") as file:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise requests.RequestException("the server sent a web page, not the file")
        size = int(response.headers.get("Content-Length", 0))
        for chunk in response.iter_content(2**20):  # raises if the body falls short of that size
            file.write(chunk)
            digest.update(chunk)
            progress("%s: %.0f of %.0f MB", path.name, file.tell() / 1e6, size / 1e6)
        if expected not in (None, f"md5:{digest.hexdigest()}"):
            raise requests.RequestException("its checksum differs from the published one")


def fetch(name: str) -> Path:
    """The file that resources/downloads.yaml lists under this name. $TIDINGS_MIRROR replaces the publishers' sites.

    A passing fault is tried ATTEMPTS times, a server that cannot be reached twice, and a refusal such as 404 once.
    """
    if path := local_copy(name):
        return path
    import requests
    from urllib3.exceptions import MaxRetryError

    entry, path = read_yaml(BUNDLE / "resources" / "downloads.yaml")[name], cache_folder() / "data" / name
    url, checksums = entry["url"], entry.get("checksums")
    if mirror := os.environ.get("TIDINGS_MIRROR", "").rstrip("/"):
        url, checksums = f"{mirror}/{name}", checksums and f"{mirror}/checksums.json"
    log.info("Downloading %s (%s)", url, entry["credit"])
    for attempt in range(ATTEMPTS):
        try:
            _transfer(url, checksums, path)
            return path
        except (requests.RequestException, KeyError) as error:
            status = error.response.status_code if isinstance(error, requests.HTTPError) else None
            unreachable = isinstance(error.__context__, MaxRetryError)
            cause = f"HTTP {status}" if status else "the server cannot be reached" if unreachable else str(error)[:150]
            if (status and status not in _TRANSIENT) or (unreachable and attempt) or attempt == ATTEMPTS - 1:
                break
            log.info("%s: %s; trying again", path.name, cause)
            time.sleep(FIRST_PAUSE * 2**attempt)
    raise TidingsError(
        f"Could not download {url}: {cause}.\nFetch it another way and save it as {path}, or as $TIDINGS_DATA/{name}."
    )
