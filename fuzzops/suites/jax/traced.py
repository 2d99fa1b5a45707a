"""One signature of a function as JAX traces it: the program, and the types of its results."""

import pkgutil
import warnings
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache, cached_property
from operator import attrgetter
from typing import Any

import jax

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import needs_x64
from fuzzops.core.platform import CPU
from fuzzops.core.trees import Tensor
from fuzzops.execution.devices import current_platform
from fuzzops.suites.jax.function import Function


def look_up(path: str) -> Any:
    """Return the object at this dotted path, or None if the installed JAX lacks it."""
    with warnings.catch_warnings(action="ignore"):  # It may be deprecated.
        _import_modules_of(path)
        try:
            return attrgetter(path.removeprefix("jax."))(jax)
        except AttributeError:
            return None


@cache
def _import_modules_of(path: str) -> None:
    with suppress(ImportError, AttributeError):
        pkgutil.resolve_name(path)


def by_keyword(args: tuple[Any, ...], attrs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Split a call into positional and keyword arguments. A trailing dict joins the keywords."""
    return (args[:-1], args[-1] | attrs) if args and type(args[-1]) is dict else (args, attrs)


class Traced:
    """Calls and traces a JAX function with the shapes, dtypes and attributes of one case."""

    def __init__(self, function: Function, case: Case) -> None:
        self._function = function
        self._args, self._attrs = trees.without_values(case.args), case.attrs
        dtypes = [*(each.dtype for each in case.arrays), *case.stated_dtypes]
        self.needs_x64 = any(map(needs_x64, dtypes))

    def call(self, *args: Any) -> Any:
        positional, keywords = by_keyword(args, self._attrs)
        implementation = self._function.adapter or look_up(self._function.name)
        # The CPU has no TF32, and is tested as it ships.
        precise = current_platform() != CPU
        with jax.default_matmul_precision("highest") if precise else nullcontext():
            return implementation(*positional, **keywords)

    def of_tensors(self) -> Callable[..., Any]:
        """Return the call as a function of its tensors alone.

        It is a new function each time, so that JAX's caches release it with its compiled program.
        """
        return lambda *arrays: self.call(*trees.with_tensors(self._args, arrays))

    def shapes(self) -> Any:
        structs = (jax.ShapeDtypeStruct(x.shape, x.dtype) for x in trees.tensors(self._args))
        with jax.enable_x64(self.needs_x64), warnings.catch_warnings(action="ignore"):
            return jax.eval_shape(self.of_tensors(), *structs)

    @cached_property
    def _leaves(self) -> list[Any]:
        return jax.tree.leaves(self.shapes())

    def infer(self) -> list[Tensor]:
        return [Tensor(each.shape, each.dtype) for each in self._leaves]

    @property
    def is_weakly_typed(self) -> bool:
        return any(each.weak_type for each in self._leaves)

    @cached_property
    def results(self) -> list[Tensor] | None:
        """The results' types, or None if JAX refuses the call, which the checks will report."""
        try:
            return self.infer()
        except Exception:
            return None
