"""How a spawned process comes to its targets. It imports JAX only once it is tied to its parent."""

import ctypes
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from fuzzops.engine.target import Target

VARIABLE = "FUZZOPS_EXECUTOR"
_PR_SET_PDEATHSIG = 1


@dataclass
class Origin:
    """Where targets come from: the words of a command, or a part of a pytest run."""

    words: list[str] = field(default_factory=list)
    replay: bool = False
    """The words only add files to the built-in targets, and compiles are cached."""

    node: str = ""
    """A test module with `fuzzops_targets`. Else words."""

    pickled: str = ""
    """In place of those, one target as `shipping` packs it."""

    arguments: list[str] | None = None
    """Those of pytest, if the process is to start it."""

    folder: str | None = None

    def named(self) -> Mapping[str, "Target"]:
        """The targets of the words."""
        from fuzzops.execution.pickling import unpacked
        from fuzzops.runner.selection import reachable, targets_of

        if self.pickled:
            return unpacked(self.pickled)
        if self.replay:
            return reachable(self.words)
        return {each.name: each for each in targets_of(self.words or None)}

    def missing(self, names: list[str]) -> list[str]:
        """The names that stand for no target, selected or not."""
        from fuzzops.runner.selection import missing_targets

        return missing_targets(names, self.words)


@dataclass
class Assignment:
    origin: Origin
    connection: Connection
    journal: int

    def serve(self, targets: Callable[[], Mapping[str, "Target"]]) -> NoReturn:
        from fuzzops.runner.executor import serve

        serve(self, targets)


ASSIGNMENTS: list[Assignment] = []
"""Holds one in a pytest process that was spawned, until it has reached its targets."""

SPAWNED = threading.Event()
"""Set in a spawned process, which spawns no other, even if a file calls `fuzz` on import."""


def _die_with(parent: int) -> None:
    """Only the kernel can end a process that hangs with the GIL held."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if sys.platform != "linux" or os.getppid() != parent:
        threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    import resource

    stated = json.loads(os.environ.pop(VARIABLE))
    _die_with(stated["parent"])
    # A campaign may crash thousands of times, and each core dump takes seconds and gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    SPAWNED.set()
    os.set_inheritable(stated["connection"], False)
    connection = Connection(stated["connection"])
    origin = Origin(**json.loads(connection.recv_bytes()))
    assignment = Assignment(origin, connection, stated["journal"])
    if origin.arguments is None:
        assignment.serve(origin.named)
    import pytest

    ASSIGNMENTS.append(assignment)
    sys.exit(pytest.main(["--capture=no", "--assert=plain", *origin.arguments]))
