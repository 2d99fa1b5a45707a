"""Writes fragments of Python source. A case may come from a file, so its text is never trusted."""

import keyword
from collections.abc import Iterable, Mapping
from textwrap import indent
from typing import Any

from fuzzops import nn, ops
from fuzzops.core.blueprint import Slot
from fuzzops.report.literals import literal

_WIDTH = 88


def identifier(name: Any) -> str:
    if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name) or name[0] == "_":
        raise ValueError(f"{name!r} is no name")
    return str(name)


def library_class(kind: str) -> str:
    if kind in ops.__all__:
        return f"ops.{kind}"
    if kind.startswith("nn.") and kind.removeprefix("nn.") in nn.__all__:
        return kind
    raise ValueError(f"{kind!r} is no operator and no layer")


def spelled(value: Any, names: Mapping[int, str]) -> str:
    """Write a value as source. `names` are the names of the case's tensors, by position."""
    if isinstance(value, Slot):
        return identifier(names[value.position])
    if isinstance(value, tuple):
        return f"({', '.join(spelled(each, names) for each in value)}{',' * (len(value) == 1)})"
    return literal(value)


def keywords(attrs: Mapping[str, Any], names: Mapping[int, str]) -> list[str]:
    return [f"{identifier(name)}={spelled(value, names)}" for name, value in attrs.items()]


def call(function: str, arguments: Iterable[str]) -> str:
    """Write a call, on several lines if it is long."""
    arguments = list(arguments)
    if len(line := f"{function}({', '.join(arguments)})") <= _WIDTH:
        return line
    return f"{function}(\n" + "".join(f"    {each},\n" for each in arguments) + ")"


def block(heading: str, lines: Iterable[str]) -> str:
    return f"{heading}:\n" + indent("\n".join(lines) or "pass", "    ")


def function(name: str, parameters: Iterable[str], lines: Iterable[str]) -> str:
    return block(call(f"def {name}", parameters), lines)


def returned(results: Iterable[str]) -> str:
    """Write a return statement, with each output numbered as a finding numbers it."""
    lines = (f"    {each},  # output {at}\n" for at, each in enumerate(results))
    return f"return [\n{''.join(lines)}]"


def module(imports: Iterable[str], *definitions: str) -> str:
    return "\n\n\n".join(["\n".join(imports), *filter(None, definitions)]) + "\n"
