"""The numbers that stand in a lowered program, which tell a search where to look."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from fuzzops.core.dtypes import finfo, iinfo, is_float
from fuzzops.shadow.module import Operation

_Value = tuple[int, int]
"""A value's module and its number there. The operations may be of several programs."""

_PASSING_ON = ("broadcast_in_dim", "convert", "reshape", "negate")
_ENTERING = ("call", "while")  # Their operands become the parameters of their regions.
_COMPARING = ("compare", "maximum", "minimum", "clamp")
_EXPONENTIALS = ("exponential", "exponential_minus_one", "logistic", "sinh", "cosh")


def _scalars(operations: Sequence[Operation]) -> dict[_Value, float]:
    """Map the values that hold one constant throughout to that constant."""
    known: dict[_Value, float] = {}
    for op in operations:
        operands, result = _values(op, op.operands), _values(op, op.results)[0]
        if op.name == "constant" and op.value.size and op.value.dtype.kind in "fiu":
            if op.value.size == 1 or not any(op.value.strides):
                known[result] = op.value.flat[0].item()
        elif op.name in _PASSING_ON and operands[0] in known:
            known[result] = known[operands[0]] * (-1 if op.name == "negate" else 1)
        elif op.name in _ENTERING:
            for region in op.regions:
                pairs = zip(_values(op, region.parameters), operands)
                known |= {inner: known[outer] for inner, outer in pairs if outer in known}
    return known


def _values(op: Operation, numbers: Sequence[int]) -> list[_Value]:
    return [(id(op.module), each) for each in numbers]


def integers(operations: Sequence[Operation]) -> set[int]:
    """Return the integer constants, such as the bounds of loops."""
    return {each for each in _scalars(operations).values() if isinstance(each, int)}


def axis_sizes(operations: Sequence[Operation]) -> Counter[int]:
    """Count, for each size, the operations whose result has an axis of that size."""
    return Counter(size for op in operations for size in {*op.types[0].shape})


def compared(operations: Sequence[Operation], along: Collection[int] = ()) -> set[float]:
    """Return the finite constants that values are compared with, or those with an axis `along`."""
    known, comparing = _scalars(operations), [op for op in operations if op.name in _COMPARING]
    if along:
        comparing = [op for op in comparing if any(size in along for size in op.types[0].shape)]
    operands = (each for op in comparing for each in _values(op, op.operands))
    return {known[each] for each in operands if each in known and math.isfinite(known[each])}


def counting_limits(operations: Sequence[Operation]) -> Iterator[float]:
    """Yield the integers from which the program's conversions to narrow dtypes lose a unit."""
    for op in operations:
        if (
            op.name == "convert"
            and op.operand_types[0].dtype.kind in "iu"
            and op.dtype.itemsize < 4
        ):
            if is_float(op.dtype):
                yield 2 ** (finfo(op.dtype).nmant + 1)
            elif op.dtype.kind in "iu":
                yield iinfo(op.dtype).max


def overflow_points(operations: Sequence[Operation]) -> Iterator[float]:
    """Yield the arguments at which an exponential of the program, or its square, overflows."""
    for dtype in {op.dtype for op in operations if op.name in _EXPONENTIALS and is_float(op.dtype)}:
        limit = math.log(float(finfo(dtype).max))
        yield from (limit, limit / 2)
