"""Shapings that make a call's first operand full-rank, triangular, Hermitian and so on."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg
from numpy.random import Generator

from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT64, Array, finfo, is_inexact
from fuzzops.strategies.jax.function import Shaping

_LEFT_AS_DRAWN = 0.12


def _of_leading(change: Callable[[Generator, Array, Case], Array]) -> Shaping:
    """Return a shaping that applies `change` to the first operand, in double precision."""

    def shaping(rng: Generator, case: Case) -> list[Array]:
        a, *others = case.arrays
        if not a.size or a.ndim < 2:
            return [a, *others]
        return [change(rng, a.astype(np.result_type(a.dtype, FLOAT64)), case), *others]

    return shaping


def _finite(a: Array) -> Array:
    return np.where(np.isfinite(a), a, 1)


def _is_sound(a: Array, case: Case) -> Array:
    """Return for each matrix whether it is finite and conditioned well enough to leave digits."""
    dtype = case.arrays[0].dtype
    eps = float(finfo(dtype).eps) if is_inexact(dtype) else 2.0**-23
    s = np.linalg.svd(_finite(a) / np.abs(_finite(a)).max(initial=1), compute_uv=False)
    return np.asarray((s[..., -1] > 1e3 * eps * s[..., 0]) & np.isfinite(a).all((-2, -1)))


def _strengthened(rng: Generator, a: Array, case: Case, pattern: Array, read: Any = True) -> Array:
    """Add a multiple of the orthogonal `pattern` to matrices whose part `read` is not sound."""
    if rng.random() < _LEFT_AS_DRAWN:
        return a
    finite = _finite(a)
    weight = np.abs(finite * read).sum(-1, keepdims=True).max(-2, keepdims=True)
    added = np.where(weight > 0, weight, 1) * rng.choice([-2, 2], a.shape[-1]) * pattern
    return np.where(_is_sound(np.where(read, a, 0), case)[..., None, None], a, finite + added)


def _of_full_rank(rng: Generator, a: Array, case: Case) -> Array:
    if "hermitian" in case.attrs:
        return _strengthened(rng, _mirrored(a), case, np.eye(a.shape[-1]))
    return _strengthened(rng, a, case, rng.permutation(np.eye(*a.shape[-2:])))


def _mirrored(a: Array) -> Array:
    below = np.tril(a, -1)
    return np.where(np.eye(a.shape[-1], dtype=bool), a.real, below + below.mT.conj())


def _of_any_rank(rng: Generator, a: Array, case: Case) -> Array:
    if rng.random() < 0.6:
        return _of_full_rank(rng, a, case)
    return _mirrored(a) if "hermitian" in case.attrs else a


def _as_tensor(rng: Generator, a: Array, case: Case) -> Array:
    moved = case.attrs.get("axes", ())
    last = range(-len(moved), 0)
    ordered = np.moveaxis(a, moved, last)
    matrix = _of_full_rank(rng, ordered.reshape(math.isqrt(a.size), -1), case)
    return np.moveaxis(matrix.reshape(ordered.shape), last, moved)


def _triangular(rng: Generator, a: Array, case: Case) -> Array:
    """Make the triangle that is read well conditioned. The other, unread, is left arbitrary."""
    side, first = a.shape[-1], case.args[0]
    lower = first[1] if isinstance(first, tuple) else case.attrs.get("lower")
    read = np.tri(side, dtype=bool) if lower else np.tri(side, dtype=bool).T
    if "unit_diagonal" not in case.attrs:
        return np.where(read, _strengthened(rng, a, case, np.eye(side), read), a)
    if _is_sound(np.where(np.eye(side), 1, np.where(read, a, 0)), case).all():
        return a
    return np.asarray(a / np.abs(_finite(a)).sum(-1, keepdims=True).clip(1))


def _hermitian(rng: Generator, a: Array, case: Case) -> Array:
    """Make most matrices Hermitian. For the rest, one triangle or the mean of both is used."""
    return a if rng.random() < 0.3 else _mirrored(a)


def _positive_definite(rng: Generator, a: Array, case: Case) -> Array:
    if rng.random() < _LEFT_AS_DRAWN / 3:
        return _mirrored(a)
    finite = _finite(a)
    gram = finite @ finite.mT.conj() / (np.abs(finite).max() or 1)
    trace = np.linalg.trace(gram).real[..., None, None]
    shifted = gram + np.where(trace > 0, trace, 1) * rng.choice([1, 0.1, 0.01]) * np.eye(
        a.shape[-1]
    )
    repaired = np.where(_is_sound(gram, case)[..., None, None], gram, shifted)
    unread = "symmetrize_input" in case.attrs and rng.random() < 0.5
    return np.asarray(np.tril(repaired) + np.triu(finite, 1) if unread else repaired)


def _mostly_finite(rng: Generator, a: Array, case: Case) -> Array:
    return a if rng.random() < 0.3 else _finite(a)


def _often_singular(rng: Generator, a: Array, case: Case) -> Array:
    """Often replace one row or column by a multiple of another."""
    a = _mostly_finite(rng, a, case)
    if rng.random() < 0.35:
        lines = a if rng.random() < 0.5 else a.mT
        changed, source = rng.integers(lines.shape[-1], size=2)
        lines[..., changed] = rng.choice([0, 1, -0.5]) * lines[..., source]
    return a


def _in_one_triangle(rng: Generator, a: Array, case: Case, whole: Array) -> Array:
    """Often keep only the triangle of `whole` that the call reads, and leave the other as drawn."""
    read = np.tri(a.shape[-1], dtype=bool)
    read = read if case.attrs.get("lower") else read.T
    return np.where(read, whole, _finite(a)) if rng.random() < 0.4 else whole


def _definite_triangle(rng: Generator, a: Array, case: Case) -> Array:
    return _in_one_triangle(rng, a, case, _positive_definite(rng, a, case))


def _as_assumed(rng: Generator, a: Array, case: Case) -> Array:
    """Give a matrix the structure that `solve` is told to assume."""
    kind = case.attrs.get("assume_a", "gen")
    if kind in ("gen", "pos"):
        return (_of_full_rank if kind == "gen" else _definite_triangle)(rng, a, case)
    whole = _mirrored(a) if kind == "her" else np.tril(a) + np.tril(a, -1).mT
    return _in_one_triangle(rng, a, case, _strengthened(rng, whole, case, np.eye(a.shape[-1])))


def _real_schur_form(rng: Generator, a: Array, case: Case) -> Array:
    return np.asarray(scipy.linalg.schur(_finite(a))[0])


def definite_pencil(rng: Generator, case: Case) -> list[Array]:
    """Make the first matrix Hermitian, and the second, if there is one, positive definite."""
    a, *others = hermitian(rng, case)
    return [a, *(positive_definite(rng, replace(case, args=(b,)))[0] for b in others)]


def lu_factors(rng: Generator, case: Case) -> list[Array]:
    """Make packed factors well conditioned, and let each pivot name its own row or a later one."""
    packed, pivots, b = case.arrays
    side = packed.shape[-1]
    below = np.tril(_finite(packed), -1)
    below = below / np.abs(below).sum(-1, keepdims=True).clip(1)
    upper = triangular(rng, replace(case, args=(packed,)))[0]
    return [below + np.triu(upper), rng.integers(np.arange(side), side, pivots.shape), b]


full_rank = _of_leading(_of_full_rank)
any_rank = _of_leading(_of_any_rank)
invertible_tensor = _of_leading(_as_tensor)
triangular = _of_leading(_triangular)
hermitian = _of_leading(_hermitian)
positive_definite = _of_leading(_positive_definite)
often_singular = _of_leading(_often_singular)
mostly_finite = _of_leading(_mostly_finite)
definite_triangle = _of_leading(_definite_triangle)
as_assumed = _of_leading(_as_assumed)
real_schur_form = _of_leading(_real_schur_form)
