"""A user's own classes and functions among the arguments, as records that a file can hold."""

from collections.abc import Mapping
from dataclasses import fields
from enum import Enum
from typing import Any

from cachetools import LRUCache, cached

from fuzzops.core import trees
from fuzzops.core.naming import importable, own_name
from fuzzops.core.trees import Record


def members_of(value: Any) -> dict[Any, Any] | None:
    """Return what a NamedTuple, a dataclass, a mapping or a custom node holds, or else None."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value))
    if trees.is_users_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    is_node = trees.is_custom_node(value)
    if isinstance(value, Mapping) and (is_node or not all(type(key) is str for key in value)):
        return {key: value[key] for key in sorted(value, key=None if is_node else _in_order)}
    if not is_node:
        return None
    # The members keep the order of the tensors, which a stored case refers to by position.
    places = {id(each): at for at, each in enumerate(trees.tensors(value))}
    held = {name: trees.tensors(x) for name, x in getattr(value, "__dict__", {}).items()}
    if sorted(id(x) for each in held.values() for x in each) != sorted(places):
        return None
    order = sorted(held, key=lambda name: [places[id(x)] for x in held[name]])
    return {name: getattr(value, name) for name in order}


def _in_order(key: Any) -> tuple[str, Any]:
    return type(key).__name__, key


def stored_object(value: object) -> Record | None:
    """Convert what has `members_of` to a Record. Return None for any other value."""
    if (members := members_of(value)) is None:
        return None
    names = {"class": type(value).__name__, "module": type(value).__module__}
    values = [_with_names(each) for each in members.values()]
    return Record("object", names | {"names": [*members], "values": values})


def _with_names(member: Any) -> Any:
    if type(member) in (tuple, list):
        return type(member)(map(_with_names, member))
    return named(member) if is_nameable(member) else member


def is_nameable(value: object) -> bool:
    """Whether the value is code, such as a layer's activation, or a member of an Enum."""
    is_dtype = isinstance(value, type) and hasattr(value, "dtype")
    is_code = callable(value) and not is_dtype and members_of(value) is None
    return is_code or isinstance(value, Enum)


def named(value: Any) -> Record:
    """Refer to a function by name. The module is empty if none has it."""
    if isinstance(value, Enum):
        module, kind = _place(type(value))[:2]
        return Record("named", {"module": module, "name": f"{kind}.{value.name}"})
    return Record("named", dict(zip(("module", "name"), _place(value))))


@cached(LRUCache(256), key=id)
def _place(value: object) -> tuple[str, str, object]:
    """The value is part of the result, so that its id stays its own."""
    return *(importable(value) or ("", own_name(value))), value


def is_named(value: object) -> bool:
    match value:
        case Record("named", {"module": str(), "name": str()}):
            return True
    return False
