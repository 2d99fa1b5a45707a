"""The verdict on one array: whether it is wrong, and whether formula, rounding or compiler is why.

docs/reference/verdicts.md states the rule. Each step is taken only for the elements that are still
in doubt, so most cases need neither the shadow nor more than a few calls of the reference.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzops.core.diagnosis import Cause, Diagnosis
from fuzzops.core.dtypes import BFLOAT16, FLOAT32, Array, is_float
from fuzzops.core.failure import Evidence, Failure
from fuzzops.core.outcome import Outcome, Unjudged
from fuzzops.oracle import causes, locating
from fuzzops.oracle.allowance import ALL_ROUNDS, FEW_ROUNDS, Comparison
from fuzzops.oracle.comparison import distance
from fuzzops.oracle.seriousness import serious
from fuzzops.shadow.arithmetic import Arithmetic, Rounding

_FLOAT64_NOISE = 2.0**-48  # of the result's scale; a textbook formula is not exact in its tails
_SHORT_PROGRAM = 100  # operations, up to which a replay diagnoses even a known failure
_SHUFFLED = 1 / 4  # the share of a result's elements that have no digit, from which values may move
_SUGGESTED_BELOW = 0.01  # the relative error up to which a finding suggests an `accuracy=`


@dataclass(frozen=True)
class _Wrong:
    """The elements of an array that are wrong for one cause."""

    elements: Array
    cause: Cause
    is_note: bool = False


def verdict(result: Comparison, name: str, view: str, position: int, blank: Failure) -> Outcome:
    """Return the outcome for the part `name`. `blank` is its failure, but for the numbers."""
    report = partial(_failure, result, view, position, blank)
    wrongs = [each for each in _wrongs(result, report) if each.elements.any()]
    if result.reference.signed_zeros and view == "output":
        wrongs += _wrong_signs(result)
    meaningful = (result.error == 0) | (result.allowed <= result.size.max(initial=0))
    if wrongs or (meaningful & ~result.unspecified).any():
        return Outcome({name: None}, tuple(map(report, wrongs)))
    why = Unjudged.UNDEFINED if result.unspecified.all() else Unjudged.ILL_CONDITIONED
    return Outcome({name: why})


def _wrongs(result: Comparison, report: Callable[[_Wrong], Failure]) -> Iterator[_Wrong]:
    if (known := _known_at_sight(result, report)).any():
        yield _Wrong(known, Cause.UNKNOWN)
    doubt = _in_doubt(result, ~known)
    if doubt.any() and (known := _known(result, doubt, report)).any():
        yield _Wrong(known, Cause.UNKNOWN)
        doubt = doubt & ~known
    if not doubt.any():
        return
    if result.reference.prescribed:
        yield from _beyond_own_rounding(result, doubt)
    elif result.shadowed.exact is None:
        yield from _by_size(result, _inaccurate(result, doubt), Cause.UNKNOWN)
    else:
        yield from _by_cause(result, doubt)


def _beyond_own_rounding(result: Comparison, doubt: Array) -> Iterator[_Wrong]:
    """Judge a program that may be as unstable as it likes, so that only the shadow bounds it."""
    if result.shadowed.exact is None:
        result.unspecified = result.unspecified | doubt
        return
    wrong, result.allowed = causes.beyond_rounding(result, _inaccurate(result, doubt), result.error)
    if wrong.any() and is_float(result.got.dtype):
        is_open = _is_unbounded(result) | _is_outlier(result, wrong) | causes.left_float64(result)
        if "underflow" in result.shadowed.trace.troubles:  # As in log(exp(x)), for a very low x.
            is_open = is_open | np.isinf(result.exact)
        result.unspecified = result.unspecified | (wrong & is_open)
        wrong = wrong & ~result.unspecified
    for opinion in () if result.expectation.is_derivative else result.reference.second_opinions:
        if wrong.any():
            other = opinion(result.expectation.point)[result.index]
            error = distance(result.got, np.ma.getdata(other), result.got.dtype)
            wrong = causes.beyond_rounding(result, wrong & ~np.ma.getmaskarray(other), error)[0]
    is_formula = result.formula_error > result.device_error
    yield _Wrong(wrong & is_formula, Cause.FORMULA)
    yield _Wrong(wrong & ~is_formula, Cause.COMPILER)


def _is_unbounded(result: Comparison) -> Array:
    """Mark the numbers that samples of the rounding do not bound. They still bound a NaN.

    Rounding may leave no digit, as in the tangent of a huge number. If it does so in much of a
    result, it may decide which value goes where, as in `unique`.
    """
    has_no_digit = result.allowed > np.fmax(result.size, result.ordinary_size)
    got, expected = (x.astype(BFLOAT16).astype(FLOAT32) for x in (result.got, result.expected))
    is_misplaced = np.isin(got, expected) & (has_no_digit.mean() > _SHUFFLED)
    return np.asarray((has_no_digit | is_misplaced) & ~np.isnan(result.got))


def _is_outlier(result: Comparison, wrong: Array) -> Array:
    """Mark the numbers with no digit of their own, if no more are wrong than the samples miss."""
    is_noise = (result.size > 0) & (result.allowed > result.size) & np.isfinite(result.got)
    return np.asarray(is_noise & ((wrong & is_noise).sum() * ALL_ROUNDS[-1] <= is_noise.sum()))


def _in_doubt(result: Comparison, among: Array) -> Array:
    """Mark the elements that have an expected value, and are not plainly close to it."""
    doubt: Array = among & (result.error > result.allowed) & ~result.unspecified
    reach = result.fine.reach if result.trial.sharp else result.working.reach
    # What a sharp look at 16 bits leaves in doubt, no conditioning in float32 will explain.
    if doubt.any() and reach == result.working.reach:
        doubt = result.beyond_conditioning(doubt, reach, FEW_ROUNDS)
    if not doubt.any():
        return doubt
    result.unspecified = result.unspecified | result.expectation.undefined(result.index)
    if not result.reference.authoritative:
        doubt = doubt & (result.error > result.least(reach) + _FLOAT64_NOISE * result.scale)
    return doubt & ~result.unspecified


def _known_at_sight(result: Comparison, report: Callable[[_Wrong], Failure]) -> Array:
    """Mark what a known failure excuses, where its conditioning would take a long shadow's runs."""
    trial = result.trial
    is_dear = bool(result.expectation.centre) and not result.shadowed.is_cheap
    if trial.excused is None or trial.thorough or not is_dear or result.reference.prescribed:
        return np.zeros((), bool)
    wrong: Array = (result.error > result.allowed) & ~result.unspecified
    return wrong & trial.excused(report(_Wrong(wrong, Cause.UNKNOWN))) if wrong.any() else wrong


