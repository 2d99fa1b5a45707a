"""Shape strings such as "... m k, k n -> ... m n": parsing them, and matching shapes to them."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from fuzzops.core.errors import SetupError

Term: TypeAlias = tuple[str, ...]
Sizes: TypeAlias = dict[str, int | tuple[int, ...]]
"""A size for each named dimension, and a shape for each batch."""

_TOKEN = re.compile(r"\.\.\.|[*#]?[^\W\d]\w*|[0-9]+")


def is_batch(token: str) -> bool:
    return token == "..." or token.startswith("*")


def parse_term(text: str, whole: str) -> Term:
    def malformed(cause: str) -> SetupError:
        return SetupError(f"malformed shape string {whole!r}: {cause}")

    tokens = tuple(text.split())
    if tokens == ("()",):
        return ()
    if not tokens:
        raise malformed("a term is empty; write () for rank 0")
    for token in tokens:
        if not _TOKEN.fullmatch(token):
            raise malformed(f"{token!r} is not a name, a size, ..., *name, #name or _")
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
    """Return the sizes that make the terms equal to the shapes, or None if there are none."""
    if len(terms) != len(shapes):
        return None
    sizes, optional = dict(known or {}), []
    for term, shape in zip(terms, shapes):
        tokens = _spread(term, len(shape))
        if tokens is None:
            return None
        for batch in filter(is_batch, term):
            found = tuple(size for token, size in zip(tokens, shape) if token == batch)
            if sizes.setdefault(batch, found) != found:
                return None
        for token, size in zip(tokens, shape):
            if token.startswith("#") and size == 1:
                optional.append(token[1:])
            elif token.isdigit():
                if int(token) != size:
                    return None
            elif (
                token != "_"
                and not is_batch(token)
                and sizes.setdefault(token.lstrip("#"), size) != size
            ):
                return None
    return dict.fromkeys(optional, 1) | sizes
