"""How far each element may lie from the reference. docs/reference/verdicts.md gives the reasons.

The terms are worked out one after another, and only while some element still fails.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, DType, finfo, is_float
from fuzzops.oracle.perturbation import Neighbourhood, largest, widened
from fuzzops.oracle.reference import BoundReference, Function

_HEADROOM = 2.0**24  # for factors that are no input, such as 1 / sqrt(epsilon)
_SERIES_TERMS = 16  # that still count in a sum of 16 bits


def terms_summed(arrays: Sequence[Array], output_size: int) -> int:
    """An estimate of the longest sum behind one output element."""
    return max(_terms(each.shape, output_size) for each in arrays) if arrays else 1


@lru_cache(maxsize=256)
def _terms(shape: tuple[int, ...], output_size: int) -> int:
    axes, size = [each for each in shape if each > 1] or [1], math.prod(shape)
    return max(*axes, size // min(axes), size // max(output_size, 1))


def one_rounding(values: Array, dtype: DType) -> Array:
    info = finfo(dtype)
    # The excess over half a unit is for a conversion that rounds twice on its way.
    allowed: Array = np.abs(values) * (0.501 * float(info.eps)) + float(info.tiny)
    return allowed


class Expectation:
    """A reference function's outputs at one point, and the allowance around them."""

    def __init__(
        self,
        function: Function,
        arrays: Sequence[Array],
        reference: BoundReference,
        gradient: bool = False,
    ) -> None:
        """For a `gradient`, the last array is the cotangent."""
        self.reference = reference
        self._gradient = gradient
        self.arrays = arrays
        self.troubles: set[str] = set()
        with np.errstate(all="call", call=lambda trouble, _: self.troubles.add(trouble)):
            outputs = function(widened(arrays))
        self.values: list[Array] = [np.asarray(np.ma.getdata(each)) for each in outputs]
        self.unspecified: list[Array] = [np.ma.getmaskarray(each) for each in outputs]
        self.near = Neighbourhood(function, arrays, self.values, reference)

    def plain_pass(self, got: Array, position: int) -> Array | None:
        """A shortcut: the least allowance that an output can have, if all of it is within that."""
        value, reference = self.values[position], self.reference
        rounds = not reference.exact and not reference.staged and self.near.floats
        if not rounds or value.dtype != FLOAT64 or not is_float(got.dtype):
            return None
        eps, tiny, size = float(finfo(got.dtype).eps), float(finfo(got.dtype).tiny), np.abs(value)
        if self.unspecified[position].any() or not 2 * tiny**0.75 < size.max(initial=0) < np.inf:
            return None
        allowed: Array = size * (eps / 2 + reference.precision.reach * 2 / 3) + tiny
        return allowed if (np.abs(got.astype(FLOAT64) - value) <= allowed).all() else None

    def allowances(self, position: int, dtype: DType) -> Iterator[Array]:
        """Ever larger allowances for one output, the last being the one that counts."""
        reference, precision = self.reference, self.reference.precision
        value = self.values[position].astype(FLOAT64)
        rounding = one_rounding(value, dtype) if is_float(dtype) else np.zeros(value.shape)
        if (
            reference.exact
            or not self.near.floats
            or (reference.authoritative and not is_float(dtype))
        ):
            yield rounding + (
                precision.reach * self._scale(position) if self._inexact(dtype) else 0
            )
            return
        if not is_float(dtype):
            # An index or a decision is exact unless rounding can change it.
            yield rounding
            for movement in self.near.movements(position):
                yield movement
            return
        terms = (
            1
            if reference.elementwise
            else max(terms_summed(self.arrays, value.size), reference.summed)
        )
        growth = precision.growth(terms)
        if reference.sequential and precision.is_16_bit:
            growth = max(growth, (_SERIES_TERMS if reference.elementwise else terms) / 3)
        if reference.normwise and not precision.is_16_bit:
            growth = max(growth, math.sqrt(terms))  # A norm exceeds the largest element.
        relative = self._scale(position) * (precision.reach * 2 / 3)
        rounding = rounding + self._underflow(terms, value)
        if reference.slack is not None and position == 0:
            rounding = rounding + precision.unit * reference.slack(self.values) * np.abs(value)
        yield rounding + growth * relative
        floor = self._tail(value)
        for batch, movement in enumerate(self._movements(position)):
            if batch == 1:
                floor = np.fmax(floor, self._rounding_inside(position, value))
            conditioned = growth * (relative + movement) + self._chaos(value, movement)
            yield rounding + np.fmax(conditioned, floor)
        if growth > 1.25 and not (precision.is_16_bit or reference.normwise):
            # A variance squares the error of its mean, and the growth with it.
            squared = np.fmin(self.near.far_movement(position, growth), growth**2 * movement)
            yield rounding + np.fmax(np.fmax(conditioned, floor), squared)

    def _movements(self, position: int) -> Iterator[Array]:
        """Rounding turns a complex result as far as it stretches it, so the parts share theirs."""
        own, partner = self.near.movements(position), self.reference.partners.get(position)
        return own if partner is None else map(np.maximum, own, self.near.movements(partner))

    def _scale(self, position: int) -> Array:
        """What the rounding of an output is relative to."""
        size: Array = np.abs(self.values[position].astype(FLOAT64, copy=False))
        if (partner := self.reference.partners.get(position)) is not None:
            size = np.fmax(size, np.nan_to_num(np.abs(self.values[partner]), posinf=0))
        if (
            self.reference.logarithmic and not self.reference.precision.is_16_bit
        ):  # Those sum in float32.
            size = np.fmax(size, 1)
        return np.full(size.shape, largest(size)) if self.reference.normwise else size

    def _inexact(self, dtype: DType) -> bool:
        return is_float(dtype) and not self.reference.exact

    def _underflow(self, terms: int, value: Array) -> Array | float:
        """Intermediate results flush to zero, and may then be multiplied up."""
        tiny = float(finfo(self.reference.precision.dtype).tiny)
        if tiny < 1e-30:
            return tiny * (terms + 4096)
        # float16's smallest normal number is too large for such a margin.
        return np.asarray(tiny * np.clip(self._per_element(value), 1, 16))

    @cached_property
    def _input_size(self) -> Array:
        """The largest input magnitude: per element where an element has inputs of its own."""
        points = [self.near.point[position] for position in self.near.floats]
        if self.reference.elementwise:
            return np.asarray(np.fmax.reduce(np.broadcast_arrays(*map(np.abs, points))))
        return np.array(max(map(largest, points)))

    def _per_element(self, value: Array) -> Array:
        size = self._input_size
        return size if size.shape in ((), value.shape) else np.array(largest(size))

    def _left_float64(self, value: Array) -> bool:
        """A float64 result overflowed, which leaves no number to size an allowance by."""
        finite = (np.isfinite(self.near.point[at]).all() for at in self.near.floats)
        return (
            self.reference.precision.dtype == FLOAT64
            and bool(np.isinf(value).any())
            and all(finite)
        )

    def _tail(self, value: Array) -> Array:
        """The reference is not exact in its tails either."""
        second_order = (2 * self.reference.precision.unit) ** 2
        if not self.reference.elementwise:
            scale = float(finfo(FLOAT64).max) if self._left_float64(value) else largest(value)
            return np.array(second_order * scale)
        if self.reference.authoritative:
            return np.array(0.0)
        return 16 * second_order * np.fmin(self._per_element(value), 1)

    def _chaos(self, value: Array, movement: Array) -> float:
        """Where rounding can change everything, a few perturbations do not find every change."""
        moved = largest(movement)
        if self.reference.elementwise or not moved:
            return 0.0
        return moved * min(1, 4 * moved / max(largest(value), moved))

    def _rounding_inside(self, position: int, value: Array) -> Array:
        """Errors that no change of the inputs stands for, such as that of 1 + tanh(x) near -1."""
        precision = self.reference.precision
        noise = self.near.noise[position] * (precision.unit / 2.0**-53)
        # Only the excess over a plain rounding counts: the other terms cover the rest.
        floor = (8 if precision.is_16_bit else 48) * (noise - precision.unit * np.abs(value))
        floor = np.fmin(floor, precision.reach * np.fmax(self._per_element(value), 1))
        if (plain := self.near.in_working_precision) is not None:
            error = np.abs(plain[position] - value)
            floor = np.fmax(floor, np.where(np.isfinite(error), 4 * error, 0))
        if self.reference.elementwise and not precision.is_16_bit:
            # Further out, float64 shows no noise either, but a sound tanh may be an ulp off.
            terms = 8 * precision.unit * np.fmax(self._per_element(value), 1)
            floor = np.fmax(floor, np.where(self.near.cancels_to_zero[position], terms, 0))
        if not self.reference.elementwise:
            # A result near 0 may be what is left of terms that show with other signs.
            for mirrored in self.near.mirrored:
                size = np.nan_to_num(np.abs(mirrored[position]))
                floor = np.fmax(floor, precision.reach / 2 * np.fmin(size, 1))
        return np.asarray(floor)

    def within_unbounded(self, got: Array) -> Array:
        """Where a result passes under an infinite allowance, which admits any number.

        NaN is no number. Only a factorization may give up on an input that is nearly illegal.
        """
        return np.asarray((got == got) | self.reference.normwise)

    def may_overflow(self, position: int) -> Array:
        """Where a product behind the result can leave the working range, and so spoil it."""
        reference = self.reference
        top = float(finfo(reference.precision.dtype).max)
        exposed = np.zeros(self.values[position].shape, bool)
        if self._gradient:
            for slope in self.near.with_unit_factor:
                exposed |= np.abs(slope[position]) > top
        if (
            not reference.elementwise
            and not reference.precision.is_16_bit
            and len(self.near.floats) > 1
        ):
            sizes = (max(largest(self.near.point[at]), 1) for at in self.near.floats)
            exposed |= math.prod(sizes) > top / _HEADROOM
        return exposed

    def undefined(self, position: int) -> Array:
        """The elements for which the reference or the precision settles no result."""
        value, reference = self.values[position], self.reference
        undefined = self.unspecified[position].copy()
        if reference.exact or not self.near.floats:
            return undefined
        if reference.same_range and (plain := self.near.in_working_precision) is not None:
            undefined |= np.isfinite(value) & ~np.isfinite(plain[position])
            if not reference.elementwise:  # An overflow may meet a true infinity.
                undefined |= np.isinf(value) & np.isnan(plain[position])
        if not reference.elementwise:
            # Whether a partial sum overflows depends on the order of its terms.
            top = float(finfo(reference.precision.dtype).max)
            for bound in self.near.bounds:
                undefined |= np.abs(bound[position]) > top
            if reference.authoritative and np.isinf(value).any():
                for bound in self.near.opposed_bounds:
                    undefined |= np.isinf(value) & (np.abs(bound[position]) > top)
            if self._left_float64(value):
                undefined |= np.isinf(value)
        elif reference.precision.dtype == FLOAT64 and np.isinf(value).any():
            top = float(finfo(FLOAT64).max)
            for beside in self.near.next_door:  # Rounding decides whether it overflows.
                size = np.abs(beside[position])
                undefined |= np.isinf(value) & (size > top / 2) & (size <= top)
        if reference.authoritative or not is_float(value.dtype):
            return undefined
        if "overflow" in self.troubles:
            # A textbook formula left the range of float64, and may be wrong anywhere.
            undefined |= (~np.isfinite(value) | (value == 0)) if reference.elementwise else True
        if "underflow" in self.troubles:
            undefined |= np.isinf(value)
        propagated = self.near.without_nan
        return undefined | np.isnan(value if propagated is None else propagated[position])


def expect_gradients(
    rule: Function,
    arrays: Sequence[Array],
    cotangents: Sequence[Array],
    reference: BoundReference,
    hold_inputs: bool = False,
) -> Expectation:
    """Of a `rule` that takes the arrays and then the cotangents.

    With `hold_inputs`, the allowance comes from moving the cotangents alone.
    """
    unsummed = len({each.shape for each in (*arrays, *cotangents)}) == 1
    derived = replace(reference, exact=False, elementwise=reference.elementwise and unsummed)
    # Exact inputs only route the cotangent, and moving them would blur the rule for ties.
    if reference.exact or hold_inputs:
        point = widened(arrays)
        return Expectation(lambda given: rule([*point, *given]), cotangents, derived)
    return Expectation(rule, [*arrays, *cotangents], derived, gradient=True)
