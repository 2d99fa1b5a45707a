"""All the Python state that a trace can depend on, as a key for its compiled code.

Variables are keyed by position, shape and dtype, so networks that differ only in their Parameters'
values have equal keys.
"""

import inspect
from collections.abc import Iterable, Iterator
from types import FunctionType, MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from fuzzops.nn import holders
from fuzzops.ops.attributes import Configured, fingerprint
from fuzzops.ops.base import Primitive
from fuzzops.ops.state import Variable

_BY_VALUE = (type(None), bool, int, float, complex, str, bytes, range, np.dtype)
# A primitive's `_key` and a layer's `_settings` stand for `_attributes`.
_BOOKKEEPING = frozenset({"_serial", "_attributes", "_key"})
_MAPPINGS = (dict, MappingProxyType)

Label = tuple[int, str]
"""The id of a class or of a function's code, and the name of an attribute or variable there."""


class Slot(NamedTuple):
    holder: int
    label: Label
    content: object
    is_data: bool
    """Whether the value is no bool, and refers to no network, operator, variable or function."""


class Snapshot:
    """The state of every object that is reachable from the roots."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.variables: list[Variable] = []
        # A key holds ids, so whoever keeps the key must keep these alive.
        self.pinned: list[object] = []
        self.holders: list[Any] = []
        self._positions: dict[int, int] = {}
        self._references = 0
        self._open: list[int] = []
        self.slots = self.extend(roots)

    def __contains__(self, part: object) -> bool:
        return id(part) in self._positions

    def extend(self, roots: Iterable[Any]) -> tuple[Slot, ...]:
        """Add more roots, and return the slots that they add."""
        position = len(self.holders)
        slots = [Slot(-1, (0, ""), tuple(map(self._content, roots)), False)]
        while position < len(self.holders):
            holder = self.holders[position]
            kind = self._identity(holder.__code__ if inspect.isfunction(holder) else type(holder))
            slots.append(Slot(position, (kind, ""), self._own_state(holder), False))
            for name, value in _named_values(holder):
                before, content = self._references, self._content(value)
                is_data = self._references == before and not isinstance(value, bool)
                slots.append(Slot(position, (kind, name), content, is_data))
            position += 1
        return tuple(slots)

    def _own_state(self, holder: Any) -> object:
        if isinstance(holder, Variable):
            self.variables.append(holder)
            return holder.shape, holder.dtype
        if isinstance(holder, type):
            return self._identity(holder)
        return holder._key if isinstance(holder, Primitive) else None

    def _identity(self, value: object) -> int:
        self.pinned.append(value)
        return id(value)

    def _content(self, value: Any) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return value.shape, value.dtype, hash(value.tobytes())
        if isinstance(value, _BY_VALUE):
            return fingerprint(value)
        if isinstance(value, (*holders.COLLECTIONS, *_MAPPINGS)):
            if id(value) in self._open:
                return "cycle", self._open.index(id(value))
            self._open.append(id(value))
            items = [*value, *value.values()] if isinstance(value, _MAPPINGS) else value
            content = (type(value), *map(self._content, items))
            self._open.pop()
            return content
        if wrapped := holders.wrapped(value):
            return type(value), self._content(wrapped)
        if not _is_followed(value):
            return "object", self._identity(value)
        self._references += 1
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.holders)
            self.holders.append(value)
        return "holder", self._positions[id(value)]


def _is_followed(value: object) -> bool:
    if isinstance(value, type):
        return holders.is_users(value.__module__)
    return isinstance(value, Primitive | Variable | FunctionType) or holders.shows_attributes(value)


def _named_values(holder: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(holder, Variable):
        return
    if isinstance(holder, FunctionType):
        yield from holders.free_values(holder)
        return
    skipped = _BOOKKEEPING if isinstance(holder, Configured) else {"_serial"}
    for name, value in holders.attributes(holder).items():
        if name not in skipped and (name == "__call__" or not name.startswith("__")):
            yield name, value
    if isinstance(holder, type):
        yield "__bases__", holder.__bases__
    elif not isinstance(holder, Primitive):
        yield "__class__", type(holder)
