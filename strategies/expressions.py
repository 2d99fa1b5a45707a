"""Arithmetic on named sizes, such as `2*d` or `k//32`, in shape strings and in domains."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: lambda x, y: x // y if y else 0,
}
_FUNCTIONS = {"min": min, "max": max}
_LONGEST = 200  # characters


@lru_cache(maxsize=1024)
def _parsed(text: str) -> ast.expr:
    return ast.parse(text.strip(), mode="eval").body


def _value(node: ast.expr, size: Callable[[str], int]) -> int:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name):
            return size(name)
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand, size)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, size), _value(right, size))
        case ast.Call(ast.Name("min" | "max" as name), [_, *_] as operands, []):
            return _FUNCTIONS[name](_value(each, size) for each in operands)
    raise SyntaxError(ast.unparse(node))


@lru_cache(maxsize=1024)
def names_in(text: str) -> tuple[str, ...] | None:
    """List an expression's names, or return None if the text is not such an expression."""
    names: dict[str, int] = {}
    try:
        _value(_parsed(text if len(text) <= _LONGEST else ""), lambda x: names.setdefault(x, 1))
    except (SyntaxError, ValueError):
        return None
    return tuple(names)


def value_of(text: str, sizes: Mapping[str, Any]) -> int:
    return _value(_parsed(text), sizes.__getitem__)
