"""The `grad` check: the jitted VJP is the derivative of the reference."""

from fuzzops.checks.output import judge_outputs
from fuzzops.core.dtypes import Array
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, combined, failed
from fuzzops.oracle.by_differences import ByDifferences
from fuzzops.oracle.by_rule import by_rule
from fuzzops.oracle.trial import Trial


def grad(trial: Trial) -> Outcome:
    outputs, gradients = trial.reverse
    # A custom_vjp has a second forward pass of its own.
    changed = [
        (at, got)
        for at, got in zip(trial.float_outputs, outputs)
        if got.tobytes() != trial.outputs[at].tobytes()
    ]
    primal = judge_outputs(trial, changed, "grad", "primal", " in the forward pass of the VJP")
    for position, gradient in gradients.items():
        argument = trial.case.arrays[position]
        if gradient.dtype != argument.dtype:
            name = trial.name_of(position)
            message = f"the gradient of {name} is {gradient.dtype}, not {argument.dtype}"
            types = tuple(
                (trial.case.arrays[at].shape, trial.case.arrays[at].dtype.name) for at in gradients
            )
            failure = Failure("grad", trial.pinned(), message, symptom="gradients", outputs=types)
            return failed(failure, name)
    return combined([Outcome(failures=primal.failures), judge_gradients(trial, gradients, "grad")])


def judge_gradients(
    trial: Trial, gradients: dict[int, Array], check: str, extra: float = 0
) -> Outcome:
    """Judge gradients by the reference's written rule if it has one, and else by differences."""
    if trial.reference.vjp is not None:
        return by_rule(trial, gradients, check, extra)
    return ByDifferences(trial, gradients, check).outcome()
