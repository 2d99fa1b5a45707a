"""Starts a Python process that shares some of our open files."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

INHERITED = "FUZZOPS_INHERITED"
"""The environment variable with the parent's process id and the shared descriptors, as JSON."""


def spawn(module: str, descriptors: Sequence[int], **options: Any) -> "subprocess.Popen[bytes]":
    """Call a module's `main` in a new process, with this process's import path."""
    code = (
        f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import {module} as m; m.main()"
    )
    inherited = json.dumps([os.getpid(), *descriptors])
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(os.path.abspath, sys.path)],
        stdin=subprocess.DEVNULL,
        env=os.environ | {INHERITED: inherited, "PYTHONUNBUFFERED": "1"},
        pass_fds=descriptors,
        **options,
    )
