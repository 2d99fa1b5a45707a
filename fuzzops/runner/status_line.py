"""Shows how far a long `fuzz` or `check` has come, in a terminal or a notebook."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fuzzops.report.results import Report
from fuzzops.report.text import counted, printable

_QUIET_SECONDS = 3.0  # A shorter run shows nothing.
_EVERY_SECONDS = 1.0
_LONGEST_NAME = 30


def is_watched() -> bool:
    return sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")


@contextmanager
def status_line(name: str, report: Report) -> Iterator[None]:
    """Rewrite one line of standard error while the context is open, and blank it afterwards."""
    done, stream = threading.Event(), sys.stderr

    def show() -> None:
        width, pause = 0, _QUIET_SECONDS
        while not done.wait(pause):
            line, pause = _line(name, report), _EVERY_SECONDS
            width = max(width, len(line))
            print(f"\r{line:{width}}", end="", file=stream, flush=True)
        if width:
            print(f"\r{'':{width}}\r", end="", file=stream, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    if is_watched():
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.is_alive():
            thread.join()


def _line(name: str, report: Report) -> str:
    limit = f" of {report.settings.time:g}" if report.settings.time else ""
    counts = (
        f"{time.time() - report.started:.0f}{limit} s",
        counted(report.signatures, "signature"),
        counted(report.cases, "case"),
        counted(len(report.findings), "finding"),
    )
    return f"{printable(name[-_LONGEST_NAME:])}: {', '.join(counts)}"
