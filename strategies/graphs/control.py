"""Control flow around a part of a graph: its kinds, and what each of them means.

Each kind runs a body `(counter, state) -> state` for some values of the counter, in order. That
is its whole meaning, so one reference serves all. `fuzzops/suites/graphs/wrappers.py` has the JAX.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from fuzzops.core.dtypes import Array, is_integer
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.sizes import Draw, one_in, pick

COUNTER = Domain(-8, 63)
"""The counter's first value. Two loops, one within the other, then still count in int8."""

_MOST = 32  # the limit on any parameter's magnitude, and so on a loop's trips
_TRIPS = (1, 2, 2, 3, 3, 4, 5, 7)
_STEPS = (1, 1, 2, 3)


def _fori_loop(start: int, trips: int) -> Sequence[int]:
    return range(start, start + trips)


def _while_loop(start: int, span: int, step: int) -> Sequence[int]:
    if step > 0:
        return range(start, start + span, step)
    return range(start + span, start - step - 1, step)


def _scan(start: int, trips: int, step: int, reverse: int, unroll: int, kept: int) -> Sequence[int]:
    """The state is the last carry, or else the one that was stacked at the position `kept`."""
    counts = range(start, start + trips * step, step)
    if kept >= trips:
        return counts[::-1] if reverse else counts
    return counts[kept:][::-1] if reverse else counts[: kept + 1]


def _cond(start: int) -> Sequence[int]:
    return [start] * (start % 2)


def _switch(start: int) -> Sequence[int]:
    return [start] * min(max(start % 5 - 1, 0), 2)


def _specialised(start: int) -> Sequence[int]:
    """Each branch of a switch runs the body, with another constant for the counter."""
    return [1 + start % 3]


def _vmap(start: int, lanes: int, kept: int, axis: int) -> Sequence[int]:
    return [start + kept % lanes]


def _checkpoint(start: int) -> Sequence[int]:
    return [start]


_COUNTS: dict[str, Callable[..., Sequence[int]]] = {
    each.__name__[1:]: each
    for each in (_fori_loop, _while_loop, _scan, _cond, _switch, _specialised, _vmap, _checkpoint)
}
_POSITIVE = range(1, _MOST + 1)
_LEGAL: dict[str, Sequence[int]] = {
    **dict.fromkeys(("trips", "span", "unroll", "lanes"), _POSITIVE),
    "step": (*_POSITIVE, *(-each for each in _POSITIVE)),
    "kept": range(_MOST + 1),
    "reverse": (0, 1),
    "axis": (0, -1),
}
"""The values of each parameter, the plainest first."""


@dataclass(frozen=True)
class Wrapper:
    """One loop, branch or transformation."""

    kind: str
    parameters: dict[str, int]

    def __post_init__(self) -> None:
        if self.kind not in _COUNTS:
            raise ValueError(f"{self.kind!r:.40} is no kind of control flow")
        inspect.signature(_COUNTS[self.kind]).bind(0, **self.parameters)
        for name, value in self.parameters.items():
            if type(value) is not int or value not in _LEGAL[name]:
                raise ValueError(f"{name} of {self.kind} cannot be {value!r:.40}")

    def plainer(self) -> Iterator["Wrapper"]:
        """Yield the wrapper with one parameter at its plainest, or one step nearer to that."""
        for name, value in self.parameters.items():
            earlier = _LEGAL[name][: _LEGAL[name].index(value)]
            for each in dict.fromkeys((*earlier[:2], *(x for x in earlier if x == value - 1))):
                yield replace(self, parameters=self.parameters | {name: each})


@dataclass(frozen=True)
class Control:
    """The control flow around a graph's enclosed nodes."""

    counter: str
    """The integer scalar, an input or a constant, that the enclosed nodes see counting."""

    wrappers: tuple[Wrapper, ...]
    """The outermost first."""

    def counts(self, start: int) -> list[int]:
        """List the counter's value in each run of the body."""
        counts = [start]
        for each in self.wrappers:
            counts = [y for x in counts for y in _COUNTS[each.kind](x, **each.parameters)]
        return counts


def is_counter(tensor: Array) -> bool:
    return not tensor.shape and is_integer(tensor.dtype)


def draw_wrappers(draw: Draw) -> tuple[Wrapper, ...]:
    return tuple(_wrapper(draw) for _ in range(2 if one_in(draw, 4) else 1))


def _wrapper(draw: Draw) -> Wrapper:
    kind = pick(draw, (*_COUNTS, "scan", "while_loop"))
    trips, step = pick(draw, _TRIPS), pick(draw, _STEPS)
    drawn = {
        "trips": trips,
        "step": -step if kind == "while_loop" and one_in(draw, 3) else step,
        "span": trips * step - pick(draw, range(step)),  # The last step may overshoot.
        "reverse": int(one_in(draw, 3)),
        "unroll": pick(draw, (1, 1, 2, 3)),
        "kept": pick(draw, (*range(trips), trips, trips)),
        "lanes": pick(draw, (1, 2, 3, 3)),
        "axis": pick(draw, _LEGAL["axis"]),
    }
    names = list(inspect.signature(_COUNTS[kind]).parameters)[1:]
    return Wrapper(kind, {name: drawn[name] for name in names})
