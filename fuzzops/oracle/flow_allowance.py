"""The allowance of a whole program: each stage's rounding, followed through the later stages.

As for one operator, more is worked out only while some element still fails.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from fuzzops.core.dtypes import FLOAT16, FLOAT32, FLOAT64, Array, DType, finfo, is_float
from fuzzops.core.precision import precision_of
from fuzzops.oracle.allowance import Expectation, one_rounding
from fuzzops.oracle.bounds import Bounds
from fuzzops.oracle.flow import Flow, Value
from fuzzops.oracle.propagation import Effort, Propagation
from fuzzops.oracle.reference import BoundReference

_EFFORTS = (Effort(samples=4, terms=1), Effort(samples=12, terms=2), Effort(samples=40, terms=None))


class FlowExpectation(Expectation):
    def __init__(self, flow: Flow, arrays: Sequence[Array], reference: BoundReference) -> None:
        self._flow = flow
        self._point = flow.evaluate(arrays)
        self._found: dict[Effort, dict[Value, Bounds]] = {}
        super().__init__(lambda _: [self._point[each] for each in flow.results], arrays, reference)
        if flow.uses_unspecified(self._point):
            self.unspecified = [self._bounds(_EFFORTS[0])[each].unknown for each in flow.results]

    @cached_property
    def _propagations(self) -> list[Propagation]:
        point = self._point
        return [
            Propagation(
                stage,
                [np.asarray(point[each]) for each in stage.operands],
                [point[each] for each in stage.outputs],
            )
            for stage in self._flow.stages
        ]

    def _bounds(self, effort: Effort) -> dict[Value, Bounds]:
        if effort not in self._found:
            given = (*self._flow.inputs, *self._flow.constants)
            bounds = {each: Bounds.given(each.dtype, self._point[each]) for each in given}
            for stage, propagation in zip(self._flow.stages, self._propagations):
                outputs = propagation.bounds([bounds[each] for each in stage.operands], effort)
                bounds.update(zip(stage.outputs, outputs))
            self._found[effort] = bounds
        return self._found[effort]

    def allowances(self, position: int, dtype: DType) -> Iterator[Array]:
        result, value = self._flow.results[position], self.values[position]
        allowed = np.zeros(value.shape)
        if is_float(dtype) and self._is_arithmetic(result):
            reach = precision_of(FLOAT64 if dtype == FLOAT64 else FLOAT32).reach
            allowed = one_rounding(value, dtype) + np.abs(value) * (reach * 2 / 3)
            yield allowed
        for effort in _EFFORTS:
            allowed = np.fmax(allowed, self._bounds(effort)[result].radius)
            yield allowed

    def _is_arithmetic(self, value: Value) -> bool:
        stages = (each for each in self._flow.stages if value in each.outputs)
        return any(stage.primals or not stage.reference.exact for stage in stages)

    def undefined(self, position: int) -> Array:
        result = self._flow.results[position]
        return np.asarray(np.any([self._bounds(each)[result].unknown for each in _EFFORTS], 0))

    def within_unbounded(self, got: Array) -> Array:
        """A later stage has other inputs than the reference's, and may rightly give NaN."""
        return np.ones(got.shape, bool)

    def may_overflow(self, position: int) -> Array:
        return self.undefined(position)

    def tangent_range(self, got: Array) -> Array:
        """For gradients that forward mode gave: what the range of its tangents can add.

        Their rounding does as much harm as that of the cotangents, which the bounds cover.
        But they underflow and overflow in places of their own.
        """
        cotangents = [x for s in self._flow.stages if s.primals for x in s.operands[s.primals :]]
        flushed = sum(
            _resolution(each.dtype) * np.nansum(np.abs(np.asarray(self._point[each])))
            for each in cotangents
        )
        # A tangent that overflows inside comes out as NaN.
        return np.where(np.isnan(got) & ~self._far_from_overflow(), np.inf, flushed)

    def _far_from_overflow(self) -> np.bool_:
        def is_far(value: Value, array: Array) -> bool:
            limit = float(finfo(value.dtype).max) ** 0.25
            return not np.ma.is_masked(array) and bool((np.abs(array) < limit).all())

        return np.all([is_far(x, array) for x, array in self._point.items() if is_float(x.dtype)])


def _resolution(dtype: DType) -> float:
    """What underflow can take from a value. XLA keeps the subnormals of float16 alone."""
    info = finfo(dtype)
    return float(info.smallest_subnormal) if dtype == FLOAT16 else 4096 * float(info.tiny)
