"""Finds the name by which a function or a class can be imported."""

import sys


def importable(value: object) -> tuple[str, str] | None:
    """Return the most public module of the value's package that has it, and its name there."""
    package, own = str(getattr(value, "__module__", "")).partition(".")[0], own_name(value)
    holders = [
        (module, name)
        for module, loaded in list(sys.modules.items())
        if module.partition(".")[0] == package
        for name, each in list(getattr(loaded, "__dict__", {}).items())
        if each is value and name.isidentifier()
    ]
    return min(holders, key=lambda x: (x[1] != own, "._" in x[0], len(x[0]), x), default=None)


def own_name(value: object) -> str:
    return str(getattr(value, "__name__", type(value).__name__))
