"""Tells a wrong formula and a wrong compilation from rounding. Each function returns a mask."""

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, is_float
from fuzzops.oracle.allowance import MARGIN, Comparison, Radius, beyond
from fuzzops.oracle.comparison import distance

_CONSTANTS_MARGIN = 1.5  # Constants are few, so their samples come close to the bound.
_FLOAT64_TRUST = 2.0**-36  # of the result's scale; a smaller error may be the reference's own
_DOMINANT = 8  # If the errors of the device and the formula differ so much, they are not one.


def wrong_formula(result: Comparison, doubt: Array) -> Array:
    """Keep the elements on which exact arithmetic differs from the reference."""
    error, least = result.formula_error, result.least(result.fine.reach)
    is_shared = (result.error <= _DOMINANT * error) & (error <= _DOMINANT * result.error)
    doubt = doubt & is_shared & ~left_float64(result)
    if not result.wants_notes:
        doubt = doubt & (error > least)
    radii = (result.conditioning(result.fine.reach), _uncertainty(result))
    doubt, allowed = beyond(doubt, error, least - result.rounding, *radii)
    for reading in result.shadowed.readings(result.trial.program):
        if doubt.any() and (results := reading()) is not None:
            off = distance(results[result.index], result.expected, result.got.dtype)
            doubt = doubt & (off > np.fmin(allowed + result.rounding, np.fmax(allowed, error / 2)))
    return doubt


def visible(result: Comparison, formula: Array) -> Array:
    """Keep the errors of the formula that exceed one rounding of the output.

    They must also be well beyond float32's precision, at which a sound series may end.
    """
    if not formula.any():
        return formula
    error, reach = result.formula_error, result.fine.reach
    least = result.least(reach)
    formula = formula & (error > least)
    if is_float(result.got.dtype):
        least = result.least(MARGIN * reach) - result.rounding
        least = np.fmax(least, max(result.fine.unit, _FLOAT64_TRUST) * result.scale)
    return beyond(formula, error, least, result.conditioning(reach, MARGIN), _uncertainty(result))[
        0
    ]


def miscompiled(result: Comparison, doubt: Array) -> Array:
    """Keep the elements on which the device lies outside the spread of the program's rounding."""
    doubt = doubt & (result.formula_error <= _DOMINANT * result.error) & ~left_float64(result)
    return beyond_rounding(result, doubt, result.device_error)[0]


def beyond_rounding(result: Comparison, doubt: Array, error: Array) -> tuple[Array, Array]:
    """Keep the elements whose error exceeds the spread. Also return what that allowed."""
    spread = result.radius(result.shadowed.rounding(result.expectation.partners))
    doubt, allowed = beyond(doubt, error, result.allowed, spread)
    if doubt.any():  # An operation may be only backward stable, which shows in its conditioning.
        movement = result.conditioning(result.backward_error, MARGIN)
        doubt, _ = beyond(doubt, result.error, result.allowed, movement)
    return doubt, allowed


def _uncertainty(result: Comparison) -> Radius:
    spread = result.shadowed.uncertainty(result.expectation.partners)
    return result.radius(spread, _CONSTANTS_MARGIN)


def left_float64(result: Comparison) -> Array:
    """Mark where the exact run is itself spoilt, by an overflow or an underflow of float64."""
    troubles, exact = result.shadowed.trace.troubles, result.exact
    spoilt = ~np.isfinite(exact) | (exact == 0)
    spoilt |= "overflow" in troubles and result.working.dtype == FLOAT64
    left_range = not troubles.isdisjoint(("overflow", "underflow"))
    return np.asarray(spoilt & left_range & (result.formula_error > result.allowed))
