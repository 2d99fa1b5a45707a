"""Valid and invalid calls of each primitive, one file per family."""

from fuzzops.strategies.ops import (
    arrays,
    blocks,
    channels,
    convolution,
    elementwise,
    losses,
    matrices,
    normalization,
    pooling,
    reductions,
    special,
)
from fuzzops.strategies.ops.invertible import LEFT_AS_DRAWN, InvertibleSpace
from fuzzops.strategies.ops.operator import Operator, OperatorSpace

OPERATORS: dict[str, Operator] = {
    **elementwise.OPERATORS,
    **special.OPERATORS,
    **reductions.OPERATORS,
    **normalization.OPERATORS,
    **channels.OPERATORS,
    **losses.OPERATORS,
    **convolution.OPERATORS,
    **pooling.OPERATORS,
    **arrays.OPERATORS,
    **blocks.OPERATORS,
    **matrices.OPERATORS,
}


def space_of(name: str) -> OperatorSpace:
    return (InvertibleSpace if name in LEFT_AS_DRAWN else OperatorSpace)(name, OPERATORS[name])