def _known(result: Comparison, doubt: Array, report: Callable[[_Wrong], Failure]) -> Array:
    """Keep what a known failure excuses. It may show in most cases, and needs no new diagnosis."""
    trial, shadowed = result.trial, result.shadowed
    if trial.excused is None or result.reference.prescribed:  # A graph seldom meets a known fault.
        return np.zeros((), bool)
    if trial.thorough and shadowed.exact and shadowed.trace.work < _SHORT_PROGRAM:
        return np.zeros((), bool)
    wrong = result.beyond_conditioning(doubt, result.working.reach, FEW_ROUNDS)
    return wrong & trial.excused(report(_Wrong(wrong, Cause.UNKNOWN))) if wrong.any() else wrong


def _by_cause(result: Comparison, doubt: Array) -> Iterator[_Wrong]:
    formula = causes.wrong_formula(result, doubt)
    visible = causes.visible(result, formula)
    inaccurate = _inaccurate(result, doubt & ~visible)
    miscompiled = causes.miscompiled(result, inaccurate)
    if visible.any():
        # A mended kernel still rounds, and must pass the script that shows this allowance.
        reach, room = result.working.reach, np.fmin(result.error, result.formula_error) / 2
        usual = np.fmin(result.least(reach) + result.conditioning(reach)(FEW_ROUNDS[-1]), room)
        result.allowed = np.where(visible, np.fmax(result.allowed, usual), result.allowed)
    yield _Wrong(visible, Cause.FORMULA)
    yield _Wrong(miscompiled, Cause.COMPILER)
    yield from _by_size(result, inaccurate & ~miscompiled, Cause.ROUNDING)
    if result.wants_notes:
        yield _Wrong(formula & ~visible & ~inaccurate, Cause.FORMULA, is_note=True)


