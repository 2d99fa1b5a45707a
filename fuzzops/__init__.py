"""Property-based fuzzing of jitted tensor operators.

The names in `__all__` are the public interface. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fuzzops import nn, ops, strategies
    from fuzzops.api import check, fuzz, verify
    from fuzzops.case import Call
    from fuzzops.errors import SetupError
    from fuzzops.known import KnownFailure
    from fuzzops.strategies.domain import Domain
    from fuzzops.targets.kernel import Kernel

__all__ = [
    "Call",
    "Domain",
    "Kernel",
    "KnownFailure",
    "SetupError",
    "check",
    "fuzz",
    "nn",
    "ops",
    "strategies",
    "verify",
]

# Loaded on first use: pytest imports this package in every run, and JAX takes a second.
_HOMES = {
    "Call": "case",
    "Domain": "strategies.domain",
    "Kernel": "targets.kernel",
    "KnownFailure": "known",
    "SetupError": "errors",
    "check": "api",
    "fuzz": "api",
    "verify": "api",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"fuzzops.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"fuzzops.{name}")
    raise AttributeError(f"module 'fuzzops' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
