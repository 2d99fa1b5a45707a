"""The coverage features of a signature, by which the plan chooses signatures that differ."""

from typing import Any

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.strategies.graphs.graph import Graph, is_graph

_BLOCKS = (16, 64, 256)  # typical block sizes of a kernel; exceeding each is a feature


def _value_class(value: Any) -> object:
    if isinstance(value, tuple | list):
        return type(value).__name__, len(value), len(set(map(repr, value))) > 1
    if isinstance(value, int):
        return type(value).__name__, max(-2, min(value, 3))
    return repr(value)


def features(signature: Case) -> set[object]:
    if is_graph(signature):
        return set(Graph.of(signature).adjacent_pairs())
    constants = {at: each for at, each in enumerate(signature.args) if not trees.tensors(each)}
    values = {(name, _value_class(x)) for name, x in (*signature.attrs.items(), *constants.items())}
    found: set[object] = {*values, frozenset(values)}
    for at, tensor in enumerate(signature.arrays):
        found |= {("dtype", at, tensor.dtype), ("rank", at, tensor.ndim)}
        last_axes = tensor.shape[::-1][:3]
        for axis, size in enumerate(last_axes):
            found.add(("size", at, axis, size == 1, size % 8 == 0))
            # A fault past a block often needs a certain dtype or attribute too.
            found |= {("past", at, axis, block, tensor.dtype) for block in _BLOCKS if size > block}
            found |= {("past", at, axis, value) for value in values if size > _BLOCKS[1]}
        if len(last_axes) >= 2 and min(last_axes[:2]) > 1:
            found.add(("order", at, last_axes[0] > last_axes[1], last_axes[0] == last_axes[1]))
    return found