def _by_size(result: Comparison, inaccurate: Array, cause: Cause) -> Iterator[_Wrong]:
    harmful = serious(result, inaccurate)
    yield _Wrong(harmful, cause)
    if result.wants_notes:
        yield _Wrong(inaccurate & ~harmful, cause, is_note=True)


def _inaccurate(result: Comparison, doubt: Array) -> Array:
    """Keep the elements that are worse than a backward stable program would give."""
    if not doubt.any():
        return doubt
    # All that is left gets more samples before it is a finding, so only a note needs them here.
    affordable = result.trial.thorough or result.trial.strict or result.shadowed.is_cheap
    is_worthwhile = affordable and result.wants_notes and not result.reference.prescribed
    rounds = ALL_ROUNDS if is_worthwhile else FEW_ROUNDS
    doubt = result.beyond_conditioning(doubt, result.backward_error, rounds)
    if (overflowed := doubt & ~np.isfinite(result.got)).any():
        # The shadow keeps the order of a chain of additions, and XLA need not.
        reach = result.backward_error
        movement = result.conditioning(reach)(rounds[-1])
        doubt = doubt & ~(overflowed & result.has_terms_beyond_range(movement, reach))
    return doubt


def _wrong_signs(result: Comparison) -> list[_Wrong]:
    got, expected = result.got, result.expected
    if not is_float(got.dtype):
        return []
    zeros = (got == 0) & (expected == 0) & ~result.unspecified
    if not (flipped := np.asarray(zeros & (np.signbit(got) != np.signbit(expected)))).any():
        return []
    result.allowed = np.where(flipped, 0, result.allowed)
    if result.shadowed.exact is None:
        return [_Wrong(flipped, Cause.UNKNOWN)]
    for arithmetic, cause in ((Arithmetic(), Cause.FORMULA), (Rounding(), Cause.ROUNDING)):
        results = result.shadowed.run(arithmetic)
        if results and (np.signbit(got) == np.signbit(results[result.index]))[flipped].all():
            return [_Wrong(flipped, cause, is_note=cause == Cause.ROUNDING)]
    return [_Wrong(flipped, Cause.COMPILER)]


def _failure(
    result: Comparison, view: str, position: int, blank: Failure, wrong: _Wrong
) -> Failure:
    """Fill in a failure. Its allowance parts the wrong elements from the rest, for a script."""
    bad, error = np.asarray(wrong.elements), result.error
    allowed = np.where(np.isfinite(result.expected), np.nan_to_num(result.allowed, posinf=0), 0)
    allowed = np.where(bad & (allowed >= error), error / 2, allowed)
    allowed = np.where(~bad & (result.unspecified | (error > allowed)), np.inf, allowed)
    evidence = Evidence(view, position, result.got, result.expected, allowed, bad)
    accuracy = 0.0
    if wrong.cause == Cause.FORMULA and not wrong.is_note:
        relative = float(np.max(np.asarray(error / result.scale)[bad]))
        accuracy = relative if relative < _SUGGESTED_BELOW else 0.0
    explain = partial(locating.explained, result.shadowed, result.index, evidence)
    diagnosis = Diagnosis(wrong.cause, wrong.is_note, accuracy=accuracy, complete=explain)
    return blank.with_evidence(evidence, diagnosis)
