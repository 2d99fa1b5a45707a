"""The `infer` check: inferred shapes and dtypes are those of the reference."""

from collections.abc import Sequence
from typing import Any

from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, failed, passed
from fuzzops.oracle.trial import Trial


def infer(trial: Trial) -> Outcome:
    shapes = trial.unbound.inferred_shapes([each.shape for each in trial.expectation.values])
    failure = wrong_types(trial, "infer", trial.subject.infer(trial.case), shapes)
    return failed(failure) if failure else passed()


def wrong_types(
    trial: Trial, check: str, outputs: Sequence[Any], shapes: Sequence[tuple[int, ...]]
) -> Failure | None:
    """Return a failure unless the outputs have these shapes and the dtypes the target states."""
    observed = [each.dtype for each in outputs]
    # Where the counts differ, there must still be a dtype to print for each expected output.
    observed_or_due = [
        *observed,
        *(each.dtype for each in trial.expectation.values[len(observed) :]),
    ]
    dtypes = trial.unbound.output_dtypes(trial.case, observed_or_due[: len(shapes)])
    if dtypes == observed and [tuple(each.shape) for each in outputs] == list(shapes):
        return None
    expected = tuple((shape, dtype.name) for shape, dtype in zip(shapes, dtypes))
    got = tuple((tuple(each.shape), each.dtype.name) for each in outputs)
    verb = "inferred" if check == "infer" else "returned"
    message = f"{verb} {_listed(got)}, expected {_listed(expected)}"
    return Failure(check, trial.case, message, symptom="types", outputs=expected)


def _listed(types: Sequence[tuple[tuple[int, ...], str]]) -> str:
    return ", ".join(f"{dtype}{list(shape)}" for shape, dtype in types) or "nothing"
