"""The `output` check: the jitted outputs are the reference's, up to rounding."""

from collections.abc import Iterable

from fuzzops.checks.infer import wrong_types
from fuzzops.checks.output_tree import wrong_tree
from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, Unjudged, combined, failed, unjudged
from fuzzops.oracle.allowance import Comparison
from fuzzops.oracle.shadowed import Shadowed
from fuzzops.oracle.trial import Trial
from fuzzops.oracle.verdict import verdict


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
    trial: Trial,
    outputs: Iterable[tuple[int, Array]],
    check: str,
    view: str,
    how: str,
    shadowed: Shadowed | None = None,
) -> Outcome:
    """Judge outputs, given with their positions. `shadowed` is their program, if not the usual."""

    def judge(position: int, got: Array) -> Outcome:
        name, usual = trial.output_name(position), trial.outputs[position]
        if (got.shape, got.dtype) != (usual.shape, usual.dtype):
            types = tuple((each.shape, each.dtype.name) for each in trial.outputs)
            wrong, due = (f"{each.dtype}{list(each.shape)}" for each in (got, usual))
            message = f"{name} is {wrong}{how}, not {due}"
            return failed(Failure(check, trial.case, message, symptom=view, outputs=types), name)
        if not got.size:
            return Outcome()
        reference = trial.reference
        if position in reference.coarse and reference.precision.dtype == got.dtype == FLOAT64:
            return unjudged(Unjudged.COARSE, [name])
        result = Comparison(trial, trial.expectation, shadowed or trial.shadowed, position, got)
        return verdict(
            result, name, view, position, Failure(check, trial.case, f"{name} is wrong{how}")
        )

    return combined(judge(position, got) for position, got in outputs)


def nearness(trial: Trial) -> float:
    """Return the highest share of its allowance that an output's error has used."""
    return max(
        (
            Comparison(trial, trial.expectation, trial.shadowed, at, trial.outputs[at]).nearness()
            for at in trial.float_outputs
        ),
        default=0.0,
    )
