"""Smaller versions of a case: its dimensions, and the ways to cut one down."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array
from fuzzops.engine.target import Target

Axis = tuple[int, int]
"""A tensor's position, and one of its axes."""


@dataclass(frozen=True)
class Dimension:
    """Axes that must have one size."""

    name: str
    size: int
    axes: frozenset[Axis]


@dataclass(frozen=True)
class Cut:
    """A new size for some axes, and for the integer constants that repeat a size."""

    sizes: dict[Axis, int]
    constants: dict[trees.Path, int]


def dimensions(target: Target, case: Case) -> list[Dimension]:
    layout = target.space.layout(case)
    groups: dict[tuple[str, int], set[Axis]] = {}
    for at, array in enumerate(case.arrays):
        for axis, size in enumerate(array.shape):
            name = layout.axes[at][axis] or f"{layout.tensors[at]}.shape[{axis}]"
            groups.setdefault((name, size), set()).add((at, axis))
    return [Dimension(name, size, frozenset(axes)) for (name, size), axes in groups.items()]


def cuts(target: Target, case: Case, wanted: dict[Dimension, int]) -> Iterator[Cut]:
    """Yield ways to give dimensions new sizes, guessing what must follow. `admit` checks each."""
    every = dimensions(target, case)
    sizes = target.space.dependent_sizes(case, {each.name: size for each, size in wanted.items()})
    base = {
        axis: sizes[each.name]
        for each in every
        if each.name in sizes
        for axis in each.axes
        if each.size > 1
    }
    yield Cut(base, {})
    if len(wanted) > 1 or target.space.knows_related_sizes:
        return
    ((dimension, size),) = wanted.items()
    # Whatever is a multiple of the old size may have to shrink in proportion.
    followers: list[Cut] = [
        Cut(dict.fromkeys(each.axes, each.size // dimension.size * size), {})
        for each in every
        if each != dimension and each.size % dimension.size == 0
    ]
    followers += [
        Cut({}, {path: int(value) // dimension.size * size})
        for path, value in trees.walk((case.args, case.attrs))
        if isinstance(value, int | np.integer) and value > 0 and value % dimension.size == 0
    ]
    subsets = (itertools.combinations(followers, count) for count in (len(followers), 1, 2, 3))
    for chosen in itertools.islice(itertools.chain.from_iterable(subsets), 40):
        yield Cut(
            base | {axis: new for each in chosen for axis, new in each.sizes.items()},
            {path: new for each in chosen for path, new in each.constants.items()},
        )


def apply_cut(
    case: Case, cut: Cut, centres: dict[int, int] | None = None, tail: bool = False
) -> Case:
    """Resize a case's tensors and constants as the cut says.

    Each axis keeps its head, its tail, or a window that holds the index `centres[old size]`.
    """

    def kept(at: int, array: Array) -> Array:
        window = []
        for axis, old in enumerate(array.shape):
            new = cut.sizes.get((at, axis), old)
            start = old - new if tail else min((centres or {}).get(old, 0) - new + 1, old - new)
            window.append(np.arange(max(start, 0), max(start, 0) + new) % max(old, 1))
        return np.array(array[np.ix_(*window)] if window else array)

    paths = (path for path, _ in trees.walk((case.args, case.attrs)))
    args, attrs = trees.map_leaves(
        lambda leaf: cut.constants.get(next(paths), leaf), (case.args, case.attrs)
    )
    changed = replace(case.unpinned(), args=args, attrs=attrs)
    return changed.with_arrays(kept(at, array) for at, array in enumerate(case.arrays))


def squeezed(target: Target, case: Case) -> Iterator[Case]:
    """Yield the case with axes of size 1 dropped: all unnamed ones, then each dimension's."""
    ones = [each.axes for each in dimensions(target, case) if each.size == 1]
    loose = [each.axes for each in dimensions(target, case) if each.size == 1 and "[" in each.name]
    groups: Sequence[Any] = [frozenset().union(*loose), *ones] if len(loose) > 1 else ones
    for axes in groups:
        yield case.unpinned().with_arrays(
            array.squeeze(tuple(axis for position, axis in axes if position == at))
            for at, array in enumerate(case.arrays)
        )
