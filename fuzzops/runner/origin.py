"""Where a spawned process gets its targets. The plugin imports this in every pytest run."""

import threading
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from fuzzops.core.settings import Settings


@dataclass
class Origin:
    """A source of targets: a command's words, a module's `fuzzops_targets`, or a pickled target."""

    words: list[str] = field(default_factory=list)
    replay: bool = False
    """In a replay, the words only add files to the built-in targets, and compiles are cached."""

    node: str = ""
    """The id of the test module."""

    pickled: bytes = b""

    arguments: list[str] | None = None
    """The arguments of pytest, if the process is to start it so that conftest.py applies."""

    folder: str | None = None


@dataclass
class Assignment:
    """What a spawned process was given: its origin, settings, connection and journal."""

    origin: Origin
    settings: Settings
    connection: Connection
    journal: int


ASSIGNMENTS: list[Assignment] = []
"""The assignment of a spawned pytest process, held until it has reached its targets."""

SPAWNED = threading.Event()
"""Set in a spawned process, which spawns no other, even if a file calls `fuzz` on import."""
