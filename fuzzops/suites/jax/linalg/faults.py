"""Faults of linear algebra, except the factorizations."""

from math import factorial
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, COMPLEX, FLOAT16, INTEGER, Array, DType, finfo
from fuzzops.oracle.extent import ANY, FINITE, NONFINITE, OUT_OF_RANGE
from fuzzops.suites.jax.fault import Fault, Seen, bf16, c64, f32, i8, i32, u8
from fuzzops.suites.jax.linalg.faults_factorizations import working
from fuzzops.suites.jax.linalg.references_matrices import crowded, hermitian_part, singular_values
from fuzzops.suites.jax.regions import rounding

_L = "jax.numpy.linalg."
# For each float width: the norm that expm scales a matrix to, and its Padé approximant's degree.
_PADE = {32: (3.92, 7), 64: (5.37, 13)}
# The error of the approximant is a high power of the matrix, so it has a steeper derivative.
# That is the degree of its first term, of which one part of a complex result may bear all.
_PADE_SLOPE = 27
_STEEP_NORM = Call(f32([1e-15, 1]), ord=-2)


def _needs_scaling(a: Array, dtype: DType, upper_triangular: bool = False) -> Array:
    bound, _ = _PADE[finfo(working(dtype)).bits]
    columns = np.abs(np.triu(a) if upper_triangular else a).sum(-2, keepdims=True)
    return np.asarray(columns.max(-1, keepdims=True, initial=0) > bound)


def _drops_a_value(a: Array, rtol: Any = 0, hermitian: bool = False, rcond: Any = 0) -> Array:
    s = singular_values(hermitian_part(a, hermitian))
    dropped = (s > 0) & (s <= np.asarray(rtol + rcond)[..., None] * s[..., :1])
    return np.asarray(dropped.any(-1))[..., None, None]


def _error_of_dropping(a: Array, rtol: Any = 0, hermitian: bool = False, rcond: Any = 0) -> Array:
    """Bound the error in pinv's derivative from taking dropped singular values to be 0.

    The neglected terms scale with the ratio of the first dropped value to the last kept one.
    """
    s = singular_values(hermitian_part(a, hermitian))
    kept = s > np.asarray(rtol + rcond)[..., None] * s[..., :1]
    ratio = np.where(kept, 0, s).max(-1) / np.where(kept, s, np.inf).min(-1)
    return np.asarray(32 * ratio / (1 - ratio**2))[..., None, None]


def _fits_a_column(a: Array, b: Array, dtype: DType) -> bool:
    residuals = np.abs(b - a @ (np.linalg.pinv(a) @ b)).max(0, initial=0)
    rounding = 1000 * float(finfo(working(dtype)).eps) * np.abs(b).max(0, initial=0)
    return bool((residuals <= rounding).any())


def _tied_values(check: str, jax: str) -> Seen:
    pinned = Call(f32([[1, 0], [0, 1], [0, 0]]), f32([1, 2, 3]))
    return Seen(
        f"{_L}lstsq", check, pinned, lambda a, b: crowded(singular_values(a)), extent=ANY, jax=jax
    )


def _moves_several(a: Array, b: Array, axes: tuple[int, ...] = ()) -> bool:
    return len(axes) > 1


def _slopes_leave_range(x: Array, dtype: DType, ord: Any = None, axis: Any = None) -> bool:
    """Whether |x| ** (ord - 1) or sum ** (1 / ord - 1), the gradient's factors, leave the range."""
    if ord in (None, 0, 1, 2, "fro", "nuc") or np.isinf(ord):
        return False
    info, sizes = finfo(working(dtype)), np.abs(x)
    factors = np.append(sizes ** (ord - 1), (sizes**ord).sum(axis) ** (1 / ord - 1))
    vanishing = (factors > 0) & (factors < float(info.tiny))
    return bool((vanishing | (factors > float(info.max) / 64)).any())


def _vector_slopes_leave_range(x: Array, dtype: DType, ord: Any = None, axis: Any = 0) -> bool:
    return np.size(axis) == 1 and _slopes_leave_range(x, dtype, ord, axis)


