"""Tells a function that has no rule for a transformation from one whose rule is broken."""

import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax

from fuzzops.core.case import Case
from fuzzops.execution.subject import Subject

IN_THE_BACKWARD_PASS = "It was raised in the backward pass."
"""The note on an exception from a pullback, which a written backward rule is part of."""

# For each primitive that JAX can run but not always transform, a regex of its error message.
_REFUSALS = {
    "while": "Reverse-mode differentiation does not work for lax.while_loop",
    "pure_callback": "do not support JVP|only supported for",
    "io_callback": "do not support JVP|Cannot `vmap` ordered IO callback",
    "ffi_call": "cannot be differentiated|only supported for",
    "custom_vjp": "can't apply forward-mode autodiff",
}
# Pallas has no regex: it refuses in many ways, a bare assertion among them.
_PALLAS = "pallas_call"
_FILTERING = "jax_traceback_filtering"


class Inapplicable(Exception):
    """A check cannot run on this function. The message says why."""


def equations(jaxpr: Any, closed: Sequence[str] = ()) -> Iterator[Any]:
    """Yield each step of a jaxpr, also inside others unless those are `closed`."""
    for equation in jaxpr.eqns:
        yield equation
        if equation.primitive.name.startswith(tuple(closed)):
            continue
        for parameter in jax.tree.leaves(equation.params):
            if hasattr(parameter, "eqns"):
                yield from equations(parameter, closed)


def _primitives(jaxpr: Any, closed: Sequence[str]) -> Iterator[str]:
    return (each.primitive.name for each in equations(jaxpr, closed))


def steps_of(subject: Subject, case: Case) -> list[str]:
    """List the name of each JAX primitive in the code, for a case that is known to run."""
    with subject.scope(case), warnings.catch_warnings(action="ignore"):
        return list(_primitives(jax.make_jaxpr(subject.function(case))(*case.arrays), ()))


def missing_rule(
    error: Exception, function: Callable[..., Any], arguments: Sequence[Any], closed: Sequence[str]
) -> str | None:
    """Say which missing rule made a transformation raise this error, or return None for a fault.

    `closed` names primitives that bring their own rule, whatever they hold.
    """
    backward = IN_THE_BACKWARD_PASS in getattr(error, "__notes__", ())
    may_be_pallas = not backward and not isinstance(error, TypeError)
    for name in _primitives(jax.make_jaxpr(function)(*arguments), closed):
        words = next((x for prefix, x in _REFUSALS.items() if name.startswith(prefix)), None)
        if (words and re.search(words, str(error))) or (name == _PALLAS and may_be_pallas):
            return f"JAX has no rule for its {name}"
    if isinstance(error, NotImplementedError):
        return str(error).partition("\n")[0] or "a rule is not implemented"
    return None


def raises_in_jax(run: Callable[[], object]) -> bool:
    """Whether a call that raises does so in JAX's own code, and not in a rule that a user wrote."""
    before = jax.config.values[_FILTERING]
    jax.config.update(_FILTERING, "off")  # JAX hides its own frames.
    try:
        run()
    except Exception as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        return Path(frame.f_code.co_filename).is_relative_to(Path(jax.__file__).parent)
    finally:
        jax.config.update(_FILTERING, before)
    return False
