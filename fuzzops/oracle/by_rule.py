"""Gradients of a reference that has a written rule: one more function, judged like an output."""

from collections.abc import Sequence

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, combined, failed
from fuzzops.oracle.allowance import Expectation, expect_gradients
from fuzzops.oracle.comparison import Comparison, compare, distance
from fuzzops.oracle.flow import FlowReference
from fuzzops.oracle.flow_allowance import FlowExpectation
from fuzzops.oracle.slope_verdict import SlopeJudge
from fuzzops.oracle.trial import Trial

_APPEALS = 3


def rule_gradients(
    trial: Trial, arrays: Sequence[Array], cotangents: Sequence[Array]
) -> list[Array]:
    """The rule's gradient for each differentiated tensor, masked where it gives none."""
    assert trial.reference.vjp is not None
    arrays, remaining = list(map(np.asarray, arrays)), iter(cotangents)
    gradients = trial.reference.vjp(
        arrays, [None if x is None else next(remaining) for x in trial.cotangents]
    )
    return [
        np.ma.masked_all(arrays[at].shape) if (gradient := gradients[at]) is None else gradient
        for at in trial.reference.differentiable
    ]


def expected_gradients(trial: Trial, hold_inputs: bool = False) -> Expectation:
    """With `hold_inputs`, the allowance comes from moving the cotangents alone."""
    arrays, cotangents, reference = trial.case.arrays, trial.float_cotangents, trial.reference
    if isinstance(reference, FlowReference):
        return FlowExpectation(reference.flow.reverse, [*arrays, *cotangents], reference)
    count = len(arrays)

    def gradients(given: Sequence[Array]) -> list[Array]:
        return rule_gradients(trial, given[:count], given[count:])

    return expect_gradients(gradients, arrays, cotangents, reference, hold_inputs)


def by_rule(trial: Trial, gradients: dict[int, Array], check: str, extra: float = 0) -> Outcome:
    expectation = expected_gradients(trial)
    outcomes = []
    for index, (position, got) in enumerate(gradients.items()):
        if not got.size:
            continue
        name, leniency = (
            trial.name_of(position),
            trial.leniency(expectation.values[index], got.dtype),
        )
        comparison = compare(got, expectation, index, extra + leniency)
        if comparison.bad.any() and check == "jvp" and isinstance(expectation, FlowExpectation):
            spare = expectation.tangent_range(got)
            # No allowance admits a NaN, so one that is excused has to be replaced.
            judged = np.where(np.isinf(spare), np.zeros_like(got), got)
            comparison = compare(judged, expectation, index, extra + spare)
        if comparison.bad.any() and not trial.reference.exact and not trial.reference.staged:
            # Moving huge inputs can break the ties whose shares a backward pass has to sum.
            *_, summing = expected_gradients(trial, hold_inputs=True).allowances(index, got.dtype)
            comparison = compare(got, expectation, index, extra + np.nan_to_num(summing, posinf=0))
        if comparison.bad.any() and not _is_rounding(trial, position, comparison):
            noun = "the gradient" if check == "grad" else "the forward-mode derivative"
            message = f"{noun} with respect to {name} is wrong"
            evidence = comparison.evidence(check, position)
            outcomes.append(failed(Failure(check, trial.pinned(), message, evidence), name))
        else:
            outcomes.append(Outcome({name: comparison.unjudged}))
    return combined(outcomes)


def _is_rounding(trial: Trial, position: int, comparison: Comparison) -> bool:
    """A user's backward pass may round in ways that the user's rule does not."""
    if trial.reference.authoritative:
        return False
    judge = SlopeJudge(trial)
    error = distance(comparison.got, comparison.expected)
    spare = comparison.allowed + judge.spread(position) * np.abs(comparison.expected)
    worst_first = np.argsort(-comparison.evidence("", position).excess, axis=None)
    for index in worst_first[: min(_APPEALS, np.count_nonzero(comparison.bad))]:
        way = np.zeros(error.shape)
        way.flat[index] = 1
        if not error.flat[index] <= spare.flat[index] + judge.noise_floor({position: way}):
            return False
    return True
