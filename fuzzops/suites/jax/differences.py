"""JAX's intentional differences from NumPy. None of these is a finding."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzops.core.dtypes import is_inexact


@dataclass(frozen=True)
class Difference:
    """One intentional difference from NumPy, and the reason for it."""

    what: str
    reason: str
    unspecified: Callable[..., Any] | None = None
    """A function from the reference's arguments to a mask of the elements that are not judged.

    It is None if the references or the allowance already follow JAX.
    """

    no_derivative: Callable[..., Any] | None = None
    """A function of the reference's arguments that says whether JAX promises no derivative."""

    def where(self, no_derivative: Callable[..., Any]) -> "Difference":
        return replace(self, no_derivative=no_derivative)


def _integer_zero_divisor(dividend: Any, divisor: Any) -> Any:
    return np.equal(divisor, 0) & (not is_inexact(np.result_type(dividend, divisor)))


FLUSHING = Difference(
    "Subnormal numbers are flushed to zero, in inputs too.",
    "XLA turns them off for speed. None is drawn, but in float16, and a result may lose them.",
)
PROMOTION = Difference(
    "Result dtypes follow JAX's promotion, and an integer result wraps in its own dtype.",
    "JAX avoids 64 bits. A result must still be of NumPy's kind, and keep its operands' precision.",
)
REWRITING = Difference(
    "`jit` may fuse a multiply and an add, drop `+ 0.0`, and rewrite `log(exp(x))`.",
    "XLA simplifies algebra. The sign of a zero is judged only where no constant takes part.",
)
COMPLEX_INFINITIES = Difference(
    "A complex result that overflows, or has a part that is not finite, is unspecified.",
    "XLA does not promise the complex infinities of C99. No such input is drawn.",
)
TF32 = Difference(
    "An accelerator multiplies float32 matrices in less precision, unless it is asked for more.",
    'That is faster. There, every function runs under `default_matmul_precision("highest")`.',
)
GENERAL = (FLUSHING, PROMOTION, REWRITING, COMPLEX_INFINITIES, TF32)
"""The differences that hold for every function. A function lists any others in its `differs`."""

ZERO_DIVISOR = Difference(
    "Integer division by zero is undefined.",
    "XLA leaves the result to the backend.",
    _integer_zero_divisor,
)
OUT_OF_RANGE = Difference(
    "An index out of range is clamped, filled or dropped, as `mode` says.",
    "Compiled code cannot raise an IndexError.",
)
SATURATION = Difference(
    "A cast from a float to an integer saturates, and NaN becomes 0.",
    "NumPy leaves it to C, where it is undefined.",
)
SINGULAR = Difference(
    "A singular matrix raises nothing, and its result is unspecified.",
    "Compiled code cannot raise a LinAlgError.",
)
UNCHECKED = Difference(
    "With an index out of range in the default mode, there is no gradient.",
    "That mode promises that indices are in range.",
)
DEGENERATE = Difference(
    "Factors have no derivative near a repeated eigenvalue or singular value, or a change of rank.",
    "They jump there, and JAX's rules divide by the gaps between those values.",
)
NO_SPREAD = Difference(
    "A standard deviation has no derivative where it is zero in the working precision.",
    "That of the square root is infinite there.",
)
STOPPED = Difference(
    "The residual of attention has no gradient.",
    "JAX stops it.",
    no_derivative=lambda *_, return_residual=False, **__: return_residual,
)
OWN_RULES = Difference(
    "`lax.round` takes halves away from zero, and `lax.div` and `lax.rem` truncate.",
    "They are XLA's operations, which follow C.",
)
