"""Calls of the random operators, followed by the steps that draw masks with them."""

import math
from collections.abc import Mapping, Sequence

from hypothesis import strategies as st

from fuzzops.core.blueprint import Step
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT, INT32, DType
from fuzzops.core.trees import Record, Tensor
from fuzzops.strategies.calls import flag
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.ops.constant_rules import (
    NOT_POSITIVE,
    NOT_POSITIVE_FLOATS,
    holds_ints,
    is_float,
    is_int,
)
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import OperatorStrategy
from fuzzops.strategies.ops.slots import Attribute, X, inputs, value_rule, with_any_element
from fuzzops.strategies.ops.tensor_rules import has_rank, not_empty, typed
from fuzzops.strategies.sizes import Draw, one_in, pick, rank, shuffled, sizes

_SHAPE, _KEEP_PROB = inputs("shape", "keep_prob")
_SEEDS = (0, 0, 1, 7, -1, 2**31 - 1, -(2**31))
_SAMPLE = 30_000  # elements, at which a bias of 2% shows in three masks


def _shape(draw: Draw, least_rank: int) -> Shape:
    """Draw a shape that is usually large enough for statistical tests."""
    shape = sizes(draw, rank(draw, least_rank, 4), 300)
    return shape if one_in(draw, 3) else (*shape, _SAMPLE // math.prod(shape) + 1)


def _mask_call(draw: Draw, dtype: DType) -> Call:
    seeds = {name: pick(draw, _SEEDS) for name in ("Seed0", "Seed1")}
    return Call(_shape(draw, 1), Tensor((), dtype), **seeds)


def _dropout_call(draw: Draw, dtype: DType) -> Call:
    keep_prob = pick(draw, (0.5, 0.5, 0.8, 0.3, 0.9, 0.01, 0.999, 1.0))
    return Call(Tensor(_shape(draw, 0), dtype), keep_prob=keep_prob)


MASK = define(
    "shape, keep_prob",
    FLOAT,
    _mask_call,
    [
        is_int(Attribute("Seed0")),
        is_int(Attribute("Seed1")),
        *holds_ints(_SHAPE, _SHAPE.get),
        value_rule(_SHAPE, "is positive", lambda it: with_any_element(it.args[0], NOT_POSITIVE)),
        *typed(FLOAT, _KEEP_PROB),
        has_rank(0, _KEEP_PROB),
    ],
    {"Seed0": 0, "Seed1": 0},
)

DROPOUT = define(
    "x",
    FLOAT,
    _dropout_call,
    [
        is_float("keep_prob"),
        value_rule(Attribute("keep_prob"), "is in (0, 1]", (*NOT_POSITIVE_FLOATS, 1.0000001, 2.0)),
        *typed(FLOAT, X),
        not_empty(X),
    ],
    {"keep_prob": 0.5},
)


class MaskStrategy(OperatorStrategy):
    """Draws calls of DropoutGenMask, each followed by two eager and two compiled steps."""

    def _valid(self, draw: Draw, dtype: DType | None) -> Case:
        call = super()._valid(draw, dtype)
        steps = [Step("call", way).record() for way in shuffled(draw, [False, True] * 2)]
        return Case(self.name, (*call.args, *steps), call.attrs)

    def domains(self, case: Case) -> Sequence[Domain]:
        return [Domain(1e-3, 1, special=(1.0, 0.5))]


class DropoutStrategy(OperatorStrategy):
    """Draws programs around nn.Dropout, whose tensors are x, the seed and any sensitivities.

    With `with_loss`, the network ends in a VirtualLoss.
    """

    def __init__(self, name: str, with_loss: bool) -> None:
        super().__init__(name, DROPOUT)
        self._with_loss = with_loss

    def _valid(self, draw: Draw, dtype: DType | None) -> Case:
        call = super()._valid(draw, dtype)
        (x,), ways = call.args, shuffled(draw, [False, True])
        sensitivity = () if self._with_loss or one_in(draw, 4) else (x,)
        uses = [Step("call", ways[0]), Step("grad", ways[1], tensors=sensitivity)]
        steps = [Step("set_train", mode=True), *shuffled(draw, uses), pick(draw, uses)]
        if flag(draw):
            steps = (
                [*steps, Step("set_train"), pick(draw, uses)] if flag(draw) else uses[:1] + steps
            )
        setup = {"seed": Tensor((), INT32)}
        loss = {"slope": pick(draw, (1.0, 0.5, -2.0))} if self._with_loss else {}
        records = (Record("setup", setup | loss), *(each.record() for each in steps))
        return Case(self.name, (x, *records), call.attrs)

    def domains(self, case: Case) -> Sequence[Domain]:
        x = Domain(-100, 100, special=(math.inf, -math.inf, math.nan))
        return [x, EVERYTHING, *[Domain(-100, 100)] * (len(case.arrays) - 2)]

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return {} if self._with_loss else super().invalid()
