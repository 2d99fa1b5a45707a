"""From the bounds of a stage's operands to those of its outputs. See docs/guides/graphs.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice

import numpy as np

from fuzzops.core.dtypes import FLOAT16, FLOAT64, Array, DType, finfo, is_float
from fuzzops.oracle.allowance import Expectation, expect_gradients, one_rounding
from fuzzops.oracle.bounds import Bounds, differs, meeting
from fuzzops.oracle.flow import Stage
from fuzzops.oracle.perturbation import largest

# What stands in for an unknown float, to see which outputs it reaches.
# Each is a level and a slope: unknowns that are all alike would tie in an argmax.
_PROBES = (*((x, 0) for x in (np.nan, np.inf, -np.inf, 0.0, 1.0, -0.75)), (1.0, 1), (-1.0, -1))
# Over many periods of a sine or a remainder, each sample is a lot drawn from its whole range.
_WAVE_SAMPLES = 32


@dataclass(frozen=True)
class Effort:
    samples: int
    """Points within the operands' bounds at which the stage is evaluated."""

    terms: int | None
    """How many of the stage's own ever larger allowances are worked out. None: all."""


class Propagation:
    """One stage at one point. It keeps what a greater effort can use again."""

    def __init__(self, stage: Stage, operands: Sequence[Array], outputs: Sequence[Array]) -> None:
        self._stage = stage
        self._model = stage.reference
        self._operands = operands
        self._values = [np.asarray(each) for each in outputs]
        self._masks = [np.ma.getmaskarray(each) for each in outputs]
        unsummed = not stage.primals or len({each.shape for each in operands}) == 1
        self._elementwise = self._model.elementwise and unsummed
        self._exact = self._model.exact and not stage.primals

    def bounds(self, operands: Sequence[Bounds], effort: Effort) -> list[Bounds]:
        unknown = list(map(np.logical_or, self._masks, self._reached(operands)))
        lows, highs = list(self._values), list(self._values)
        for outputs in self._samples(operands, effort):
            for at, output in enumerate(outputs):
                moved, value = np.asarray(output).astype(lows[at].dtype), self._values[at]
                finite = np.isfinite(moved) & np.isfinite(value)
                unknown[at] = (
                    unknown[at] | np.ma.getmask(output) | (~finite & differs(moved, value))
                )
                lows[at], highs[at] = np.minimum(lows[at], moved), np.maximum(highs[at], moved)
        found = []
        for at, each in enumerate(self._stage.outputs):
            bounds = Bounds(each.dtype, self._values[at], lows[at], highs[at], unknown[at])
            found.append(self._rounded(at, bounds, operands, effort))
        return found

    def _samples(self, operands: Sequence[Bounds], effort: Effort) -> Iterator[list[Array]]:
        places = np.cumsum([False, *(each.varies for each in operands)]).tolist()
        for number in range(effort.samples if places[-1] else 0):
            point = [x.sample(number, place, places[-1]) for x, place in zip(operands, places)]
            yield self._model.forward(point)
        if places[-1] and self._compares(operands):
            yield self._model.forward(meeting(*operands))
        if self._may_wave(effort) and any(each.wide.any() for each in operands):
            rng = np.random.default_rng(0)
            for _ in range(_WAVE_SAMPLES):
                yield self._model.forward([each.inside(rng) for each in operands])

    def _compares(self, operands: Sequence[Bounds]) -> bool:
        two_floats = [is_float(each.dtype) for each in operands] == [True, True]
        return two_floats and self._elementwise and self._stage.outputs[0].dtype.kind == "b"

    def _may_wave(self, effort: Effort) -> bool:
        return effort.terms is None and self._model.wavy and self._elementwise

    def _reached(self, operands: Sequence[Bounds]) -> list[Array]:
        """The outputs' elements that depend on an unknown one."""
        primals = self._stage.primals
        # How a backward pass treats a cotangent that is not finite depends on how it is written.
        unknown = [
            each.unknown | ~np.isfinite(each.value) if 0 < primals <= at else each.unknown
            for at, each in enumerate(operands)
        ]
        spoilt = [at for at, each in enumerate(unknown) if each.any()]
        if spoilt and self._elementwise:
            anywhere = reduce(np.logical_or, unknown)
            return [np.broadcast_to(anywhere, each.shape) for each in self._values]
        # An index may lead where no probe does, and so may a NaN that a backward pass scales by 0.
        if any(primals or not is_float(operands[at].dtype) for at in spoilt):
            return [np.ones(each.shape, bool) for each in self._values]
        reached = [np.zeros(each.shape, bool) for each in self._values]
        for level, slope in _PROBES if spoilt else ():
            point = [
                np.where(unknown[at], level + slope * _ramp(x), x) if at in spoilt else x
                for at, x in enumerate(self._operands)
            ]
            for at, output in enumerate(self._model.forward(point)):
                changed = differs(np.asarray(output), self._values[at]) | np.ma.getmask(output)
                reached[at] = reached[at] | changed
        return reached

    def _rounded(
        self, position: int, moved: Bounds, operands: Sequence[Bounds], effort: Effort
    ) -> Bounds:
        """Adds the stage's own error to what its operands' errors do to one output."""
        dtype, value, unknown = moved.dtype, moved.value, moved.unknown
        if not is_float(dtype):
            # Only a boolean has no value between its bounds, at which a sum could wrap.
            unknown = unknown if dtype.kind == "b" else unknown | moved.wide
            return Bounds(dtype, value, moved.low, moved.high, unknown)
        finite, width = np.isfinite(value), np.where(unknown, 0, moved.radius)
        if self._exact:
            casts = self._casts(dtype, operands) | _underflows(value, dtype)
            rounding = one_rounding(np.abs(value) + width, dtype)
            margin = np.where(casts | self._unheld(moved, operands), rounding, 0)
            unknown = unknown | (casts & np.isinf(value))
        else:
            margin = self._own_error(position, dtype, effort)
            margin = margin + width * (float(finfo(dtype).eps) + self._model.precision.reach)
            if effort.terms is None:
                unknown = unknown | self._undefined(position)
                margin = margin + (0 if self._elementwise else width + _chaos(value, width))
        if self._may_wave(effort):
            size = np.fmax(np.abs(value), width)
            margin = margin + np.where(width > 0, width * np.fmin(1, 4 * width / size), 0)
        low, high = moved.low - margin, moved.high + margin
        # Past its range a value is infinite, or is not, if a fusion holds it in a wider type.
        unknown = unknown | (finite & ~(np.maximum(-low, high) <= float(finfo(dtype).max)))
        low, high = (np.where(finite & ~unknown, each, value) for each in (low, high))
        return Bounds(dtype, value, low, high, np.asarray(unknown))

    def _unheld(self, moved: Bounds, operands: Sequence[Bounds]) -> Array:
        """A remainder that takes its divisor's sign is a sum, which the dtype may not hold."""
        value, dtype = moved.value, moved.dtype
        unheld = moved.wide | differs(value.astype(dtype).astype(FLOAT64), value)
        if not self._elementwise:
            return np.asarray(unheld & ~moved.wide)
        copies = (np.abs(value) == np.abs(each.value) for each in operands if is_float(each.dtype))
        return np.asarray(unheld & ~reduce(np.logical_or, copies, np.zeros((), bool)))

    def _casts(self, dtype: DType, operands: Sequence[Bounds]) -> Array:
        """Where an exact stage rounds after all, because its dtype cannot hold an operand."""
        casts = np.zeros((), bool)
        for each in operands:
            if not np.can_cast(each.dtype, dtype) and each.dtype.kind != "b":
                value = each.value.astype(FLOAT64)
                flushed = (value != 0) & (np.abs(value) < float(finfo(dtype).tiny))
                lost = each.wide | flushed | differs(value.astype(dtype).astype(FLOAT64), value)
                casts = casts | (lost if self._elementwise else lost.any())
        return casts

    @cached_property
    def _alone(self) -> Expectation:
        """What the stage is held to when it is a target of its own."""
        if self._stage.primals:
            return self._gradients(hold_inputs=False)
        return Expectation(self._model.forward, self._operands, self._model)

    def _gradients(self, hold_inputs: bool) -> Expectation:
        count, reference = self._stage.primals, self._model
        arrays, cotangents = self._operands[:count], self._operands[count:]
        return expect_gradients(reference.forward, arrays, cotangents, reference, hold_inputs)

    def _own_error(self, position: int, dtype: DType, effort: Effort) -> Array:
        *_, error = islice(self._alone.allowances(position, dtype), effort.terms)
        if effort.terms is None and self._stage.primals and not self._model.exact:
            *_, summing = self._gradients(hold_inputs=True).allowances(position, dtype)
            return np.asarray(error + np.nan_to_num(summing, posinf=0))
        return error

    def _undefined(self, position: int) -> Array:
        alone = self._alone
        # Such an infinity stands for a number past the range, which a rewrite may keep.
        overflowed = np.isinf(self._values[position]) & ("overflow" in alone.troubles)
        return np.asarray(alone.undefined(position) | alone.may_overflow(position) | overflowed)


def _underflows(value: Array, dtype: DType) -> Array:
    """An exact result, such as that of `ldexp`, may be too small. float16 keeps subnormals."""
    small = (value != 0) & (np.abs(value) < float(finfo(dtype).tiny))
    return np.asarray(small & (value.astype(dtype) != value) if dtype == FLOAT16 else small)


def _ramp(like: Array) -> Array:
    """It rises along every axis."""
    return np.linspace(0, 1, like.size).reshape(like.shape)


def _chaos(value: Array, width: Array) -> float:
    """Where rounding can change everything, the samples do not find every change."""
    moved = largest(width)
    return moved and moved * min(1, 4 * moved / max(largest(value), moved))
