"""Calls of `pad`."""

import math
from collections.abc import Callable
from typing import Any

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import BOOL, is_complex
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.jax.moves import room
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled

_STATISTICS = ("maximum", "minimum", "mean", "median")
_REFLECTIONS = ("reflect", "symmetric")
_FOR_NUMBERS = ("linear_ramp", "mean", "median")
_MODES = (
    *("constant", "wrap", "linear_ramp", *_REFLECTIONS) * 2,
    *("edge", "empty", "callable", *_STATISTICS),
)
_FILLING = ("constant", "empty")  # Only these can extend an empty axis.


def _pairs(draw: Draw, rank: int, number: Callable[[], int]) -> Any:
    """Draw a number for each end of each axis, in one of the forms that `pad` accepts."""
    if flag(draw):
        return tuple((number(), number()) for _ in range(rank))
    before, after = number(), number()
    return pick(draw, (before, (before,), (before, after), ((before, after),)))


def _widths(draw: Draw, x: Tensor, mode: str) -> Any:
    """Draw pad widths of up to several axis lengths, so that reflection and wrapping repeat."""
    if x.ndim < 4 and all(x.shape) and one_in(draw, 4):
        return _pairs(draw, x.ndim, lambda: pick(draw, range(5)))
    widths, spare = [(0, 0)] * x.ndim, float(room(x))
    for at in shuffled(draw, range(x.ndim))[:3]:
        length = x.shape[at]
        if length or mode in _FILLING:
            most = int(max(length, 1) * (spare - 1) / 2)
            options = (0, 1, 2, 3, 7, max(length - 1, 0), length, length + 1, 3 * length + 2)
            widths[at] = (min(pick(draw, options), most), min(pick(draw, options), most))
            spare /= 1 + sum(widths[at]) / max(length, 1)
            spare = max(spare, 1)
    return tuple(widths)


def pad(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `pad`. The mode "callable" stands for a function."""
    illegal = _FOR_NUMBERS if x.dtype == BOOL else ("median",) if is_complex(x.dtype) else ()
    mode = pick(draw, [each for each in _MODES if each not in illegal])
    args, options = [x, _widths(draw, x, mode)], dict[str, Any]()
    values = (1, 0, 2, 7, 100) + (() if x.dtype.kind in "ub" else (-1, -5))
    if mode == "constant" and flag(draw):
        shape = pick(draw, ((), (1,), (2,), (1, 2), (x.ndim, 2)))
        args.append({"constant_values": Tensor(shape, x.dtype)})
    elif mode in _REFLECTIONS and x.dtype != BOOL:
        options["reflect_type"] = pick(draw, ("even", "odd"))
    elif mode in _STATISTICS and not one_in(draw, 4):
        lengths = (1, 2, 3, 4, 9, max(x.shape) + 1)
        options["stat_length"] = _pairs(draw, x.ndim, lambda: pick(draw, lengths))
    elif mode in ("constant", "linear_ramp") and not one_in(draw, 4):
        name = "constant_values" if mode == "constant" else "end_values"
        options[name] = _pairs(draw, x.ndim, lambda: pick(draw, values))
    return Call(*args, mode=mode, **options)


def padded_values(case: Case) -> list[Domain]:
    """Return the operand's domain: every value, except in the modes that do arithmetic."""
    mode = case.attrs.get("mode")
    if mode in ("mean", "median"):
        return [Domain(special=(math.inf, -math.inf, math.nan))]
    computes = mode == "linear_ramp" or case.attrs.get("reflect_type") == "odd"
    return [MODERATE if computes else EVERYTHING]
