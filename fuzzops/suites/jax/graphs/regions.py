"""The regions of the faults of graphs: the results that each wrong rewrite can reach."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from fuzzops.core.dtypes import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT8,
    UINT8,
    Array,
    DType,
    finfo,
    is_float,
    part_dtype,
)
from fuzzops.strategies.graphs.graph import Node
from fuzzops.suites.jax.graphs.values import GraphValues, Marks, all_of, is_elementwise, name_of
from fuzzops.suites.jax.regions import log_size

LARGE = 2048
"""Half of the 4,096 elements at which XLA reduces with other code, since `vmap` doubles a size."""

_EXTREMES = "maximum minimum max min clip relu relu6 cummax cummin"
_REDUCTIONS = "sum mean cumsum max min reduce_sum reduce_max reduce_min cummax cummin"
_SIGN_TESTS = """
    abs absolute bitwise_count remainder mod fmod rem floor_divide divmod div
    less less_equal greater greater_equal
"""
_NEVER_NEGATIVE = {"abs", "square", "pow", "integer_pow", "exp", "exp2", "max", "clamp"}
_WEAK_ORDERS = "greater_equal less_equal ge le"
_CASTS = "astype convert_element_type"
_REMAINDERS = "remainder mod fmod rem floor_divide divmod"
_SHUFFLED_RANK, _MANY_SHUFFLES = 5, 4
_LOGARITHMS = "log log2 log10 xlogy"
_POWERS = "power pow float_power"
_PRODUCTS = "prod nanprod reduce_prod"
_SCALINGS = "multiply divide true_divide div"
_ARITHMETIC: dict[str, Any] = {
    "add": np.add,
    **dict.fromkeys(("subtract", "sub"), np.subtract),
    **dict.fromkeys(("multiply", "mul", "square"), np.multiply),
}
_QUOTIENTS = "divide true_divide div reciprocal mean"


def is_square(values: GraphValues, node: Node) -> bool:
    """Whether the node is a square, a power, or a product of equal values, which XLA may merge."""
    if name_of(node) in ("multiply", "mul") and len(node.operands) == 2:
        left, right = np.broadcast_arrays(*values.operands(node))
        return bool(((left == right) | (np.isnan(left) & np.isnan(right))).all())
    return name_of(node) in ("square", "power", "pow", "integer_pow")


def is_abs(values: GraphValues, node: Node) -> bool:
    return "abs" in name_of(node)


def asks_sign_of(wraps: Callable[[GraphValues, Node], bool], record: Any) -> Array:
    values = GraphValues(record)
    wrapped = [
        dict.fromkeys(node.outputs, values.result(node) < 0)
        for node in values.graph.nodes
        if wraps(values, node) and values.result(node).dtype.kind == "i"
    ]
    return values.region(*(values.reaching(x, *wrapped) for x in values.nodes(_SIGN_TESTS)))


def compares_a_magnitude(record: Any) -> Array:
    values = GraphValues(record)
    if not (comparisons := list(values.nodes(_WEAK_ORDERS))):
        return values.region()  # Naming a node's primitives takes a trace.
    nans = [
        values.having(node, np.isnan)
        for node in values.graph.nodes
        if is_square(values, node) or values.primitives(node) & _NEVER_NEGATIVE
    ]
    return values.region(*(values.reaching(x, *nans) for x in comparisons))


def _is_reduction_of_high_rank(node: Node) -> bool:
    """Whether the node reduces a large tensor of high rank that has an axis of size 1.

    Rank 6 counts too, since `vmap` adds an axis.
    """
    return name_of(node) not in ("slice", "dynamic_slice", "pad") and any(
        is_float(result.dtype)
        and result.size < x.size
        and x.ndim >= 6
        and 1 in x.shape
        and x.size >= (4096 if x.ndim > 6 else 2048)
        for x in node.call.arrays
        for result in node.outputs.values()
    )


def reduces_at_high_rank(record: Any) -> bool:
    return any(map(_is_reduction_of_high_rank, GraphValues(record).graph.nodes))


def sums_a_product_at_high_rank(record: Any) -> Array:
    """Mark the results that depend on a sum of high rank with a multiplication in or before it."""
    values = GraphValues(record)
    sums = (
        node
        for node in filter(_is_reduction_of_high_rank, values.graph.nodes)
        if "reduce_sum" in values.primitives(node)
        and any("mul" in values.primitives(each) for each in (node, *values.before(node)))
    )
    return values.region(*map(all_of, sums))


def sums_many_extremes(record: Any) -> Array:
    """Mark the results that a NaN reaches through a maximum or minimum and a large reduction.

    The operations before a reduction are fused into it, and a slice of a scan becomes a reduction.
    """
    values = GraphValues(record)
    nans = [values.having(node, np.isnan) for node in values.nodes(_EXTREMES)]
    return _reaching_a_large_reduction(values, nans)


def _reaching_a_large_reduction(values: GraphValues, marks: Sequence[Marks]) -> Array:
    large = filter(_is_large_reduction, values.graph.nodes)
    return values.region(*(values.reaching(node, *marks) for node in large))


def _is_large_reduction(node: Node) -> bool:
    return name_of(node) in _REDUCTIONS.split() and node.call.arrays[0].size >= LARGE


def divides_by_a_constant(record: Any) -> bool:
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
    size, limits = np.abs(x.astype(complex)) ** degree, finfo(dtype)
    return np.asarray(np.isfinite(x) & (x != 0) & ((size > limits.max) | (size < limits.tiny)))


def _float_result(node: Node) -> DType:
    return next((x.dtype for x in node.outputs.values() if is_float(x.dtype)), FLOAT32)


def scales_a_huge_value(record: Any) -> Array:
    """Mark the results that depend on scaling by a constant a value whose power is out of range.

    Many functions square their operand internally, and a whole power is a chain of products.
    """
    values = GraphValues(record)

    def degree(scaling: Node) -> int:
        powers = values.nodes(f"{_POWERS} integer_pow")
        later = (x for x in powers if any(each is scaling for each in values.before(x)))
        return max([2, *(abs(x) for each in later for x in each.call.args if type(x) is int)])

    scaled = (
        values.having(node, partial(_beyond_root, degree=degree(node), dtype=_float_result(node)))
        for node in values.nodes("multiply divide div")
        if not values.graph.constants.keys().isdisjoint(node.operands)
        and not values.graph.used.isdisjoint(node.outputs)
    )
    return values.region(*scaled)


def takes_log_of_a_power(record: Any) -> Array:
    """Mark the results that depend on a log(pow(x, y)) that need not equal y log |x|.

    That rewrite is an identity only for a positive base and a finite exponent.
    """
    values = GraphValues(record)
    outside = []
    for node in values.nodes(_POWERS):
        base = dict.fromkeys(node.outputs, ~(values.operands(node)[0] > 0))
        outside += [base, values.having(node, lambda x: ~np.isfinite(x))]
    return values.region(*(values.reaching(x, *outside) for x in values.nodes(_LOGARITHMS)))


def raises_an_exponential(record: Any) -> Array:
    values = GraphValues(record)
    powers = (
        node
        for node in values.nodes(_POWERS)
        if any(name_of(each) in ("exp", "exp2") for each in values.before(node))
    )
    return values.region(*(values.having(x, lambda x: ~np.isfinite(x) | (x == 0)) for x in powers))


def exponentiates_only_nans(record: Any) -> Array:
    """Mark the results that depend on the exp of an array that a scalar has made NaN throughout."""
    values = GraphValues(record)

    def selects(node: Node) -> bool:
        has_scalar = any(x.size == 1 and x.dtype.kind in "biu" for x in node.call.arrays)
        return has_scalar or values.written.control is not None

    nodes = (node for node in values.nodes("exp") if any(map(selects, values.before(node))))
    return values.region(
        *(values.having(x, lambda x: np.asarray(np.isnan(x).all())) for x in nodes)
    )


def divides_twice(record: Any) -> Array:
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


def masks_narrowed_integers(record: Any) -> bool:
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


def multiplies_scaled_values(record: Any) -> Array:
    """Mark the results that depend on a product of values with a common factor.

    Either the factor's power or the product of the rest has to span the range.
    """
    values, causes = GraphValues(record), []
    for node in values.nodes(_PRODUCTS):
        scalings = (x for x in values.before(node) if name_of(x) in _SCALINGS.split())
        pairs = (np.broadcast_arrays(*values.operands(each)) for each in scalings)
        factors = (x for pair in pairs if any(map(_is_uniform_along_an_axis, pair)) for x in pair)
        limit = -np.log(float(finfo(part_dtype(_float_result(node))).tiny))
        if any(np.abs(log_size(x[x != 0])).sum() > limit for x in factors):
            causes.append(all_of(node))
    return values.region(*causes)


def _is_uniform_along_an_axis(x: Array) -> bool:
    return any((x == x.take([0], axis)).all() for axis in range(x.ndim) if x.shape[axis] > 1)


def _counted_loops(values: GraphValues, baked: Sequence[int]) -> list[tuple[Array, int, int]]:
    """List the start, the span and the step of each while_loop whose counter is a constant."""
    graph, control = values.written, values.written.control
    constants = graph.constants | dict(
        x for at, x in enumerate(graph.inputs.items()) if at in baked
    )
    if control is None or control.counter not in constants:
        return []
    loops = (each.parameters for each in control.wrappers if each.kind == "while_loop")
    return [(constants[control.counter], each["span"], each["step"]) for each in loops]


def counts_down_unsigned(record: Any, baked: Sequence[int], least_bytes: int = 0) -> Array:
    """Mark the results of a loop whose counter is a constant, if its nodes touch so many bytes."""
    values = GraphValues(record)
    if not any(x.dtype.kind == "u" and step < 0 for x, _, step in _counted_loops(values, baked)):
        return values.region()
    enclosed = [node for node in values.written.nodes if node.enclosed]
    touched = (x for node in enclosed for x in (*node.call.arrays, *node.outputs.values()))
    is_large = sum(each.size * each.dtype.itemsize for each in touched) >= least_bytes
    return values.after_control_flow() & is_large


def strides_from_zero_to_one(record: Any, baked: Sequence[int]) -> Array:
    values = GraphValues(record)
    loops = _counted_loops(values, baked)
    if not any(start == 0 and span == 1 and step > 1 for start, span, step in loops):
        return values.region()
    return values.after_control_flow()


def reduces_a_cast_to_bytes(record: Any) -> Array:
    """Mark what depends on a fraction that is cast to 8 bits, before a large reduction or after."""
    values = GraphValues(record)
    casts = _byte_casts(values)
    fractions = [values.having(node, lambda x: x.astype(FLOAT64) % 1 != 0) for node in casts]
    follows = (any(map(_is_large_reduction, values.before(node))) for node in casts)
    after = values.region(*compress(fractions, follows))
    return _reaching_a_large_reduction(values, fractions) | after


def reduces_a_round_trip_through_bytes(record: Any) -> Array:
    """Mark the results of a large reduction that a float reaches, once changed by such a cast."""
    values = GraphValues(record)
    changed = (
        dict.fromkeys(node.outputs, values.operands(node)[0] != values.result(node))
        for node in _byte_casts(values)
    )
    is_float_again = any(is_float(values.result(x).dtype) for x in values.nodes(_REDUCTIONS))
    return _reaching_a_large_reduction(values, [*changed]) & is_float_again


def _byte_casts(values: GraphValues) -> list[Node]:
    return [
        node
        for node in values.nodes(_CASTS)
        if is_float(node.call.arrays[0].dtype) and values.result(node).dtype in (INT8, UINT8)
    ]


def reduces_wrapped_bytes(record: Any) -> Array:
    """Mark the results of a large reduction that a byte reaches through a cast that wraps it."""
    values = GraphValues(record)
    casts = (
        values.having(node, lambda x: x.view(INT8) < 0)
        for node in values.nodes(_CASTS)
        if {node.call.arrays[0].dtype, values.result(node).dtype} == {INT8, UINT8}
    )
    return _reaching_a_large_reduction(values, [*casts])


def reduces_wrapped_arithmetic(record: Any) -> Array:
    """Mark the results of a large reduction that a wrapped result of 8-bit arithmetic reaches."""
    values, wrapped = GraphValues(record), []
    for node in filter(is_elementwise, values.nodes(" ".join(_ARITHMETIC))):
        if (result := values.result(node)).dtype in (INT8, UINT8):
            numbers = [x for x in node.call.args if type(x) is int]
            exact = [*(x.astype(int) for x in values.operands(node)), *numbers]
            orders = (_ARITHMETIC[name_of(node)](x[0], x[-1]) for x in (exact, exact[::-1]))
            differs = np.asarray(np.all([x != result for x in orders], 0))
            wrapped.append(dict.fromkeys(node.outputs, differs))
    return _reaching_a_large_reduction(values, wrapped)


def multiplies_by_a_cast_false(record: Any) -> Array:
    """Mark the results that depend on a product of a cast False and a NaN or an infinity."""
    values, causes = GraphValues(record), []
    casts = (node for node in values.nodes(_CASTS) if node.call.arrays[0].dtype == BOOL)
    falses = [values.having(node, np.logical_not) for node in casts]
    for node in values.nodes("multiply mul"):
        nonfinite = values.having(node, lambda x: ~np.isfinite(x))
        causes.append({k: x & nonfinite[k] for k, x in values.reaching(node, *falses).items()})
    return values.region(*causes)


def divides_after_two_shifts(record: Any) -> Array:
    """Mark the results of a remainder or a whole quotient that two added constants reach."""
    values = GraphValues(record)

    def is_shift(node: Node) -> bool:
        variables = [x for x in node.operands if x not in values.graph.constants]
        return name_of(node) in ("add", "subtract", "sub") and len(variables) == 1

    shifts = list(filter(is_shift, values.graph.nodes))
    seconds = (y for x in shifts for y in shifts if not x.outputs.keys().isdisjoint(y.operands))
    marks = list(map(all_of, seconds))
    return values.region(*(values.reaching(x, *marks) for x in values.nodes(_REMAINDERS)))


def shuffles_before_a_reduction(record: Any) -> bool:
    """Whether many reshapes of high rank that also transpose lead up to a reduction."""
    values = GraphValues(record)

    def shuffles(node: Node) -> bool:
        is_high = max((x.ndim for x in node.outputs.values()), default=0) >= _SHUFFLED_RANK
        return is_high and name_of(node) == "reshape" and node.call.attrs.get("order") == "F"

    counts = dict.fromkeys((*values.graph.inputs, *values.graph.constants), 0)
    for node in values.graph.nodes:
        count = max((counts[name] for name in node.operands), default=0)
        if count >= _MANY_SHUFFLES and name_of(node) in _REDUCTIONS.split():
            return True
        counts |= dict.fromkeys(node.outputs, count + shuffles(node))
    return False
