"""The `vmap` check: a batched call gives what a loop gives."""

from functools import partial

import numpy as np

from fuzzops.checks.output import judge_outputs, output
from fuzzops.core.dtypes import Array
from fuzzops.core.errors import SetupError
from fuzzops.core.outcome import Outcome, combined, passed
from fuzzops.execution.applicability import Inapplicable
from fuzzops.execution.program import to_numpy
from fuzzops.oracle.shadowed import Evaluate
from fuzzops.oracle.trial import Trial


def vmap(trial: Trial) -> Outcome:
    case, program = trial.case, trial.program
    if not case.arrays or not trial.subject.traceable(case):
        raise Inapplicable("it takes no tensor" if not case.arrays else "it cannot be traced")
    axes = program.mapped_axes
    # The second member holds the same values in reverse, so it stays inside every domain.
    others = [x if axis is None else np.flip(x).copy() for x, axis in zip(case.arrays, axes)]
    if any(each._covers("hang", case.with_arrays(others)) for each in trial.known):
        others = list(case.arrays)  # Reversed, its elements form new pairs, which would hang.
    batch = [
        x if axis is None else np.stack([x, y], axis)
        for x, y, axis in zip(case.arrays, others, axes)
    ]
    outputs = to_numpy(
        trial.transformed(
            "vmap", lambda: trial.run(program.jitted_vmap, *batch), program.function, case.arrays
        )
    )

    def member_of_batch(index: int, _: object, evaluate: Evaluate) -> list[Array]:
        return [np.asarray(each[index]) for each in evaluate(program.jitted_vmap, *batch)]

    outcomes = []
    second = trial.with_case(case.with_arrays(map(np.asarray, others)))
    for index, member in enumerate((trial, second)):
        got = [np.asarray(each[index]) for each in outputs]
        if all(_same_bits(x, y) for x, y in zip(got, member.outputs, strict=True)):
            outcomes += [passed(trial.output_name(at)) for at, x in enumerate(got) if x.size]
        elif member is trial or _is_right(second):
            how = f" in member {index} of a batch, with in_axes={axes}"
            view = f"vmap:{index}:{axes}"
            shadowed = member.in_shadow(partial(member_of_batch, index))
            outcomes.append(judge_outputs(member, enumerate(got), "vmap", view, how, shadowed))
    return combined(outcomes).shown_by(case)


def _is_right(trial: Trial) -> bool:
    """Whether the call passes without a batch. If not, the loop is no basis for comparison."""
    try:
        outcome = output(trial)
    except SetupError:
        return False
    return outcome.conclusive and all(each.is_note for each in outcome.failures)


def _same_bits(left: np.ndarray, right: np.ndarray) -> bool:
    return (left.shape, left.dtype, left.tobytes()) == (right.shape, right.dtype, right.tobytes())
