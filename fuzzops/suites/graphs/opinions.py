"""Other results of one node, besides its reference's, that are no fault of the graph.

A function that is wrong alone is for its own target to find. Each function here gets the node as a
program of its own, its operands, and the reference's results.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from fuzzops.core import parts
from fuzzops.core.dtypes import Array
from fuzzops.execution.jitted import Jitted
from fuzzops.oracle.miscompiles import departures
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.run import Trace

Opinion: TypeAlias = Callable[[Jitted, Sequence[Array], Sequence[Array]], Sequence[Array]]


def by_own_formula(
    alone: Jitted, operands: Sequence[Array], expected: Sequence[Array]
) -> Sequence[Array]:
    """Return the node's program in exact arithmetic, with whatever constants it has rounded."""
    return alone.shadow(operands, Arithmetic(), Trace())


def on_the_device(
    alone: Jitted, operands: Sequence[Array], expected: Sequence[Array]
) -> Sequence[Array]:
    """Return the device's results, where the node's own rounding explains them.

    A chain of those is right, even if it lands on a pole or a whole number that no sample of the
    graph's rounding has hit.
    """
    typed = [x.astype(like.dtype) for x, like in zip(operands, alone.example or ())]
    if (judged := departures(alone, typed)) is None:
        return expected
    pairs = zip(judged, parts.split(expected), strict=True)
    chosen = (np.where(wrong, right, got.astype(right.dtype)) for (got, wrong), right in pairs)
    return parts.joined(chosen, expected)


def after_one_rounding(
    alone: Jitted, operands: Sequence[Array], expected: Sequence[Array]
) -> Sequence[Array]:
    """Return the device's results only where they differ in being finite.

    A fused chain may round just once, and that may land on a pole or a whole number too.
    """
    pairs = zip(on_the_device(alone, operands, expected), expected, strict=True)
    return [np.where(np.isfinite(got) == np.isfinite(right), right, got) for got, right in pairs]


OPINIONS = (by_own_formula, on_the_device, after_one_rounding)
