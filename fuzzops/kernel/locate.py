"""Works out how a reproducer script can import or rebuild a user's function."""

import ast
import dis
import functools
import inspect
import linecache
import sys
import sysconfig
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import CodeType
from typing import Any

from fuzzops.core.naming import importable
from fuzzops.core.source import Source
from fuzzops.corpus.homes import portable
from fuzzops.ops.base import Primitive


class _Unreachable(Exception):
    pass


def locate(kernel: Any, role: str, home: dict[str, Any]) -> Source:
    """Find how a script reaches one function of a Kernel that was made in the namespace `home`."""
    function = getattr(kernel, role)
    if named := _importable(function):
        return replace(_module(vars(sys.modules[named[0]])), attribute=named[1])
    loaded = (vars(module) for module in list(sys.modules.values()) if inspect.ismodule(module))
    for namespace in (home, *loaded):
        for name, value in list(namespace.items()):
            if (
                (value is kernel or value is function)
                and name.isidentifier()
                and "__file__" in namespace
            ):
                suffix = f".{role}" if value is kernel else ""
                return replace(_module(namespace), attribute=name + suffix)
    with suppress(_Unreachable, OSError, TypeError, ValueError, SyntaxError, RecursionError):
        lines: list[str] = []
        lines.append(f"kernel = {_expression(function, home, lines)}")
        return replace(_module(home), definition="\n".join(lines))
    return _module(home)


def _has_no_file(namespace: dict[str, Any]) -> bool:
    """Whether the namespace is a notebook's or a prompt's, which no script can import."""
    return namespace.get("__name__") == "__main__" and not _module(namespace).file


def _importable(value: Any) -> tuple[str, str] | None:
    named = importable(value)
    return named if named and not _has_no_file(vars(sys.modules[named[0]])) else None


def _module(namespace: dict[str, Any]) -> Source:
    name, file = namespace.get("__name__", ""), Path(namespace.get("__file__") or "")
    installed = any(
        file.is_relative_to(sysconfig.get_path(key)) for key in ("purelib", "platlib", "stdlib")
    )
    if installed or not file.is_file():
        return Source(name if installed else "")
    return Source(name, portable(file))


def _expression(value: Any, home: dict[str, Any], lines: list[str]) -> str:
    """Return an expression for the value in `home`, and add to `lines` what must run first."""
    with suppress(ValueError, SyntaxError):
        return repr(ast.literal_eval(repr(value)))
    names = [key for key, each in home.items() if each is value and key.isidentifier()]
    if names and not _has_no_file(home):
        return names[0]
    if inspect.ismodule(value):
        return f"__import__('importlib').import_module({value.__name__!r})"
    if named := _importable(value):
        return f"{_expression(sys.modules[named[0]], home, lines)}.{named[1]}"
    if inspect.ismethod(value):
        return f"{_expression(value.__self__, home, lines)}.{value.__name__}"
    if isinstance(value, functools.partial):
        parts = [_expression(each, home, lines) for each in (value.func, *value.args)]
        parts += [f"{key}={_expression(each, home, lines)}" for key, each in value.keywords.items()]
        return f"__import__('functools').partial({', '.join(parts)})"
    if isinstance(value, Primitive) and value.strategy is None:
        parts = [_expression(each, home, lines) for each in value._attributes.values()]
        return f"{_expression(type(value), home, lines)}({', '.join(parts)})"
    if hasattr(value, "lower") and hasattr(
        value, "__wrapped__"
    ):  # jax.jit, which the script applies
        return _expression(value.__wrapped__, home, lines)
    if inspect.isfunction(value) and value.__globals__ is home:
        used = {**inspect.getclosurevars(value).nonlocals}
        if _has_no_file(home):
            used = {
                name: home[name] for name in _global_names(value.__code__) if name in home
            } | used
        for name, captured in used.items():
            lines.append(f"{name} = {_expression(captured, home, lines)}")
        return _definition(value, lines)
    raise _Unreachable


def _global_names(code: CodeType) -> list[str]:
    """List the globals that a function reads, also in the functions that it defines."""
    own = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
    inner = (_global_names(each) for each in code.co_consts if isinstance(each, CodeType))
    return [*own, *(name for names in inner for name in names)]


def _definition(function: Any, lines: list[str]) -> str:
    """Return a lambda's source, or add a nested function's to `lines` and return its name."""
    code = function.__code__
    nodes = [
        node
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename))))
        if isinstance(node, ast.Lambda | ast.FunctionDef)
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]
    # Lambdas often share a line: the kernel's and the reference's. Tell them apart by column.
    spots = [
        (line, column) for line, _, column, end in code.co_positions() if line and column and end
    ]
    for node in nodes:
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []  # This is the function inside them.
            lines.append(ast.unparse(node))
            return node.name
        start, stop = (
            (node.lineno, node.col_offset),
            (node.end_lineno or 0, node.end_col_offset or 0),
        )
        if all(start <= spot <= stop for spot in spots):
            return f"({ast.unparse(node)})"
    raise _Unreachable
