"""Writes the arguments of a call as Python source, with a variable name for each tensor."""

import keyword
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fuzzops.core import trees
from fuzzops.core.errors import SetupError
from fuzzops.report.literals import literal


def written_arguments(
    target: str,
    args: Sequence[Any],
    attrs: Mapping[str, Any],
    operands: Iterator[str],
    named: Mapping[str, Any] | None = None,
) -> list[str]:
    """Return the source of each argument, taking the tensors' names from `operands`.

    `named` has the arguments that hold tensors and are passed by keyword.
    """

    def written(tree: Any) -> str:
        if trees.is_tensor(tree):
            return next(operands)
        if not trees.tensors(tree):
            return literal(tree)
        if isinstance(tree, dict):
            return "{" + ", ".join(f"{literal(x)}: {written(tree[x])}" for x in sorted(tree)) + "}"
        members = ", ".join(map(written, tree))
        return f"[{members}]" if isinstance(tree, list) else f"({members}{',' * (len(tree) == 1)})"

    for name in (*(named or {}), *attrs):
        if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name):
            raise SetupError(f"{name!r:.40} is no name of an attribute of {target}")
    return [
        *map(written, args),
        *(f"{name}={written(value)}" for name, value in sorted((named or {}).items())),
        *(f"{name}={literal(value)}" for name, value in attrs.items()),
    ]
