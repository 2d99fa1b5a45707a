"""Faults of the entropies and the Box-Cox transforms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import COMPLEX, FLOAT16, FLOAT64, DType
from fuzzops.oracle.extent import FINITE, GROSS, NONFINITE, OUT_OF_RANGE, SLIGHT, ZERO, Extent
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, bf16, c64, f16, f32, f64
from fuzzops.suites.jax.regions import rounding
from fuzzops.suites.jax.special.faults import (
    EARLIER,
    NARROW,
    OLD,
    eps,
    log_top,
    seen,
    tiny,
    top,
    widened,
)

_ENTROPIES = "rel_entr kl_div"
_TINY_Y = Call(f16(2.0**-10), f16(2.0**-22))
_LARGE_EXPONENT = 8


def _box_cox(
    check: str,
    x: Any,
    power: float,
    where: Callable[..., Any],
    error: Callable[..., Any] | None = None,
    **options: Any,
) -> list[Seen]:
    """Describe one fault in both boxcox and boxcox1p.

    `where` and `error` take the logarithm, the power and the dtype.
    """

    def through(name: str, logarithm: Callable[..., Any], at: Any) -> Seen:
        def of_call(rule: Callable[..., Any]) -> Callable[..., Any]:
            return lambda x, y, dtype: rule(logarithm(x), y, dtype)

        sized = {} if error is None else {"error": of_call(error)}
        return seen(name, check, Call(f32(at), f32(power)), of_call(where), **sized, **options)

    return [through("boxcox", np.log, x), through("boxcox1p", np.log1p, x - 1)]


def _reciprocal_flushes(x: Any, y: Any, dtype: DType) -> Any:
    return np.abs(y) > eps(widened(dtype)) / tiny(widened(dtype))


def _reciprocal_overflows(x: Any, y: Any, dtype: DType) -> Any:
    """Mark where cotangent / y may overflow, or x * tangent, which forward mode computes first."""
    return (np.abs(y) < 8 / top(dtype)) | (np.abs(x) > top(dtype) / 8)


def _products_overflow_or_cancel(p: Any, q: Any, dtype: DType) -> Any:
    size = np.abs(np.log(q))
    bearable = np.abs(np.log(p / q)) if dtype in NARROW else 8 * (1 + np.abs(np.log(p / q)))
    overflows = p * np.fmax(np.log(p), size) > top(dtype) / 2
    return overflows | ((p > 0) & (q > 0) & (size > bearable))


def _slope_cancels(logarithm: Any, power: Any, dtype: DType) -> Any:
    small = np.abs(power * logarithm) < (1 if dtype in NARROW else 0.1)
    return (power != 0) & (small | (power * power > 1 / tiny(dtype)))


def _backward_pass_overflows(logarithm: Any, power: Any, dtype: DType) -> Any:
    factor = np.fmax(np.abs(logarithm), 1) / np.fmin(np.abs(power), 1)
    return power * logarithm + np.log(factor) > log_top(dtype) - 2


def _error_of_products(p: Any, q: Any, dtype: DType) -> Any:
    """Bound the relative error of p log p - p log q. kl_div is of second order in log(p / q)."""
    return rounding(np.log(q), dtype) / np.fmin(np.log(p / q) ** 2, 1)


def _error_of_slope(logarithm: Any, power: Any, dtype: DType) -> Any:
    cancelled = rounding(4 / (power * logarithm), dtype)
    return np.where(power * power > 1 / tiny(dtype), GROSS, cancelled)


def _error_of_subnormal(logarithm: Any, power: Any, dtype: DType) -> Any:
    """Bound the relative error of a subnormal product of the power and the logarithm.

    Only float16 has subnormal products, with fewer digits the smaller they are.
    """
    return rounding(tiny(dtype) / (power * logarithm), dtype) * (dtype == FLOAT16)


FAULTS = [
    Fault(
        shared_causes.UNPROMOTED_OPERANDS,
        Seen(
            "jax.scipy.special.xlogy jax.scipy.special.xlog1py jax.scipy.special.poch",
            "crash",
            Call(2, f32(3)),
            lambda x, y: isinstance(x, int) or isinstance(y, int),
            saying="float0",
            during="grad",
        ),
        Seen(
            "jax.scipy.special.xlogy jax.scipy.special.xlog1py",
            "crash",
            Call(f32(3), 2),
            lambda x, y: isinstance(y, int),
            saying="does not accept dtype int",
            during="grad",
        ),
    ),
    Fault(
        "For a complex x, xlogy's slope takes the real logarithm of a negative y, which is NaN",
        seen(
            "xlogy",
            "grad",
            Call(c64(1 + 1j), -0.5),
            lambda x, y: np.isrealobj(y) & (y.real < 0),
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "xlogy and xlog1py have a NaN slope in y where x = 0 makes them constant",
        seen(
            "xlogy",
            "grad",
            Call(f32(0), f32(0)),
            lambda x, y: (x == 0) & (y == 0),
            extent=NONFINITE,
        ),
        seen(
            "xlog1py",
            "grad",
            Call(f32(0), f32(-1)),
            lambda x, y: (x == 0) & (y == -1),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "The slope of x log y in a huge y is lost, since 1 / y is flushed before x multiplies it",
        seen(
            "xlogy xlog1py",
            "grad",
            Call(f32(1e35), f32(2e38)),
            _reciprocal_flushes,
            extent=ZERO | SLIGHT,
            jax=EARLIER,
        ),
        seen(
            _ENTROPIES,
            "grad",
            Call(f32(1e35), f32(2e38)),
            _reciprocal_flushes,
            extent=FINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "The slope of x log y in a tiny y overflows in 1 / y, before x multiplies it",
        seen("xlogy", "grad", _TINY_Y, _reciprocal_overflows, extent=NONFINITE, jax=EARLIER),
        seen(_ENTROPIES, "grad", _TINY_Y, _reciprocal_overflows, extent=NONFINITE, jax=OLD),
    ),
    Fault(
        "rel_entr's slope loses a difference of its arguments that is flushed to zero",
        seen(
            _ENTROPIES,
            "grad",
            Call(f32(1.2e-38), f32(1.4e-38)),
            lambda p, q, dtype: (p != q) & (np.abs(p - q) < tiny(dtype)),
            error=lambda p, q: 4 * np.abs(np.log(p / q)),
            jax=">=0.12.1",
        ),
    ),
    Fault(
        "rel_entr is infinite, not NaN, if an argument is NaN",
        seen(
            "rel_entr",
            "output",
            Call(f32(np.nan), f32(1)),
            lambda p, q: np.isnan(p) | np.isnan(q),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "rel_entr and kl_div take p log q from p log p, which overflows or cancels",
        seen(
            _ENTROPIES,
            "output",
            Call(f32(1e38), f32(1e38)),
            _products_overflow_or_cancel,
            extent=NONFINITE,
            error=_error_of_products,
            jax=OLD,
        ),
    ),
    Fault(
        "kl_div adds q - p to the infinity that stands for an illegal argument, which gives NaN",
        seen(
            "kl_div",
            "output",
            Call(f32(1), f32(-np.inf)),
            lambda p, q, dtype: ~(q - p >= -top(dtype)) & ~np.isnan(p) & ~np.isnan(q),
            extent=NONFINITE,
            jax=OLD,
        ),
    ),
    Fault(
        "kl_div overflows in p log(p / q), before it subtracts p",
        seen(
            "kl_div",
            "output",
            Call(f16(29856), f16(2254)),
            lambda p, q, dtype: p * (np.log(p) - np.log(q)) > 0.99 * top(dtype),
            extent=NONFINITE,
        ),
    ),
    Fault(
        "kl_div's series for p ≈ q has five terms, which are too few for 64 bits",
        seen(
            "kl_div",
            "output",
            Call(f64(1.04), f64(1)),
            lambda p, q: np.abs(p / q - 1) < 0.05,
            extent=Extent(1e-6),
            dtypes=[FLOAT64],
            jax="==0.12.1",
        ),
    ),
    Fault(
        "The Box-Cox transforms overflow before they divide by the power",
        *_box_cox(
            "output",
            27.5,
            27.5,
            lambda log, power, dtype: power * log > log_top(dtype) * (1 - 4 * eps(dtype)),
            extent=NONFINITE,
        ),
        # Enough elements that one meets a cotangent above 1.
        *_box_cox("grad", np.full(32, 3e38), 1, _backward_pass_overflows, extent=NONFINITE),
    ),
    Fault(
        "The Box-Cox transforms are 0 where the product of the power and the logarithm underflows",
        *_box_cox(
            "output",
            0.75,
            1.2e-38,
            lambda log, power, dtype: (power != 0) & (np.abs(power * log) < tiny(dtype)),
            extent=ZERO | SLIGHT,
            error=_error_of_subnormal,
        ),
    ),
    Fault(
        "The Box-Cox transforms take the exponential of a rounded logarithm, which may be large",
        *(
            seen(
                name,
                "output",
                Call(bf16(3e32), 1),
                lambda x, power, log=log: power * log(x) > _LARGE_EXPONENT,
                error=lambda x, power, dtype, log=log: rounding(power * log(x) / 4, dtype),
                dtypes=NARROW,
            )
            for name, log in (("boxcox", np.log), ("boxcox1p", np.log1p))
        ),
    ),
    Fault(
        "The Box-Cox transforms have a slope of 0 in a power of 0, where it is log²(x) / 2",
        *_box_cox("grad", 6, 0, lambda log, power, dtype: power == 0, extent=ZERO),
    ),
    Fault(
        "The slope of the Box-Cox transforms in the power comes from the quotient rule, "
        "which cancels or overflows",
        *_box_cox("grad", 6, 1e-25, _slope_cancels, extent=OUT_OF_RANGE, error=_error_of_slope),
    ),
    Fault(
        "The slope of the Box-Cox transforms in x adds 1 to expm1, which cancels for a small x^λ",
        *_box_cox(
            "grad",
            69,
            -4.75,
            lambda log, power, dtype: power * log < -1,
            error=lambda log, power, dtype: rounding(np.exp(-power * log), dtype),
            jax=OLD,
        ),
    ),
    Fault(
        "The Box-Cox transforms have a NaN gradient where the power or the logarithm is infinite",
        *_box_cox(
            "grad",
            8,
            -np.inf,
            lambda log, power, dtype: ~(np.abs(power * log) < top(dtype)),
            extent=NONFINITE,
        ),
    ),
]
