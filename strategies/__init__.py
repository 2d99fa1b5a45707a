"""Hypothesis strategies. Import them as `fuzzops.strategies`; the submodules are internal."""

from pkgutil import resolve_name
from typing import Any

from hypothesis import strategies as st

from fuzzops.core.case import Case
from fuzzops.core.errors import SetupError
from fuzzops.strategies.base import Space
from fuzzops.strategies.ops import OPERATORS
from fuzzops.strategies.ops.operator import OperatorSpace
from fuzzops.strategies.programs import SPACES
from fuzzops.strategies.sizes import dtypes, shapes
from fuzzops.strategies.values import arrays

__all__ = ["arrays", "cases", "dtypes", "invalid_cases", "shapes"]


def _space(target: Any) -> Space:
    if isinstance(target, str):
        if target in SPACES:
            return SPACES[target]
        if target in OPERATORS:
            return OperatorSpace(target, OPERATORS[target])
        # These are declared together with their targets, and only those import JAX.
        declared: Space = resolve_name("fuzzops.suites.registry:one")(target).space
        return declared
    space = getattr(target, "_space", None)
    if not isinstance(space, Space):
        raise SetupError(f"a target is a name or a fuzzops.Kernel, got {target!r}")
    return space


def cases(target: Any) -> st.SearchStrategy[Case]:
    """Valid calls of a target, given by name or as a Kernel, for `fuzzops.verify`."""
    return _space(target).cases()


def invalid_cases(target: Any) -> st.SearchStrategy[Case]:
    """Calls that break exactly one rule, each carrying the exception that it must raise."""
    rules = _space(target).invalid()
    if not rules:
        raise SetupError(f"{target!r} declares no invalid calls")
    return st.one_of(list(rules.values()))
