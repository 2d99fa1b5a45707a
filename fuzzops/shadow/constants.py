"""The numbers that stand in a lowered program, which tell a search where to look."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from fuzzops.core.dtypes import finfo, is_float
from fuzzops.shadow.module import Operation

_PASSING_ON = ("broadcast_in_dim", "convert", "reshape", "negate")
_ENTERING = ("call", "while")  # Their operands become the parameters of their regions.
_COMPARING = ("compare", "maximum", "minimum", "clamp")
_EXPONENTIALS = ("exponential", "exponential_minus_one", "logistic", "sinh", "cosh")


def _scalars(operations: Sequence[Operation]) -> dict[int, float]:
    """Map the values that hold one constant throughout to that constant."""
    known: dict[int, float] = {}
    for op in operations:
        if op.name == "constant" and op.value.size and op.value.dtype.kind in "fiu":
            if op.value.size == 1 or not any(op.value.strides):
                known[op.results[0]] = op.value.flat[0].item()
        elif op.name in _PASSING_ON and op.operands[0] in known:
            known[op.results[0]] = known[op.operands[0]] * (-1 if op.name == "negate" else 1)
        elif op.name in _ENTERING:
            for region in op.regions:
                pairs = zip(region.parameters, op.operands)
                known |= {inner: known[outer] for inner, outer in pairs if outer in known}
    return known


def integers(operations: Sequence[Operation]) -> set[int]:
    """Return the integer constants, such as the bounds of loops."""
    return {each for each in _scalars(operations).values() if isinstance(each, int)}


def axis_sizes(operations: Sequence[Operation]) -> Counter[int]:
    """Count, for each size, the operations whose result has an axis of that size."""
    return Counter(size for op in operations for size in {*op.types[0].shape})


def compared(operations: Sequence[Operation]) -> set[float]:
    """Return the finite constants that some value is compared with."""
    known = _scalars(operations)
    operands = (each for op in operations if op.name in _COMPARING for each in op.operands)
    return {known[each] for each in operands if each in known and math.isfinite(known[each])}


def overflow_points(operations: Sequence[Operation]) -> Iterator[float]:
    """Yield the arguments at which an exponential of the program, or its square, overflows."""
    for dtype in {op.dtype for op in operations if op.name in _EXPONENTIALS and is_float(op.dtype)}:
        limit = math.log(float(finfo(dtype).max))
        yield from (limit, limit / 2)
