"""Tells a function that has no rule for a transformation from one whose rule is broken."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from fuzzops.case import Case
from fuzzops.targets.base import Target

# Primitives that JAX can run, but not always differentiate or batch.
_OPAQUE = ("pallas_call", "pure_callback", "io_callback", "ffi_call", "while")
# By check, the primitives through which a function's author decides its result.
_RULES = {
    "grad": ("custom_vjp", "custom_jvp", "custom_lin", "linear_call", "stop_gradient"),
    "vmap": ("custom_vmap", "pallas_call", "pure_callback", "ffi_call"),
}


class Inapplicable(Exception):
    """A check cannot run on this function. The message says why."""


def _primitives(jaxpr: Any, closed: Sequence[str]) -> Iterator[str]:
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        yield name
        if name.startswith(tuple(closed)):
            continue
        for parameter in jax.tree.leaves(equation.params):
            if hasattr(parameter, "eqns"):
                yield from _primitives(parameter, closed)


def steps_of(target: Target, case: Case) -> list[str]:
    """The name of each JAX primitive in the code, for a case that is known to run."""
    with target.scope(case), warnings.catch_warnings(action="ignore"):
        return list(_primitives(jax.make_jaxpr(target.function(case))(*case.arrays), ()))


def own_rules(target: Target, case: Case) -> set[str]:
    """The checks whose results JAX does not derive by itself."""
    names = set(steps_of(target, case))
    return {check for check, own in _RULES.items() if any(x.startswith(own) for x in names)}


def missing_rule(
    error: Exception,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    *,
    also_opaque: Sequence[str] = (),
    closed: Sequence[str] = (),
) -> str | None:
    """Why transforming the function had to raise this error, or None if it is a fault.

    `closed` names primitives that bring their own rule, whatever they hold.
    """
    opaque = (*also_opaque, *_OPAQUE)
    for name in _primitives(jax.make_jaxpr(function)(*arguments), closed):
        if name.startswith(opaque):
            return f"JAX has no rule for its {name}"
    if isinstance(error, NotImplementedError):
        return str(error).partition("\n")[0] or "a rule is not implemented"
    return None
