"""The calls with which a graph may start, and so the shapes that it works on."""

import math
from dataclasses import replace

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.graphs.refit import refits
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.sizes import MAX_RANK, Draw, one_in, pick, rank, shuffled, sizes

MEDIUM = 40_000
"""The most elements of a tensor in a graph that is not drawn to be large."""

_LARGE_ONE_IN, _TILED_ONE_IN, _FILLED_ONE_IN = 8, 8, 2
_SHORT_SIDES = (1, 1, 2, 2, 3, 4, 5, 8)
# Sizes that divide into groups and blocks, and ranks that most operators take.
_HOSPITABLE = {2: (2, 3, 4, 5, 8, 9, 16, 17, 33), 3: (1, 2, 3, 4, 7, 8), 4: (1, 2, 3, 4, 4, 6)}


def call_of(draw: Draw, strategy: CaseStrategy, dtype: DType | None) -> Case:
    call = draw(strategy.signatures(dtype))
    return replace(call, args=trees.without_values(call.args))


def calls_on(draw: Draw, strategy: CaseStrategy, tensor: Tensor, most: int = 6) -> list[Case]:
    """Draw a call around a tensor, mostly a plain one, or none if the operator refuses that."""
    count = pick(draw, range(1, most + 1)) if tensor.dtype in strategy.dtypes else 0
    calls = filter(None, (draw(strategy.signatures_on(tensor)) for _ in range(count)))
    # Options lower to further operations, which come between a producer and its consumer.
    plainest = sorted(calls, key=lambda each: len(each.attrs) + len(each.arrays))[:1]
    return [replace(call, args=trees.without_values(call.args)) for call in plainest]


def first_calls(draw: Draw, strategy: CaseStrategy, dtype: DType, most_elements: int) -> list[Case]:
    """Draw candidates for a graph's first call, the most wanted first."""
    if strategy.starts_from_tensors:
        tensor = Tensor(_shape(draw, most_elements), dtype)
        return calls_on(draw, strategy, tensor) or [call_of(draw, strategy, dtype)]
    call = call_of(draw, strategy, dtype)
    if not call.arrays or one_in(draw, 4):
        return [call]
    axes = pick(draw, (2, 2, 2, 3, 4, 4))
    shape = [pick(draw, _HOSPITABLE[axes]) for _ in range(axes)]
    if one_in(draw, 4):
        shape[-1] = shape[-2]
    return [*refits(call, 0, tuple(shape)), call]


def _shape(draw: Draw, most_elements: int) -> Shape:
    """Every other operator can follow any shape, so ranks and sizes need not be usual ones."""
    if most_elements > MEDIUM and one_in(draw, _LARGE_ONE_IN):
        return pick(draw, (_with_a_long_axis, _with_a_long_axis, _of_a_network, _bulky))(draw)
    if most_elements > MEDIUM and one_in(draw, _TILED_ONE_IN):
        return _of_several_tiles(draw)
    if most_elements > MEDIUM and one_in(draw, _FILLED_ONE_IN):
        return _of_some_thousands(draw)
    most = min(most_elements, MEDIUM)  # Many axes fall well short of their budget.
    return sizes(draw, rank(draw), pick(draw, (200, 600, 600, max(4200, most // 3), most)))


def _of_some_thousands(draw: Draw) -> Shape:
    """From this many elements on, compilers call libraries. Those handle each rank on its own."""
    shape = [pick(draw, _SHORT_SIDES) for _ in range(pick(draw, range(1, MAX_RANK + 1)))]
    growing = [axis for axis, size in enumerate(shape) if size > 1] or [0]
    least = pick(draw, (2**12, 2**12, 2**13, 2**14))
    while math.prod(shape) < least:
        axis = pick(draw, growing)
        shape[axis] = 2 * shape[axis] + one_in(draw, 4)
    return tuple(shape)


def _of_several_tiles(draw: Draw) -> Shape:
    """Two axes are longer than a tile, and mostly leave a remainder."""
    sides = [pick(draw, (64, 65, 70, 96, 100, 127, 129)) for _ in range(2)]
    return tuple(shuffled(draw, [*sides, *pick(draw, ((), (), (2,)))]))


def _with_a_long_axis(draw: Draw) -> Shape:
    """An index along the axis no longer fits in 16 bits, with a sign or without."""
    length = pick(draw, (2**15, 2**16, 2**16)) + pick(draw, (1, 2, 37, 1000, 4096))
    return tuple(shuffled(draw, [length, *pick(draw, ((), (), (1,), (2,), (3,), (1, 2)))]))


def _of_a_network(draw: Draw) -> Shape:
    batch = pick(draw, (1, 2))
    side, channels = pick(draw, ((7, 512), (14, 256), (28, 128), (32, 16), (56, 32), (112, 3)))
    tokens, heads, depth = pick(draw, (50, 128, 197)), pick(draw, (4, 12)), pick(draw, (32, 64))
    images = ((batch, side, side, channels), (batch, channels, side, side))
    return pick(draw, (*images, (batch, heads, tokens, depth), (batch, tokens, heads * depth)))


def _bulky(draw: Draw) -> Shape:
    return tuple(pick(draw, (255, 256, 300, 384, 512, 513, 600)) for _ in range(2))
