"""One run of a module, and what the rules of its operations share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fuzzops.core.dtypes import Array, DType, finfo, is_inexact, part_dtype
from fuzzops.core.large import LARGE
from fuzzops.core.platform import operand_bits
from fuzzops.shadow.arithmetic import Arithmetic, Error, Lazy
from fuzzops.shadow.module import Block, Module, Opaque, Operation

Rule: TypeAlias = Callable[..., Any]
"""From the Run, the Operation and its operands, to its result or a list of its results."""

Observer: TypeAlias = Callable[[Operation, list[Array], list[Array]], None]
"""Is called with each operation but a call, a loop or a branch, its operands and its results."""

R = TypeVar("R", bound=Rule)

RULES: dict[str, Rule] = {}
"""The rule of each operation, by its name in StableHLO or CHLO, or by a custom call's target."""

MOST_WORK = 400_000
"""The limit on one run, in operations on small arrays. It takes a few seconds, unless the
arrays are large, as only a user can ask for."""

_ELEMENTS_PER_WORK = 2_000
_SAME_SIZE = 1e-5  # relative; a sum this close to that of its magnitudes has terms of one sign


def rule(names: str) -> Callable[[R], R]:
    def register(function: R) -> R:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return register


@dataclass
class Trace:
    """What was seen of one or more runs."""

    work: int = 0
    most_work: int = MOST_WORK

    longest_sums: dict[DType, int] = field(default_factory=dict)
    """By dtype, the most terms of one sum or trips of one loop."""

    normwise: bool = False
    """Whether an operation errs relative to the norm of its operand, and not to each element."""

    left_open: bool = False
    """Whether the program leaves a result to the device, as an unstable sort does at a tie."""

    troubles: set[str] = field(default_factory=set)
    """NumPy's floating-point flags, such as "overflow"."""

    observer: Observer | None = None

    def count_terms(self, dtype: DType, terms: int) -> None:
        if is_inexact(dtype):
            dtype = part_dtype(dtype)
            self.longest_sums[dtype] = max(terms, self.longest_sums.get(dtype, 0))


class Run:
    def __init__(self, module: Module, arithmetic: Arithmetic, trace: Trace) -> None:
        self.arithmetic, self.trace = arithmetic, trace
        self.operand_bits = operand_bits(module.platform)
        self._values: list[Any] = [None] * module.value_count
        self._entered: set[Block] = set()

    def block(self, block: Block, arguments: Sequence[Array]) -> list[Array]:
        """Evaluate a block. One that is written for scalars works on whole arrays too."""
        values, trace = self._values, self.trace
        for number, argument in zip(block.parameters, arguments, strict=True):
            values[number] = argument
        steps = block.later_steps if block in self._entered else block.steps
        self._entered.add(block)
        read, observer = self.arithmetic.read, trace.observer
        for op, finished in steps:
            operands = read(op, [values[each] for each in op.operands])
            results = op.rule(self, op, *operands)
            if isinstance(results, list):
                for number, result in zip(op.results, results, strict=True):
                    values[number] = result
            else:
                values[op.results[0]], results = results, [results]
            if observer is not None and op.name not in ("call", "while", "case"):
                observer(op, operands, results)
            trace.work += 1 + min(results[0].size, LARGE) // _ELEMENTS_PER_WORK
            for number in finished:
                values[number] = None
        if trace.work > trace.most_work:
            raise Opaque("it runs too long")
        return [values[each] for each in block.results]

    def summed(
        self, op: Operation, total: Array, magnitude: Lazy, terms: int, accumulator: DType
    ) -> Array:
        """Round a sum that is taken in any order. It errs by up to terms * u * sum(|term|).

        `magnitude` gives sum(|term|) over the finite terms.
        """
        if not is_inexact(op.dtype):
            return total
        self.trace.count_terms(accumulator, terms)
        limits = finfo(part_dtype(accumulator))

        def at_risk() -> Array:
            size, top = magnitude(), float(limits.max)
            # Beside a far larger term, one of the other sign may overflow and still not show.
            has_one_sign = np.isclose(size, np.abs(total), _SAME_SIZE) & (size * _SAME_SIZE < top)
            return np.asarray((size > top) & ~has_one_sign)

        def bound(unit: float) -> Array:
            size = magnitude()
            flushed = float(limits.tiny) * (size > 0) * (limits.bits > 16)
            return np.asarray(terms * (unit * size + flushed))

        total = self.arithmetic.unordered(op, total, at_risk)
        return self.arithmetic.rounded(op, total, op.dtype, Error(bound, part_dtype(accumulator)))


def finite_magnitudes(x: Array) -> Array:
    return np.where(np.isfinite(x), np.abs(x), 0)
