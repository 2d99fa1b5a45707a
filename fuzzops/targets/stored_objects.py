"""Turns the stored form of a NamedTuple or a dataclass back into one. It imports nothing for it."""

import sys
from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

from fuzzops import trees


def classes_in(tree: Any) -> Iterator[type]:
    """Those of the NamedTuples and dataclasses in a tree."""
    if (members := trees.members_of(tree)) is not None:
        yield type(tree)
        tree = members
    if isinstance(tree, tuple | list | dict):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from classes_in(child)


def revived(tree: Any, classes: Mapping[str, type]) -> Any:
    """A class that is neither among these nor loaded, with the same fields, gets a stand-in."""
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
    if (
        isinstance(kind, type)
        and is_dataclass(kind)
        and _same([x.name for x in fields(kind)], names)
    ):
        made = object.__new__(kind)
        for field, value in zip(names, values):
            object.__setattr__(made, field, value)
        return made
    own = getattr(kind, "_fields", [None])
    if isinstance(kind, type) and issubclass(kind, tuple) and _same(own, names):
        return tuple.__new__(kind, [values[names.index(each)] for each in own])
    return _stand_in(name, tuple(names))(*values)


def _same(first: Iterable[object], second: Iterable[object]) -> bool:
    return set(first) == set(second)


@cache
def _stand_in(name: str, names: tuple[str, ...]) -> Any:
    return namedtuple(name if name.isidentifier() else "Stored", names, rename=True)
