"""Reads from lowered programs how a kernel cuts each dimension into tiles.

A survey gives one dimension a long size, and keeps the others small. A tile then shows as an axis
of the intermediate results, beside the number of tiles, the padded length or the remainder.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from fuzzops.core.case import Case
from fuzzops.shadow import constants
from fuzzops.shadow.module import Operation
from fuzzops.strategies.sizing import Aim, around_tiles, size_attributes

SURVEY_SIZE = 263
"""A prime past two tiles of 128. It makes an odd number of the usual tiles, which are even."""

_LEAST_TILE = 4  # The small sizes that every dimension gets reach past smaller ones.
_MOST_TILES, _MOST_LIMITS = 3, 2  # of one dimension


@dataclass
class Tiling:
    """By dimension, the sizes of its tiles, and the limits that its positions are compared with."""

    tiles: dict[str, list[int]] = field(default_factory=dict)
    limits: dict[str, list[int]] = field(default_factory=dict)
    _cut: list[str] = field(default_factory=list)

    def read(
        self, name: str, survey: Case, sizes: dict[str, int], operations: Sequence[Operation]
    ) -> None:
        """Learn about one dimension from the program of its survey, which has these `sizes`."""
        others = [size for other, size in sizes.items() if other != name]
        axes = {size for each in survey.arrays for size in each.shape}
        # The kernel may merge the dimension with others, or get it multiplied, as in `2*d`.
        groups = (group for count in range(3) for group in combinations(others, count))
        lengths = {sizes[name] * math.prod(group) for group in groups}
        lengths |= {each for each in axes if each > sizes[name]}
        attributes = size_attributes(survey.attrs).values()
        given = {*axes, *sizes.values(), *attributes}
        tiles = _tiles(operations, sizes[name], {sizes[name]}, given | lengths)
        self.tiles[name] = tiles = tiles or _tiles(
            operations, sizes[name], lengths, given | lengths
        )
        if tiles or _tiles(operations, sizes[name], {sizes[name]}, given - {*attributes}):
            self._cut.append(name)
        elif sizes[name] > SURVEY_SIZE // 2:  # One tile may hold it all, padded.
            by_attributes = {_by_products(n, x)[2] for n in lengths for x in attributes}
            tiles += _padded(operations, sizes[name], given | lengths | by_attributes)
        derived = {x for n in lengths for tile in (*tiles, *given) for x in _by_products(n, tile)}
        derived = {each + step for each in (*derived, *tiles, *given) for step in (-1, 0, 1)}
        derived |= {*constants.axis_sizes(operations)}
        along = {*lengths, *tiles, *(_by_products(n, x)[2] for n in lengths for x in tiles)}
        compared = (x for x in constants.compared(operations, along) if isinstance(x, int))
        limits = (x for x in compared if _LEAST_TILE <= x < sizes[name] and x not in derived)
        self.limits[name] = sorted(limits)[:_MOST_LIMITS]

    @property
    def beside_attributes(self) -> list[str]:
        """The dimensions that a window or another integer attribute most likely concerns."""
        return self._cut or [*self.tiles]

    def aim(self) -> Aim:
        marks = {name: [*tiles, *self.limits[name]] for name, tiles in self.tiles.items()}
        sizes = {name: [y for x in own for y in around_tiles(x)] for name, own in marks.items()}
        return Aim(sizes, self.beside_attributes)


def _by_products(length: int, tile: int) -> tuple[int, int, int, int]:
    """Return the number of tiles and of whole tiles, the padded length, and the remainder."""
    tile = max(tile, 1)
    count = -(-length // tile)
    return count, length // tile, count * tile, length % tile


def _tiles(
    operations: Sequence[Operation], size: int, lengths: set[int], given: set[int]
) -> list[int]:
    axes = constants.axis_sizes(operations)
    numbers = {*axes, *constants.integers(operations)}
    candidates = [
        each
        for each, _ in sorted(axes.items(), key=lambda pair: (-pair[1], pair[0]))
        if each >= _LEAST_TILE and each % 2 == 0 and each not in given
    ]

    def cuts(tile: int, length: int) -> bool:
        count, _, padded, remainder = _by_products(length, tile)
        is_counted = count > 2 and count in numbers and count not in given
        return is_counted or padded in axes or (remainder in axes and remainder not in given)

    tiles = [x for x in candidates if x < size - 1 and any(cuts(x, each) for each in lengths)]
    return tiles[:_MOST_TILES]


def _padded(operations: Sequence[Operation], size: int, given: set[int]) -> list[int]:
    axes = constants.axis_sizes(operations)
    return sorted(x for x in axes if x > size and x % _LEAST_TILE == 0 and x not in given)[:1]
