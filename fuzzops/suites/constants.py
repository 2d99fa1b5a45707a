"""Simplifies attributes and constants, for the `simpler_constants` hook of a CaseSpace."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.case import Case


def simpler_calls(case: Case) -> Iterator[Case]:
    """Yield the call with one attribute left out, or with one constant simplified."""
    yield from (replace(case, attrs=each) for each in simpler_attrs(case.attrs))
    for at, value in enumerate(case.args):
        for simpler in simpler_values(value):
            yield replace(case, args=(*case.args[:at], simpler, *case.args[at + 1 :]))


def simpler_attrs(attrs: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name, value in attrs.items():
        yield {key: each for key, each in attrs.items() if key != name}
        yield from (attrs | {name: each} for each in simpler_values(value))


def simpler_values(value: Any) -> Iterator[Any]:
    """Yield simpler values of the same kind (int, tuple, ...), so that no type check fails."""
    if isinstance(value, np.integer | np.floating):
        yield value.item()
    elif type(value) is int:
        yield from (each for each in (0, 1, -1, 2) if abs(each) < abs(value))
    elif isinstance(value, tuple | list):
        if len(value) > 1:
            yield value[:1]
            yield value[1:]
        for at, element in enumerate(value):
            for simpler in simpler_values(element):
                yield type(value)([*value[:at], simpler, *value[at + 1 :]])
