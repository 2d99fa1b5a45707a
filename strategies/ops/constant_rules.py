"""Rules on attributes and constant inputs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import INT32
from fuzzops.core.trees import Tensor
from fuzzops.strategies.ops.operator import Rule
from fuzzops.strategies.ops.slots import (
    Attribute,
    Input,
    Slot,
    kind_rule,
    value_rule,
    with_any_element,
    with_element,
)
from fuzzops.strategies.sizes import Draw

# Most equal 1, which a lenient check would take for a legal value.
NOT_INTS = (1.0, True, "1", None, 1.5, False, np.float32(1))
NOT_FLOATS = (1, True, "1.0", None, (1.0,), np.int64(1))
NOT_POSITIVE = (0, -1, -2)
NOT_POSITIVE_FLOATS = (0.0, -0.0, -1e-6, -1.0, -math.inf, math.nan)


def required(*names: str) -> list[Rule]:
    def given(name: str) -> Rule:
        def breaks(draw: Draw, call: Call) -> Call:
            del call.attrs[name]
            return call

        return Rule(f"{name} is given", TypeError, "constructor", breaks)

    return [given(name) for name in names]


def is_bool(name: str) -> Rule:
    return kind_rule(Attribute(name), "is a bool", (1, 0, 1.0, "True", None, (True,)))


def is_float(name: str) -> Rule:
    return kind_rule(Attribute(name), "is a float", NOT_FLOATS)


def is_int(slot: Slot) -> Rule:
    return kind_rule(slot, "is an int", (*NOT_INTS, (1,), [1], *_tensors_for(slot, ())))


def int_from(name: str, least: int) -> list[Rule]:
    claim = "is positive" if least == 1 else f"is at least {least}"
    slot = Attribute(name)
    return [is_int(slot), value_rule(slot, claim, (least - 1, least - 2, -7))]


def one_of(name: str, legal: Sequence[str], near_misses: Sequence[str]) -> list[Rule]:
    slot, first = Attribute(name), legal[0]
    return [
        kind_rule(slot, "is a string", (0, None, True, 1.0, (first,))),
        value_rule(slot, f"is {' or '.join(legal)}", (*near_misses, "", first[:-1], first + " ")),
    ]


def holds_ints(
    slot: Slot,
    example: Sequence[int] | Callable[[Call], Sequence[int]],
    *,
    or_int: bool = False,
    or_list: bool = False,
    or_none: bool = False,
) -> list[Rule]:
    """Return the rules that a slot is a tuple and holds ints. `example` is a legal value."""

    def legal(call: Call) -> tuple[int, ...]:
        return tuple(example(call) if callable(example) else example)

    def containers(call: Call) -> list[Any]:
        return [
            *([] if or_list else [list(legal(call))]),
            *([] if or_int else [1]),
            *(each for each in NOT_INTS if each is not None or not or_none),
            *_tensors_for(slot, (len(legal(call)) or 1,)),
        ]

    def elements(call: Call) -> list[Any]:
        ints = legal(call) or (1,)
        wrong = [with_element(ints, at, float(each)) for at, each in enumerate(ints)]
        wrong += [with_element(ints, at, bool(each)) for at, each in enumerate(ints)]
        wrong += with_any_element(ints, ("1", None, (1,)))
        return wrong + [list(each) for each in wrong if or_list]

    kinds = ["an int"] * or_int + ["a tuple"] + ["a list"] * or_list + ["None"] * or_none
    return [
        kind_rule(slot, f"is {' or '.join(kinds)}", containers),
        kind_rule(slot, "holds ints", elements),
    ]


def has_length(slot: Slot, example: Sequence[Any]) -> Rule:
    wrong = [example[:-1], (*example, example[-1]), example[:0], (*example, *example)]
    if len(example) > 2:
        wrong.append(example[:2])
    return value_rule(slot, f"has length {len(example)}", wrong)


def is_pair(name: str) -> list[Rule]:
    slot = Attribute(name)
    return [
        *holds_ints(slot, (1, 1), or_int=True),
        has_length(slot, (1, 1)),
        value_rule(slot, "is positive", (*NOT_POSITIVE, *with_any_element((1, 1), NOT_POSITIVE))),
    ]


def axis_in_range(
    slot: Slot,
    *,
    tuples: bool = False,
    rank: Callable[[Call], int] = lambda call: call.args[0].ndim,
) -> Rule:
    def outside(call: Call) -> list[Any]:
        count = rank(call)
        axes = [count, -count - 1, count + 1, -count - 2]
        return [*axes, *((each,) for each in axes if tuples)]

    return value_rule(slot, "is in range", outside, "call")


def axes_differ(slot: Slot) -> Rule:
    """Return the rule that no axis is named twice.

    Its invalid calls give the first tensor a last axis of size 1, so that Squeeze can name it too.
    """

    def repeats(call: Call) -> list[Any]:
        last = call.args[0].ndim - 1
        # An attribute gets no literal repeat: the constructor or the call might reject that.
        literal = [(last, last), (-1, -1)] if isinstance(slot, Input) else []
        return [(last, -1), (-1, last), *literal]

    rule = value_rule(slot, "has no repeats", repeats, "call")

    def breaks(draw: Draw, call: Call) -> Call:
        x = call.args[0]
        return rule.breaks(draw, Call(Tensor((*x.shape[:-1], 1), x.dtype), **call.attrs))

    return Rule(rule.name, rule.error, rule.stage, breaks)


def _tensors_for(slot: Slot, shape: tuple[int, ...]) -> list[Tensor]:
    return [Tensor(shape, INT32)] if isinstance(slot, Input) else []
