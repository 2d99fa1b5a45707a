"""The regions of the faults of graphs in which XLA merges two cuts of one array."""

from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.strategies.graphs.graph import Node
from fuzzops.suites.jax.graphs.values import GraphValues, all_of, name_of

_DYNAMIC_SLICES = "dynamic_slice dynamic_slice_in_dim dynamic_index_in_dim"
_SLICING_PRIMITIVES = {"dynamic_slice", "gather", "scatter", "scatter-add"}


def slices_a_clamped_slice(record: Any) -> bool:
    """Whether a dynamic slice is taken of another, and a start of either is out of range.

    XLA makes such slices of gathers and scatters, and drops a step between two that does nothing.
    """
    values = GraphValues(record)
    slices = [node for node in values.graph.nodes if values.primitives(node) & _SLICING_PRIMITIVES]

    def is_clamped(node: Node) -> bool:
        whole, *given = values.operands(node)
        starts = np.concatenate([[], *(np.ravel(x) for x in given if x.dtype.kind in "iu")])
        if name_of(node) not in _DYNAMIC_SLICES.split():  # Its indices may be of any axis.
            shortest = min(whole.shape, default=1)
            return bool(((starts < -shortest) | (starts >= shortest)).any())
        if not len(starts) == whole.ndim == values.result(node).ndim:
            return True  # Its starts are written in another way.
        wrapped = np.where(starts < 0, starts + whole.shape, starts)
        return bool(((wrapped < 0) | (wrapped + values.result(node).shape > whole.shape)).any())

    def is_taken_of(inner: Node, outer: Node) -> bool:
        is_earlier = any(each is inner for each in values.before(outer))
        return is_earlier and np.array_equal(values.result(inner), values.operands(outer)[0], True)

    pairs = ((x, y) for x in slices for y in slices if is_taken_of(x, y))
    return any(is_clamped(inner) or is_clamped(outer) for inner, outer in pairs)


def slides_over_a_crop(record: Any) -> Array:
    """Mark the results of a window that follows a window of one element with negative padding."""
    values = GraphValues(record)

    def only_crops(node: Node) -> bool:
        if name_of(node) != "reduce_window":
            return False
        *_, window = node.call.args
        padding = node.call.attrs.get("padding", "VALID")
        return set(window) == {1} and not isinstance(padding, str) and np.min(padding) < 0

    windows = values.nodes("reduce_window")
    return values.region(*(all_of(x) for x in windows if any(map(only_crops, values.before(x)))))
