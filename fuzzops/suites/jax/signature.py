"""The expected values and dtypes for one signature of a JAX function."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import (
    BOOL,
    COMPLEX64,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    Array,
    DType,
    finfo,
    is_complex,
    is_float,
    is_inexact,
    part_dtype,
)
from fuzzops.core.precision import precision_of
from fuzzops.oracle.perturbation import widened
from fuzzops.oracle.reference import BoundReference, calling_reference
from fuzzops.oracle.reference import Function as ArrayFunction
from fuzzops.reference.masks import masked
from fuzzops.suites.jax.exact import Exact
from fuzzops.suites.jax.function import Function
from fuzzops.suites.jax.traced import Traced, by_keyword


class Signature(Traced):
    """One signature of a function, with its reference and the dtypes that it must give."""

    def __init__(self, function: Function, case: Case) -> None:
        super().__init__(function, case)
        self._case = case
        self._numpy = function.numpy_reference()
        self._inputs: list[DType] = [each.dtype for each in case.arrays]

    @cached_property
    def _outputs(self) -> list[DType]:
        return [each.dtype for each in self.results or ()]

    @cached_property
    def is_complex(self) -> bool:
        return self.results is not None and any(map(is_complex, (*self._inputs, *self._outputs)))

    @cached_property
    def _floats(self) -> list[DType]:
        return [part_dtype(x) for x in (*self._inputs, *self._outputs) if is_inexact(x)]

    @cached_property
    def _working(self) -> DType:
        return max(self._floats, key=lambda each: float(finfo(each).eps), default=FLOAT32)

    @cached_property
    def reference(self) -> BoundReference:
        function, inputs = self._function, self._inputs
        floats, working = self._floats, self._working
        varying = (
            at for at, x in enumerate(inputs) if is_inexact(x) and at not in function.nondiff
        )
        converts = floats and inputs and not function.exact and not any(map(is_inexact, inputs))
        constants = not all(map(trees.is_tensor, self._args))
        return BoundReference(
            self._forward,
            None,
            tuple(varying) if any(map(is_inexact, self._outputs)) else (),
            precision_of(working),
            exact=function.exact,
            elementwise=function.elementwise,
            authoritative=function.authoritative,
            signed_zeros=function.signed_zeros and not constants and not self.is_complex,
            same_range=function.reference is None,
            converts=bool(converts),
            arbiter=self._arbiter if function.mpmath else None,
            lacks_derivative=self._lacks_derivative,
        )

    def _lacks_derivative(self, arrays: Sequence[Array]) -> bool:
        args, keywords = self._arguments(arrays)
        tests = (each.no_derivative for each in self._function.differs)
        return any(test(*args, **keywords) for test in tests if test)

    def _arguments(self, arrays: Sequence[Array]) -> tuple[Any, dict[str, Any]]:
        return by_keyword(trees.with_tensors(self._args, arrays), self._attrs)

    def plain(self, arrays: Sequence[Array]) -> list[Array]:
        if self._function.own_dtypes:
            arrays = [x.astype(dtype) for x, dtype in zip(arrays, self._inputs)]
        args, keywords = self._arguments(arrays)
        limits = {"limits": finfo(self._working)} if self._function.limited else {}
        with calling_reference(self._case):
            result = self._numpy(*args, **keywords, **limits)
            outputs = [np.asanyarray(x) for _, x in trees.walk(result) if x is not None]
            for difference in self._function.differs:
                if difference.unspecified is not None:
                    unspecified = difference.unspecified(*args, **keywords)
                    outputs = [masked(each, unspecified) for each in outputs]
        return outputs

    def _forward(self, arrays: Sequence[Array]) -> list[Array]:
        return self._conformed(self.plain(arrays))

    def _conformed(self, outputs: list[Array]) -> list[Array]:
        if len(outputs) != len(self._outputs):
            return outputs
        return list(map(_conform, outputs, self._outputs))

    def _arbiter(self, heard: Array) -> ArrayFunction:
        assert self._function.mpmath is not None
        exact = Exact(self._function.mpmath)

        def forward(arrays: Sequence[Array]) -> list[Array]:
            usual = [
                x.astype(np.result_type(x.dtype, FLOAT64)) for x in widened(self.plain(arrays))
            ]
            with calling_reference(self._case):
                return self._conformed(exact(usual, *self._arguments(arrays), heard))

        return forward

    @cached_property
    def due_dtypes(self) -> list[DType] | None:
        """The output dtypes to expect, or None if JAX and the reference differ in output count.

        They are JAX's own, unless those are of another kind or precision than the reference
        implies.
        """
        arrays = [
            x if isinstance(x, np.ndarray) else np.ones(x.shape, x.dtype) for x in self._case.arrays
        ]
        given = [x.astype(FLOAT64) for x in arrays] if self.reference.converts else widened(arrays)
        with np.errstate(all="ignore"):
            plain = [each.dtype for each in self.plain(given)]
        return (
            list(map(self._due, self._outputs, plain)) if len(plain) == len(self._outputs) else None
        )

    def _due(self, own: DType, plain: DType) -> DType:
        keeps = not self._function.widens and not self._case.stated_dtypes
        if not is_inexact(plain):
            if plain == BOOL or (keeps and plain != INT64 and set(self._inputs) == {plain}):
                return plain
            return own if own.kind in "iu" else INT32
        floats = {part_dtype(each) for each in self._inputs if is_inexact(each)}
        precision = part_dtype(own) if is_inexact(own) else FLOAT32
        if keeps and len(floats) == 1:
            (precision,) = floats
        if is_complex(plain):
            return np.result_type(precision if precision == FLOAT64 else FLOAT32, COMPLEX64)
        return precision


def _conform(value: Array, dtype: DType) -> Array:
    """Adjust a reference's output for the differences from NumPy that hold for every function."""
    if value.dtype.kind in "iu" and dtype.kind in "iu":
        return value.astype(dtype, copy=False)
    if is_complex(value.dtype) and is_complex(dtype):
        top = float(finfo(part_dtype(dtype)).max)
        return masked(value, ~(np.abs(np.ma.getdata(value)) <= top))
    return value.astype(FLOAT64, copy=False) if is_float(value.dtype) else value
