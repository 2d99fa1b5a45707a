"""The rules of the operations that apply a region to many elements: folds, scatters and sorts."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from fuzzops.core.dtypes import Array, finfo, is_inexact, part_dtype
from fuzzops.shadow.arithmetic import Error
from fuzzops.shadow.elementwise import total_order
from fuzzops.shadow.indexing import coordinates, padded
from fuzzops.shadow.module import Block, Operation
from fuzzops.shadow.run import Run, finite_magnitudes, rule

Combine: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], list[Array]]

_UFUNCS: dict[str, Any] = {
    "add": np.add,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_ONLY_CHOOSING = {"compare", "select", "and", "or", "constant", "maximum", "minimum"}
_SCATTER_NUMBERS = (
    *("update_window_dims", "inserted_window_dims", "input_batching_dims"),
    *("scatter_indices_batching_dims", "scatter_dims_to_operand_dims", "index_vector_dim"),
)


def _ufunc(body: Block) -> Any:
    """Return the ufunc that a region amounts to, or None."""
    is_plain = len(body.operations) == 1 and {*body.operations[0].operands} == {*body.parameters}
    return _UFUNCS.get(body.operations[0].name) if is_plain else None


def _combining(run: Run, body: Block) -> Combine:
    return lambda left, right: [
        np.broadcast_to(each, left[0].shape) for each in run.block(body, [*left, *right])
    ]


def _folded(
    run: Run,
    op: Operation,
    ufunc: Any,
    fold: Callable[..., Array],
    operands: Sequence[Array],
    terms: int,
) -> Array:
    """Apply a fold whose region is a ufunc, and round it as one operation in any order."""
    result = fold(ufunc, *operands)

    def of(change: Callable[[Array], Array]) -> Array:
        return fold(ufunc, *(change(finite_magnitudes(each)) for each in operands))

    if ufunc is np.add:
        return run.summed(op, result, lambda: of(np.asarray), terms, op.dtype)
    if ufunc is not np.multiply or not is_inexact(op.dtype):
        return result
    run.trace.count_terms(op.dtype, terms)
    limits = finfo(part_dtype(op.dtype))
    if np.isnan(result).any():
        # Some factors may have overflowed float64 before they met a 0, which logarithms do not.
        size = np.exp(fold(np.add, *(np.log(np.abs(each)) for each in operands)))
        by_logarithms = fold(ufunc, *map(np.sign, operands)) * size
        result = np.where(np.isnan(result) & np.isfinite(by_logarithms), by_logarithms, result)

    def at_risk() -> Array:
        largest, least = of(lambda x: np.fmax(x, 1)), of(lambda x: np.where(x, np.fmin(x, 1), 1))
        # Where one of these is the result itself, every order leaves the range alike.
        is_final = np.isclose([largest, least], np.abs(result), atol=0)
        leaves_range = np.array([largest > float(limits.max), least < float(limits.tiny)])
        return np.asarray((leaves_range & ~is_final).any(0))

    error = Error(lambda unit: 2 * terms * unit * np.abs(result), part_dtype(op.dtype))
    return run.arithmetic.rounded(
        op, run.arithmetic.unordered(op, result, at_risk), op.dtype, error
    )


@rule("reduce")
def reduce(run: Run, op: Operation, *operands: Array) -> Array | list[Array]:
    axes, body, count = op["dimensions"], op.regions[0], len(op.results)
    shape, terms = op.types[0].shape, math.prod(operands[0].shape[axis] for axis in axes)

    def fold(ufunc: Any, x: Array, initial: Array) -> Array:
        return np.asarray(ufunc.reduce(x, axes, x.dtype, initial=initial[()]))

    if ufunc := _ufunc(body):
        return _folded(run, op, ufunc, fold, operands, terms)
    combine = _combining(run, body)
    rows = [np.moveaxis(x, axes, range(len(axes))).reshape(terms, *shape) for x in operands[:count]]
    if all(each.name in _ONLY_CHOOSING for each in body.operations):
        while (length := len(rows[0])) > 1:  # The order cannot matter, and pairs are faster.
            pairs = combine([x[: length - 1 : 2] for x in rows], [x[1::2] for x in rows])
            rows = [np.concatenate([y, x[2 * len(y) :]]) for x, y in zip(rows, pairs)]
    else:
        run.trace.count_terms(op.dtype, terms)
    totals = [np.broadcast_to(each, shape) for each in operands[count:]]
    for row in zip(*rows):
        totals = combine(totals, row)
    return totals


def _windows(op: Operation, x: Array, fill: Any) -> Array:
    edges = np.zeros((x.ndim, 2), int) if op["padding"] is None else op["padding"]
    return padded(x, fill, edges, op["base_dilations"] or (1,) * x.ndim)


def _over_windows(op: Operation, combine: Combine, operands: Sequence[Array]) -> list[Array]:
    """Fold each window, one axis at a time. Runs of 1, 2, 4, ... elements make up its length."""
    count, shape = len(op.results), op.types[0].shape
    if 0 in shape:
        return [np.zeros(shape, each.dtype) for each in operands[:count]]
    arrays = [_windows(op, x, fill) for x, fill in zip(operands[:count], operands[count:])]
    ones = (1,) * len(shape)
    steps = zip(
        op["window_dimensions"], op["window_strides"] or ones, op["window_dilations"] or ones
    )
    for axis, (length, stride, dilation) in enumerate(steps):
        runs, totals, start = [x.swapaxes(0, axis) for x in arrays], None, 0
        for bit in range(length.bit_length()):
            span = dilation << bit
            if length >> bit & 1:
                part = [x[start::stride][: shape[axis]] for x in runs]
                totals, start = part if totals is None else combine(totals, part), start + span
            if length >> bit > 1:
                runs = combine([x[:-span] for x in runs], [x[span:] for x in runs])
        arrays = [x.swapaxes(0, axis) for x in totals or ()]
    return combine([np.broadcast_to(each, shape) for each in operands[count:]], arrays)


@rule("reduce_window")
def reduce_window(run: Run, op: Operation, *operands: Array) -> Array | list[Array]:
    def fold(ufunc: Any, *given: Array) -> Array:
        return _over_windows(op, lambda x, y: [ufunc(x[0], y[0])], given)[0]

    terms = math.prod(op["window_dimensions"])
    if ufunc := _ufunc(op.regions[0]):
        return _folded(run, op, ufunc, fold, operands, terms)
    run.trace.count_terms(op.dtype, terms)
    return _over_windows(op, _combining(run, op.regions[0]), operands)


def _scattered(
    run: Run, op: Operation, body: Block, bases: Sequence[Array], places: Array, *updates: Array
) -> list[Array]:
    """Combine flat updates into the bases at flat places, in order."""
    results = [np.array(each).ravel() for each in bases]
    order = np.argsort(places, kind="stable")
    earlier = np.arange(places.size) - np.searchsorted(places[order], places[order])
    run.trace.count_terms(op.dtype, turns := int(earlier.max(initial=-1)) + 1)
    for turn in range(turns):  # No place comes twice in one turn.
        chosen = order[earlier == turn]
        old, new = [x[places[chosen]] for x in results], [x[chosen] for x in updates]
        for result, combined in zip(results, run.block(body, [*old, *new])):
            result[places[chosen]] = combined
    return [each.reshape(bases[0].shape) for each in results]


@rule("scatter")
def scatter(run: Run, op: Operation, *operands: Array) -> Array | list[Array]:
    count, ufunc = len(op.results), _ufunc(op.regions[0])
    bases, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    numbers = [op["scatter_dimension_numbers"][name] for name in _SCATTER_NUMBERS]
    shape, sizes = bases[0].shape, (updates[0].shape[axis] for axis in numbers[0])
    if 0 in shape:
        return list(bases)
    without_window = (*numbers[1], *numbers[2])
    limits = [n - (1 if at in without_window else next(sizes)) for at, n in enumerate(shape)]
    found, inside = coordinates(numbers, indices, updates[0].shape, limits)
    places = np.broadcast_to(np.ravel_multi_index(found, shape) if shape else 0, inside.shape)[
        inside
    ]
    updates = tuple(
        np.asarray(each)[inside] for each in updates
    )  # A window that strays is dropped.

    if [each.name for each in op.regions[0].operations] == ["subtract"]:
        ufunc, updates = np.add, (-updates[0],)

    def fold(ufunc: Any, base: Array, update: Array) -> Array:
        ufunc.at(result := np.array(base).ravel(), places, update)
        return result.reshape(shape)

    if ufunc:
        return _folded(
            run, op, ufunc, fold, [*bases, *updates], int(np.bincount(places).max(initial=0))
        )
    return _scattered(run, op, op.regions[0], bases, places, *updates)


@rule("select_and_scatter")
def select_and_scatter(
    run: Run, op: Operation, x: Array, source: Array, fill: Array
) -> list[Array]:
    keeps, body = op.regions
    numbered, flat = _windows(op, np.arange(x.size).reshape(x.shape), -1), x.ravel()
    chosen, strides = np.full(source.shape, -1), op["window_strides"] or (1,) * x.ndim
    for offset in np.ndindex(op["window_dimensions"]):
        rival = numbered[tuple(slice(at, None, step) for at, step in zip(offset, strides))]
        rival = rival[tuple(map(slice, source.shape))]
        stays = (rival < 0) | ((chosen >= 0) & run.block(keeps, [flat[chosen], flat[rival]])[0])
        chosen = np.where(stays, chosen, rival)
    base = np.broadcast_to(fill, x.shape)
    return _scattered(run, op, body, [base], chosen[chosen >= 0], source[chosen >= 0])


def _sorting_network(length: int) -> Iterator[tuple[Array, Array]]:
    """Yield the pairs of places that each stage of Batcher's merge exchange compares."""
    places, top = np.arange(length), 1 << max(length - 1, 1).bit_length() >> 1
    for bit in (top >> shift for shift in range(top.bit_length())):
        gap, half, wanted = bit, top, 0
        while gap:
            lower = places[(places & bit == wanted) & (places < length - gap)]
            yield lower, lower + gap
            gap, half, wanted = half - bit, half >> 1, bit


