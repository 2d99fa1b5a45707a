"""A jitted function as a list of steps, any of which can be compiled without the others."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal, jaxpr_as_fun

from fuzzops.execution.jitted import Jitted


def _variables(atoms: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(each for each in atoms if not isinstance(each, Literal)))


def _is_array(variable: Any) -> bool:
    return isinstance(getattr(variable.aval, "dtype", None), np.dtype)


class Steps:
    """The top-level equations of a function's jaxpr. A loop or an inner `jit` is one step."""

    def __init__(self, jitted: Jitted) -> None:
        self._scope = jitted.scope
        with self._scope():
            self._whole = jax.make_jaxpr(jitted.function)(*jitted.example or ())
        self._steps = self._whole.jaxpr.eqns

    def __len__(self) -> int:
        return len(self._steps)

    def _jitted(self, steps: Sequence[Any], inputs: Sequence[Any], outputs: list[Any]) -> Jitted:
        whole = self._whole
        info = whole.jaxpr.debug_info._replace(arg_names=("",) * len(inputs), result_paths=None)
        part = whole.jaxpr.replace(eqns=steps, invars=inputs, outvars=outputs, debug_info=info)
        flat = jaxpr_as_fun(type(whole)(part, whole.consts))
        return Jitted(lambda *arguments: flat(*jax.tree.leaves(arguments)), self._scope)

    def prefix(self, count: int) -> Jitted:
        """Return the first steps, with the values that are still needed as results."""
        later = (each for step in self._steps[count:] for each in step.invars)
        needed = set(_variables([*later, *self._whole.jaxpr.outvars]))
        made = (each for step in self._steps[:count] for each in step.outvars)
        live = [each for each in made if each in needed and _is_array(each)]
        return self._jitted(self._steps[:count], self._whole.jaxpr.invars, live)

    def leading_to(self, last: int) -> list[int]:
        """List a step and those that it depends on, the latest first."""
        found, needed = [last], set(_variables(self._steps[last].invars))
        for at in reversed(range(last)):
            if needed.intersection(self._steps[at].outvars):
                found.append(at)
                needed.update(_variables(self._steps[at].invars))
        return found

    def part(self, positions: Sequence[int]) -> tuple[Jitted, Jitted] | None:
        """Return these steps, and the function from the arguments to their operands.

        Return None if an operand is no array, as a random key is not.
        """
        steps, jaxpr = [self._steps[at] for at in sorted(positions)], self._whole.jaxpr
        own = {*jaxpr.constvars, *(each for step in steps for each in step.outvars)}
        operands = [x for x in _variables(y for step in steps for y in step.invars) if x not in own]
        if not all(map(_is_array, operands)):
            return None
        part = self._jitted(steps, operands, list(filter(_is_array, steps[-1].outvars)))
        return part, self._jitted(self._steps[: max(positions)], jaxpr.invars, operands)
