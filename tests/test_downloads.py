import hashlib
import json
import time
from http.server import BaseHTTPRequestHandler

import pytest
from loopback import serving

from tidings import downloads
from tidings.errors import TidingsError

NAME, BODY = "posteriors/posterior_samples_broad_spin_prior.dat", b"samples\n" * 1000


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Fetches from a server that misbehaves in the given ways, one for each request, and then behaves."""
    monkeypatch.setenv("TIDINGS_CACHE", str(tmp_path))
    monkeypatch.delenv("TIDINGS_DATA", raising=False)
    monkeypatch.setattr(downloads, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(downloads, "TIMEOUT", 1.0)

    def fetch(*faults):
        pending = list(faults)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                listing = {"files": [{"key": NAME.split("/")[1], "checksum": f"md5:{hashlib.md5(BODY).hexdigest()}"}]}
                fault = pending.pop(0) if pending and NAME in self.path else None
                body = BODY if NAME in self.path else json.dumps(listing).encode()
                self.send_response(fault if isinstance(fault, int) else 200)
                self.send_header("Content-Length", len(body))
                self.end_headers()
                self.wfile.write({"truncate": body[:99], "stall": body[:99], "corrupt": body.upper()}.get(fault, body))
                time.sleep(1.5 * (fault == "stall"))

        with serving(Handler) as address:
            monkeypatch.setenv("TIDINGS_MIRROR", address)
            return downloads.fetch(NAME)

    return fetch


def test_passing_faults_are_retried_and_the_file_is_then_cached(fetch):
    assert fetch(503, "truncate", "stall", "corrupt").read_bytes() == BODY
    assert fetch(404).read_bytes() == BODY


@pytest.mark.parametrize(
    ("faults", "words"),
    [([404], "HTTP 404"), ([503] * 5, "HTTP 503"), (["corrupt"] * 5, "checksum"), (["truncate"] * 5, "Incomplete")],
)
def test_lasting_faults_leave_no_file(faults, words, fetch, tmp_path):
    with pytest.raises(TidingsError, match=words):
        fetch(*faults)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_offline_the_error_gives_the_address_and_the_place(fetch, tmp_path):
    with pytest.raises(TidingsError, match="cannot be reached") as caught:
        downloads.fetch(NAME)
    assert f"http://127.0.0.1:9/{NAME}" in str(caught.value)
    assert str(tmp_path / "data" / NAME) in str(caught.value)
