"""Valid and invalid calls of the operators that write Parameters or record summaries."""

from dataclasses import replace
from typing import Any

from fuzzops.core.case import Call
from fuzzops.core.dtypes import ANY, BOOL, FLOAT, FLOAT32, FLOAT64, INT, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag
from fuzzops.strategies.ops.constant_rules import is_bool, is_float
from fuzzops.strategies.ops.conversion import python_float, python_int
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import Input, kind_rule, starting_from, value_rule
from fuzzops.strategies.ops.tensor_rules import (
    FOREIGN_DTYPES,
    has_rank_from,
    is_tensor,
    not_empty,
    reshaping,
    same_shape,
    typed,
)
from fuzzops.strategies.programs.conversion import common_dtype
from fuzzops.strategies.programs.single import Writable, parameter
from fuzzops.strategies.sizes import Draw, one_in, pick, shape

_VARIABLE, _ACCUMULATION = Writable("variable", 0), Writable("accumulation", 1)
_VALUE, _GRADIENT = Input("value", 1), Input("gradient", 3)
_RATES = (Input("learning_rate", 2), Input("momentum", 4))
_NAMES = ("loss", "layer 1/weights", "é\n'\"\\", " ")


def _converted_to(draw: Draw, tensor: Tensor, among: tuple[DType, ...]) -> Tensor:
    """Draw a tensor of the same shape, whose dtype is implicitly converted to that of `tensor`."""
    others = (replace(tensor, dtype=each) for each in among)
    lower = [each for each in others if common_dtype([tensor, each]) == tensor.dtype]
    return pick(draw, lower) if flag(draw) else tensor


def _is_parameter(slot: Writable) -> Rule:
    plain = Input(slot.name, slot.position)
    return kind_rule(plain, "is a Parameter", lambda call: [slot.get(call), 1.0, None])


def _needs_no_cast(slot: Input, *parameters: Writable) -> Rule:
    def breaks(draw: Draw, call: Call) -> Call:
        for each in parameters:
            call = each.put(call, replace(each.get(call), dtype=pick(draw, FLOAT[1:3])))
        return slot.put(call, replace(slot.get(call), dtype=pick(draw, (FLOAT32, FLOAT64))))

    return Rule(f"{slot.name} makes no Parameter need a cast", TypeError, "call", breaks)


def _retyped(name: str, dtypes: tuple[DType, ...], *slots: Input) -> Rule:
    def breaks(draw: Draw, call: Call) -> Call:
        dtype = pick(draw, dtypes)
        for slot in slots:
            call = slot.put(call, replace(slot.get(call), dtype=dtype))
        return call

    return Rule(name, TypeError, "call", breaks)


def _assign_call(draw: Draw, dtype: DType) -> Call:
    if one_in(draw, 5):
        kind = pick(draw, [float, int, bool] if dtype in FLOAT else [int, bool])
        number = (python_float if kind is float else python_int)(draw, dtype)
        return Call(parameter(Tensor((), dtype)), flag(draw) if kind is bool else number)
    variable = Tensor(shape(draw), dtype)
    value = _converted_to(draw, variable, ANY)
    return Call(parameter(variable), parameter(value) if one_in(draw, 5) else value)


def _int_too_wide(draw: Draw, call: Call) -> Call:
    return Call(parameter(Tensor((), pick(draw, INT))), pick(draw, (2**63, -(2**63) - 1)))


def _assign() -> Operator:
    rules = starting_from(
        lambda draw, call: _VALUE.put(call, _VARIABLE.get(call)),
        _is_parameter(_VARIABLE),
        is_tensor(_VALUE, or_number=True),
        _retyped("dtype of variable, value is legal", (BOOL,), _VARIABLE, _VALUE),
        _retyped("dtype of value is known", FOREIGN_DTYPES, _VALUE),
        _needs_no_cast(_VALUE, _VARIABLE),
        Rule("an int fits the converted dtype", ValueError, "call", _int_too_wide),
        same_shape(_VALUE, _VARIABLE),
    )
    return define("variable, value", NUM, _assign_call, rules)


def _rate(draw: Draw, dtype: DType, options: tuple[float, ...]) -> Any:
    if flag(draw):
        return pick(draw, options)
    return Tensor(pick(draw, [(), (1,), (1, 1)]), pick(draw, (dtype, *FLOAT)))


def _momentum_call(draw: Draw, dtype: DType) -> Call:
    variable = Tensor(shape(draw), dtype)
    return Call(
        parameter(variable),
        parameter(variable),
        _rate(draw, dtype, (0.1, 1.0, 1e-3, 0.0, -0.5)),
        _converted_to(draw, variable, FLOAT),
        _rate(draw, dtype, (0.9, 0.5, 0.0, 1.5)),
        use_nesterov=flag(draw),
        use_locking=flag(draw),
        gradient_scale=pick(draw, (1.0, 0.5, 3.0, 1 / 128, -1.0)),
    )


def _with_tensors_only(draw: Draw, call: Call) -> Call:
    variable = _VARIABLE.get(call)
    rate = Tensor((), variable.dtype)
    return Call(*call.args[:2], rate, variable, rate, **call.attrs)


def _apply_momentum() -> Operator:
    rules = [is_bool("use_nesterov"), is_bool("use_locking"), is_float("gradient_scale")]
    rules += [
        *map(_is_parameter, (_VARIABLE, _ACCUMULATION)),
        is_tensor(_GRADIENT, or_number=True),
        _retyped("dtype of the Parameters is float", INT, _VARIABLE, _ACCUMULATION, _GRADIENT),
        _needs_no_cast(_GRADIENT, _VARIABLE, _ACCUMULATION),
        _needs_no_cast(_ACCUMULATION, _VARIABLE),
        same_shape(_ACCUMULATION, _VARIABLE),
        same_shape(_GRADIENT, _VARIABLE),
    ]
    for slot in _RATES:
        rules += [
            kind_rule(slot, "is a float or a tensor", (1, True, None, "0.1", (0.1,))),
            _retyped(f"dtype of {slot.name} is float", (*INT, BOOL), slot),
            reshaping(f"{slot.name} has one element", lambda _: [(2,), (1, 2), (0,)], slot),
        ]
    return define(
        "variable, accumulation, learning_rate, gradient, momentum",
        FLOAT,
        _momentum_call,
        starting_from(_with_tensors_only, *rules),
        {"use_nesterov": False, "use_locking": False, "gradient_scale": 1.0},
    )


def _summary(is_scalar: bool, *shape_rules: Rule) -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        value = Tensor(pick(draw, [(), (1,)]) if is_scalar else shape(draw, 1), dtype)
        return Call(pick(draw, _NAMES), parameter(value) if one_in(draw, 4) else value)

    def with_tensor(draw: Draw, call: Call) -> Call:
        value = call.args[1]
        return call if isinstance(value, Tensor) else _VALUE.put(call, value.fields["value"])

    name = Input("name", 0)
    rules = starting_from(
        with_tensor,
        kind_rule(name, "is a string", (1, None, ("loss",), Tensor((), FLOAT32))),
        value_rule(name, "is not empty", [""]),
        *typed(NUM, _VALUE),
        not_empty(_VALUE),
        *shape_rules,
    )
    return define("name, value", NUM, build, rules)


OPERATORS = {
    "Assign": _assign(),
    "ApplyMomentum": _apply_momentum(),
    "ScalarSummary": _summary(
        True, reshaping("value has shape () or (1,)", lambda _: [(2,), (1, 1), (2, 3)], _VALUE)
    ),
    "HistogramSummary": _summary(False, has_rank_from(1, _VALUE)),
}
