"""Calls a user's reference in float64, whether it is written in NumPy or in jax.numpy."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees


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

    def __call__(self, args: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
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


def _holds_jax_array(result: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(result))
