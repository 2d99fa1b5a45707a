"""Pytree functions for nested arguments, since the strategies may not import JAX's."""

import copy
import hashlib
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np

from fuzzops.core.dtypes import Array, DType

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Path: TypeAlias = tuple[int | str, ...]


class _Field(int):
    """A position in a NamedTuple, which prints as the name of its field."""

    name = ""

    def __str__(self) -> str:
        return self.name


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
        if is_stored_object(self):
            members = zip(self.fields["names"], self.fields["values"])
            return f"{self.fields['class']}({', '.join(f'{x}={y!r}' for x, y in members)})"
        if is_key(self):
            return f"key({self.fields['data']!r})"
        if not is_baked(self):
            return f"Record(kind={self.kind!r}, fields={self.fields!r})"
        # Signatures are compared by repr, and other baked values make another program.
        array = self.fields["array"]
        digest = hashlib.sha256(array.tobytes()).hexdigest()[:16]
        return f"baked({Tensor(array.shape, array.dtype)}, {digest})"


def baked(array: Array) -> Record:
    """Wrap an array as a constant of the program: a leaf that is not one of the case's tensors."""
    return Record("baked", {"array": array})


def is_baked(value: object) -> bool:
    return (
        isinstance(value, Record)
        and value.kind == "baked"
        and isinstance(value.fields.get("array"), np.ndarray)
    )


def key(data: Any, implementation: str) -> Record:
    """Hold typed PRNG keys, which NumPy lacks, as their uint32 data."""
    return Record("key", {"data": data, "implementation": implementation})


def is_key(value: object) -> bool:
    return isinstance(value, Record) and value.kind == "key" and "data" in value.fields


def is_stored_object(value: object) -> bool:
    match value:
        case Record("object", {"class": str(), "module": str(), "names": list(), "values": list()}):
            return True
    return False


def is_users_dataclass(value: object) -> TypeGuard["DataclassInstance"]:
    """Whether the value is an instance of a dataclass defined outside fuzzops."""
    kind = type(value)
    return hasattr(kind, "__dataclass_fields__") and not kind.__module__.startswith("fuzzops.")


@cache
def _is_registered(kind: type) -> bool:
    """Whether a class is a node of JAX's pytrees. None is unless JAX is loaded."""
    jax = sys.modules.get("jax")
    return bool(jax and kind is not type(None) and jax.tree_util.is_tree_node(kind))


def is_custom_node(value: object) -> bool:
    kind: type = type(value)
    return not isinstance(value, tuple | list | dict | Record) and _is_registered(kind)


def _one_level(node: object) -> tuple[list[tuple[Any, Any]], Any]:
    """Return a custom node's children with their keys, and the structure that holds them."""
    flatten = sys.modules["jax"].tree_util.tree_flatten_with_path
    children, structure = flatten(node, lambda each: each is not node)
    return [(next(iter(_key_parts(at))), child) for (at,), child in children], structure


def _key_parts(entry: object) -> list[Any]:
    """A key of JAX's pytrees has one of these attributes."""
    return [getattr(entry, x) for x in ("key", "name", "idx") if hasattr(entry, x)] or [str(entry)]


def dotted(path: Iterable[object]) -> str:
    """Write a path of JAX's pytree keys as "layer.w"."""
    return ".".join(str(_key_parts(entry)[0]) for entry in path)


def _traced_fields(value: "DataclassInstance") -> list[str]:
    """List the fields that are not marked static, in the way of JAX, equinox or flax."""
    return [
        each.name
        for each in fields(value)
        if not each.metadata.get("static") and each.metadata.get("pytree_node", True)
    ]


def is_tensor(value: object) -> bool:
    return isinstance(value, (np.ndarray, Tensor))


def _never(value: object) -> bool:
    return False


def _children(tree: Any) -> Iterable[tuple[Any, Any]] | None:
    """Return a node's children with their keys, or None for a leaf. Dicts are sorted, as in JAX."""
    if isinstance(tree, tuple | list):
        names = getattr(tree, "_fields", None)
        return zip(map(_field, range(len(tree)), names), tree) if names else enumerate(tree)
    if isinstance(tree, dict):
        return [(name, tree[name]) for name in sorted(tree)]
    if is_tensor(tree) or is_baked(tree):
        return None
    if isinstance(tree, Record):
        return _children(tree.fields)
    if is_users_dataclass(tree):
        return [(name, getattr(tree, name)) for name in _traced_fields(tree)]
    return _one_level(tree)[0] if is_custom_node(tree) else None


def _field(position: int, name: str) -> _Field:
    field = _Field(position)
    field.name = name
    return field


def walk(
    tree: Any, path: Path = (), is_leaf: Callable[[Any], bool] = _never
) -> Iterator[tuple[Path, Any]]:
    """Yield every leaf with its path. A key's data stands at the key's own path."""
    if is_leaf(tree) or (children := _children(tree)) is None:
        yield path, tree
    elif is_key(tree):
        yield path, tree.fields["data"]
    else:
        for name, child in children:
            yield from walk(child, (*path, name), is_leaf)


def map_leaves(
    change: Callable[[Any], Any], tree: Any, is_leaf: Callable[[Any], bool] = _never
) -> Any:
    """Return a copy of the tree with `change` applied to each leaf, in the order of `walk`."""
    if is_leaf(tree) or (children := _children(tree)) is None:
        return change(tree)
    if is_key(tree):
        return Record("key", tree.fields | {"data": change(tree.fields["data"])})
    changed = {name: map_leaves(change, child, is_leaf) for name, child in children}
    if isinstance(tree, tuple | list):
        members = changed.values()
        return type(tree)(*members) if hasattr(tree, "_fields") else type(tree)(members)
    if isinstance(tree, dict | Record):
        return Record(tree.kind, changed) if isinstance(tree, Record) else changed
    if not is_users_dataclass(tree):
        return _one_level(tree)[1].unflatten(changed.values())
    copied = copy.copy(tree)  # Its constructor may refuse tracers and `Tensor`s.
    for name, child in changed.items():
        object.__setattr__(copied, name, child)
    return copied


def tensors(tree: Any) -> list[Any]:
    return [leaf for _, leaf in walk(tree) if is_tensor(leaf)]


def with_tensors(tree: Any, replacements: Iterable[Any]) -> Any:
    remaining = iter(replacements)
    if type(tree) is tuple and all(map(is_tensor, tree)):
        return tuple([next(remaining) for _ in tree])
    return map_leaves(lambda leaf: next(remaining) if is_tensor(leaf) else leaf, tree)


def without_values(tree: Any) -> Any:
    return with_tensors(tree, (Tensor(each.shape, each.dtype) for each in tensors(tree)))
