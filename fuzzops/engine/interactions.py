"""The pairs of conditions that a signature meets. Most faults need a size and one more thing."""

from itertools import combinations, product

from fuzzops.case import Case, Layout
from fuzzops.engine.agenda import Duty

# How much it counts to be past each size. Most blocks are from 16 to 128 wide.
_BLOCKS = {1: 2, 16: 3, 32: 1, 64: 1, 128: 2, 256: 1, 512: 1, 2048: 0.5}


def interactions(signature: Case, layout: Layout, duty: Duty) -> dict[object, float]:
    """Each with its weight."""
    sizes = layout.sizes(signature)
    named = {name: size for name, size in sizes.items() if name.isidentifier()} or sizes
    conditions: dict[object, float] = {}
    for (name, size), (block, weight) in product(named.items(), _BLOCKS.items()):
        if size > block:
            # A whole number of blocks leaves no tail to get wrong.
            whole = block > 1 and size % 16 == 0
            conditions[name, block, whole] = weight / 3 if whole else weight
    plural = [each for each in named.items() if each[1] > 1][:5]
    for (first, m), (second, n) in combinations(plural, 2):
        # Equal sizes let two axes be mixed up unnoticed, and unequal ones overrun.
        conditions[first, second, m > n, m == n] = 12 / len(plural) if m == n else 1
        if min(m, n) > 16:
            conditions[first, second, "past"] = 2
    modes = _modes(signature, layout, sizes)
    if "grad" in (*duty.checks, *duty.if_own_rule):
        modes.append("grad")
    pairs = {(each, mode): weight for each, weight in conditions.items() for mode in modes}
    return (
        conditions
        | pairs
        | dict.fromkeys(combinations(modes, 2), 2)
        | {(mode, duty.light): 12 for mode in modes}
    )


def _modes(signature: Case, layout: Layout, sizes: dict[str, int]) -> list[object]:
    """What selects a path through a kernel, other than its sizes."""
    broadcast = tuple(
        (at, name)
        for at, (names, tensor) in enumerate(zip(layout.axes, signature.arrays))
        for name, size in zip(names, tensor.shape)
        if name is not None and size < sizes[name]
    )
    return [
        *((name, repr(value)) for name, value in signature.attrs.items()),
        tuple(each.dtype for each in signature.arrays),
        *[broadcast] * bool(broadcast),
    ]
