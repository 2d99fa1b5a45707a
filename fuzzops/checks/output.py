"""The `output` check: the jitted outputs are the reference's, up to rounding."""

from collections.abc import Iterable

from fuzzops.checks.infer import wrong_types
from fuzzops.checks.output_tree import wrong_tree
from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, Unjudged, combined, failed, unjudged
from fuzzops.oracle.comparison import compare, with_signs
from fuzzops.oracle.trial import Trial


def output(trial: Trial) -> Outcome:
    expectation = trial.expectation
    shapes = [each.shape for each in expectation.values]
    if not trial.subject.traceable(trial.case) and all(x.all() for x in expectation.unspecified):
        # Unspecified values leave a data-dependent length unspecified too.
        return unjudged(Unjudged.UNDEFINED, map(trial.output_name, range(len(shapes))))
    if failure := wrong_tree(trial) or wrong_types(trial, "output", trial.outputs, shapes):
        return failed(failure)
    return judge_outputs(trial, enumerate(trial.outputs), "output", "output", "")


def judge_outputs(
    trial: Trial, outputs: Iterable[tuple[int, Array]], check: str, view: str, how: str
) -> Outcome:
    """Judge outputs, which are given with their positions."""
    return combined(_judge(trial, position, got, check, view, how) for position, got in outputs)


def _judge(trial: Trial, position: int, got: Array, check: str, view: str, how: str) -> Outcome:
    name, usual = trial.output_name(position), trial.outputs[position]
    if (got.shape, got.dtype) != (usual.shape, usual.dtype):
        types = tuple((each.shape, each.dtype.name) for each in trial.outputs)
        message = (
            f"{name} is {got.dtype}{list(got.shape)}{how}, not {usual.dtype}{list(usual.shape)}"
        )
        return failed(Failure(check, trial.case, message, symptom=view, outputs=types), name)
    if not got.size:
        return Outcome()
    if (
        position in trial.reference.coarse
        and trial.reference.precision.dtype == got.dtype == FLOAT64
    ):
        return unjudged(Unjudged.COARSE, [name])
    extra = trial.leniency(trial.expectation.values[position], got.dtype)
    comparison = compare(got, trial.expectation, position, extra)
    if view == "output" and trial.reference.signed_zeros:
        comparison = with_signs(comparison, trial.expectation.unspecified[position])
    if comparison.bad.any():
        evidence = comparison.evidence(view, position)
        return failed(Failure(check, trial.case, f"{name} is wrong{how}", evidence), name)
    return Outcome({name: comparison.unjudged})
