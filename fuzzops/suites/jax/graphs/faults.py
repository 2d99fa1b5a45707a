"""Faults that need several functions in one program."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT32, Array, DType, finfo, is_float, part_dtype
from fuzzops.oracle.extent import ANY, NONFINITE, OUT_OF_RANGE
from fuzzops.strategies.graphs.control import Wrapper
from fuzzops.strategies.graphs.graph import Node, type_of
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, f32, i8, i16, i32, u32
from fuzzops.suites.jax.graphs.pinning import program, within
from fuzzops.suites.jax.graphs.values import GraphValues, name_of
from fuzzops.suites.jax.regions import log_size

LARGE = 2048
"""Half of the 4,096 elements at which XLA reduces with other code, since `vmap` doubles a size."""

_EXTREMES = "maximum minimum max min clip relu relu6 cummax cummin"
_REDUCTIONS = "sum mean cumsum max min reduce_sum reduce_max reduce_min cummax cummin"
_SIGN_TESTS = """
    abs absolute bitwise_count remainder mod fmod rem floor_divide divmod div
    less less_equal greater greater_equal
"""
_WEAK_ORDERS = "greater_equal less_equal ge le"
_LOGARITHMS = "log log2 log10 xlogy"
_POWERS = "power pow float_power"
_PRODUCTS = "prod nanprod reduce_prod"
_SCALINGS = "multiply divide true_divide div"
_QUOTIENTS = "divide true_divide div reciprocal mean"


def _is_square(values: GraphValues, node: Node) -> bool:
    """Whether the node is a square, a power, or a product of equal values, which XLA may merge."""
    if name_of(node) in ("multiply", "mul") and len(node.operands) == 2:
        left, right = np.broadcast_arrays(*values.operands(node))
        return bool(((left == right) | (np.isnan(left) & np.isnan(right))).all())
    return name_of(node) in ("square", "power", "pow", "integer_pow")


def _is_abs(values: GraphValues, node: Node) -> bool:
    return "abs" in name_of(node)


def _asks_sign_of(wraps: Callable[[GraphValues, Node], bool], record: Any) -> Array:
    values = GraphValues(record)
    wrapped = [
        dict.fromkeys(node.outputs, values.result(node) < 0)
        for node in values.graph.nodes
        if wraps(values, node) and values.result(node).dtype.kind == "i"
    ]
    return values.region(*(values.reaching(x, *wrapped) for x in values.nodes(_SIGN_TESTS)))


def _compares_a_magnitude(record: Any) -> Array:
    values = GraphValues(record)
    nans = [
        values.having(node, np.isnan)
        for node in values.graph.nodes
        if _is_abs(values, node) or _is_square(values, node)
    ]
    return values.region(*(values.reaching(x, *nans) for x in values.nodes(_WEAK_ORDERS)))


def _reduces_at_high_rank(record: Any) -> bool:
    """Whether a node reduces a large tensor of high rank that has an axis of size 1.

    Rank 6 counts too, since `vmap` adds an axis.
    """
    return any(
        is_float(result.dtype)
        and result.size < x.size
        and x.ndim >= 6
        and 1 in x.shape
        and x.size >= (4096 if x.ndim > 6 else 2048)
        for node in GraphValues(record).graph.nodes
        if name_of(node) not in ("slice", "dynamic_slice", "pad")
        for x in node.call.arrays
        for result in node.outputs.values()
    )


def sums_many_extremes(record: Any) -> Array:
    """Mark the results that a NaN reaches through a maximum or minimum and a large reduction.

    The operations before a reduction are fused into it, and a slice of a scan becomes a reduction.
    """
    values = GraphValues(record)
    nans = [values.having(node, np.isnan) for node in values.nodes(_EXTREMES)]
    large = (x for x in values.nodes(_REDUCTIONS) if x.call.arrays[0].size >= LARGE)
    return values.region(*(values.reaching(node, *nans) for node in large))


def _divides_by_a_constant(record: Any) -> bool:
    """Whether an integer division has a divisor that may be a compile-time constant.

    The divisor may depend on one input, since the `jit` check makes one input a constant.
    """
    values = GraphValues(record)

    def inputs_behind(name: str) -> set[str]:
        operands = (x for node in values.graph.nodes if name in node.outputs for x in node.operands)
        return (values.graph.inputs.keys() & {name}).union(*map(inputs_behind, operands))

    return any(
        not any(is_float(each.dtype) for each in node.call.arrays)
        and len(inputs_behind(node.operands[-1])) <= 1
        for node in values.nodes("div rem floor_divide")
    )


def _beyond_root(x: Array, degree: int, dtype: DType) -> Array:
    """Mark where a product of `degree` such values would leave the normal range of the dtype."""
    size, limits = np.abs(x.astype(float)) ** degree, finfo(dtype)
    return np.asarray(np.isfinite(x) & (x != 0) & ((size > limits.max) | (size < limits.tiny)))


def _float_result(node: Node) -> DType:
    return next((x.dtype for x in node.outputs.values() if is_float(x.dtype)), FLOAT32)


def _scales_a_huge_value(record: Any) -> Array:
    """Mark the results that depend on scaling by a constant a value whose square is out of range.

    Many functions square their operand internally.
    """
    values = GraphValues(record)
    scaled = (
        values.having(node, partial(_beyond_root, degree=2, dtype=_float_result(node)))
        for node in values.nodes("multiply divide div")
        if not values.graph.constants.keys().isdisjoint(node.operands)
        and not values.graph.used.isdisjoint(node.outputs)
    )
    return values.region(*scaled)


def _takes_log_of_a_power(record: Any) -> Array:
    """Mark the results that depend on a log(pow(x, y)) that need not equal y log |x|.

    That rewrite is an identity only for a positive base, a finite exponent and a power above 0.
    """
    values = GraphValues(record)
    outside = []
    for node in values.nodes(_POWERS):
        base = dict.fromkeys(
            node.outputs, ~(values.operands(node)[0] > 0) | (values.result(node) == 0)
        )
        outside += [base, values.having(node, lambda x: ~np.isfinite(x))]
    return values.region(*(values.reaching(x, *outside) for x in values.nodes(_LOGARITHMS)))


def _raises_an_exponential(record: Any) -> Array:
    values = GraphValues(record)
    powers = (
        node
        for node in values.nodes(_POWERS)
        if any(name_of(each) in ("exp", "exp2") for each in values.before(node))
    )
    return values.region(*(values.having(x, lambda x: ~np.isfinite(x) | (x == 0)) for x in powers))


def _divides_twice(record: Any) -> Array:
    """Mark the results of chained divisions whose operands' product may leave the range.

    Each further division adds a factor to the product.
    """
    values, causes = GraphValues(record), []
    for node in values.nodes(_QUOTIENTS):
        if earlier := [x for x in values.before(node) if name_of(x) in _QUOTIENTS.split()]:
            far = partial(_beyond_root, degree=1 + len(earlier), dtype=_float_result(node))
            chain = (values.having(each, far) for each in (node, *earlier))
            causes.append(values.reaching(node, *chain))
    return values.region(*causes)


def _masks_narrowed_integers(record: Any) -> bool:
    def narrows(node: Node) -> bool:
        return any(
            {x.dtype.kind, y.dtype.kind} <= set("iu") and y.dtype.itemsize < x.dtype.itemsize
            for x in node.call.arrays
            for y in node.outputs.values()
        )

    values = GraphValues(record)
    return any(
        len(node.operands) == 2 and any(map(narrows, values.before(node)))
        for node in values.nodes("bitwise_and bitwise_or")
    )


def _multiplies_scaled_values(record: Any) -> Array:
    """Mark the results that depend on a product of scaled values, whose factors span the range."""
    values, causes = GraphValues(record), []
    for node in values.nodes(_PRODUCTS):
        scalings = (x for x in values.before(node) if name_of(x) in _SCALINGS.split())
        factors = (x for each in scalings for x in np.broadcast_arrays(*values.operands(each)))
        limit = -np.log(float(finfo(part_dtype(_float_result(node))).tiny))
        if any(np.abs(log_size(x[x != 0])).sum() > limit for x in factors):
            causes.append(dict.fromkeys(node.outputs, np.ones((), bool)))
    return values.region(*causes)


def _counts_down_unsigned(record: Any) -> bool:
    """Whether such a loop starts from a constant, or from an input, which `jit` may bake in."""
    graph = GraphValues(record).written
    return (
        graph.control is not None
        and (graph.inputs | graph.constants)[graph.control.counter].dtype.kind == "u"
        and any(each.parameters.get("step", 0) < 0 for each in graph.control.wrappers)
    )


def _down(shape: Any) -> Call:
    x = np.zeros(shape, FLOAT32)
    adding = program([x], ("numpy.add", "x0 c1", {}, type_of(x)), c0=u32(0), c1=f32(1))
    return within(Wrapper("while_loop", {"span": 3, "step": -1}), "c0", adding)


_MANY, _ZERO = f32([np.nan] + [1] * 4095), i8([0])
SUM_OF_MAXIMA = program(
    [_MANY, f32(0)],
    ("numpy.maximum", "x0 x1", {}, type_of(_MANY)),
    ("numpy.sum", "t0", {}, type_of(f32(0))),
)
_LARGE_FACTORS = f32([500] * 15)
_HIGH_RANK = np.ones((2, 1, 3, 2, 8, 8, 8), FLOAT32)

FAULTS = [
    Fault(
        "XLA takes a common factor out of a product, so that the rest leaves the range",
        Seen(
            "jax.graphs",
            "output",
            program(
                [_LARGE_FACTORS],
                ("numpy.multiply", "x0 c0", {}, type_of(_LARGE_FACTORS)),
                ("numpy.prod", "t0", {}, type_of(f32(0))),
                c0=f32(0.25),
            ),
            _multiplies_scaled_values,
            extent=OUT_OF_RANGE,
        ),
    ),
    Fault(
        "A while_loop whose unsigned counter goes down from a constant runs its body only once. "
        "Before 0.12, a loop over a few elements was spared",
        Seen("jax.graphs", "output", _down(()), _counts_down_unsigned, extent=ANY, jax=">=0.12.1"),
        Seen("jax.graphs", "output", _down(1024), _counts_down_unsigned, extent=ANY, jax="<0.12.1"),
    ),
    Fault(
        "XLA takes an integer's square for non-negative although it may wrap, and drops its abs "
        "or a test of its sign",
        Seen(
            "jax.graphs",
            "output",
            program(
                [i8([13])],
                ("numpy.multiply", "x0 x0", {}, type_of(i8([0]))),
                ("numpy.abs", "t0", {}, type_of(i8([0]))),
            ),
            lambda record: _asks_sign_of(_is_square, record),
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA takes the abs of the least integer for non-negative, and drops a test of its sign",
        Seen(
            "jax.graphs",
            "output",
            program(
                [i8([-128]), i8([1])],
                ("numpy.abs", "x0", {}, type_of(i8([0]))),
                ("numpy.remainder", "x1 t0", {}, type_of(i8([0]))),
            ),
            lambda record: _asks_sign_of(_is_abs, record),
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA takes an absolute value or a square for non-negative in a comparison, even a NaN",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(np.nan)],
                ("numpy.abs", "x0", {}, type_of(f32(0))),
                ("numpy.greater_equal", "t0 c0", {}, type_of(np.array(True))),
                c0=f32(0),
            ),
            _compares_a_magnitude,
            extent=ANY,
        ),
    ),
    Fault(
        "XLA takes a constant factor out of a square, and squares the rest, which overflows",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32([3e19, 3e19])],
                ("numpy.multiply", "x0 c0", {}, type_of(f32([0, 0]))),
                ("numpy.asinh", "t0", {}, type_of(f32([0, 0]))),
                c0=f32([0.25, 0.125]),
            ),
            _scales_a_huge_value,
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA rewrites log(pow(x, y)) as y log |x|, which is a number where that should be NaN",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(-2), f32(0.5)],
                ("numpy.power", "x0 x1", {}, type_of(f32(0))),
                ("numpy.log", "t0", {}, type_of(f32(0))),
            ),
            _takes_log_of_a_power,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA rewrites pow(exp(x), y) as exp(x y), which is NaN for an infinite x and a y of 0",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(np.inf), f32(0)],
                ("numpy.exp", "x0", {}, type_of(f32(0))),
                ("numpy.power", "t0 x1", {}, type_of(f32(0))),
            ),
            _raises_an_exponential,
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        shared_causes.CHAINED_DIVISIONS,
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(1e30), f32(1e20), f32(1e20)],
                ("numpy.divide", "x0 x1", {}, type_of(f32(0))),
                ("numpy.divide", "t0 x2", {}, type_of(f32(0))),
            ),
            _divides_twice,
            extent=ANY,
            jax="<0.12.2",
        ),
    ),
    Fault(
        "XLA's CPU backend segfaults on a fused reduction of high rank",
        Seen(
            "jax.graphs",
            "crash",
            program(
                [_HIGH_RANK, _HIGH_RANK],
                ("numpy.multiply", "x0 x1", {}, type_of(_HIGH_RANK)),
                ("numpy.sum", "t0", {"axis": 3}, type_of(_HIGH_RANK.sum(3))),
            ),
            _reduces_at_high_rank,
            fatal=True,
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA's CPU backend segfaults on an `and` or an `or` of a vector of narrowed integers",
        Seen(
            "jax.graphs",
            "crash",
            program(
                [i32([1, 1]), i32([1, 1])],
                ("numpy.astype", "x0 int16", {}, type_of(i16([0, 0]))),
                ("numpy.astype", "x1 int16", {}, type_of(i16([0, 0]))),
                ("numpy.bitwise_and", "t0 t1", {}, type_of(i16([0, 0]))),
            ),
            _masks_narrowed_integers,
            fatal=True,
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA dies of SIGFPE when it folds an integer constant's division by zero",
        Seen(
            "jax.graphs",
            "crash",
            program([_ZERO], ("lax.div", "x0 x0", {}, type_of(_ZERO))),
            _divides_by_a_constant,
            during="jit",
            fatal=True,
            jax="<0.12.1",
        ),
    ),
]
