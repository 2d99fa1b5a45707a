"""Draws shapes that fit a Kernel's declaration."""

import math
from collections.abc import Collection, Sequence
from numbers import Integral

from hypothesis import reject

from fuzzops.core.errors import SetupError
from fuzzops.strategies.declaration import Declaration
from fuzzops.strategies.expressions import names_in, value_of
from fuzzops.strategies.shape_string import is_batch, is_expression, roots
from fuzzops.strategies.sizes import Draw, one_in, shuffled
from fuzzops.strategies.sizing import Sizing

_WORK = 2**21  # limit on the product of all dimensions
_MOST_OF_A_FACTOR = 65  # of a size that others depend on, and that is likely to be multiplied


def shapes(
    draw: Draw, declaration: Declaration, sizing: Sizing, largest: Collection[str]
) -> list[tuple[int, ...]]:
    """Draw a shape for each argument. The dimensions in `largest` get their largest listed size."""
    terms = _spread_terms(draw, declaration, sizing, largest)
    expressions = {x for each in declaration.arguments for x in each.term if is_expression(x)}
    factors = [
        [y for x in term for y in (_factors(x) if x in expressions else [x])] for term in terms
    ]
    sizes = _sizes(draw, declaration, sizing, factors, largest)
    for token in sorted(expressions):
        _make_positive(declaration, token, sizes)
    sizes |= {token: value_of(token, sizes) for token in expressions}
    if any(sizes[token] < 0 for token in expressions):
        reject()
    return [tuple(sizes[token] for token in term) for term in terms]


def _spread_terms(
    draw: Draw, declaration: Declaration, sizing: Sizing, largest: Collection[str]
) -> list[list[str]]:
    """Draw the rank of each batch and which axes broadcast, and return a token for each axis."""
    ranks: dict[str, int] = {}
    terms: list[list[str]] = []
    for at, argument in enumerate(declaration.arguments):
        terms.append([])
        for axis, token in enumerate(argument.term):
            if is_batch(token):
                if token not in ranks:
                    ranks[token] = sizing.rank(draw, alone=len(argument.term) == 1)
                terms[-1] += [f"{token} {index}" for index in range(ranks[token])]
            elif token.startswith("#") and one_in(draw, 3) and token[1:] not in largest:
                terms[-1].append("1")
            else:
                terms[-1].append(f"_ {at} {axis}" if token == "_" else token.lstrip("#"))
    return terms


def _factors(expression: str) -> list[str]:
    """Return tokens whose product is about as large as an expression, for the element budget."""
    names = names_in(expression) or ()
    return [*names, str(max(value_of(expression, dict.fromkeys(names, 1)), 1))]


def _make_positive(declaration: Declaration, token: str, sizes: dict[str, int]) -> None:
    """Raise a free size until the expression is not empty, as `k//32` is for a small k."""
    needed = {name for each in declaration.dims.values() for name in each.depends_on}
    for name in (x for x in names_in(token) or () if x not in (*declaration.dims, *needed)):
        if value_of(token, sizes) < 1 and (ones := roots(token, 1, name, dict(sizes))):
            grows = value_of(token, sizes | {name: ones[-1] + 1}) > 1
            sizes[name] = ones[0] + (sizes[name] - 1) * grows


def _is_batch_axis(token: str) -> bool:
    return is_batch(token.split()[0])


def _sizes(
    draw: Draw,
    declaration: Declaration,
    sizing: Sizing,
    terms: Sequence[list[str]],
    largest: Collection[str],
) -> dict[str, int]:
    tokens = list(dict.fromkeys([*(x for term in terms for x in term), *declaration.dimensions]))
    sizes = {token: int(token) for token in tokens if token.isdigit()}
    free: list[int] = []

    def draw_free(token: str, most: int) -> None:
        for group, limit in [*((x, sizing.budget) for x in terms if token in x), (tokens, _WORK)]:
            others = (x for x in group if x != token)
            room = limit // math.prod(
                sizes.get(x) or sizing.reserved(_is_batch_axis(x)) for x in others
            )
            most = min(most, math.isqrt(room) if group.count(token) > 1 else room)
        # However large the stated sizes are, one free size must be able to pass a block.
        sizes[token] = sizing.free(draw, token, max(most, 3 if free else 40), free)
        free.append(sizes[token])

    for name, choices in declaration.dims.items():
        for needed in choices.depends_on:
            if needed not in sizes:
                draw_free(needed, _MOST_OF_A_FACTOR)
        chosen = sizing.stated(draw, name, choices, sizes)
        if name in largest:
            chosen = choices.largest(sizes, chosen)
        if isinstance(chosen, bool) or not isinstance(chosen, Integral) or int(chosen) < 0:
            raise SetupError(f"{choices.what} must hold sizes, got {chosen!r}")
        sizes[name] = int(chosen)
    rest = shuffled(draw, [each for each in tokens if each not in sizes])
    if not one_in(draw, 4):
        # Draw named axes first: the first gets the most room, and kernels mostly tile those.
        rest.sort(key=_is_batch_axis)
    for token in rest:
        draw_free(token, _WORK)
    return sizes
