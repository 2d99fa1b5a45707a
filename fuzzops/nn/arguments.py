"""Conversion of an eager network's NumPy arguments to JAX arrays."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from fuzzops.nn import tracing
from fuzzops.ops.state import Variable, as_array

_StandIns = dict[int, tuple[Any, Any]]
"""Maps the id of a converted array or a copied container to (it, the caller's original)."""


@contextmanager
def as_jax(tree: Any) -> Iterator[Any]:
    """Yield the tree with JAX arrays in place of its NumPy arrays.

    Only containers that hold NumPy arrays are copied. On exit, changes to a copied list or dict are
    written back to the caller's.
    """
    made: _StandIns = {}
    converted = _converted(tree, made)
    copies = [(x, given, _items(x)) for x, given in made.values() if isinstance(x, list | dict)]
    try:
        yield converted
    finally:
        for copy, given, before in copies:
            after = _items(copy)
            if len(before) != len(after) or any(map(operator.is_not, before, after)):
                _write_back(copy, given, made)


def _converted(node: Any, made: _StandIns) -> Any:
    if isinstance(node, np.ndarray | np.generic) and tracing.is_traced_input(node):
        new = as_array(node)
    elif isinstance(node, Variable) or not jax.tree_util.is_tree_node(type(node)):
        return node
    else:
        children, structure = tracing.children(node)
        converted = [_converted(each, made) for each in children]
        if all(map(operator.is_, children, converted)):
            return node
        new = structure.unflatten(converted)
    made[id(new)] = new, node
    return new


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def _write_back(copy: Any, given: Any, made: _StandIns) -> None:
    def original(value: Any) -> Any:
        return made[id(value)][1] if id(value) in made else value

    if isinstance(copy, list):
        given[:] = map(original, copy)
        return
    for key in given.keys() - copy.keys():
        del given[key]
    given.update({key: original(value) for key, value in copy.items()})