@rule("sort")
def sort(run: Run, op: Operation, *operands: Array) -> list[Array]:
    """Sort stably by the region, which is applied to many pairs at once."""
    axis = op["dimension"]
    arrays = [x.swapaxes(0, axis) for x in operands]
    shape = arrays[0].shape
    rows = [*map(np.array, arrays), np.indices(shape)[0]]

    def precedes(first: list[Array], second: list[Array]) -> Array:
        return run.block(op.regions[0], [x for pair in zip(first, second) for x in pair][:-2])[0]

    for lower, upper in _sorting_network(shape[0]):
        low, high = [x[lower] for x in rows], [x[upper] for x in rows]
        falls = precedes(high, low)
        ties = ~falls & ~precedes(low, high)
        run.trace.left_open |= len(operands) > 1 and not op["is_stable"] and bool(ties.any())
        swaps = falls | (ties & (low[-1] > high[-1]))
        for row, x, y in zip(rows, low, high):
            row[lower], row[upper] = np.where(swaps, y, x), np.where(swaps, x, y)
    return [each.swapaxes(0, axis) for each in rows[:-1]]


@rule("top_k")
def top_k(run: Run, op: Operation, x: Array) -> list[Array]:
    keys = total_order(x) if x.dtype.kind == "f" else x
    order = run.arithmetic.decided(op, np.argsort(~keys, kind="stable")[..., : op["k"]])
    return [np.take_along_axis(x, order, -1), order.astype(op.types[1].dtype)]
