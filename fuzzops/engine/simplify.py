"""Simplifies the values of a failing case, which needs no new compile."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fuzzops.core import parts
from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT64, Array, is_float

_PIECES = 32  # the most pieces into which an array is cut

Change = Callable[[Array], Array]


def _significant(digits: int) -> Change:
    def rounded(values: Array) -> Array:
        unit = 10.0 ** (np.floor(np.log10(np.abs(values))) - digits + 1)
        plain = np.rint(values / unit) * unit
        return np.where(np.isfinite(plain), plain, values)

    return rounded


# From the plainest to the least plain.
_CHANGES: tuple[Change, ...] = (
    np.zeros_like,
    np.ones_like,
    np.sign,
    _significant(1),
    np.rint,
    _significant(2),
    _significant(3),
)


def _plainness(values: Array) -> Array:
    """Return, for each element, the index of the first of `_CHANGES` that leaves it as it is."""
    wide = values.astype(FLOAT64)
    fixed = [change(wide).astype(values.dtype) == values for change in _CHANGES]
    return np.asarray(np.argmax([*fixed, np.ones(values.shape, bool)], axis=0))


def _pieces(size: int) -> Iterator[slice]:
    count = 1
    while count < 2 * min(size, _PIECES):
        width = -(-size // count)
        yield from (slice(start, start + width) for start in range(0, size, width))
        count *= 2


def simplify_values(current: Callable[[], Case], attempt: Callable[[Case], bool]) -> None:
    """Replace cotangents and values with zeros, ones and round numbers, while the case fails.

    `attempt` adopts a case if it still fails, and `current` returns the one adopted last.
    """
    if cotangents := current().cotangents:
        for change in (np.ones_like, np.sign, _significant(1)):
            plain = tuple(
                x if x is None else np.asarray(change(x.astype(FLOAT64))).astype(x.dtype)
                for x in cotangents
            )
            if attempt(replace(current(), cotangents=plain)):
                break
    for at, array in enumerate(parts.split(current().arrays)):
        for piece in _pieces(array.size):
            # Rounding is worth trying on a whole array, or on an element that cannot be zeroed.
            thorough = piece.stop - piece.start in (1, array.size)
            for rank, change in enumerate(_CHANGES if thorough else _CHANGES[:1]):
                case = current()
                arrays = parts.split(case.arrays)
                arrays[at] = _changed(arrays[at], piece, rank, change)
                if arrays[at] is not None and attempt(
                    case.with_arrays(parts.joined(arrays, case.arrays))
                ):
                    break


def _changed(array: Array, piece: slice, rank: int, change: Change) -> Array | None:
    flat = array.reshape(-1).copy()
    part = flat[piece]
    improves = _plainness(part) > rank
    if not improves.any() or (rank > 3 and not is_float(array.dtype)):
        return None
    plain = change(part.astype(FLOAT64)).astype(array.dtype)
    is_flushed = (parts.flushed(plain) == 0) & (plain != 0)  # That would be another failure.
    flat[piece] = np.where(improves & ~is_flushed, plain, part)
    return None if flat.tobytes() == array.tobytes() else flat.reshape(array.shape)
