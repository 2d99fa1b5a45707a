"""The determinant's second derivative in n**3 steps, at every rank.

See Stewart, "On the adjugate matrix" (1998). The result is accurate in norm, once the rows are
scaled. Its own derivative is that of the SVD, and so needs distinct singular values.
"""

import jax.numpy as jnp
from jax import Array, lax

from fuzzops.ops.dtypes import finfo
from fuzzops.ops.floats import exponent_of, largest_magnitude, power_of_two, times_power_of_two


def _product(*factors: Array) -> Array:
    product: Array = jnp.einsum(
        "...ij,...jk,...kl->...il", *factors, precision=lax.Precision.HIGHEST
    )
    return product


def cofactor_slopes(matrix: Array, tangent: Array) -> Array:
    """The derivative of each matrix's cofactors along its tangent."""
    is_finite = jnp.all(jnp.isfinite(matrix), (-2, -1), keepdims=True)
    matrix = jnp.where(is_finite, matrix, 0)  # LAPACK's SVD may never return otherwise.
    largest = largest_magnitude(matrix, (-1,))
    row_exponents = jnp.where(largest == 0, 0, exponent_of(largest))
    row_scales = power_of_two(-row_exponents, matrix)
    u, values, vt = jnp.linalg.svd(matrix * row_scales, full_matrices=False)
    # Singular values are floored at eps², which is as good as 0 but can be divided by.
    values = jnp.maximum(values, float(finfo(matrix.dtype).eps) ** 2)[..., None]

    # The products of all values but two, relative to the largest of those products.
    on_diagonal = jnp.eye(matrix.shape[-1], dtype=bool)
    two_least = jnp.prod(values[..., -2:, :], -2, keepdims=True)
    weights = jnp.where(on_diagonal, 0, two_least / (values * values.mT))
    rotated = _product(u.mT, tangent * row_scales, vt.mT)
    diagonal = jnp.sum(jnp.where(on_diagonal, rotated, 0), -2, keepdims=True)
    along_diagonal = jnp.sum(weights * diagonal, -1, keepdims=True)
    slopes = _product(u, jnp.where(on_diagonal, along_diagonal, -weights * rotated.mT), vt)

    # That largest product may be out of range while the result is not.
    others = values[..., :-2, :]
    exponents = exponent_of(others * 2**0.5)
    mantissa = jnp.prod(others * power_of_two(-exponents, others), -2, keepdims=True)
    exponent = sum(jnp.sum(x, -2, jnp.int32, keepdims=True) for x in (exponents, row_exponents))
    rotation = lax.stop_gradient(jnp.matmul(u, vt, precision=lax.Precision.HIGHEST))
    sign = jnp.where(is_finite, jnp.linalg.slogdet(rotation).sign[..., None, None], jnp.nan)
    return times_power_of_two(slopes * (sign * mantissa), exponent - row_exponents)
