"""This module defines what a rewrite is, and how one is declared."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax.extend.mlir import ir

# A matcher returns the value that replaces the result of its operation, the operation itself
# if it changed it in place, or None if the pattern is absent.
Outcome = ir.Value | ir.Operation | None
Matcher = Callable[[ir.Operation], Outcome]


@dataclass(frozen=True)
class Rewrite:
    """A rewrite is a wrong simplification, with a program that shows it to be wrong."""

    name: str
    roots: tuple[str, ...]  # The StableHLO operations at which the pattern ends.
    apply: Matcher
    flaw: str
    witness: Callable[..., Any]
    arguments: tuple[np.ndarray, ...] = field(compare=False, repr=False)


def rewrite(
    roots: str, witness: Callable[..., Any], *arguments: np.ndarray
) -> Callable[[Matcher], Rewrite]:
    """The decorated matcher becomes a rewrite, whose flaw is the matcher's docstring."""

    def declare(apply: Matcher) -> Rewrite:
        flaw = inspect.getdoc(apply) or ""
        return Rewrite(apply.__name__, tuple(roots.split()), apply, flaw, witness, arguments)

    return declare


def ramp(*shape: int, start: int = 1, dtype: type = np.float32) -> np.ndarray:
    """A ramp has distinct elements, so a witness shows any that are misplaced."""
    return np.arange(start, start + np.prod(shape)).reshape(shape).astype(dtype)
