"""Calls that multiply tensors and sum over axes."""

import math
import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import (
    COMPLEX,
    FLOAT,
    FLOAT16,
    FLOAT32,
    INTEGER,
    SIGNED,
    Array,
    DType,
    is_complex,
    is_float,
    is_inexact,
)
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import either_sign, flag, index_dtype, stretched
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax.joins import partner_dtype
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled, size, sizes

_BUDGETS = (4200, 4200, 20_000, 70_000)  # elements of the other operand, and of the result
NON_FINITE = (math.inf, -math.inf, math.nan)


def factors(special: Sequence[float] = NON_FINITE) -> Callable[[Case], list[Domain]]:
    """Return the factors' domains: all integers, which wrap, or floats whose products' sums fit."""

    def domains(case: Case) -> list[Domain]:
        dtypes = [each.dtype for each in case.arrays]
        dtypes.append(case.attrs.get("preferred_element_type", dtypes[0]))
        if not any(map(is_inexact, dtypes)):
            return [EVERYTHING]
        # Whether an empty sum times NaN is NaN depends on the order of the two.
        drawn = special if all(math.prod(each.shape) for each in case.arrays) else ()
        return [Domain(-16, 16, drawn) if FLOAT16 in dtypes else Domain(special=drawn)]

    return domains


def result_dtypes(dtypes: Sequence[DType], narrowing: bool) -> list[DType]:
    """Return the dtypes that `preferred_element_type` may name for these operands."""
    if any(map(is_complex, dtypes)):
        kind: Sequence[DType] = COMPLEX
    elif any(map(is_float, dtypes)):
        if narrowing:
            return list(FLOAT)
        kind = FLOAT
    else:
        kind = (*(SIGNED if any(each in SIGNED for each in dtypes) else INTEGER), FLOAT32)
    widest = max(each.itemsize for each in dtypes)
    return [each for each in kind if each.itemsize > widest or dtypes[0] == each == dtypes[-1]]


def accuracy(draw: Draw, *operands: Tensor, narrowing: bool = True) -> dict[str, Any]:
    """Draw the attributes on precision. It is always "highest", or a GPU would multiply in TF32."""
    options = result_dtypes([each.dtype for each in operands], narrowing)
    preferred = {"preferred_element_type": pick(draw, options)} if options and flag(draw) else {}
    return {"precision": "highest"} | preferred


