"""Lets a `Primitive` or a `Cell`, or the class of either, be a Kernel's implementation."""

import inspect
from collections.abc import Callable
from typing import Any

from fuzzops.nn import Cell, Primitive
from fuzzops.ops.inputs import REQUIRED

_Parameter = inspect.Parameter


def is_operator(implementation: object) -> bool:
    return isinstance(implementation, Primitive | Cell)


def is_operator_class(implementation: object) -> bool:
    return isinstance(implementation, type) and issubclass(implementation, Primitive | Cell)


def as_declared(implementation: Any) -> Callable[..., Any]:
    """Return a function whose signature has the inputs by position and attributes by keyword."""
    is_class = is_operator_class(implementation)
    if not (is_class or is_operator(implementation)):
        return implementation  # type: ignore[no-any-return]
    cls = implementation if is_class else type(implementation)
    parameters = _inputs(cls)
    if is_class:
        positional = [each for each in parameters if each.kind <= _Parameter.VAR_POSITIONAL]
        taken = {each.name for each in positional}
        parameters = positional + [each for each in _attributes(cls) if each.name not in taken]

    def declared() -> None: ...

    declared.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return declared


def _parameter(name: str, kind: Any, default: Any) -> _Parameter:
    return _Parameter(name, kind, default=_Parameter.empty if default is REQUIRED else default)


def _inputs(cls: Any) -> list[_Parameter]:
    if issubclass(cls, Primitive):
        return [_parameter(x.name, _Parameter.POSITIONAL_ONLY, x.default) for x in cls.inputs]
    return list(inspect.signature(cls.construct).parameters.values())[1:]


def _attributes(cls: Any) -> list[_Parameter]:
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    if hasattr(cls, "_declared") and any(x.kind == x.VAR_KEYWORD for x in parameters):
        return [
            _parameter(x.name, _Parameter.KEYWORD_ONLY, x.default) for x in cls._declared.values()
        ]
    return [
        each if each.kind == each.VAR_KEYWORD else each.replace(kind=each.KEYWORD_ONLY)
        for each in parameters
        if each.kind != each.VAR_POSITIONAL
    ]
