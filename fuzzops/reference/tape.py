"""A tape that composes references, with conversion, rounding between them, and reverse mode."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT16, FLOAT64, Array, DType, finfo, is_float
from fuzzops.core.precision import precision_of
from fuzzops.reference import REFERENCES, OperatorReference


@dataclass(eq=False)
class Value:
    data: Array
    """Floats are unrounded, in the tape's precision. Unspecified elements are masked."""

    dtype: DType

    rounded: bool = False
    """Whether the library's value may differ from `data` by rounding."""

    spoilt: bool = False
    """Whether it derives from an unspecified value or an overflow, and so may be anything."""

    @property
    def spoils(self) -> bool:
        """Whether what is computed from it is spoilt."""
        if self.spoilt or np.ma.is_masked(self.data):
            return True
        return self.rounded and not np.abs(self.data).max() < 0.98 * float(finfo(self.dtype).max)

    def observed(self) -> Array:
        return np.ma.MaskedArray(self.data, True) if self.spoilt else self.data

    def detached(self) -> "Value":
        return replace(self)


_Pullback = Callable[[Sequence[Array | None]], Sequence[Array | None]]


class Tape:
    def __init__(self, precision: DType = FLOAT64, nudges: Array | None = None) -> None:
        """Start a tape that computes floats in `precision`.

        `nudges`, from -1 to 1, give the direction and size of the simulated rounding errors.
        Without them, no value is perturbed.
        """
        self._precision = precision
        self._nudges = nudges
        self._reads = 0
        self.exact = True
        """Whether nothing has been rounded so far."""

        self.wide = True
        """Whether every sum so far has been in float64."""
        self._entries: list[tuple[Sequence[Any], list[Value], _Pullback]] = []

    def given(self, array: Array, dtype: DType) -> Value:
        return Value(np.asarray(array, self._precision if is_float(dtype) else dtype), dtype)

    def _read(self, value: Value) -> Array:
        data = np.asarray(value.data)
        if self._nudges is None or not value.rounded:
            return data
        self._reads += 1
        indices = np.arange(self._reads, (data.size + 1) * self._reads, self._reads)
        nudges = self._nudges.take(indices + self._reads**2, mode="wrap").reshape(data.shape)
        info = finfo(value.dtype)
        # XLA flushes subnormal numbers, except float16's.
        least = float(info.smallest_subnormal if value.dtype == FLOAT16 else info.tiny)
        error = precision_of(value.dtype).reach * data + 2 * least * np.sign(data)
        return np.asarray(data + nudges * error)

    def _converted(self, reference: OperatorReference, operands: Sequence[Any]) -> Sequence[Any]:
        if reference.convert is None:
            return operands
        dtype = reference.convert(*map(_stand_in, operands))[0].dtype

        def cast(operand: Any) -> Value:
            if not isinstance(operand, Value):
                return self.given(reference.convert(np.zeros((), dtype), operand)[1], dtype)  # type: ignore[misc]
            if is_float(operand.dtype):
                return operand  # Conversion only ever widens a float.
            return replace(self.given(operand.data.astype(dtype), dtype), spoilt=operand.spoils)

        return list(map(cast, operands))

    def apply(self, operator: str | OperatorReference, *operands: Any, **attrs: Any) -> list[Value]:
        reference = REFERENCES[operator] if isinstance(operator, str) else operator
        dtypes = _output_dtypes(reference, operands, attrs)
        operands = tuple(self._converted(reference, operands))
        args = [self._read(each) if isinstance(each, Value) else each for each in operands]
        result = reference.forward(*args, **attrs)
        results = result if isinstance(result, tuple) else (result,)
        spoilt = any(each.spoils for each in operands if isinstance(each, Value))
        outputs = [
            Value(data, dtype, is_float(dtype) and not reference.exact, spoilt)
            for data, dtype in zip(results, dtypes * len(results))
        ]
        self.exact &= not any(each.rounded for each in outputs)
        if outputs[0].rounded and not reference.elementwise:
            self.wide &= outputs[0].dtype == FLOAT64

        def pullback(cotangents: Sequence[Array | None]) -> Sequence[Array | None]:
            assert reference.vjp is not None
            cotangent = tuple(cotangents) if isinstance(result, tuple) else cotangents[0]
            gradients: Sequence[Array | None] = reference.vjp(cotangent, *args, **attrs)
            return gradients

        if reference.vjp is not None:
            self._entries.append((operands, outputs, pullback))
        return outputs

    def forget(self) -> None:
        """Clear the recorded operations, so that gradients stop here."""
        self._entries.clear()

    def gradients(
        self, outputs: Sequence[Value], sensitivities: Sequence[Value], inputs: Sequence[Value]
    ) -> list[Value]:
        found: dict[Value, Value] = {}

        def add(value: Value, term: Value) -> None:
            found[value] = self.apply("Add", found[value], term)[0] if value in found else term

        entries, self.exact = self._entries[::-1], False
        for pair in zip(outputs, sensitivities, strict=True):
            add(*pair)
        for operands, results, pullback in entries:
            reached = [found[each] for each in results if each in found]
            if not reached:
                continue
            cotangents = [self._read(found.get(x) or self._zeros(x)) for x in results]
            spoilt = results[0].spoilt or any(each.spoils for each in reached)
            for operand, term in zip(operands, pullback(cotangents)):
                if isinstance(operand, Value) and is_float(operand.dtype) and term is not None:
                    add(operand, Value(term, operand.dtype, True, spoilt))
        return [found.get(each) or self._zeros(each) for each in inputs]

    def _zeros(self, like: Value) -> Value:
        return self.given(np.zeros(like.data.shape), like.dtype)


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
