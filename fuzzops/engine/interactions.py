"""The pairs of conditions that a signature meets. Most faults need a size and one more thing."""

from itertools import combinations, product

from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import BFLOAT16
from fuzzops.engine.budget import CheckSet

# The weight of exceeding each block size. Most blocks are from 16 to 128 wide.
_BLOCKS = {16: 3, 32: 1, 64: 1, 128: 2, 256: 2, 512: 1, 2048: 0.5}


def interactions(signature: Case, layout: Layout, check_set: CheckSet) -> dict[object, float]:
    """Map each condition and pair of conditions that the signature meets to its weight."""
    sizes = layout.sizes(signature)
    named = {name: size for name, size in sizes.items() if "[" not in name} or sizes
    conditions, modes = _conditions(named), _modes(signature, layout, sizes)
    if "grad" in (*check_set.checks, *check_set.if_own_rule):
        modes.append("grad")
    twins = list(combinations([each for each in named.items() if each[1] > 1][:5], 2))
    # Equal sizes expose mixed-up axes. They hide many other faults, so once is enough.
    equal = [(first, second, "equal") for (first, m), (second, n) in twins if m == n]
    if twins and len(equal) == len(twins):
        conditions = {each: weight / 4 for each, weight in conditions.items()}
    mix_ups = equal if check_set.light and "grad" in check_set.checks else []
    pairs = {(each, mode): weight for each, weight in conditions.items() for mode in modes}
    dtypes = tuple(each.dtype for each in signature.arrays)
    if BFLOAT16 in dtypes:  # It holds integers exactly only up to 256, as an index or a sum.
        pairs |= {(name, BFLOAT16): 16 for name, size in named.items() if size > 260}
    return (
        conditions
        | pairs
        | {each: 120 / len(twins) for each in mix_ups}
        | dict.fromkeys(combinations(modes, 2), 2)
        | {(mode, check_set.light): 12 for mode in modes}
    )


def _conditions(sizes: dict[str, int]) -> dict[object, float]:
    found: dict[object, float] = {}
    for name, size in sizes.items():
        found[name, "one" if size == 1 else "several"] = 1.5 if size == 1 else 3
        if size <= 3:
            found[name, "shorter than a window"] = 1.5
    for (name, size), (block, weight) in product(sizes.items(), _BLOCKS.items()):
        if size > block:
            # A partial last block of two or more elements has the most to get wrong.
            tail = min(size % 16 if size > block + 1 else 1, 2)
            found[name, block, tail] = weight if tail == 2 else weight / 4
    plural = [each for each in sizes.items() if each[1] > 1][:5]
    for (first, m), (second, n) in combinations(plural, 2):
        found[first, second, m > n, m == n] = 1
        if min(m, n) > 16:
            found[first, second, "past"] = 2
    return found


def _modes(signature: Case, layout: Layout, sizes: dict[str, int]) -> list[object]:
    """List what selects a kernel's code path besides sizes: attributes, dtypes and broadcasting."""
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
