"""The values of index tensors: inside their axis, beside it and far from it, as a call allows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from fuzzops.core.case import Case
from fuzzops.core.dtypes import EVERY, INTEGER, Array, DType, is_complex, is_inexact
from fuzzops.core.trees import Tensor
from fuzzops.reference.selection import PROMISED
from fuzzops.strategies.calls import DEFAULT, stretched
from fuzzops.strategies.domain import EVERYTHING, Domain, span_of
from fuzzops.strategies.jax.function import Shaping
from fuzzops.strategies.mixtures import mixed_integers
from fuzzops.strategies.sizes import Draw, one_in, pick

MODES = (DEFAULT, "clip", "clip", "fill", "drop", PROMISED)
_PROMISES = ("unique_indices", "indices_are_sorted")


@dataclass(frozen=True)
class Slot:
    """The indices into one axis."""

    indices: Any
    """The indices: a tensor of the call, a view of one, or a constant."""

    size: int
    wraps: bool = True
    """Whether a negative index counts from the end."""

    spacing: int = 1
    """How far apart two indices have to be for their slices not to overlap."""

    signed: bool = True
    """Whether a negative index has a meaning."""


Slots: TypeAlias = Callable[..., Iterable[Slot]]
"""Maps a call's arguments and attributes to its slots. The first one keeps `unique_indices`."""


def aiming(slots: Slots) -> Shaping:
    def shaping(rng: Generator, case: Case) -> Sequence[Array]:
        aimed = case.with_arrays([each.copy() for each in case.arrays])
        reach = _reach(rng, case.attrs)
        apart = case.attrs.get("unique_indices") or rng.random() < 0.5
        for slot in slots(*aimed.args, **case.attrs):
            if isinstance(slot.indices, np.ndarray) and slot.indices.size:
                drawn = _indices(rng, slot, reach, apart, "indices_are_sorted" in case.attrs)
                slot.indices[...] = drawn.reshape(slot.indices.shape)
        return aimed.arrays

    return shaping


def _reach(rng: Generator, attrs: Mapping[str, Any]) -> str:
    mode = attrs.get("mode")
    if any(each in attrs for each in _PROMISES):
        return "near" if mode in ("fill", "drop") and rng.random() < 0.5 else "inside"
    if mode in (PROMISED, "ignore"):
        return "inside"
    return str(rng.choice(["inside", "inside", "near", "near", "far"]))


def reachable(size: int, dtype: DType, wraps: bool, spacing: int = 1) -> Array:
    """Return the positions on an axis that an index of this dtype can address."""
    places, info = np.arange(0, size, spacing), np.iinfo(dtype)
    return np.asarray(places[(places <= info.max) | (wraps & (places - size >= info.min))])


def _indices(rng: Generator, slot: Slot, reach: str, apart: bool, ascending: bool) -> Array:
    count, dtype, size = slot.indices.size, slot.indices.dtype, max(slot.size, 1)
    info, back = np.iinfo(dtype), size * slot.wraps
    pool = reachable(size, dtype, slot.wraps, slot.spacing if apart else 1)
    if apart and count <= len(pool):
        places = rng.choice(pool, count, replace=False)
    else:
        ends = rng.choice(pool[[0, -1]], count)
        places = np.where(rng.random(count) < 0.2, ends, rng.choice(pool, count))
    astray = (rng.random(count) < rng.uniform(0.1, 0.7)) & (reach != "inside")
    gaps = rng.permutation(count)
    beside = np.where((rng.random(count) < 0.5) & slot.signed, -1 - gaps, size + gaps)
    places = np.where(
        astray & (beside - back * (beside < 0) >= info.min) & (beside <= info.max), beside, places
    )
    places = np.sort(places) if ascending else places
    negative = (places < size) & (places - back >= info.min) & (rng.random(count) < rng.random())
    indices = (places - back * (negative | (places < 0) | (places > info.max))).astype(dtype)
    if reach != "far":
        return np.asarray(indices)
    span = span_of(EVERYTHING if slot.signed else Domain(0, np.inf), dtype)
    return np.where(astray, mixed_integers(rng, (count,), span), indices)


def indices_of(draw: Draw, shape: Sequence[int]) -> Tensor:
    return Tensor(tuple(shape), pick(draw, (INTEGER[0], *INTEGER)))


def constant_index(draw: Draw, size: int, low: int, strays: bool) -> int:
    """Draw a Python index from `low` to `size - 1`, or with `strays` perhaps out of that range."""
    outside = (size, size + 2, low - 1) if strays else ()
    return pick(draw, (0, size - 1, low, pick(draw, range(low, size)), *outside))


def promises(draw: Draw, can_be_unique: bool = True) -> dict[str, bool]:
    made = pick(draw, (_PROMISES[:1], _PROMISES[:1], _PROMISES[1:], _PROMISES))
    return {each: True for each in made if can_be_unique or each != "unique_indices"}


def scalar(draw: Draw, x: Tensor) -> Any:
    """Draw a Python number that the dtype of `x` holds exactly."""
    if is_inexact(x.dtype):
        return pick(draw, (2, 0, -1.5, 1 - 2j if is_complex(x.dtype) else 0.5))
    return pick(draw, (False, True) if x.dtype.kind == "b" else (2, 0, 3, 1))


def fill_value(draw: Draw, x: Tensor) -> Any:
    return DEFAULT if one_in(draw, 3) else scalar(draw, x)


def values_for(draw: Draw, x: Tensor) -> Any:
    """Draw a scalar or a tensor that broadcasts to the shape of `x`, and that its dtype holds."""
    if one_in(draw, 10):
        return scalar(draw, x)
    narrower = [
        each for each in EVERY if np.can_cast(each, x.dtype) and each.itemsize < x.dtype.itemsize
    ]
    return stretched(draw, x, pick(draw, narrower) if narrower and one_in(draw, 6) else x.dtype)


def factors(case: Case) -> list[Domain]:
    """Return domains for factors. Integers are unbounded, since wrapping is exact in any order."""
    # Beside a complex operand, a real infinity would become a complex one.
    special = () if is_complex(case.arrays[0].dtype) else EVERYTHING.special
    return [Domain(-8, 8, special) if is_inexact(x.dtype) else EVERYTHING for x in case.arrays]
