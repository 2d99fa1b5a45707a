"""The `errors` check: an invalid call raises the right exception, at the right stage."""

from collections.abc import Callable

from fuzzops.core.case import Rejection
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, failed, passed
from fuzzops.oracle.trial import Trial


def errors(trial: Trial) -> Outcome:
    subject, case = trial.subject, trial.case
    rejection = case.raises
    assert rejection is not None
    steps: dict[str, Callable[[], object]] = {"call": lambda: trial.outputs}
    if subject.validates:
        steps = {
            "constructor": lambda: subject.construct(case),
            "call": lambda: subject.construct(case)(*case.args),
            "infer": lambda: subject.infer(case),
        }
    for stage, step in steps.items():
        due = stage != "constructor" or rejection.stage == "constructor"
        try:
            step()
        except Exception as error:
            complaint = _complaint(trial, rejection, error) if due else "raised too early"
            if complaint:
                return _failure(trial, rejection, f"{stage} {complaint}", f": {error!r:.300}")
            if stage == "constructor":
                break
        else:
            if due:
                return _failure(trial, rejection, f"{stage} raised nothing", "")
    return passed()


def _complaint(trial: Trial, rejection: Rejection, error: Exception) -> str | None:
    # A built-in error has exactly its class. A user's may be of any subclass.
    classes = type(error).__mro__[: 1 if trial.subject.validates else None]
    if rejection.error not in (each.__name__ for each in classes):
        return f"raised {type(error).__name__}"
    subject = trial.subject
    if subject.validates and not any(x in str(error) for x in subject.names_in_errors(trial.case)):
        return "raised an error that does not name the operator"
    return None


def _failure(trial: Trial, rejection: Rejection, what: str, detail: str) -> Outcome:
    message = (
        f"breaking the rule {rejection.rule!r} must raise {rejection.error} "
        f"in the {rejection.stage}, but the {what}{detail}"
    )
    return failed(Failure("errors", trial.case, message, symptom=what))
