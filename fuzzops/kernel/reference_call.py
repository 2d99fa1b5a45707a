"""Calls a user's reference in float64, whether it is written in NumPy or in jax.numpy."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees
from fuzzops.execution.x64 import switch_to
from fuzzops.kernel.shadow_reference import ExactFunction
from fuzzops.shadow.module import Opaque


def own_copy(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Copy the attributes, so that a function that mutates them affects no one else."""
    return {name: _copied(value) for name, value in attrs.items()}


def _copied(value: Any) -> Any:
    holds_state = bool(getattr(value, "__dict__", None)) and not callable(value)
    mutable = holds_state or isinstance(value, tuple) or not isinstance(value, Hashable)
    if not mutable or type(value).__module__.startswith("jax"):
        return value
    try:
        return copy.deepcopy(value)
    except TypeError:  # The value is a module, or holds a lock or the like.
        return value


class UserReference:
    """Wraps a reference or its `vjp`, and passes it NumPy arrays unless it needs JAX arrays."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.uses_jax = False
        self._on_jax_arrays = False
        self._op_by_op = False

    def bind(self, attrs: Mapping[str, Any]) -> Callable[[Sequence[Any]], Any]:
        """Return the reference for the arguments of one signature.

        One that is written in JAX runs in the exact shadow, if it can be traced and read.
        """
        exact: list[ExactFunction] = []

        def call(args: Sequence[Any]) -> Any:
            if not self.uses_jax:
                result = self._directly(args, attrs)
                if not self.uses_jax:
                    return result
            if not exact:
                function = partial(self._function, **own_copy(attrs))
                exact.append(ExactFunction(function, args, _in_64_bits))
            with suppress(Opaque):
                return exact[0](args)
            return self._directly(args, attrs)

        return call

    def _directly(self, args: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
        with jax.enable_x64(True):
            try:
                result = self._call(args, attrs)
            except IndexError:
                raise  # JAX would clamp the index, and hide the mistake.
            except Exception:
                if (result := self._call_another_way(args, attrs)) is None:
                    raise
        self.uses_jax = self.uses_jax or _holds_jax_array(result)
        return result

    def _call(self, args: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
        # Pass copies, since `x -= x.max()` is a common way to write a reference.
        copied = jax.numpy.asarray if self._on_jax_arrays else np.copy
        given = trees.with_tensors(tuple(args), map(copied, trees.tensors(args)))
        if not self._op_by_op:
            return self._function(*given, **own_copy(attrs))
        with jax.disable_jit():
            return self._function(*given, **own_copy(attrs))

    def _call_another_way(self, args: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
        """Retry on JAX arrays, as `.at[]` needs, then without jit too. Return None if both fail."""
        before = self._on_jax_arrays, self._op_by_op
        for way in ((True, self._op_by_op), (True, True)):
            self._on_jax_arrays, self._op_by_op = way
            with suppress(Exception):
                if way != before and _holds_jax_array(result := self._call(args, attrs)):
                    return result
        self._on_jax_arrays, self._op_by_op = before
        return None

    def stop_tracing(self) -> bool:
        """Run a reference that uses JAX without jit from now on. Return whether that is a change.

        Tracing it in 64 bits spoils a NumPy constant that the kernel shares: see `execution.x64`.
        """
        changes = self.uses_jax and not self._op_by_op
        if changes:
            self._op_by_op = True
            jax.clear_caches()
        return changes


@contextmanager
def _in_64_bits() -> Iterator[None]:
    """Trace with 64 bits on. The next trace without them starts afresh: see `execution.x64`."""
    switch_to(True)
    with jax.enable_x64(True):
        yield


def _holds_jax_array(result: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(result))
