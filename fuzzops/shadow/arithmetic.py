"""The ways in which the shadow can round: not at all, to nearest, or at random."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fuzzops.core.dtypes import (
    BFLOAT16,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    Array,
    DType,
    finfo,
    part_dtype,
)
from fuzzops.core.parts import complex_of
from fuzzops.core.precision import finer, unit_roundoff
from fuzzops.shadow.module import Operation

Lazy: TypeAlias = Callable[[], Array]
"""An array that only some arithmetics need."""

Decisions: TypeAlias = defaultdict[Operation, deque[Array]]
"""For each operation that jumps, such as a comparison, its results in the order of a run."""

_PASSING_ON = ("call", "broadcast_in_dim", "reshape", "transpose", "select")
_DROPPED_PARTS = 0.3  # the share of the complex parts, of those lost beside the other, set to 0
# By sample, the sign that every 0 and NaN gets, or 0 if each keeps its own. Later ones are random.
_SIGN_OF_ZEROS = {0: 0, 1: 0, 2: 0, 3: 0, 5: -1, 8: 1}
_FLOAT64_SHIFT = 4  # unit roundoffs; float64 would round a smaller shift away
_OVERFLOWS = (np.nan, np.inf, -np.inf)  # what a sum may come to that overflows on the way


@dataclass(frozen=True)
class Error:
    """What an operation may err by, besides one rounding of its result."""

    bound: Callable[[float], Array] | None = None
    """From the unit roundoff of `dtype`, the largest absolute error."""

    dtype: DType = FLOAT32
    """The dtype in which the operation works inside."""

    inexact: Lazy | None = None
    """Marks the results that were rounded already, although they look exact."""


CORRECTLY_ROUNDED = Error()


class Arithmetic:
    """Exact arithmetic, as far as float64 goes. The subclasses round."""

    retraced = False
    """Whether to run the program as it is traced with float32 in place of narrower arguments."""

    def drops_bits(self, op: Operation) -> bool:
        """Whether to carry out a `reduce_precision`, and to shorten the operands of a product."""
        return False

    def read(self, op: Operation, operands: list[Array]) -> list[Array]:
        """Return the operands as an operation gets them."""
        return operands

    def rewritten(self, op: Operation, operand: Array, rewrite: Callable[[DType], Array]) -> Array:
        """Return an operand, or what it amounts to if XLA rewrites the operation in a dtype."""
        return operand

    def constant(self, op: Operation, value: Array) -> Array:
        return value

    def rounded(
        self, op: Operation, value: Array, dtype: DType, error: Error = CORRECTLY_ROUNDED
    ) -> Array:
        """Return an operation's result as `dtype` would hold it."""
        return value

    def shortened(self, op: Operation, operand: Array, bits: int) -> Array:
        """Return a product's operand, of which the device keeps so many significant bits."""
        return operand

    def decided(self, op: Operation, value: Array) -> Array:
        """Return the result of an operation that jumps as its float operands move."""
        return value

    def unordered(self, op: Operation, value: Array, at_risk: Lazy) -> Array:
        """Return a sum or product, of which `at_risk` marks those that overflow in some order."""
        return value


class Retraced(Arithmetic):
    """Exact arithmetic on the float32 form of a program, whose constants keep more digits."""

    retraced = True


