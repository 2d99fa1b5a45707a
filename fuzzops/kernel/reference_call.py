"""Calls a user's reference in float64, whether it is written in NumPy or in jax.numpy."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees


def own_copy(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Attributes that a function may change, without another function or the user seeing it."""
    return {name: _copied(value) for name, value in attrs.items()}


def _copied(value: Any) -> Any:
    holds_state = bool(getattr(value, "__dict__", None)) and not callable(value)
    mutable = holds_state or isinstance(value, tuple) or not isinstance(value, Hashable)
    if not mutable or type(value).__module__.startswith("jax"):
        return value
    try:
        return copy.deepcopy(value)
    except TypeError:  # It is a module, or holds a lock or the like.
        return value


class UserReference:
    """A reference or its `vjp`. It gets NumPy arrays, unless it only works on JAX's."""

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
        # Copies, since `x -= x.max()` is a common way to write a reference.
        copied = jax.numpy.asarray if self._on_jax_arrays else np.copy
        given = trees.with_tensors(tuple(args), map(copied, trees.tensors(args)))
        if not self._op_by_op:
            return self._function(*given, **own_copy(attrs))
        with jax.disable_jit():
            return self._function(*given, **own_copy(attrs))

    def _call_another_way(self, args: Sequence[Any], attrs: Mapping[str, Any]) -> Any:
        """On JAX arrays, as `.at[]` needs, and then op by op too. None if neither way works."""
        before = self._on_jax_arrays, self._op_by_op
        for way in ((True, self._op_by_op), (True, True)):
            self._on_jax_arrays, self._op_by_op = way
            with suppress(Exception):
                if way != before and _holds_jax_array(result := self._call(args, attrs)):
                    return result
        self._on_jax_arrays, self._op_by_op = before
        return None

    def stop_tracing(self) -> bool:
        """Go on op by op, and say whether that is a change.

        A trace with 64 bits spoils a NumPy constant that the kernel shares, as `width` explains.
        """
        changes = self.uses_jax and not self._op_by_op
        if changes:
            self._op_by_op = True
            jax.clear_caches()
        return changes


def _holds_jax_array(result: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(result))
