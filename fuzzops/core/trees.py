"""Pytree functions for nested arguments, since the strategies may not import JAX's."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np

from fuzzops.core.dtypes import Array, DType

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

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
        if is_stored_object(self):
            members = zip(self.fields["names"], self.fields["values"])
            return f"{self.fields['class']}({', '.join(f'{x}={y!r}' for x, y in members)})"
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


def members_of(value: object) -> dict[str, Any] | None:
    """Return the fields of a user's NamedTuple or dataclass, or None for any other value."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value))
    return {x.name: getattr(value, x.name) for x in fields(value)} if _is_users(value) else None


def stored_object(value: object) -> Record | None:
    """Convert a user's NamedTuple or dataclass to a Record. Return None for any other value."""
    if (members := members_of(value)) is None:
        return None
    names = {"class": type(value).__name__, "module": type(value).__module__}
    return Record("object", names | {"names": [*members], "values": [*members.values()]})


def is_stored_object(value: object) -> bool:
    match value:
        case Record("object", {"class": str(), "module": str(), "names": list(), "values": list()}):
            return True
    return False


def _is_users(value: object) -> TypeGuard["DataclassInstance"]:
    """Whether the value is an instance of a dataclass defined outside fuzzops."""
    kind = type(value)
    return hasattr(kind, "__dataclass_fields__") and not kind.__module__.startswith("fuzzops.")


def _traced_fields(value: "DataclassInstance") -> list[str]:
    """List the fields that are not marked static, in the way of JAX, equinox or flax."""
    return [
        each.name
        for each in fields(value)
        if not each.metadata.get("static") and each.metadata.get("pytree_node", True)
    ]


def is_tensor(value: object) -> bool:
    return isinstance(value, (np.ndarray, Tensor))


def walk(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Yield every leaf with its path. Dicts go by sorted key, as in JAX."""
    if isinstance(tree, tuple | list):
        for index, child in enumerate(tree):
            yield from walk(child, (*path, index))
    elif isinstance(tree, dict):
        for key in sorted(tree):
            yield from walk(tree[key], (*path, key))
    elif isinstance(tree, Record) and not is_baked(tree):
        yield from walk(tree.fields, path)
    elif _is_users(tree):
        for name in _traced_fields(tree):
            yield from walk(getattr(tree, name), (*path, name))
    else:
        yield path, tree


def map_leaves(change: Callable[[Any], Any], tree: Any) -> Any:
    """Return a copy of the tree with `change` applied to each leaf, in the order of `walk`."""
    if isinstance(tree, tuple | list):
        children = [map_leaves(change, child) for child in tree]
        return type(tree)(*children) if hasattr(tree, "_fields") else type(tree)(children)
    if isinstance(tree, dict):
        return {key: map_leaves(change, tree[key]) for key in sorted(tree)}
    if isinstance(tree, Record) and not is_baked(tree):
        return Record(tree.kind, map_leaves(change, tree.fields))
    if _is_users(tree):
        changed = copy.copy(tree)  # Its constructor may refuse tracers and `Tensor`s.
        for name in _traced_fields(tree):
            object.__setattr__(changed, name, map_leaves(change, getattr(tree, name)))
        return changed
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
