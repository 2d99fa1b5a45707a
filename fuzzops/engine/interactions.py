"""The pairs of conditions that a Kernel's signature meets. Most faults need a size and a mode."""

from collections.abc import Iterator
from itertools import combinations, product

from fuzzops.core.case import Case, Layout
from fuzzops.engine.tiling import Tiling
from fuzzops.strategies.sizing import size_attributes

_MOST_TILES = 4  # A first, two inner and a last tile: more of them bring nothing new.
_PAIRED_DIMENSIONS = 5
# Code may take another path at sizes that no survey shows, and 16 bits count exactly only so far.
_LENGTHS = (16, 64, 256, 512, 2048)


def interactions(
    signature: Case, layout: Layout, sizes: dict[str, int], tiling: Tiling
) -> set[object]:
    """Return each condition on the sizes, alone and with each mode, and each pair of modes."""
    conditions = [*_of_one(signature, sizes, tiling), *_of_two(sizes, tiling)]
    modes = _modes(signature, layout)
    return {*conditions, *modes, *product(conditions, modes), *combinations(modes, 2)}


def _tile_count(size: int, tile: int) -> int:
    return min(-(-size // tile), _MOST_TILES)


def _of_one(signature: Case, sizes: dict[str, int], tiling: Tiling) -> Iterator[object]:
    for name, size in sizes.items():
        yield name, min(size, 3)
        yield from ((name, "longer", each) for each in _LENGTHS if size > each)
        if name not in tiling.tiles:
            continue
        tiles = {str(each): each for each in (*tiling.tiles[name], *tiling.limits[name])}
        tiles |= size_attributes(signature.attrs) if name in tiling.beside_attributes else {}
        for label, tile in tiles.items():
            count = _tile_count(size, tile)
            tail = {tile - 1: "one short", 1: "one", 0: "whole"}.get(size % tile, "ragged")
            yield name, label, count, tail
            for least in range(2, count + 1):
                yield name, label, least
                yield name, label, least, "or more", tail if tail in ("whole", "one") else "ragged"


def _of_two(sizes: dict[str, int], tiling: Tiling) -> Iterator[object]:
    """Yield how dimensions compare, since equal sizes show mixed-up axes and hide other faults."""
    plural = [each for each in sizes.items() if each[1] > 1][:_PAIRED_DIMENSIONS]
    for (first, m), (second, n) in combinations(plural, 2):
        yield first, second, m < n, m == n
        for tiles in product(tiling.tiles.get(first, ()), tiling.tiles.get(second, ())):
            counts = [min(_tile_count(size, tile), 3) for size, tile in zip((m, n), tiles)]
            yield first, second, tiles, *counts
            yield first, second, tiles, min(counts) > 1, m < n, m == n


def _modes(signature: Case, layout: Layout) -> list[object]:
    """List what selects a kernel's code path besides sizes: attributes, dtypes and broadcasting."""
    sizes = layout.sizes(signature)
    broadcast = tuple(
        (at, name)
        for at, (names, tensor) in enumerate(zip(layout.axes, signature.arrays))
        for name, size in zip(names, tensor.shape)
        if name is not None and size < sizes[name]
    )
    return [
        *((name, repr(value)) for name, value in signature.attrs.items()),
        tuple(each.dtype for each in signature.arrays),
        *([broadcast] if broadcast else []),
    ]