@dataclass
class Rounding(Arithmetic):
    """Rounds each operation to its dtype, with overflow and flushing of subnormal numbers.

    Sample 0 rounds to nearest, as most devices do. The others round at random, and add a random
    part of each operation's stated error.
    """

    sample: int = 0

    only: Callable[[Operation], bool] = lambda op: True
    """Selects the operations that round."""

    precision: Callable[[Operation, DType], DType] = lambda op, dtype: dtype
    """Gives the dtype in which to round, in place of the declared one."""

    decisions: Decisions = field(default_factory=lambda: defaultdict(deque))

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.sample)

    def drops_bits(self, op: Operation) -> bool:
        return self.only(op) and self.precision(op, BFLOAT16) == BFLOAT16

    def rounded(
        self, op: Operation, value: Array, dtype: DType, error: Error = CORRECTLY_ROUNDED
    ) -> Array:
        if not self.only(op):
            return value
        dtype = self.precision(op, part_dtype(dtype))
        if value.dtype.kind == "c":
            parts = (self._round(op, x, dtype, error) for x in (value.real, value.imag))
            return self._without_lost_parts(complex_of(*parts), value, dtype, error)
        return self._round(op, value, dtype, error)

    def shortened(self, op: Operation, operand: Array, bits: int) -> Array:
        if not self.drops_bits(op):
            return operand
        if operand.dtype.kind == "c":
            return complex_of(*(self.shortened(op, x, bits) for x in (operand.real, operand.imag)))
        mantissa, exponent = np.frexp(operand)
        scaled = np.ldexp(mantissa, bits)
        # Devices round or truncate. The later samples go either way at random.
        if self.sample < 2:
            whole = (np.rint, np.trunc)[self.sample](scaled)
        else:
            whole = np.where(
                self._rng.random(scaled.shape) < 0.5, np.floor(scaled), np.ceil(scaled)
            )
        return np.asarray(np.ldexp(whole, exponent - bits))

    def _without_lost_parts(
        self, rounded: Array, value: Array, dtype: DType, error: Error
    ) -> Array:
        """Drop, at random, a part that is lost beside the other. No shift ever lands on a pole."""
        if not self.sample or error.bound is None:
            return rounded
        least = unit_roundoff(dtype) * np.abs(value)
        lost = [(np.abs(x) < least) & (x != 0) for x in (value.real, value.imag)]
        kept = (self._stored(x * ~y, dtype) for x, y in zip((value.real, value.imag), lost))
        drops = (lost[0] | lost[1]) & (self._rng.random(value.shape) < _DROPPED_PARTS)
        return np.where(drops, complex_of(*map(np.asarray, kept)), rounded)

    def _round(self, op: Operation, value: Array, dtype: DType, error: Error) -> Array:
        if self.sample:
            shift = self._shift(op, value, dtype, error) * self._rng.uniform(-1, 1, value.shape)
            value = np.where(np.isfinite(shift) & (shift != 0), value + shift, value)
        return self._stored(value, dtype)

    def _shift(self, op: Operation, value: Array, dtype: DType, error: Error) -> Array:
        """Return how far each result may move. An exact one moves only by the stated error."""
        unit = unit_roundoff(dtype) * (_FLOAT64_SHIFT if dtype == FLOAT64 else 1)
        shift: Array = unit * np.abs(value) * _is_inexact(value, finer(dtype, op.dtype), error)
        if error.bound is None:
            return shift
        return np.asarray(shift + error.bound(unit_roundoff(self.precision(op, error.dtype))))

    def _stored(self, value: Array, dtype: DType) -> Array:
        stored = np.asarray(value).astype(dtype).astype(FLOAT64)
        flushes = dtype.itemsize > 1 and dtype != FLOAT16 and self.sample % 2 == 0
        return stored * (np.abs(stored) >= float(finfo(dtype).tiny)) if flushes else stored

    def unordered(self, op: Operation, value: Array, at_risk: Lazy) -> Array:
        if self.sample % 2 == 0 or not self.only(op):
            return value
        return np.where(at_risk(), _OVERFLOWS[self.sample // 2 % len(_OVERFLOWS)], value)


def _is_inexact(value: Array, dtype: DType, error: Error) -> Array:
    # In float64 every result fits, so only one that has few digits is taken to be exact.
    short = FLOAT32 if part_dtype(dtype) == FLOAT64 else part_dtype(dtype)
    inexact: Array = value.astype(short).astype(FLOAT64) != value
    return inexact if error.inexact is None else inexact | error.inexact()


class Fusing(Rounding):
    """Takes XLA's liberties. Each use of a value finds it rounded, or with excess precision."""

    def _stored(self, value: Array, dtype: DType) -> Array:
        return value

    def read(self, op: Operation, operands: list[Array]) -> list[Array]:
        if op.name in _PASSING_ON:
            return operands
        seen = dict(zip(op.operands, operands))  # One operation sees one value alike, as in x != x.
        for (number, x), kind in zip(zip(op.operands, operands), op.operand_types):
            if x.dtype.kind == "f":
                is_stored = self._rng.random() < 0.5
                x = super()._stored(x, self.precision(op, kind.dtype)) if is_stored else x
                seen[number] = self._either_sign(x)
        return [seen[number] for number in op.operands]

    def rewritten(self, op: Operation, operand: Array, rewrite: Callable[[DType], Array]) -> Array:
        # XLA may rewrite one of two equal operations. Every other sample rewrites them all.
        if self.sample % 2 and self._rng.random() < 0.5:
            return operand
        return rewrite(self.precision(op, op.dtype))

    def _either_sign(self, x: Array) -> Array:
        """XLA drops an added 0, orders the two zeros as it likes, and gives a NaN either sign."""
        sign = _SIGN_OF_ZEROS.get(self.sample, self._rng.integers(-1, 2))
        return np.where((x == 0) | (x != x), np.copysign(x, sign), x) if sign else x


class Deciding(Rounding):
    """Rounds digits but not range, and records the decisions that a sound program may take.

    Whole numbers stay exact: a position that is rounded is no near tie.
    """

    def drops_bits(self, op: Operation) -> bool:
        return False

    def _stored(self, value: Array, dtype: DType) -> Array:
        stored = super()._stored(value, dtype)
        in_range = np.isfinite(stored) & (np.abs(stored) >= float(finfo(dtype).tiny))
        return np.where(in_range, stored, value)

    def _round(self, op: Operation, value: Array, dtype: DType, error: Error) -> Array:
        rounded = super()._round(op, value, dtype, error)
        is_count = error.bound is None and dtype.itemsize < FLOAT32.itemsize
        stays = (np.abs(value) < float(finfo(dtype).tiny)) | (is_count & (value == np.rint(value)))
        return np.where(stays, value, rounded)

    def decided(self, op: Operation, value: Array) -> Array:
        self.decisions[op].append(value)
        return value

    def unordered(self, op: Operation, value: Array, at_risk: Lazy) -> Array:
        self.decisions[op].append(at_risk())
        return value


@dataclass
class Following(Arithmetic):
    """Exact arithmetic that takes the decisions of a `Deciding` run in place of its own."""

    decisions: Decisions

    def decided(self, op: Operation, value: Array) -> Array:
        return self.decisions[op].popleft() if self.decisions[op] else value

    def unordered(self, op: Operation, value: Array, at_risk: Lazy) -> Array:
        return np.where(self.decided(op, np.zeros((), bool)), np.nan, value)


class Uncertain(Rounding):
    """Shows how far the exact run itself is uncertain: by float64's rounding, and its constants."""

    def __init__(self, sample: int) -> None:
        super().__init__(sample + 1, precision=lambda op, dtype: FLOAT64)
        self._pair, self._side = sample // 2 + 1, (-1) ** sample

    def _shift(self, op: Operation, value: Array, dtype: DType, error: Error) -> Array:
        # Exact results stay, so that a true tie remains one.
        shift = super()._shift(op, value, dtype, error)
        return np.asarray(shift * _is_inexact(value, dtype, error))

    def _stored(self, value: Array, dtype: DType) -> Array:
        return value

    def unordered(self, op: Operation, value: Array, at_risk: Lazy) -> Array:
        return value

    def constant(self, op: Operation, value: Array) -> Array:
        """Move a constant by half an ulp, unless all its elements have few digits."""
        if value.dtype.kind == "c":
            return complex_of(self.constant(op, value.real), self.constant(op, value.imag))
        digits = finfo(part_dtype(op.dtype)).nmant + 1
        mantissa, exponent = np.frexp(np.where(np.isfinite(value), value, 0))
        if not (np.ldexp(mantissa, digits // 2) % 1).any():
            return value
        # Equal scalars were rounded alike, so their direction depends on their value alone.
        # Each pair of samples tries both directions.
        direction = self._side * np.sin(mantissa * 1e6 * self._pair**0.5 + exponent)
        if self._pair % 2 == 0 and (value != value.flat[0]).any():
            direction = self._rng.uniform(-1, 1, value.shape)
        half_ulp = np.ldexp(1.0, exponent - min(digits, finfo(FLOAT64).nmant) - 1)
        return np.where(mantissa == 0, value, value + np.sign(direction) * half_ulp)
