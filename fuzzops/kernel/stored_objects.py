"""Rebuilds a user's objects from their stored form, without importing any module."""

import sys
from collections import defaultdict, namedtuple
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any

from fuzzops.core import objects, trees
from fuzzops.core.errors import SetupError


class Reviver:
    """Rebuilds stored arguments with the classes and the functions of calls that are known."""

    def __init__(self, known: Any) -> None:
        self._classes: dict[str, type] = {}
        self._functions: dict[str, list[Any]] = defaultdict(list)
        self._learn(known)

    def _learn(self, tree: Any) -> None:
        if (members := objects.members_of(tree)) is not None:
            self._classes[type(tree).__name__] = type(tree)
            tree = members
        if isinstance(tree, tuple | list | dict):
            for child in tree.values() if isinstance(tree, dict) else tree:
                self._learn(child)
        elif objects.is_nameable(tree):
            self._functions[objects.named(tree).fields["name"]].append(tree)

    def revived(self, tree: Any) -> Any:
        if type(tree) in (tuple, list):
            return type(tree)(map(self.revived, tree))
        if type(tree) is dict:
            return {key: self.revived(each) for key, each in tree.items()}
        if objects.is_named(tree):
            return self._function(tree.fields["name"])
        return self._object(**tree.fields) if trees.is_stored_object(tree) else tree

    def _function(self, name: str) -> Any:
        """A file can only choose among the Kernel's own functions. Namesakes take turns."""
        if not (namesakes := self._functions[name]):
            raise SetupError(f"the case holds the function {name!r:.60}, and no known call does")
        namesakes.append(namesakes.pop(0))
        return namesakes[-1]

    def _object(self, module: str, names: list[Any], values: list[Any], **rest: Any) -> Any:
        """Seek the class among the known, then in its module. A namedtuple may stand in for it."""
        name, values = rest["class"], self.revived(values)
        kind: Any = self._classes.get(name)
        if isinstance(kind, type) and issubclass(kind, Mapping) and not is_dataclass(kind):
            return kind(dict(zip(names, values)))  # type: ignore[call-arg]
        is_known = kind is not None
        kind = kind or getattr(sys.modules.get(module), "__dict__", {}).get(name)
        if isinstance(kind, type):
            members = _defaults(kind) | dict(zip(names, values))
            if is_dataclass(kind):
                if members.keys() == {each.name for each in fields(kind)}:
                    return instance(kind, members)
            elif issubclass(kind, tuple):
                if members.keys() == set(own := getattr(kind, "_fields", [None])):
                    return tuple.__new__(kind, [members[each] for each in own])
            elif is_known:
                return instance(kind, members)
        return _stand_in(name, tuple(map(str, names)))(*values)


def instance(kind: type, members: Mapping[str, Any]) -> Any:
    made: Any = object.__new__(kind)
    for field, value in members.items():
        object.__setattr__(made, field, value)
    return made


def _defaults(kind: type) -> dict[str, Any]:
    """Return a class's defaults, which fill the fields it has gained since the case was stored."""
    if is_dataclass(kind):
        return {each.name: each.default for each in fields(kind) if each.default is not MISSING}
    return dict(getattr(kind, "_field_defaults", {}))


@cache
def _stand_in(name: str, names: tuple[str, ...]) -> Any:
    return namedtuple(name if name.isidentifier() else "Stored", names, rename=True)
