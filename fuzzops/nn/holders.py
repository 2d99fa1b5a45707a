"""Traversal of the Python objects that a network refers to."""

import argparse
import dis
import functools
import inspect
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any

COLLECTIONS = (tuple, list, set, frozenset, deque)

_LIBRARIES = frozenset({"fuzzops", "jax", "jaxlib", "numpy", *sys.stdlib_module_names})


class Holder:
    """Marks a class of ours whose attributes are traversed, as those of a user's class are."""


@functools.cache
def is_users(module: str | None) -> bool:
    """Whether a module is the user's. Libraries are assumed constant, to keep the walk short."""
    package = str(module).partition(".")[0]
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return not (package in _LIBRARIES or "site-packages" in file or "dist-packages" in file)


def shows_attributes(value: object) -> bool:
    if isinstance(value, Holder | SimpleNamespace | argparse.Namespace):
        return True
    if isinstance(value, type) or not is_users(type(value).__module__):
        return False
    return hasattr(value, "__dict__") or hasattr(value, "__slots__")


def attributes(holder: object) -> dict[str, Any]:
    """Return an object's attributes, from both its `__dict__` and its slots."""
    found = dict(getattr(holder, "__dict__", ()))
    for cls in type(holder).__mro__:
        for name, slot in vars(cls).items() if "__slots__" in vars(cls) else ():
            if isinstance(slot, MemberDescriptorType) and hasattr(holder, name):
                found[name] = getattr(holder, name)
    return found


def wrapped(value: object) -> tuple[Any, ...]:
    """Return the parts of a partial, a method or a property, or () for any other value."""
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if isinstance(value, property):
        return value.fget, value.fset
    return ()


def parts(root: object, *, through_functions: bool = False) -> Iterator[object]:
    """Yield the root and every object that its attributes, containers and wrappers reach, once."""
    seen: dict[int, object] = {}
    waiting = [root]
    while waiting:
        if id(holder := waiting.pop()) in seen:
            continue
        seen[id(holder)] = holder
        yield holder
        held: list[Any] = [*wrapped(holder), *_members(holder)]
        if shows_attributes(holder):
            held += attributes(holder).values()
        elif through_functions and isinstance(holder, FunctionType):
            held += [value for _, value in free_values(holder)]
        waiting += reversed(held)


def _members(value: object) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, COLLECTIONS) else ()


def free_values(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Yield (name, value) for a function's defaults, its closure and the globals that it reads."""
    yield "__defaults__", (function.__defaults__, function.__kwdefaults__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            yield name, cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue
    if not is_users(function.__module__):
        return
    variables, used = _names(function.__code__)
    for name in variables:
        if name in function.__globals__:
            yield name, (value := function.__globals__[name])
            if inspect.ismodule(value) and is_users(value.__name__):
                members = vars(value)
                yield from ((f"{name}.{x}", members[x]) for x in used if x in members)


@functools.lru_cache(1024)
def _names(code: CodeType) -> tuple[list[str], list[str]]:
    """The globals that the code or code inside it reads, and all the names that it uses."""
    variables = {x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"}
    used = set(code.co_names)
    for inner in filter(inspect.iscode, code.co_consts):
        for names, more in zip((variables, used), _names(inner)):
            names.update(more)
    return sorted(variables), sorted(used)
