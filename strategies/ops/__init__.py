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
from fuzzops.strategies.ops.invertible import LEFT_AS_DRAWN, InvertibleStrategy
from fuzzops.strategies.ops.operator import Operator, OperatorStrategy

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


def strategy_of(name: str) -> OperatorStrategy:
    return (InvertibleStrategy if name in LEFT_AS_DRAWN else OperatorStrategy)(
        name, OPERATORS[name]
    )
