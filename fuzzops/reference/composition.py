"""Composes references into that of a graph or a network, with gradients by the chain rule.

Nothing is rounded between them. What depends on an unspecified (masked) element is masked too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array, DType, is_float, widest
from fuzzops.reference import REFERENCES, OperatorReference
from fuzzops.reference.masks import masked

Forward = Callable[[Sequence[Array]], Sequence[Array]]
Backward = Callable[[Sequence[Array], Sequence[Array | None]], Sequence[Array | None]]

# What stands in for an unspecified float, to see which outputs it reaches. Each is a level and a
# slope, since stand-ins that are all alike would tie in an argmax.
_PROBES = (*((x, 0) for x in (np.nan, np.inf, -np.inf, 0.0, 1.0, -0.75)), (1.0, 1), (-1.0, -1))


@dataclass(eq=False)
class Value:
    data: Array
    """Floats are in float64. Unspecified elements are masked."""

    dtype: DType

    @property
    def unspecified(self) -> Array:
        return np.ma.getmaskarray(self.data)

    def detached(self) -> "Value":
        return replace(self)


@dataclass(frozen=True)
class _Step:
    operands: Sequence[Value]
    outputs: Sequence[Value]
    vjp: Backward
    elementwise: bool


class Composition:
    def __init__(self) -> None:
        self.exact = True
        """Whether no operator so far has done arithmetic on floats."""

        self._steps: list[_Step] = []
        self._has_underflowed = False

    def given(self, array: Array, dtype: DType) -> Value:
        return Value(np.asanyarray(array).astype(widest(dtype)), dtype)

    def step(
        self,
        forward: Forward,
        vjp: Backward | None,
        operands: Sequence[Value],
        dtypes: Sequence[DType],
        elementwise: bool,
    ) -> list[Value]:
        """Apply a function of arrays, whose outputs have these dtypes in the program."""
        results = self._within_float64(forward, [np.asarray(each.data) for each in operands])
        if any(np.ma.is_masked(each.data) for each in operands):
            results = list(map(masked, results, _reached(forward, operands, results, elementwise)))
        outputs = list(map(self.given, results, [*dtypes] * len(results)))
        if vjp is not None:
            self._steps.append(_Step(operands, outputs, vjp, elementwise))
        return outputs

    def _within_float64(self, forward: Forward, arrays: Sequence[Array]) -> Sequence[Array]:
        """Mask what comes of leaving the range of float64, to which a later step may return.

        That is an overflow, or the pole that a value meets after it has underflowed to 0.
        """
        flags: set[str] = set()
        with np.errstate(all="call", call=lambda flag, _: flags.add(flag)):
            results = forward(arrays)
        meets_a_pole = self._has_underflowed and "divide by zero" in flags
        self._has_underflowed |= "underflow" in flags
        if "overflow" not in flags and not meets_a_pole:
            return results
        passes_nan_on = any(np.isnan(each).any() for each in arrays)
        is_spoilt = np.isinf if passes_nan_on else lambda x: ~np.isfinite(x)
        return [masked(each, is_spoilt(np.asarray(each))) for each in results]

    def apply(self, operator: str | OperatorReference, *operands: Any, **attrs: Any) -> list[Value]:
        """Apply a built-in operator to Values and constants, with its implicit conversion."""
        reference = REFERENCES[operator] if isinstance(operator, str) else operator
        dtypes = _output_dtypes(reference, operands, attrs)
        operands = tuple(self._converted(reference, operands))
        places = [at for at, each in enumerate(operands) if isinstance(each, Value)]
        self.exact &= reference.exact or not any(map(is_float, dtypes))

        def arguments(arrays: Sequence[Array]) -> list[Any]:
            return [dict(zip(places, arrays)).get(at, each) for at, each in enumerate(operands)]

        def forward(arrays: Sequence[Array]) -> Sequence[Array]:
            result = reference.forward(*arguments(arrays), **attrs)
            return result if isinstance(result, tuple) else [result]

        def vjp(arrays: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
            assert reference.vjp is not None
            cotangent = tuple(cotangents) if len(cotangents) > 1 else cotangents[0]
            gradients = dict(enumerate(reference.vjp(cotangent, *arguments(arrays), **attrs)))
            return list(map(gradients.get, places))

        values = [operands[at] for at in places]
        return self.step(forward, reference.vjp and vjp, values, dtypes, reference.elementwise)

    def _converted(self, reference: OperatorReference, operands: Sequence[Any]) -> Sequence[Any]:
        if (convert := reference.convert) is None:
            return operands
        dtype = convert(*map(_stand_in, operands))[0].dtype

        def cast(operand: Any) -> Value:
            if not isinstance(operand, Value):
                return self.given(convert(np.zeros((), dtype), operand)[1], dtype)
            if is_float(operand.dtype):
                return operand  # Conversion only ever widens a float.
            return self.given(operand.data.astype(dtype), dtype)

        return list(map(cast, operands))

    def forget(self) -> None:
        """Clear the recorded steps, so that gradients stop here."""
        self._steps.clear()

    def gradients(
        self, outputs: Sequence[Value], cotangents: Sequence[Value], inputs: Sequence[Value]
    ) -> list[Value]:
        self.exact = False
        found: dict[Value, Array] = {}

        def add(value: Value, term: Array) -> None:
            if value in found:
                unspecified = np.ma.getmask(found[value]) | np.ma.getmask(term)
                term = masked(np.asarray(found[value]) + np.asarray(term), unspecified)
            found[value] = term

        def total(value: Value) -> Array:
            return found.get(value, np.zeros(value.data.shape))

        for output, cotangent in zip(outputs, cotangents, strict=True):
            add(output, cotangent.data)
        for step in reversed(self._steps):
            if any(each in found for each in step.outputs):
                arriving = [total(x) if is_float(x.dtype) else None for x in step.outputs]
                for operand, term in zip(step.operands, _pulled_back(step, arriving)):
                    if is_float(operand.dtype) and term is not None:
                        add(operand, term)
        return [self.given(total(each), each.dtype) for each in inputs]


def _pulled_back(step: _Step, cotangents: Sequence[Array | None]) -> list[Array | None]:
    plain = [each if each is None else np.asarray(each) for each in cotangents]
    terms = step.vjp([np.asarray(each.data) for each in step.operands], plain)
    # How a backward pass treats a cotangent that is not finite depends on how it is written.
    spoilt = [
        np.ma.getmaskarray(x) | ~np.isfinite(np.asarray(x)) for x in cotangents if x is not None
    ]
    spoilt += [each.unspecified for each in step.operands]
    is_aligned = step.elementwise and len({each.shape for each in spoilt}) == 1
    unspecified = np.any(spoilt, 0) if is_aligned else any(each.any() for each in spoilt)
    return [each if each is None else masked(each, unspecified) for each in terms]


def _reached(
    forward: Forward, operands: Sequence[Value], results: Sequence[Array], elementwise: bool
) -> list[Any]:
    """Mark the elements of each result that depend on a masked element."""
    masks = [each.unspecified for each in operands]
    if elementwise:
        return [reduce(np.logical_or, masks)] * len(results)
    if any(mask.any() and not is_float(each.dtype) for mask, each in zip(masks, operands)):
        return [True] * len(results)  # An index may lead where no probe does.
    reached: list[Any] = [False] * len(results)
    for level, slope in _PROBES:
        point = [
            np.where(mask, level + slope * _ramp(mask), x.data)
            if mask.any()
            else np.asarray(x.data)
            for mask, x in zip(masks, operands)
        ]
        for at, probed in enumerate(forward(point)):
            new, old = np.asarray(probed), np.asarray(results[at])
            changed = (new != old) & ((new == new) | (old == old))
            reached[at] = reached[at] | changed | np.ma.getmask(probed)
    return reached


def _ramp(like: Array) -> Array:
    """Return values from 0 to 1 that rise along every axis."""
    return np.linspace(0, 1, like.size).reshape(like.shape)


def _stand_in(operand: Any) -> Any:
    return np.zeros((), operand.dtype) if isinstance(operand, Value) else operand


def _output_dtypes(
    reference: OperatorReference, operands: Sequence[Any], attrs: Mapping[str, Any]
) -> list[DType]:
    args: Sequence[Any] = list(map(_stand_in, operands))
    if reference.convert is not None:
        args = reference.convert(*args)
    stated = reference.dtypes(*args, **attrs) if reference.dtypes else args[0].dtype
    return [np.dtype(each) for each in (stated if isinstance(stated, tuple) else [stated])]
