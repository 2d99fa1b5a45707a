"""Reads shapes and dtypes from jaxtyping's annotations, without importing jaxtyping."""

import inspect
import re
import typing
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

from fuzzops.core import trees
from fuzzops.core.dtypes import DECLARABLE
from fuzzops.core.errors import SetupError
from fuzzops.kernel.stored_objects import instance
from fuzzops.strategies import shape_string
from fuzzops.strategies.declaration import KEY
from fuzzops.strategies.parameters import Parameters
from fuzzops.strategies.stated_shapes import Shapes, read_shapes

_NAMES = [each.name for each in DECLARABLE]
_USUAL = ("int32", "uint32", "complex64", "bool")  # the dtype that stands for a family


@dataclass(frozen=True)
class _Array:
    """One annotated array."""

    term: str
    dtype: str | None
    """None if it may have the float dtype that the arguments share."""

    is_specific: bool


@dataclass(frozen=True)
class Annotations:
    shapes: Shapes
    dtypes: dict[str, str]
    out_dtype: tuple[str | None, ...] | None


def annotations_of(function: Callable[..., Any], parameters: Parameters) -> Annotations | None:
    """Return what the leading parameters' annotations declare, or None if the first has none."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, TypeError, ValueError):
        return None
    arguments = []
    for parameter in signature.parameters.values():
        tree = _tree(parameter.annotation)
        if tree is None or parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
            break
        arguments.append(tree)
    if not arguments:
        return None
    arrays = dict(trees.walk(tuple(arguments)))
    terms = trees.map_leaves(lambda each: each.term, tuple(arguments))
    shapes = read_shapes(terms, parameters, None)
    dtypes = {parameters.label(path): x.dtype for path, x in arrays.items() if x.dtype}
    if (returned := _tree(signature.return_annotation)) is None:
        return Annotations(shapes, dtypes, None)
    outputs = [each for _, each in trees.walk(returned)]
    with suppress(SetupError):  # jaxtyping also takes f-strings there.
        texts = (each.term.replace("...", f"*_{at}") for at, each in enumerate(outputs))
        shapes = replace(shapes, outputs=[shape_string.parse_term(x, x) for x in texts])
    return Annotations(shapes, dtypes, tuple(x.dtype if x.is_specific else None for x in outputs))


def _tree(annotation: Any) -> Any:
    """Return the arrays that an annotation describes, in its own structure, or None."""
    if isinstance(getattr(annotation, "dim_str", None), str):
        return _array(annotation)
    members = [_tree(each) for each in typing.get_args(annotation)]
    if typing.get_origin(annotation) is tuple:
        return tuple(members) if None not in members else None
    if typing.get_origin(annotation) in (typing.Union, type(int | None)):
        return next(filter(None, members), None)
    if not (
        isinstance(annotation, type)
        and (is_dataclass(annotation) or hasattr(annotation, "_fields"))
    ):
        return None
    fields = {name: _tree(each) for name, each in typing.get_type_hints(annotation).items()}
    if not fields or None in fields.values():
        return None
    return instance(annotation, fields) if is_dataclass(annotation) else annotation(**fields)


def _array(annotation: Any) -> _Array:
    term = " ".join(map(_token, annotation.dim_str.split())) or "()"
    allowed = annotation.dtypes if isinstance(annotation.dtypes, tuple | list) else ["float32", ""]
    if "prng_key" in allowed:
        return _Array(term, KEY, False)
    names = [name for name in _NAMES if name in allowed]
    if len(names) == 1 and "" not in allowed:
        return _Array(term, names[0], True)
    usual = None if "float32" in names else next((x for x in _USUAL if x in names), None)
    return _Array(term, usual, False)


def _token(text: str) -> str:
    """Translate one axis. A batch that may broadcast is drawn as one that does not."""
    text = text.rpartition("=")[2]
    modifiers, name = re.fullmatch(r"([*#?_]*)(.*)", text).groups()  # type: ignore[union-attr]
    if "*" in modifiers:
        return "..." if "_" in modifiers else f"*{name}"
    if "_" in modifiers:
        return "_"
    return f"#{name}" if "#" in modifiers and name.isidentifier() else name
