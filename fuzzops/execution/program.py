"""One signature's executables, each compiled when it is first needed."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.core.case import Case, batch_axes
from fuzzops.core.dtypes import Array, is_float
from fuzzops.core.precision import Precision
from fuzzops.core.tangents import along
from fuzzops.execution.applicability import IN_THE_BACKWARD_PASS, steps_of
from fuzzops.execution.jitted import Jitted, at_least_float32
from fuzzops.execution.products import product_precision
from fuzzops.execution.subject import Subject
from fuzzops.shadow.module import Operation

_CASTS = {"convert_element_type"}


def to_numpy(outputs: Any) -> list[Array]:
    return [np.asarray(leaf) for leaf in jax.tree.leaves(outputs)]


def as_arrays(outputs: Any) -> list[Any]:
    """List the leaves of a traced result. A Python number becomes an array, as under `jit`."""
    leaves = jax.tree.leaves(outputs)
    return [jnp.asarray(x) if type(x) in (bool, int, float, complex) else x for x in leaves]


def _kept_to(space: str | None, x: Any) -> Any:
    """Return `x` itself, with only those derivatives that lie in a tangent space."""
    if space is None:
        return x
    point = jax.lax.stop_gradient(x)
    return point + along(space, point, x - point, jnp)


class Program:
    """The forward pass and the transformations of one signature, shared by all its cases."""

    def __init__(
        self,
        subject: Subject,
        case: Case,
        tensor_names: Callable[[], list[str]],
        differentiable: Callable[[], Mapping[int, str | None]],
    ) -> None:
        """The two callbacks are called only when needed: an invalid call has no answer to them.

        `differentiable` maps each differentiated tensor to its tangent space, if it has one.
        """
        self.subject = subject
        self.tensor_names = cache(tensor_names)
        self._case = case
        self._differentiable = differentiable
        self.inapplicable: dict[str, str] = {}
        """Why each check cannot run on this signature, as far as that is known."""

        self._product_precisions: dict[bool, Precision | None] = {}
        self.ordinary_sizes: dict[object, list[float]] = {}
        """The magnitudes of its results on ordinary inputs, as far as the oracle has asked."""

    @cached_property
    def function(self) -> Callable[..., list[Any]]:
        function = self.subject.function(self._case)
        return lambda *arrays: as_arrays(function(*arrays))

    @cached_property
    def shipped(self) -> Callable[..., Any]:
        return self.subject.ship(self._case)

    def jitted(self, function: Callable[..., Any]) -> Jitted:
        return self.subject.jitted(function, self._case)

    @cached_property
    def forward(self) -> Jitted:
        """The forward pass for the shadow. If it ships as one program, that is not traced again."""
        forward = self.shipped if isinstance(self.shipped, Jitted) else self.jitted(self.function)
        forward.example = self._case.arrays
        return forward

    def product_precision(self, cotangents: Sequence[Array] = ()) -> Precision | None:
        """Return that of the forward pass, or given cotangents that of the VJP, on this device."""
        if (backward := bool(cotangents)) not in self._product_precisions:
            arrays, found = self._case.arrays, None
            call = (self.vjp, [arrays, cotangents]) if backward else (self.function, arrays)
            # What cannot be traced is for a check to report.
            with suppress(Exception), self.subject.scope(self._case):
                found = product_precision(*call) if self.subject.traceable(self._case) else None
            self._product_precisions[backward] = found
        return self._product_precisions[backward]

    @property
    def shadow_work(self) -> int:
        """The work that the shadow has done so far on the signature's programs."""
        return sum(x.shadow_work for x in {x for x in vars(self).values() if isinstance(x, Jitted)})

    def operations(self, backward: bool) -> list[Operation]:
        """List the operations of the forward pass, and with `backward` of a VJP that has run."""
        has_vjp = backward and "grad" not in self.inapplicable and self.jitted_vjp.example
        return [*self.forward.operations(), *(self.jitted_vjp.operations() if has_vjp else ())]

    @cached_property
    def is_alike_in_float32(self) -> bool:
        """Whether the code takes the same steps if its narrower arguments are made float32."""
        wide = self._case.with_arrays(map(at_least_float32, self._case.arrays))
        try:
            usual, other = (Counter(steps_of(self.subject, each)) for each in (self._case, wide))
        except Exception:  # The code need not take float32.
            return False
        return wide.signature != self._case.signature and {*usual - other, *other - usual} <= _CASTS

    @cached_property
    def _varying(self) -> Mapping[int, str | None]:
        return self._differentiable()

    def _of_varying(self, arrays: Sequence[Any]) -> Callable[..., list[Any]]:
        """Return the function from the differentiated tensors to the float outputs."""

        def floats(*varying: Any) -> list[Any]:
            given = {
                at: _kept_to(space, x) for (at, space), x in zip(self._varying.items(), varying)
            }
            outputs = self.function(*(given.get(at, each) for at, each in enumerate(arrays)))
            return [each for each in outputs if is_float(jnp.result_type(each))]

        return floats

    def vjp(self, arrays: Sequence[Any], cotangents: Sequence[Any]) -> tuple[Any, Any]:
        """Return the float outputs of the forward pass, and the gradients."""
        varying = [arrays[at] for at in self._varying]
        outputs, pullback = jax.vjp(self._of_varying(arrays), *varying)
        try:
            return outputs, pullback([y.astype(x.dtype) for x, y in zip(outputs, cotangents)])
        except Exception as error:
            error.add_note(IN_THE_BACKWARD_PASS)
            raise

    def jvp(self, arrays: Sequence[Any], tangents: Sequence[Any]) -> Any:
        varying = [arrays[at] for at in self._varying]
        return jax.jvp(self._of_varying(arrays), varying, list(tangents))[1]

    def hvp(self, arrays: Sequence[Any], cotangents: Sequence[Any], tangents: Sequence[Any]) -> Any:
        """Return the Hessian-vector product by reverse over reverse: custom_vjp has no JVP."""

        def gradients(*varying: Any) -> Any:
            return jax.vjp(self._of_varying(arrays), *varying)[1](list(cotangents))

        return jax.vjp(gradients, *(arrays[at] for at in self._varying))[1](tuple(tangents))

    @cached_property
    def jitted_vjp(self) -> Jitted:
        return self.jitted(self.vjp)

    @cached_property
    def jitted_jvp(self) -> Jitted:
        return self.jitted(self.jvp)

    @cached_property
    def jitted_hvp(self) -> Jitted:
        return self.jitted(self.hvp)

    @cached_property
    def mapped_axes(self) -> tuple[int | None, ...]:
        return batch_axes(self._case.arrays)

    @cached_property
    def jitted_vmap(self) -> Jitted:
        return self.jitted(jax.vmap(self.function, self.mapped_axes))
