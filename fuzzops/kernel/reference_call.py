"""Calls a user's reference in float64, whether it is written in NumPy or in jax.numpy."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import jax
import numpy as np
from hypothesis.errors import UnsatisfiedAssumption

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import INT4, INT8, needs_x64
from fuzzops.execution.x64 import switch_to
from fuzzops.kernel.arguments import takes_a_key, taking_keys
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

    def bind(self, case: Case) -> Callable[[Sequence[Any]], Any]:
        """Return the reference for the arguments of one signature.

        One that is written in JAX runs in the exact shadow, if it can be traced and read.
        """
        exact: list[ExactFunction] = []
        function, attrs = taking_keys(self._function, case.args), case.attrs
        # `jax.random` draws other numbers in 64 bits, so there the kernel's setting holds.
        own_x64 = jax.config.values["jax_enable_x64"] or any(
            needs_x64(x.dtype) for x in case.arrays
        )
        x64 = own_x64 or not takes_a_key(case)
        has_int4 = any(each.dtype in INT4 for each in case.arrays)

        def call(args: Sequence[Any]) -> Any:
            if has_int4:  # NumPy can hardly compute with those.
                wide = (x.astype(INT8) if x.dtype in INT4 else x for x in trees.tensors(args))
                args = trees.with_tensors(args, wide)
            if not self.uses_jax:
                result = self._directly(function, args, attrs, x64)
                if not self.uses_jax:
                    return result
            if not exact:
                bound = partial(function, **own_copy(attrs))
                exact.append(ExactFunction(bound, args, partial(_with_x64, x64)))
            with suppress(Opaque):
                return exact[0](args)
            return self._directly(function, args, attrs, x64)

        return call

    def _directly(
        self, function: Callable[..., Any], args: Sequence[Any], attrs: Mapping[str, Any], x64: bool
    ) -> Any:
        call = partial(self._call, function, args, attrs)
        with jax.enable_x64(x64):
            try:
                result = call()
            except (IndexError, UnsatisfiedAssumption):
                raise  # JAX would clamp the index, and hide the mistake.
            except Exception:
                if (result := self._call_another_way(call)) is None:
                    raise
        self.uses_jax = self.uses_jax or _holds_jax_array(result)
        return result

    def _call(
        self, function: Callable[..., Any], args: Sequence[Any], attrs: Mapping[str, Any]
    ) -> Any:
        # Pass copies, since `x -= x.max()` is a common way to write a reference.
        copied = jax.numpy.asarray if self._on_jax_arrays else np.copy
        given = trees.with_tensors(tuple(args), map(copied, trees.tensors(args)))
        if not self._op_by_op:
            return function(*given, **own_copy(attrs))
        with jax.disable_jit():
            return function(*given, **own_copy(attrs))

    def _call_another_way(self, call: Callable[[], Any]) -> Any:
        """Retry on JAX arrays, as `.at[]` needs, then without jit too. Return None if both fail."""
        before = self._on_jax_arrays, self._op_by_op
        for way in ((True, self._op_by_op), (True, True)):
            self._on_jax_arrays, self._op_by_op = way
            with suppress(Exception):
                if way != before and _holds_jax_array(result := call()):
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
def _with_x64(x64: bool) -> Iterator[None]:
    """Trace with or without 64 bits. A change starts afresh: see `execution.x64`."""
    switch_to(x64)
    with jax.enable_x64(x64):
        yield


def _holds_jax_array(result: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(result))
