"""References for products and polynomials."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array, DType, finfo, is_float, is_inexact
from fuzzops.reference.masks import masked

_FEW = 1000
_REPEATED = 0.01  # of the norm: the gap below which two eigenvalues count as one


def _keeping_nan(product: Callable[..., Any], args: Sequence[Any], keywords: Any) -> Any:
    """Compute a product so that a one-element factor of 0 times a NaN is NaN.

    NumPy hands such a factor to BLAS, which gives 0. Long doubles avoid BLAS.
    """
    floats = [x for x in args if isinstance(x, np.ndarray) and is_inexact(x.dtype)]
    if not any(x.size == 1 and x.item() == 0 for x in floats):
        return product(*args, **keywords)
    dtype = np.result_type(*floats)
    long = np.clongdouble if dtype.kind == "c" else np.longdouble
    widened = (x.astype(long) if isinstance(x, np.ndarray) else x for x in args)
    return product(*widened, **keywords).astype(dtype)


def accumulating(product: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a NumPy product to accept JAX's `precision` and `preferred_element_type`.

    Integers are summed in the dtype of the result.
    """

    def reference(
        *args: Any, precision: Any = None, preferred_element_type: DType | None = None, **more: Any
    ) -> Any:
        dtype = preferred_element_type
        if dtype is None or is_inexact(dtype):
            dtype = np.result_type(*(each for each in args if isinstance(each, np.ndarray)))

        def of(change: Callable[[Array], Array]) -> Any:
            changed = [change(x) if isinstance(x, np.ndarray) else x for x in args]
            return _keeping_nan(product, changed, more)

        result = of(lambda x: x.astype(dtype))
        if preferred_element_type is None or not is_float(dtype) or not np.isinf(result).any():
            return result
        # A factor of an infinity may vanish when it is rounded to the dtype of the result.
        least = float(finfo(preferred_element_type).tiny)
        rounded = of(lambda x: np.where(np.abs(x.astype(dtype)) < least, 0, x).astype(dtype))
        return masked(result, np.isinf(result) & np.isnan(rounded))

    return reference


def einsum(subscripts: str, *operands: Array, optimize: Any = None) -> Any:
    return np.einsum(subscripts, *operands)


def dot_general(left: Array, right: Array, dimension_numbers: Any = None) -> Array:
    if dimension_numbers is None:
        if not {left.ndim, right.ndim} <= {1, 2}:
            raise ValueError("only vectors and matrices need no dimension numbers")
        return np.asarray(left @ right)
    (left_summed, right_summed), (left_batch, right_batch) = dimension_numbers
    rows, row_sizes = _stacked(left, left_batch, left_summed)
    columns, column_sizes = _stacked(right, right_batch, right_summed)
    if row_sizes[::2] != column_sizes[::2]:
        raise ValueError("the shared axes differ")
    return np.reshape(rows @ columns.mT, (*row_sizes[0], *row_sizes[1], *column_sizes[1]))


def _stacked(x: Array, batch: Sequence[int], summed: Sequence[int]) -> tuple[Array, list[Any]]:
    """Reshape `x` to (batch, free, summed), and also return the axis sizes in each group."""
    free = [at for at in range(x.ndim) if at not in (*batch, *summed)]
    sizes = [[x.shape[at] for at in group] for group in (batch, free, summed)]
    return x.transpose(*batch, *free, *summed).reshape(
        [int(np.prod(each)) for each in sizes]
    ), sizes


def ragged_dot(rows: Array, matrices: Array, groups: Array, **accuracy: Any) -> Array:
    """Multiply each group of rows by its matrix. Mask all unless the groups partition the rows."""
    pieces = np.split(rows, np.cumsum(groups[:-1], dtype=np.int64))
    product = accumulating(np.matmul)
    products = [product(*pair, **accuracy) for pair in zip(pieces, matrices, strict=True)]
    if (groups < 0).any() or groups.sum() != len(rows):
        return masked(product(rows, matrices[0], **accuracy), True)
    return np.concatenate(products)


def polymul(left: Array, right: Array) -> Array:
    """Multiply two polynomials, keeping leading zeros."""
    left, right = (each if each.size else np.zeros(1, each.dtype) for each in (left, right))
    return np.convolve(left, right)


def polydiv(dividend: Array, divisor: Array, limits: Any) -> tuple[Array, Array]:
    """Return the quotient, and the remainder's terms of lower degree than the divisor."""
    rest = dividend.astype(np.result_type(dividend, divisor))
    gain, tiny = np.abs(1 / divisor[0]), float(limits.tiny)
    quotient, largest, flushed = [], gain, 0.0
    while len(rest) >= len(divisor):
        quotient.append(rest[0] / divisor[0])
        rest = (rest - quotient[-1] * np.pad(divisor, (0, len(rest) - len(divisor))))[1:]
        largest = np.abs([largest, quotient[-1] * np.abs(divisor).max(initial=1), *rest]).max()
        # What one step loses to underflow, the next ones multiply up.
        flushed += tiny + (tiny + flushed * gain) * np.abs(divisor[1:]).max(initial=0)
    overflows = not largest < float(limits.max) / 2
    results = np.array(quotient or [0], rest.dtype), rest
    lost = [flushed * max(gain, 1) > np.maximum(_FEW * tiny, limits.eps * abs(x)) for x in results]
    return masked(results[0], overflows | lost[0]), masked(rest, overflows | lost[1])


def has_a_repeated_eigenvalue(roots: Array) -> bool:
    if roots.ndim < 2 or not np.isfinite(roots).all():
        return False
    values = np.linalg.eigvals(roots)
    gaps = np.abs(values[:, None] - values)[np.triu_indices(len(values), 1)]
    return bool((gaps <= _REPEATED * np.linalg.norm(roots)).any())


def poly(roots: Array, limits: Any) -> Array:
    """Compute np.poly. The result is complex for complex roots or a matrix, whatever the values."""
    coefficients = np.asarray(np.poly(np.atleast_1d(roots)))
    if roots.ndim == 2 or np.iscomplexobj(roots):
        return coefficients + 0j
    return masked(coefficients, np.max(np.poly(-np.abs(roots).ravel())) > float(limits.max))