def _free(draw: Draw, x: Tensor, summed: Sequence[int], count: int) -> Shape:
    """Draw sizes for the axes that only the other operand has."""
    terms = max(math.prod(summed), 1)
    return sizes(
        draw, count, max(pick(draw, _BUDGETS) // max(math.prod(x.shape) // terms, terms), 3)
    )


def _other(draw: Draw, x: Tensor, shape: Sequence[int]) -> Tensor:
    return Tensor(tuple(shape), partner_dtype(draw, x))


def _precisely(draw: Draw, x: Tensor, shape: Sequence[int], **attrs: Any) -> Call:
    other = _other(draw, x, shape)
    return Call(x, other, **attrs, **accuracy(draw, x, other))


def _rank(draw: Draw) -> int:
    return pick(draw, (0, 1, 1, 1, 2, 3, 5))


def _batch(draw: Draw, shape: Shape) -> Shape:
    """Draw a shape that broadcasts with this one, and may be the larger."""
    other = [pick(draw, (length, length, 3 if length == 1 else 1)) for length in shape]
    return pick(draw, (shape, tuple(other), (2, *other), tuple(other[1:]), ()))


def dot(draw: Draw, x: Tensor) -> Call:
    summed = x.shape[-1:]
    free = _free(draw, x, summed, _rank(draw))
    return _precisely(draw, x, () if one_in(draw, 12) else (*free[:-1], *summed, *free[-1:]))


def inner(draw: Draw, x: Tensor) -> Call:
    shape = (*_free(draw, x, x.shape[-1:], _rank(draw)), *x.shape[-1:])
    return _precisely(draw, x, () if one_in(draw, 12) else shape)


def vdot(draw: Draw, x: Tensor) -> Call:
    return _precisely(draw, x, shuffled(draw, x.shape))


def outer(draw: Draw, x: Tensor) -> Call:
    return Call(*shuffled(draw, (x, _other(draw, x, _free(draw, x, (), _rank(draw))))))


def _matrices(draw: Draw, x: Tensor, batch: Shape) -> Shape:
    return (*_batch(draw, batch), x.shape[-1], *_free(draw, x, (*batch, x.shape[-1]), 1))


def matmul(draw: Draw, x: Tensor) -> Call:
    return _precisely(
        draw, x, x.shape[-1:] if one_in(draw, 6) else _matrices(draw, x, x.shape[:-2])
    )


def matvec(draw: Draw, x: Tensor) -> Call:
    return Call(x, _other(draw, x, (*_batch(draw, x.shape[:-2]), x.shape[-1])))


def vecmat(draw: Draw, x: Tensor) -> Call:
    return Call(x, _other(draw, x, _matrices(draw, x, x.shape[:-1])))


def vecdot(draw: Draw, x: Tensor) -> Call:
    at = pick(draw, range(x.ndim))
    after = [pick(draw, (length, length, 1)) for length in x.shape[at + 1 :]]
    shape = (*_batch(draw, x.shape[:at]), x.shape[at], *after)
    return _precisely(draw, x, shape, axis=at if len(shape) == x.ndim else at - x.ndim)


def _sharing(draw: Draw, x: Tensor, shared: Sequence[int]) -> tuple[Shape, Shape]:
    """Draw a shape with the `shared` axes of `x` among others. Return it and their positions."""
    lengths = [x.shape[at] for at in shared]
    lengths += _free(draw, x, lengths, _rank(draw))
    places = shuffled(draw, range(len(lengths)))
    return tuple(each for _, each in sorted(zip(places, lengths))), tuple(places[: len(shared)])


def tensordot(draw: Draw, x: Tensor) -> Call:
    count = pick(draw, range(x.ndim + 1))
    if one_in(draw, 4):
        summed = x.shape[x.ndim - count :]
        return _precisely(draw, x, (*summed, *_free(draw, x, summed, _rank(draw))), axes=count)
    own = shuffled(draw, range(x.ndim))[:count]
    shape, others = _sharing(draw, x, own)
    left = [either_sign(draw, at, x.ndim) for at in own]
    right = [either_sign(draw, at, len(shape)) for at in others]
    return _precisely(draw, x, shape, axes=(*left, *right) if count == 1 else (left, right))


def dot_general(draw: Draw, x: Tensor) -> Call:
    own = tuple(shuffled(draw, range(x.ndim))[: pick(draw, (*range(x.ndim + 1), x.ndim // 2 + 1))])
    shape, others = _sharing(draw, x, own)
    cut = pick(draw, (*range(len(own) + 1), 1))
    numbers = ((own[:cut], others[:cut]), (own[cut:], others[cut:]))
    return _precisely(draw, x, shape, dimension_numbers=numbers)


def lax_dot(draw: Draw, x: Tensor) -> Call:
    if x.ndim > 2 or one_in(draw, 4):
        return dot_general(draw, x)
    return _precisely(draw, x, (x.shape[-1], *_free(draw, x, x.shape[-1:], pick(draw, (1, 1, 0)))))


def ragged_dot(draw: Draw, x: Tensor) -> Call:
    groups = size(draw, 9)
    other = _other(draw, x, (groups, x.shape[1], size(draw, 4200 // max(*x.shape, 1))))
    dtype = index_dtype(draw)
    fitting = dtype if np.iinfo(dtype).max >= x.shape[0] else SIGNED[0]
    return Call(x, other, Tensor((groups,), fitting), **accuracy(draw, x, other))


def with_whole_groups(rng: np.random.Generator, case: Case) -> Sequence[Array]:
    rows, matrices, groups = case.arrays
    return [rows, matrices, rng.multinomial(len(rows), rng.dirichlet(np.full(len(groups), 0.5)))]


def _term(draw: Draw, letters: list[str], lengths: dict[str, int]) -> tuple[list[str], Shape]:
    """Draw an einsum operand's subscripts and shape. It may repeat an axis and broadcast others."""
    own = {each: 1 if one_in(draw, 10) else lengths[each] for each in letters}
    if letters and one_in(draw, 4):
        again = pick(draw, letters)
        if math.prod(own.values()) * own[again] <= _BUDGETS[-1]:
            letters = shuffled(draw, [*letters, again])
    return letters, tuple(own[each] for each in letters)


def einsum(draw: Draw, x: Tensor) -> Call:
    cut = pick(draw, (0, 0, 0, 1, 2))
    batch, core = x.shape[:cut], x.shape[cut:]
    alphabet = shuffled(draw, string.ascii_lowercase[:8] + string.ascii_uppercase[:4])
    lengths = dict(zip(alphabet, (*core, *_free(draw, x, (), pick(draw, range(4))))))
    subsets = [alphabet[: len(core)]]
    for _ in range(pick(draw, (1, 1, 1, 2, 2, 0))):
        subsets.append([each for each in shuffled(draw, [*lengths]) if not one_in(draw, 3)])
    terms, operands, dtype = [], list[Tensor](), partner_dtype(draw, x)
    for subset in subsets:
        letters, shape = _term(draw, subset, lengths)
        if batch and (not operands or flag(draw)):
            at = pick(draw, range(len(letters) + 1))
            letters.insert(at, "...")
            shape = (*shape[:at], *stretched(draw, Tensor(batch, dtype)).shape, *shape[at:])
        terms.append("".join(letters))
        operands.append(Tensor(shape, dtype if operands else x.dtype))
    subscripts = ",".join(terms)
    kept = [each for each in lengths if each in subscripts and flag(draw)] + ["..."] * bool(batch)
    subscripts += "" if one_in(draw, 5) else f"->{''.join(shuffled(draw, kept))}"
    optimize = pick(draw, ("auto", "greedy", True, False))
    return Call(subscripts, *operands, optimize=optimize, **accuracy(draw, *operands))


def cross(draw: Draw, x: Tensor) -> Call:
    """Draw a call of `cross`, with the shape of `x` as the batch shape."""

    def vectors(batch: Tensor, at: int) -> Tensor:
        return Tensor((*batch.shape[:at], 3, *batch.shape[at:]), batch.dtype)

    other = stretched(draw, x, partner_dtype(draw, x))
    places = [pick(draw, range(each.ndim + 1)) for each in (x, other, x)]
    axes = [either_sign(draw, at, each.ndim + 1) for at, each in zip(places, (x, other, x))]
    if other.ndim == x.ndim and one_in(draw, 3):
        return Call(vectors(x, places[0]), vectors(other, places[0]), axis=axes[0])
    named = dict(zip(("axisa", "axisb", "axisc"), axes))
    return Call(vectors(x, places[0]), vectors(other, places[1]), **named)
