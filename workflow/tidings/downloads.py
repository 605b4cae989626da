"""Public data: from $TIDINGS_DATA if it is there, else from the cache, which is filled on first use."""

import hashlib
import logging
import os
import time
from pathlib import Path

from tidings.errors import TidingsError
from tidings.files import BUNDLE, atomic, cache_folder
from tidings.settings import read_yaml

ATTEMPTS = 5
FIRST_PAUSE = 1.0  # seconds; it doubles
TIMEOUT = 30.0  # seconds without a byte
_TRANSIENT = {408, 429, 500, 502, 503, 504}
log = logging.getLogger("tidings")


def local_copy(name: str) -> Path | None:
    folders = [Path(folder) for folder in [os.environ.get("TIDINGS_DATA")] if folder] + [cache_folder() / "data"]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _transfer(url: str, checksums: str | None, path: Path) -> None:
    import requests

    expected = None
    if checksums:  # a Zenodo record lists each file's MD5
        with requests.get(checksums, timeout=TIMEOUT) as record:
            record.raise_for_status()
            expected = {file["key"]: file["checksum"] for file in record.json()["files"]}.get(path.name)
    with requests.get(url, stream=True, timeout=TIMEOUT) as response, atomic(path) as draft, draft.open("wb") as file:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise requests.RequestException("the server sent a web page, not the file")
        digest, reported = hashlib.md5(usedforsecurity=False), time.monotonic()
        for chunk in response.iter_content(2**20):  # raises if the body falls short of its stated length
            file.write(chunk)
            digest.update(chunk)
            if time.monotonic() - reported > 2:
                log.info(
                    "%s: %.0f of %.0f MB",
                    path.name,
                    file.tell() / 1e6,
                    int(response.headers.get("Content-Length", 0)) / 1e6,
                )
                reported = time.monotonic()
        if expected not in (None, f"md5:{digest.hexdigest()}"):
            raise requests.RequestException("its checksum differs from the published one")


def fetch(name: str) -> Path:
    """The file that resources/downloads.yaml lists under this name. $TIDINGS_MIRROR replaces the publishers' sites."""
    if path := local_copy(name):
        return path
    import requests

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
            status = getattr(getattr(error, "response", None), "status_code", None)
            unreachable = isinstance(error, requests.ConnectionError) and "Max retries" in str(error)
            cause = f"HTTP {status}" if status else "the server cannot be reached" if unreachable else str(error)[:150]
            if (status and status not in _TRANSIENT) or (unreachable and attempt) or attempt == ATTEMPTS - 1:
                break
            log.info("%s: %s; trying again", path.name, cause)
            time.sleep(FIRST_PAUSE * 2**attempt)
    raise TidingsError(
        f"Could not download {url}: {cause}.\nFetch it another way and save it as {path}, or as $TIDINGS_DATA/{name}."
    )
