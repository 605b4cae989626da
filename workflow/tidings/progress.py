"""The library's logger, and reports from long loops."""

import logging
import time

log = logging.getLogger("tidings")
INTERVAL = 2.0  # seconds between reports, so that a short job prints none


class Progress:
    """Call it like `log.info` as often as you like: it logs once in each INTERVAL."""

    def __init__(self) -> None:
        self._reported = time.monotonic()

    def __call__(self, message: str, *values: object) -> None:
        if time.monotonic() - self._reported > INTERVAL:
            log.info(message, *values)
            self._reported = time.monotonic()
