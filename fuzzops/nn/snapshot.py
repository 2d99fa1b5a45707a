"""All the Python state that a trace can depend on, as a key for its compiled code.

Variables count by position, shape and dtype, so networks that differ only in their Parameters'
values have equal keys.
"""

import dis
import functools
import inspect
import sys
from collections.abc import Container, Iterable, Iterator
from types import CodeType, FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fuzzops.nn.cell import Cell
from fuzzops.ops.attributes import Configured, fingerprint
from fuzzops.ops.base import Primitive
from fuzzops.ops.state import Variable

_BY_VALUE = (type(None), bool, int, float, complex, str, bytes, range, np.dtype)
# A primitive's `_key` and a layer's `_settings` stand for `_attributes`.
_BOOKKEEPING = frozenset({"_serial", "_attributes", "_key"})
_LIBRARIES = frozenset({"fuzzops", "jax", "jaxlib", "numpy", *sys.stdlib_module_names})

Label = tuple[int, str]
"""The id of a class or of a function's code, and the name of an attribute or variable there."""


class Slot(NamedTuple):
    holder: int
    label: Label
    content: object
    is_data: bool
    """It is no flag, and leads to no network, operator, variable or function."""


class Snapshot:
    """The state of everything that the roots lead to."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.variables: list[Variable] = []
        # A key holds ids, so whoever keeps the key must keep these alive.
        self.pinned: list[object] = []
        self._holders: list[Any] = []
        self._positions: dict[int, int] = {}
        self._references = 0
        self._open: list[int] = []
        self.slots = self.extend(roots)

    def __contains__(self, part: object) -> bool:
        return id(part) in self._positions

    def extend(self, roots: Iterable[Any]) -> tuple[Slot, ...]:
        """Take in more roots, and return what they add."""
        position = len(self._holders)
        slots = [Slot(-1, (0, ""), tuple(map(self._content, roots)), False)]
        while position < len(self._holders):
            holder = self._holders[position]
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
        if isinstance(value, tuple | list | dict | set | frozenset):
            if id(value) in self._open:
                return "cycle", self._open.index(id(value))
            self._open.append(id(value))
            items = [*value, *value.values()] if isinstance(value, dict) else value
            content = (type(value), *map(self._content, items))
            self._open.pop()
            return content
        if isinstance(value, functools.partial):
            return "partial", self._content((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return "method", self._content((value.__func__, value.__self__))
        if not _is_followed(value):
            return "object", self._identity(value)
        self._references += 1
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self._holders)
            self._holders.append(value)
        return "holder", self._positions[id(value)]


def without(slots: Iterable[Slot], labels: Container[Label]) -> tuple[Slot, ...]:
    return tuple(slot for slot in slots if not (slot.is_data and slot.label in labels))


@functools.cache
def _is_users(module: str | None) -> bool:
    """Libraries are taken not to change, which keeps the walk short."""
    package = str(module).partition(".")[0]
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return not (package in _LIBRARIES or "site-packages" in file or "dist-packages" in file)


def _is_followed(value: object) -> bool:
    if isinstance(value, Cell | Primitive | Variable | FunctionType | SimpleNamespace):
        return True
    if isinstance(value, type):
        return _is_users(value.__module__)
    return _is_users(type(value).__module__) and hasattr(value, "__dict__")


def _named_values(holder: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(holder, Variable):
        return
    if isinstance(holder, FunctionType):
        yield from _free_values(holder)
        return
    skipped = _BOOKKEEPING if isinstance(holder, Configured) else {"_serial"}
    for name, value in list(vars(holder).items()):
        if name not in skipped and (name == "__call__" or not name.startswith("__")):
            yield name, value
    if isinstance(holder, type):
        yield "__bases__", holder.__bases__
    elif not isinstance(holder, Primitive):
        yield "__class__", type(holder)


def _free_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    yield "__defaults__", (function.__defaults__, function.__kwdefaults__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            yield name, cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue
    if not _is_users(function.__module__):
        return
    variables, attributes = _names(function.__code__)
    for name in variables:
        if name in function.__globals__:
            yield name, (value := function.__globals__[name])
            if inspect.ismodule(value) and _is_users(value.__name__):
                members = vars(value)
                yield from ((f"{name}.{x}", members[x]) for x in attributes if x in members)


@functools.lru_cache(1024)
def _names(code: CodeType) -> tuple[list[str], list[str]]:
    """The globals that the code or code inside it reads, and all the names that it uses."""
    variables = {x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"}
    attributes = set(code.co_names)
    for inner in filter(inspect.iscode, code.co_consts):
        for names, more in zip((variables, attributes), _names(inner)):
            names.update(more)
    return sorted(variables), sorted(attributes)
