"""Hypothesis strategies. Import them as `fuzzops.strategies`; the submodules are internal."""

from importlib import import_module
from typing import Any

from fuzzops.strategies.sizes import dtypes, shapes
from fuzzops.strategies.values import arrays

__all__ = ["arrays", "cases", "dtypes", "invalid_cases", "shapes"]


def __getattr__(name: str) -> Any:
    # These two look up targets, so they are defined in `fuzzops.api` and only re-exported here.
    if name in ("cases", "invalid_cases"):
        return getattr(import_module("fuzzops.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
