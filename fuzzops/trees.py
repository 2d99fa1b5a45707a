"""Internal: nested arguments. JAX's pytree functions are out of reach of the strategies."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fuzzops.dtypes import Array, DType

Path: TypeAlias = tuple[int | str, ...]


@dataclass(frozen=True, repr=False)
class Tensor:
    """An array whose values are still to be drawn."""

    shape: tuple[int, ...]
    dtype: DType

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass(frozen=True, repr=False)
class Record:
    """Inert data that only its target interprets: a Parameter, a graph's node, a step."""

    kind: str
    fields: dict[str, Any]

    def __repr__(self) -> str:
        if not is_baked(self):
            return f"Record(kind={self.kind!r}, fields={self.fields!r})"
        # A signature is a repr, and other values are another program.
        array = self.fields["array"]
        digest = hashlib.sha256(array.tobytes()).hexdigest()[:16]
        return f"baked({Tensor(array.shape, array.dtype)}, {digest})"


def baked(array: Array) -> Record:
    """An array that is part of the program: a leaf, and none of the case's tensors."""
    return Record("baked", {"array": array})


def is_baked(value: object) -> bool:
    return (
        isinstance(value, Record)
        and value.kind == "baked"
        and isinstance(value.fields.get("array"), np.ndarray)
    )


def is_tensor(value: object) -> bool:
    return isinstance(value, (np.ndarray, Tensor))


def walk(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every leaf with its path. Dicts go by sorted key, as in JAX."""
    if isinstance(tree, tuple | list):
        for index, child in enumerate(tree):
            yield from walk(child, (*path, index))
    elif isinstance(tree, dict):
        for key in sorted(tree):
            yield from walk(tree[key], (*path, key))
    elif isinstance(tree, Record) and not is_baked(tree):
        yield from walk(tree.fields, path)
    else:
        yield path, tree


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    """A copy of the tree with each leaf changed, in the order of `walk`."""
    if isinstance(tree, tuple | list):
        children = [map_leaves(change, child) for child in tree]
        return type(tree)(*children) if hasattr(tree, "_fields") else type(tree)(children)
    if isinstance(tree, dict):
        return {key: map_leaves(change, tree[key]) for key in sorted(tree)}
    if isinstance(tree, Record) and not is_baked(tree):
        return Record(tree.kind, map_leaves(change, tree.fields))
    return change(tree)


def tensors(tree: Any) -> list[Any]:
    return [leaf for _, leaf in walk(tree) if is_tensor(leaf)]


def with_tensors(tree: Any, replacements: Iterable[Any]) -> Any:
    remaining = iter(replacements)
    if type(tree) is tuple and all(map(is_tensor, tree)):
        return tuple([next(remaining) for _ in tree])
    return map_leaves(lambda leaf: next(remaining) if is_tensor(leaf) else leaf, tree)


def without_values(tree: Any) -> Any:
    return with_tensors(tree, (Tensor(each.shape, each.dtype) for each in tensors(tree)))
