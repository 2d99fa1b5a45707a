"""The pairs of conditions that a signature meets. Most faults need a size and one more thing."""

from itertools import combinations, product

from fuzzops.case import Case, Layout

_BLOCKS = (1, 16, 32, 64, 128, 256, 512, 2048)


def interactions(signature: Case, layout: Layout, checks: tuple[str, ...]) -> set[object]:
    sizes = layout.sizes(signature)
    named = {name: size for name, size in sizes.items() if name.isidentifier()} or sizes
    # A whole number of blocks leaves no tail to get wrong.
    past = [
        (name, block, size % 16 == 0 and block > 1)
        for name, size in named.items()
        for block in _BLOCKS
        if size > block and (size % 16 or size <= 4 * block or block == 1)
    ]
    larger = [each for each in named.items() if each[1] > 1][:5]
    orders = [(a, b, m > n, m == n) for (a, m), (b, n) in combinations(larger, 2)]
    broadcast = tuple(
        (at, name)
        for at, (names, tensor) in enumerate(zip(layout.axes, signature.arrays))
        for name, size in zip(names, tensor.shape)
        if name is not None and size < sizes[name]
    )
    modes: list[object] = [
        *((name, repr(value)) for name, value in signature.attrs.items()),
        tuple(each.dtype for each in signature.arrays),
        *[("broadcast", broadcast)] * bool(broadcast),
        *(each for each in checks if each == "grad"),
    ]
    plural = tuple(name for name, _ in larger)
    return {
        *past,
        *orders,
        plural,
        *product(past, modes),
        *product([plural], modes),
        *combinations(modes, 2),
        *((order, "grad") for order in orders if "grad" in checks),
    }
