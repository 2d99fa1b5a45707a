"""The `output` check: the jitted outputs are the reference's, up to rounding."""

from collections.abc import Iterable

from fuzzops.checks.comparison import compare, with_signs
from fuzzops.checks.infer import wrong_types
from fuzzops.checks.trial import Trial
from fuzzops.dtypes import Array
from fuzzops.failure import Failure


def output(trial: Trial) -> Failure | bool:
    expectation = trial.expectation
    shapes = [each.shape for each in expectation.values]
    if not trial.target.traceable(trial.case) and all(x.all() for x in expectation.unspecified):
        return False  # Unspecified values leave a data-dependent length unspecified too.
    failure = wrong_types(trial, "output", trial.outputs, shapes)
    return failure or judge_outputs(trial, enumerate(trial.outputs), "output", "output", "")


def judge_outputs(
    trial: Trial, outputs: Iterable[tuple[int, Array]], check: str, view: str, how: str
) -> Failure | bool:
    """The first failure among outputs, given with their positions, or whether any was judged."""
    conclusive = False
    for position, got in outputs:
        name = "the output" if len(trial.outputs) == 1 else f"output {position}"
        name = dict(enumerate(trial.model.output_names)).get(position, name)
        usual = trial.outputs[position]
        if (got.shape, got.dtype) != (usual.shape, usual.dtype):
            types = tuple((each.shape, each.dtype.name) for each in trial.outputs)
            message = (
                f"{name} is {got.dtype}{list(got.shape)}{how}, not {usual.dtype}{list(usual.shape)}"
            )
            return Failure(check, trial.case, message, symptom=view, outputs=types)
        comparison = compare(got, trial.expectation, position)
        if view == "output" and trial.model.signed_zeros:
            comparison = with_signs(comparison, trial.expectation.unspecified[position])
        if comparison.bad.any():
            evidence = comparison.evidence(view, position)
            return Failure(check, trial.case, f"{name} is wrong{how}", evidence)
        conclusive |= comparison.conclusive
    return conclusive
