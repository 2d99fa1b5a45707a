"""Makes the Program of a target's signature, and keeps those of the recent ones."""

import itertools
from collections.abc import Callable

import jax

from fuzzops.core import parts
from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case
from fuzzops.engine.target import Target
from fuzzops.execution.program import Program
from fuzzops.oracle.in_parts import as_checked

_PROGRAMS_KEPT = 12  # signatures whose compiled programs stay cached
# Each executable holds memory maps until JAX's caches are cleared, and Linux limits those.
_PROGRAMS_BETWEEN_CLEARS = 150
_programs_made = itertools.count(1)


def program_of(target: Target, case: Case) -> Program:
    subject, reference, checked = as_checked(target.subject, target.reference, case)

    def differentiable() -> dict[int, str | None]:
        bound = reference.bind(checked)
        return {at: bound.tangent_spaces.get(at) for at in bound.differentiable}

    return Program(
        subject,
        checked,
        lambda: parts.names(target.space.layout(case).tensors, case.arrays),
        differentiable,
    )


def recent_programs(target: Target) -> Callable[[Case], Program]:
    """Return `program_of` for one target, with a new cache of its own."""

    def new_program(case: Case) -> Program:
        if next(_programs_made) % _PROGRAMS_BETWEEN_CLEARS == 0:
            jax.clear_caches()
        return program_of(target, case)

    return by_signature(new_program, _PROGRAMS_KEPT)
