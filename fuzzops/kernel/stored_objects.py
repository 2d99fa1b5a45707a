"""Rebuilds NamedTuples and dataclasses from their stored form, without importing any module."""

import sys
from collections import namedtuple
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any

from fuzzops.core import trees


def classes_in(tree: Any) -> Iterator[type]:
    """Yield the class of each NamedTuple and dataclass in a tree."""
    if (members := trees.members_of(tree)) is not None:
        yield type(tree)
        tree = members
    if isinstance(tree, tuple | list | dict):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from classes_in(child)


def revived(tree: Any, classes: Mapping[str, type]) -> Any:
    """Rebuild the NamedTuples and dataclasses that are stored in a tree.

    A class is looked up in `classes`, then in its module if that is loaded. If it is not found, or
    has other fields, a namedtuple stands in for it.
    """
    if type(tree) in (tuple, list):
        return type(tree)(revived(each, classes) for each in tree)
    if type(tree) is dict:
        return {key: revived(each, classes) for key, each in tree.items()}
    if not trees.is_stored_object(tree):
        return tree
    name, names = tree.fields["class"], tree.fields["names"]
    values = revived(tree.fields["values"], classes)
    loaded = getattr(sys.modules.get(tree.fields["module"]), "__dict__", {})
    kind: Any = classes.get(name) or loaded.get(name)
    if isinstance(kind, type):
        members = _defaults(kind) | dict(zip(names, values))
        if is_dataclass(kind) and members.keys() == {each.name for each in fields(kind)}:
            made = object.__new__(kind)
            for field, value in members.items():
                object.__setattr__(made, field, value)
            return made
        own = getattr(kind, "_fields", [None])
        if issubclass(kind, tuple) and members.keys() == set(own):
            return tuple.__new__(kind, [members[each] for each in own])
    return _stand_in(name, tuple(names))(*values)


def _defaults(kind: type) -> dict[str, Any]:
    """Return a class's defaults, which fill the fields it has gained since the case was stored."""
    if is_dataclass(kind):
        return {each.name: each.default for each in fields(kind) if each.default is not MISSING}
    return dict(getattr(kind, "_field_defaults", {}))


@cache
def _stand_in(name: str, names: tuple[str, ...]) -> Any:
    return namedtuple(name if name.isidentifier() else "Stored", names, rename=True)
