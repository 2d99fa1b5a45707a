"""The start of a spawned executor. It imports JAX only once it is tied to its parent."""

import ctypes
import json
import os
import resource
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection

from fuzzops.core.settings import Settings, share_accelerators
from fuzzops.runner import messages
from fuzzops.runner.origin import ASSIGNMENTS, SPAWNED, Assignment, Origin
from fuzzops.runner.processes import INHERITED

_PR_SET_PDEATHSIG = 1


def _die_with(parent: int) -> None:
    """End this process with its parent. Only the OS can do so during a hang that holds the GIL."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if sys.platform != "linux" or os.getppid() != parent:
        threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    parent, descriptor, journal = json.loads(os.environ.pop(INHERITED))
    _die_with(parent)
    # A campaign may crash thousands of times, and each core dump takes seconds and gigabytes.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    SPAWNED.set()
    share_accelerators()  # A remote worker has none of the controller's environment.
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    origin, settings = messages.loads(connection.recv(), tuple[Origin, Settings])
    assignment = Assignment(origin, settings, connection, journal)
    if origin.arguments is None:
        from fuzzops.runner.serving import serve

        serve(assignment)
    import pytest

    ASSIGNMENTS.append(assignment)  # The plugin serves it, once pytest has reached the targets.
    sys.exit(pytest.main(["--capture=no", "--assert=plain", *origin.arguments]))
