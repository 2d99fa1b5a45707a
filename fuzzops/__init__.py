"""Property-based fuzzing of jitted tensor operators.

The names in `__all__` are the public interface. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fuzzops import nn, ops, strategies
    from fuzzops.api import check, fuzz, verify
    from fuzzops.core.case import Call
    from fuzzops.core.errors import SetupError
    from fuzzops.core.known import KnownFailure
    from fuzzops.kernel.kernel import Kernel
    from fuzzops.strategies.domain import Domain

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
    "Call": "core.case",
    "Domain": "strategies.domain",
    "Kernel": "kernel.kernel",
    "KnownFailure": "core.known",
    "SetupError": "core.errors",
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
