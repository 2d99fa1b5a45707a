"""The `grad` check: the jitted VJP is the derivative of the reference."""

from collections.abc import Sequence

from fuzzops.checks.output import judge_outputs
from fuzzops.core.dtypes import Array
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, Unjudged, combined, failed, unjudged
from fuzzops.oracle.allowance import Comparison
from fuzzops.oracle.by_differences import ByDifferences
from fuzzops.oracle.expectation import Expectation
from fuzzops.oracle.shadowed import Evaluate, Shadowed
from fuzzops.oracle.trial import Trial
from fuzzops.oracle.verdict import verdict


def grad(trial: Trial) -> Outcome:
    gradients = trial.reverse[1]
    for position, gradient in gradients.items():
        if gradient.dtype != (due := trial.case.arrays[position].dtype):
            name = trial.name_of(position)
            message = f"the gradient of {name} is {gradient.dtype}, not {due}"
            arguments = (trial.case.arrays[at] for at in gradients)
            types = tuple((each.shape, each.dtype.name) for each in arguments)
            failure = Failure("grad", trial.pinned(), message, symptom="gradients", outputs=types)
            return failed(failure, name)
    outcome = judge_gradients(trial, gradients, trial.shadowed_gradients, "grad")
    return combined([Outcome(failures=_forward_pass(trial).failures), outcome])


def _forward_pass(trial: Trial) -> Outcome:
    """Judge the outputs that the VJP gives: a `custom_vjp` has a second forward pass of its own."""

    def outputs(arrays: Sequence[Array], evaluate: Evaluate) -> list[Array]:
        results = evaluate(trial.program.jitted_vjp, arrays, trial.float_cotangents)
        floats = dict(zip(trial.float_outputs, results))
        return [floats.get(at, usual) for at, usual in enumerate(trial.outputs)]

    pairs = zip(trial.float_outputs, trial.reverse[0])
    changed = [(at, got) for at, got in pairs if got.tobytes() != trial.outputs[at].tobytes()]
    how = " in the forward pass of the VJP"
    return judge_outputs(trial, changed, "grad", "primal", how, trial.in_shadow(outputs))


def judge_gradients(
    trial: Trial, gradients: dict[int, Array], shadowed: Shadowed, check: str, extra: float = 0
) -> Outcome:
    """Judge gradients by the reference's written rule if it has one, and else by differences."""
    if trial.reference.trusts_rules:
        expectation = trial.own_expectation(shadowed)
    elif trial.reference.vjp is None:
        return ByDifferences(trial, gradients, shadowed, check).outcome()
    else:
        precision, count = trial.derivative_precision, len(trial.float_cotangents)
        expectation = Expectation.of(
            trial.by_rule, shadowed.arrays, trial.reference, precision, count
        )
    if expectation is None:
        return unjudged(Unjudged.NO_SLOPE, trial.differentiated_names)

    def judge(index: int, position: int, got: Array) -> Outcome:
        name = trial.name_of(position)
        result = Comparison(trial, expectation, shadowed, index, got, extra)
        return verdict(result, name, check, position, trial.wrong_derivative(check, name))

    return combined(judge(at, *each) for at, each in enumerate(gradients.items()) if each[1].size)
