"""Finds the modules of the families of JAX's functions, so that none has to be listed."""

import importlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType


def modules_named(prefix: str) -> Iterator[ModuleType]:
    """Import the modules of every family whose names start with `prefix`, in a fixed order."""
    for file in sorted(Path(__file__).parent.glob(f"*/{prefix}*.py")):
        yield importlib.import_module(f"{__package__}.{file.parent.name}.{file.stem}")
