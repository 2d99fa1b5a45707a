"""The expected values of a computation at one point, and its conditioning there."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, finfo, is_float
from fuzzops.core.large import blockwise, thinned
from fuzzops.core.precision import Precision, finer
from fuzzops.oracle.comparison import finite_size
from fuzzops.oracle.perturbation import Spread, attempt, largest, pattern, widened
from fuzzops.oracle.reference import BoundReference, Function

_TINY_STEP = 2.0**-44  # relative; only a jump at the point itself shows at this distance
_STEEP = 1000  # A result that moves by this many times the reach may have jumped.
_LARGEST_AT_A_TIE = 2.0**20  # A larger input may swing a sine within the tiny step.
_HEADROOM = 2.0**24  # for factors that are no input, such as 1 / sqrt(epsilon)
_LIMIT_SAMPLES = 16  # of the inputs' rounding, to see whether an overflow is settled
HUGE = float(finfo(FLOAT64).max)


@dataclass
class Expectation:
    """What each result of a function should be, at one point."""

    function: Function
    arrays: Sequence[Array]
    reference: BoundReference
    precision: Precision
    """The precision in which the results are due."""

    values: list[Array]
    unspecified: list[Array]
    uncertainty: dict[int, Array] = field(default_factory=dict)
    """By result, how far its value may be off, if it comes from finite differences."""

    troubles: set[str] = field(default_factory=set)
    """NumPy's floating-point flags that the function raised, such as "overflow"."""

    cotangents: int = 0
    """How many of the arrays, at the end, are cotangents."""

    centre: Sequence[Array] = ()
    """The function's own results, if finite differences may correct `values`."""

    _spreads: dict[tuple[float, bool, bool], Spread] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        function: Function,
        arrays: Sequence[Array],
        reference: BoundReference,
        precision: Precision | None = None,
        cotangents: int = 0,
    ) -> "Expectation":
        """Evaluate a function of the reference. A derivative states its own `precision`."""
        troubles: set[str] = set()
        with np.errstate(all="call", call=lambda trouble, _: troubles.add(trouble)):
            outputs = function(widened(arrays))
        values = [np.asarray(np.ma.getdata(each)) for each in outputs]
        masks = list(map(np.ma.getmaskarray, outputs))
        precision = precision or reference.precision
        return cls(function, arrays, reference, precision, values, masks, {}, troubles, cotangents)

    @cached_property
    def point(self) -> list[Array]:
        return widened(self.arrays)

    @cached_property
    def floats(self) -> list[int]:
        return [at for at, each in enumerate(self.arrays) if is_float(each.dtype)]

    @property
    def is_derivative(self) -> bool:
        return self.cotangents > 0

    @property
    def is_exact(self) -> bool:
        """Whether nothing but the result's own rounding is excused."""
        return self.reference.exact and not self.is_derivative

    @cached_property
    def is_elementwise(self) -> bool:
        shapes = {each.shape for each in (*self.arrays, *self.values)}
        unsummed = not self.is_derivative or len(shapes) == 1
        return self.reference.elementwise and unsummed

    @cached_property
    def partners(self) -> Mapping[int, int]:
        """By each result that is a part of a complex one, the other part."""
        if not self.is_derivative:
            return self.reference.partners
        varying, partners = self.reference.differentiable, self.reference.operand_partners
        paired = partners if len(self.values) == len(varying) else {}
        return {varying.index(x): varying.index(y) for x, y in paired.items() if x in varying}

    def size(self, index: int) -> Array:
        """Return the finite magnitude of each element, or that of its other part if larger."""
        sizes = self.values[index].astype(FLOAT64, copy=False)
        if index in self.partners:
            sizes = np.fmax(np.abs(sizes), np.abs(self.values[self.partners[index]]))
        return blockwise(finite_size, sizes)

    def _at(self, change: Callable[[int, Array], Array]) -> list[Array] | None:
        changed = [change(at, x) if at in self.floats else x for at, x in enumerate(self.point)]
        outputs = attempt(self.function, changed)
        fits = outputs and [y.shape for y in outputs] == [y.shape for y in self.values]
        return outputs if fits else None

    def conditioning(self, reach: float, normwise: bool = False, jumps: bool = False) -> Spread:
        """Return how far the results move when the inputs change by a relative `reach`.

        A jump at the point itself is a tie, whose rule is to be checked. It counts with `jumps`.
        """

        def moved(sample: int, step: float) -> list[Array]:
            number = (2, 1, 0)[sample] if sample < 3 else sample  # An incoherent pattern first.

            def change(at: int, x: Array) -> Array:
                # Some samples move one input alone, since moving another may leave the domain.
                moves = (
                    sample % 4 != 1
                    or sample == 1
                    or at == self.floats[sample // 4 % len(self.floats)]
                )
                shift = step * moves
                if normwise:
                    return np.asarray(x + largest(x) * (shift * pattern(number, at, x)))
                return blockwise(
                    lambda y, z: np.asarray(y * (1 + shift * z)), x, pattern(number, at, x)
                )

            if self.is_exact or not self.floats or (outputs := self._at(change)) is None:
                return [np.zeros(each.shape) for each in self.values]
            # Leaving the domain explains any number, but no NaN: that is an infinite error.
            return [
                blockwise(lambda y, centre: np.fmin(np.abs(y - centre), HUGE), y, centre)
                for y, centre in zip(outputs, self.centre or self.values)
            ]

        def movement(sample: int) -> list[Array]:
            far = moved(sample, reach)
            ties = [] if jumps else list(map(partial(self._may_be_a_tie, reach), far, self.values))
            if not any(ties):
                return far
            near = moved(sample, min(_TINY_STEP, reach / 16))
            return [np.where(tie & (jump > x / 4), 0, x) for x, jump, tie in zip(far, near, ties)]

        key = (reach, normwise, jumps)
        return self._spreads.setdefault(key, Spread(movement, self.partners))

    def with_other_cotangents(self) -> "Expectation":
        """Return a derivative's expectation for cotangents of the same size and random signs."""
        first = len(self.arrays) - self.cotangents
        arrays = [
            x if at < first else np.asarray(x * np.sign(pattern(2, at, x))).astype(x.dtype)
            for at, x in enumerate(self.arrays)
        ]
        return Expectation.of(
            self.function, arrays, self.reference, self.precision, self.cotangents
        )

    def _may_be_a_tie(self, reach: float, movement: Array, value: Array) -> bool:
        if not is_float(value.dtype):
            return bool(movement.any())
        is_steep = largest(movement) > _STEEP * reach * largest(value)
        return is_steep and max(largest(self.point[at]) for at in self.floats) < _LARGEST_AT_A_TIE

    def undefined(self, index: int) -> Array:
        """Mark the elements whose expected value cannot be trusted."""
        value, undefined = self.values[index], self.unspecified[index]
        if self.is_exact or not self.floats or not is_float(value.dtype):
            return undefined
        overflowed = "overflow" in self.troubles
        is_wide = FLOAT64 in (self.precision.dtype, *(each.dtype for each in self.arrays))
        # Not every routine raises the flag, but an infinity from finite inputs tells as much.
        made_infinity = np.isinf(value).any() and self._inputs_are(np.isfinite)
        if made_infinity or (is_wide and overflowed and not np.isfinite(value).all()):
            spoilt = ~np.isfinite(value) if is_wide and overflowed else np.isinf(value)
            # With no more range than the kernel, a reference of many steps may overflow in any.
            in_doubt = (is_wide and not self.is_elementwise) or self._at_the_limit(index, is_wide)
            undefined = undefined | (spoilt & in_doubt)
        if self.reference.converts:  # A large integer may round off a pole.
            rounded = self._at(lambda _, x: x.astype(self.precision.dtype).astype(FLOAT64))
            undefined = undefined | (np.isinf(value) & ~np.isinf((rounded or self.values)[index]))
        if self.reference.authoritative:
            return undefined
        if overflowed:
            # A textbook formula left the range of float64, and may be wrong anywhere.
            undefined = undefined | ~np.isfinite(value) | (value == 0) | (not self.is_elementwise)
        if "underflow" in self.troubles:
            undefined = undefined | np.isinf(value)
        if not self._inputs_are(lambda x: ~np.isnan(x)):  # A NaN that is passed on is demanded.
            value = (self._at(lambda _, x: np.where(np.isnan(x), 1.0, x)) or self.values)[index]
        return np.asarray(undefined | np.isnan(value))

    def _at_the_limit(self, index: int, is_wide: bool) -> Array:
        """Mark where rounding the inputs decides whether the result overflows, or to which side.

        A spread of infinities shows neither. A pole is not marked: its neighbours are not so large.
        """

        def shrunk(sample: int, at: int, x: Array) -> Array:  # A larger input might overflow.
            return np.asarray(x * (1 - self.precision.reach * (1 + pattern(sample, at, x)) / 2))

        value, dtype = self.values[index], FLOAT64 if is_wide else FLOAT32
        decided = np.zeros(value.shape, bool)
        for sample in range(_LIMIT_SAMPLES):
            moved = (self._at(partial(shrunk, sample)) or self.values)[index]
            decided |= (np.abs(moved) > HUGE / 2) & (moved.astype(dtype) != value)
        return decided

    def _inputs_are(self, test: Callable[[Array], Array]) -> bool:
        return all(test(self.point[at]).all() for at in self.floats)

    def typical_sizes(self, points: Iterable[Sequence[Array]]) -> list[float]:
        """Return, for each result, a magnitude that a quarter of its elements pass there."""
        results = (attempt(self.function, point) for point in points)
        drawn = [[thinned(x) for x in each] for each in results if each]
        sizes = []
        for index in range(len(self.values)):
            values = np.abs(np.concatenate([[], *(each[index] for each in drawn)]))
            values = values[np.isfinite(values) & (values > 0)]
            sizes.append(float(np.quantile(values, 0.75)) if values.size else 0.0)
        return sizes

    def overflows_anyway(self, index: int) -> Array:
        """Mark where leaving the range is no fault of the kernel's.

        Factors that are combined may leave it in one order and not in another. So may a slope,
        before a small cotangent brings it back. And with `same_range`, the kernel may overflow
        where the reference does in the working precision.
        """
        factors = [max(largest(self.point[at]), 1) for at in self.floats]
        top = float(finfo(finer(self.precision.dtype, FLOAT32)).max)
        if not self.is_elementwise and len(factors) > 1 and math.prod(factors) > top / _HEADROOM:
            return np.ones((), bool)
        dtype, value, outputs = self.precision.dtype, self.values[index], None
        if self.is_derivative:
            first = len(self.arrays) - self.cotangents
            outputs = self._at(lambda at, x: x if at < first else np.fmax(np.abs(x), 1))
        elif self.reference.same_range:
            outputs = attempt(self.function, widened(self.arrays, dtype))
        if outputs is None or outputs[index].shape != value.shape:
            return np.zeros((), bool)
        is_due = (outputs[index] == value) & ~(self.is_derivative & np.isfinite(value))
        parts = [outputs[index], outputs[self.partners.get(index, index)]]
        return np.asarray(~np.isfinite(np.array(parts).astype(dtype)).all(0) & ~is_due)
