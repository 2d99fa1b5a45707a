"""Builds an `Operator`, adding the argument spellings and the rules that all primitives share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Call
from fuzzops.core.dtypes import DType
from fuzzops.strategies.calls import CallDrawer
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import starting_from
from fuzzops.strategies.sizes import Draw, one_in, pick

_CONSTANT_INPUTS = frozenset({"axis", "k", "shape", "perm", "x_size"})


def define(
    inputs: str,
    dtypes: Sequence[DType],
    build: CallDrawer,
    rules: Sequence[Rule],
    defaults: Mapping[str, Any] | None = None,
    optional_inputs: Sequence[Any] = (),
) -> Operator:
    """Make an `Operator` whose calls may omit defaults or pass NumPy scalars as constants.

    `build` and `rules` deal only in plain Python values, with every attribute given. `defaults` are
    the defaults of the attributes, and `optional_inputs` those of the last inputs.
    """
    names = [each.partition(":")[0].strip() for each in inputs.split(",")]
    attr_defaults = dict(defaults or {})

    def spelled(draw: Draw, dtype: DType) -> Call:
        call = build(draw, dtype)
        for name in _at_default(call, attr_defaults):
            if not one_in(draw, 3):
                del call.attrs[name]
        if (call.attrs or _CONSTANT_INPUTS.intersection(names)) and one_in(draw, 8):
            return _map_constants(_numpy_spelling(draw), call, names)
        return call

    def in_full(draw: Draw, call: Call) -> Call:
        return _map_constants(_plain, Call(*call.args, **attr_defaults | call.attrs), names)

    shared = [_input_count(len(names), optional_inputs), _KNOWN_KEYWORDS]
    all_rules = starting_from(in_full, *rules, *shared)
    return Operator(inputs, dtypes, spelled, [_terse(each, attr_defaults) for each in all_rules])


def _at_default(call: Call, defaults: Mapping[str, Any]) -> list[str]:
    # Compare by repr, since True == 1 == 1.0.
    given = call.attrs.items()
    return [name for name, it in given if name in defaults and repr(it) == repr(defaults[name])]


def _terse(rule: Rule, defaults: Mapping[str, Any]) -> Rule:
    def breaks(draw: Draw, call: Call) -> Call:
        broken = rule.breaks(draw, call)
        for name in _at_default(broken, defaults):
            del broken.attrs[name]
        return broken

    return replace(rule, breaks=breaks)


def _map_constants(change: Callable[[Any], Any], call: Call, names: Sequence[str]) -> Call:
    args = [
        trees.map_leaves(change, arg) if name in _CONSTANT_INPUTS else arg
        for name, arg in zip(names, call.args)
    ]
    return Call(*args, **{name: trees.map_leaves(change, it) for name, it in call.attrs.items()})


def _numpy_spelling(draw: Draw) -> Callable[[Any], Any]:
    scalar_types: Sequence[dict[type, Any]] = (
        {int: np.int64, float: np.float64},
        {int: np.int32, float: np.float32},
    )
    chosen = pick(draw, scalar_types)
    return lambda leaf: chosen[type(leaf)](leaf) if type(leaf) in chosen else leaf


def _plain(leaf: Any) -> Any:
    return leaf.item() if isinstance(leaf, np.generic) else leaf


def _input_count(count: int, optional: Sequence[Any]) -> Rule:
    required = count - len(optional)

    def breaks(draw: Draw, call: Call) -> Call:
        every = (*call.args, *optional[len(call.args) - required :])
        return Call(*pick(draw, [every[: required - 1], (*every, every[-1])]), **call.attrs)

    return Rule("input count", TypeError, "call", breaks)


_KNOWN_KEYWORDS = Rule(
    "keywords are known",
    TypeError,
    "constructor",
    lambda draw, call: Call(*call.args, **call.attrs, no_such_attribute=1),
)
