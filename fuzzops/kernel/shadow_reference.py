"""The exact shadow as a reference: of one that is written in JAX, or of the kernel itself."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array
from fuzzops.core.errors import SetupError
from fuzzops.execution.jitted import Jitted, Scope
from fuzzops.execution.subject import Subject
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.module import Opaque
from fuzzops.shadow.run import Trace


class ExactFunction:
    """One signature of a JAX function in exact arithmetic. Its casts lose nothing."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], scope: Scope) -> None:
        """`args` are a call with the dtypes in which to trace."""
        template = trees.without_values(args)
        self._structure: Any = None

        def flat(*arrays: Array) -> list[Any]:
            result = function(*trees.with_tensors(template, arrays))
            leaves, self._structure = jax.tree.flatten(result)
            return leaves

        self._jitted = Jitted(flat, scope)
        self._jitted.example = trees.tensors(args)

    def __call__(self, args: Sequence[Any]) -> Any:
        """Return the function's result as NumPy arrays, or raise Opaque."""
        results = self._jitted.shadow(trees.tensors(args), Arithmetic(), Trace())
        return self._structure.unflatten(results)


def own_formula(subject: Subject, case: Case) -> Callable[[Sequence[Any]], Any]:
    """Return the kernel's forward pass in exact arithmetic, which stands in for a reference."""
    exact = ExactFunction(subject.construct(case), case.args, lambda: subject.scope(case))

    def call(args: Sequence[Any]) -> Any:
        try:
            return exact(args)
        except Opaque as reason:
            raise SetupError(
                f"{subject.name} needs a reference: the shadow cannot run it on {case.summary()}, "
                f"since {reason}"
            ) from None

    return call