def _root_is_coarse(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """Mark the norms in which the rounding of 1 / ord shows.

    The relative error of an exponent is multiplied by the logarithm of the power.
    """
    if ord in (None, 0, "fro", "nuc") or np.isinf(ord) or np.frexp(abs(ord))[0] == 0.5:
        return np.asarray(False)
    return np.asarray(np.abs(np.log((np.abs(x) ** ord).sum(axis, keepdims=keepdims))) > 2)


def _coarse_root(check: str, pinned: Call, where: Any) -> Seen:
    narrow = [BFLOAT16, FLOAT16]
    return Seen(f"{_L}vector_norm {_L}norm", check, pinned, where, dtypes=narrow)


def _takes_modulus_of_zero(x: Array, ord: Any = None) -> bool:
    """Whether a norm of this order takes each element's modulus, and one element is 0."""
    return isinstance(ord, int | float) and (abs(ord) == 1 or abs(ord) > 2) and not x.all()


def _nan_modulus(targets: str, pinned: Call, where: Any) -> Seen:
    return Seen(targets, "grad2", pinned, where, extent=NONFINITE, dtypes=COMPLEX, jax=">=0.12.1")


def _integer_norm(check: str, pinned: Call, where: Any, saying: str = "") -> Seen:
    return Seen(
        f"{_L}vector_norm",
        check,
        pinned,
        where,
        gives=_norm_of_wrapped_squares,
        dtypes=INTEGER,
        saying=saying,
    )


def _scrambled(a: Array, b: Array, axes: tuple[int, ...]) -> Call:
    """Return the call that tensorsolve in effect makes: with `axes` in ascending order."""
    return Call(a, b, axes=tuple(sorted(axes)))


def _norm_of_wrapped_squares(x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    total = (x * x).sum(axis, x.dtype if x.itemsize >= 4 else None, keepdims=keepdims)
    return np.asarray(np.sqrt(1.0 * total))


def _error_of_pade(a: Array, dtype: DType, upper_triangular: bool = False) -> Array:
    """Bound expm's error: the first neglected Padé term plus rounding, doubled by each squaring."""
    bound, degree = _PADE[finfo(working(dtype)).bits]
    a = np.triu(a) if upper_triangular else a
    norm = np.abs(a).sum(-2).max(-1, initial=0)
    steps = 2 ** np.floor(np.log2(np.fmax(norm / bound / (1 + 1e-3), 1)))
    reach = np.fmin(norm, singular_values(a).max(-1, initial=0)) / steps
    weight = factorial(degree) ** 2 / factorial(2 * degree) / factorial(2 * degree + 1)
    once = 8 * weight * reach ** (2 * degree + 1) + rounding(np.exp(reach), working(dtype))
    return np.asarray(steps * once)[..., None, None]


FAULTS = [
    Fault(
        "expm rounds its number of squarings down, so its Padé approximant is used too far out",
        Seen(
            "jax.scipy.linalg.expm",
            "output",
            Call(f32([[7.75]])),
            _needs_scaling,
            error=_error_of_pade,
        ),
        Seen(
            "jax.scipy.linalg.expm_frechet",
            "output",
            Call(f32([[7.75]]), f32([[1]])),
            lambda a, e, dtype: _needs_scaling(a, dtype),
            error=lambda a, e, dtype: _PADE_SLOPE * _error_of_pade(a, dtype),
        ),
    ),
    Fault(
        "matrix_rank takes rtol for an absolute tolerance, though it is documented as relative",
        Seen(
            f"{_L}matrix_rank",
            "output",
            Call(f32([[0.25]]), rtol=0.5),
            lambda a, rtol=None: rtol is not None,
            gives=lambda a, rtol: Call(a, rtol=None, tol=rtol),
        ),
    ),
    Fault(
        "The derivative of a pseudo-inverse takes the singular values below its cutoff to be 0",
        Seen(
            f"{_L}pinv",
            "grad",
            Call(f32([[1, 0], [0, 0.25]]), rtol=0.5),
            _drops_a_value,
            error=_error_of_dropping,
        ),
        Seen(
            f"{_L}lstsq",
            "grad",
            Call(f32([[1, 0], [0, 0.25]]), f32([1, 2]), rcond=0.5),
            lambda a, b, rcond=0: _drops_a_value(a, rcond).any(),
            extent=FINITE,
            jax=">=0.12.2",
        ),
    ),
    Fault(
        "lstsq squares the norm of its residual, so an exact fit has a gradient of NaN",
        Seen(
            f"{_L}lstsq",
            "grad",
            Call(f32([[1]]), f32([1])),
            _fits_a_column,
            extent=NONFINITE,
        ),
    ),
    Fault(
        "lstsq is differentiated through its singular vectors, which fails at tied singular values",
        _tied_values("grad", "<0.12.2"),
        _tied_values("grad2", ">=0.12.2"),
    ),
    Fault(
        "lstsq gives the singular values of an empty complex matrix a complex dtype",
        Seen(
            f"{_L}lstsq",
            "output",
            Call(c64([[]]), c64([1])),
            lambda a, b: not a.size and np.result_type(a, b).kind == "c",
            saying="expected",
        ),
    ),
    Fault(
        "cond divides 0 by 0 for a matrix of zeros, and only its other orders make that infinite",
        Seen(
            f"{_L}cond",
            "output",
            Call(f32([[0]])),
            lambda x, p=None: (x == 0).all((-2, -1)) & (p in (None, 2)),
            extent=NONFINITE,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "tensorsolve moves each of several axes to the same last place, which scrambles them",
        Seen(
            f"{_L}tensorsolve",
            "output",
            Call(
                f32(np.diag([1, 2, 3, 4]).reshape(2, 2, 2, 2)), f32([[1, 2], [6, 4]]), axes=(3, 2)
            ),
            _moves_several,
            gives=_scrambled,
            jax="<0.12.2",
        ),
        Seen(
            f"{_L}tensorsolve",
            "output",
            Call(f32([[[1], [0]], [[0], [1]]]), f32([1, 1]), axes=(2, 1)),
            _moves_several,
            saying="expected",
            jax="<0.12.2",
        ),
        Seen(
            f"{_L}tensorsolve",
            "crash",
            Call(f32([[[1], [0]], [[0], [1]]]), f32([[1], [1]]), axes=(2, 1)),
            _moves_several,
            saying="After moving axes",
            jax="<0.12.2",
        ),
    ),
    Fault(
        "The gradient of a norm takes one more power of an element than the norm, and overflows",
        Seen(f"{_L}vector_norm", "grad", _STEEP_NORM, _slopes_leave_range, extent=OUT_OF_RANGE),
        Seen(f"{_L}norm", "grad", _STEEP_NORM, _vector_slopes_leave_range, extent=OUT_OF_RANGE),
    ),
    Fault(
        "The second derivative of a complex modulus is NaN at 0, even inside a smooth function",
        _nan_modulus(
            f"{_L}vector_norm {_L}norm", Call(c64([0, 1 + 1j]), ord=4), _takes_modulus_of_zero
        ),
        _nan_modulus(
            f"{_L}matrix_norm", Call(c64([[8j, 0], [1, 1j]]), ord=1), _takes_modulus_of_zero
        ),
        _nan_modulus(
            f"{_L}cond",
            Call(c64([[3j, 0], [5, 1j]]), p=1),
            lambda x, p=None: _takes_modulus_of_zero(x, p),
        ),
        _nan_modulus(
            "jax.scipy.linalg.fiedler",
            Call(c64([1 + 2j, 3 - 1j])),
            lambda a: True,  # Each element's difference from itself is 0.
        ),
    ),
    Fault(
        "A norm rounds 1 / ord to 16 bits, and the logarithm of its sum multiplies that error",
        _coarse_root("output", Call(bf16([1e-8]), ord=3), _root_is_coarse),
        _coarse_root(
            "grad",
            Call(bf16([1000]), ord=7),
            lambda x, ord=None, axis=None: _root_is_coarse(x, ord, axis).any(),
        ),
    ),
    Fault(
        "vector_norm does not promote integers, so their powers wrap and its order is truncated",
        _integer_norm(
            "output",
            Call(i8([12])),
            lambda x, dtype, ord=2: ord == 2 and (np.abs(x * 1.0) ** 2 > np.iinfo(dtype).max).any(),
        ),
        _integer_norm("output", Call(i32([1]), ord=3), lambda x, ord=2: ord != 2, "expected"),
        _integer_norm("crash", Call(i32([1]), ord=0), lambda x, ord=2: ord == 0, "data type"),
        _integer_norm("crash", Call(i32([1]), ord=-1), lambda x, ord=2: ord < 1, "negative powers"),
        _integer_norm("crash", Call(u8([1]), ord=-1), lambda x, ord=2: ord < 0, "out of bounds"),
    ),
]
