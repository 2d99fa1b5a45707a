"""Shape strings such as "... m k, k n -> ... m n": parsing them, and matching shapes to them."""

import bisect
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from fuzzops.core.errors import SetupError
from fuzzops.strategies.expressions import names_in, value_of

Term: TypeAlias = tuple[str, ...]
Sizes: TypeAlias = dict[str, int | tuple[int, ...]]
"""A size for each named dimension, and a shape for each batch."""

_MOST_ROOTS = 4096
_LARGEST = 2**31  # of the sizes that an expression is solved for
_OPERATOR = re.compile(r"[-+*/]")
_TOKEN = re.compile(r"\.\.\.|[*#]?[^\W\d]\w*|[0-9]+")


def is_batch(token: str) -> bool:
    return token == "..." or token.startswith("*")


def is_expression(token: str) -> bool:
    return not _TOKEN.fullmatch(token)


def dimensions(terms: Iterable[Term]) -> list[str]:
    """List the named dimensions, in the order in which they first appear."""
    tokens = (token for term in terms for token in term if not is_batch(token) and token != "_")
    return list(dict.fromkeys(name for token in tokens for name in _names(token)))


def _names(token: str) -> tuple[str, ...]:
    if is_expression(token):
        return names_in(token) or ()
    return () if token.isdigit() else (token.lstrip("#"),)


def parse_term(text: str, whole: str) -> Term:
    def malformed(cause: str) -> SetupError:
        return SetupError(f"malformed shape string {whole!r}: {cause}")

    tokens = tuple(text.split())
    if tokens == ("()",):
        return ()
    if not tokens:
        raise malformed("a term is empty; write () for rank 0")
    for token in tokens:
        if is_expression(token) and not (names_in(token) and _OPERATOR.search(token)):
            raise malformed(
                f"{token!r} is not a name, a size, ..., *name, #name, _ or an expression such as "
                "2*d, n+1 or k//32, which has no spaces"
            )
    if sum(map(is_batch, tokens)) > 1:
        raise malformed(f"{text.strip()!r} has more than one ... or *name")
    return tokens


def parse(text: str) -> tuple[list[Term], list[Term] | None]:
    """Return the terms of the inputs, and those of the outputs or None if they are not stated."""
    sides = text.split("->")
    if len(sides) > 2:
        raise SetupError(f"malformed shape string {text!r}: it has more than one ->")
    terms = [[parse_term(term, text) for term in side.split(",")] for side in sides]
    return terms[0], terms[1] if len(terms) == 2 else None


def _spread(term: Term, rank: int) -> list[str] | None:
    """Return the token of each axis, repeating a batch token, or None if the rank does not fit."""
    extra = rank - sum(not is_batch(token) for token in term)
    if extra < 0 or (extra and not any(map(is_batch, term))):
        return None
    return [each for token in term for each in [token] * (extra if is_batch(token) else 1)]


def axis_names(term: Term, rank: int) -> tuple[str | None, ...]:
    """Name each axis. Batch axes are "batch[0]" and so on; literal and `_` axes get None."""
    tokens = _spread(term, rank) or ["_"] * rank
    names: list[str | None] = []
    for axis, token in enumerate(tokens):
        if is_batch(token):
            names.append(f"{token.strip('*.') or 'batch'}[{axis - tokens.index(token)}]")
        else:
            names.append(None if token == "_" or token.isdigit() else token.lstrip("#"))
    return tuple(names)


def match(
    terms: Sequence[Term], shapes: Sequence[tuple[int, ...]], known: Sizes | None = None
) -> Sizes | None:
    """Return sizes that make the terms equal to the shapes, or None if there are none."""
    return next(matches(terms, shapes, known), None)


def matches(
    terms: Sequence[Term], shapes: Sequence[tuple[int, ...]], known: Sizes | None = None
) -> Iterator[Sizes]:
    """Yield each way to match. There are several only where expressions leave a choice."""
    if len(terms) != len(shapes):
        return
    sizes, optional, equations = dict(known or {}), [], []
    for term, shape in zip(terms, shapes):
        tokens = _spread(term, len(shape))
        if tokens is None:
            return
        for batch in filter(is_batch, term):
            found = tuple(size for token, size in zip(tokens, shape) if token == batch)
            if sizes.setdefault(batch, found) != found:
                return
        for token, size in zip(tokens, shape):
            if token == "_" or is_batch(token):
                continue
            if is_expression(token):
                equations.append((token, size))
            elif token.startswith("#") and size == 1:
                optional.append(token[1:])
            elif size != (
                int(token) if token.isdigit() else sizes.setdefault(token.lstrip("#"), size)
            ):
                return
    for solved in _solutions(equations, sizes):
        yield dict.fromkeys(optional, 1) | solved


def _solutions(equations: Sequence[tuple[str, int]], sizes: Sizes) -> Iterator[Sizes]:
    def unknowns(equation: tuple[str, int]) -> list[str]:
        return [name for name in _names(equation[0]) if name not in sizes]

    if any(value_of(x[0], sizes) != x[1] for x in equations if not unknowns(x)):
        return
    if not (unsolved := [each for each in equations if unknowns(each)]):
        yield sizes
        return
    token, size = easiest = min(unsolved, key=lambda each: len(unknowns(each)))
    name, *others = unknowns(easiest)
    for candidate in range(1, size + 2) if others else roots(token, size, name, sizes):
        yield from _solutions(unsolved, sizes | {name: candidate})


def roots(token: str, size: int, name: str, sizes: Sizes) -> range:
    """Return the values of one name at which an expression, taken as monotonic, has this size."""

    def value(candidate: int) -> int:
        return value_of(token, sizes | {name: candidate})

    sign, every = 1 if value(_LARGEST) >= value(1) else -1, range(_LARGEST)
    start, stop = (
        find(every, sign * size, key=lambda each: sign * value(each))
        for find in (bisect.bisect_left, bisect.bisect_right)
    )
    return range(max(start, int(stop > 1)), min(stop, start + _MOST_ROOTS))
