"""A NumPy reference for every primitive, written from the operator contract alone."""

from fuzzops.reference import (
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
from fuzzops.reference.base import OperatorReference

REFERENCES: dict[str, OperatorReference] = {
    **arrays.REFERENCES,
    **blocks.REFERENCES,
    **channels.REFERENCES,
    **convolution.REFERENCES,
    **elementwise.REFERENCES,
    **losses.REFERENCES,
    **matrices.REFERENCES,
    **normalization.REFERENCES,
    **pooling.REFERENCES,
    **reductions.REFERENCES,
    **special.REFERENCES,
}

__all__ = ["REFERENCES", "OperatorReference"]
