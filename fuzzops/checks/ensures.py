"""The `ensures` check: a Kernel's invariant is true of the device's result, with no allowance."""

import numpy as np

from fuzzops.core.array_encoding import number_text
from fuzzops.core.diagnosis import Cause, Diagnosis
from fuzzops.core.dtypes import is_float
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Outcome, Unjudged, failed, passed, unjudged
from fuzzops.execution.applicability import Inapplicable
from fuzzops.oracle.trial import Trial


def ensures(trial: Trial) -> Outcome:
    if (invariant := trial.reference.invariant) is None:
        raise Inapplicable("it states no invariant")
    holds, arrays = trial.watch(invariant), trial.case.arrays
    if not (broken := [each for each in holds(trial.outputs, arrays) if not each.all()]):
        return passed()
    if any(np.isnan(each).any() for each in trial.expectation.values if is_float(each.dtype)):
        return unjudged(Unjudged.UNDEFINED)
    index = tuple(map(int, np.argwhere(~broken[0])[0]))
    message = f"ensures is false at {list(index)}" if index else "ensures is false"
    for at, output in enumerate(trial.outputs):
        if output.shape == broken[0].shape:
            message += f"; {trial.output_name(at)} is {number_text(output[index])}"
    cause = Cause.UNKNOWN
    if (exact := trial.shadowed.exact) is not None:
        cause = Cause.ROUNDING if all(x.all() for x in holds(exact, arrays)) else Cause.FORMULA
    return failed(Failure("ensures", trial.case, message, diagnosis=Diagnosis(cause)))
