"""The `jit` check: op-by-op execution, and an argument baked in as a constant, are right too."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops.checks.output import judge_outputs
from fuzzops.core.outcome import Outcome, combined
from fuzzops.execution.applicability import Inapplicable
from fuzzops.execution.program import to_numpy
from fuzzops.oracle.trial import Trial


def jit(trial: Trial) -> Outcome:
    case = trial.case
    if not trial.subject.traceable(case):
        raise Inapplicable("it cannot run under a caller's jit")
    # A case that names its constants skips the op-by-op run.
    eager = [] if case.constants else [op_by_op(trial)]
    return combined([*eager, _with_constants(trial)] if case.arrays else eager)


def _with_constants(trial: Trial) -> Outcome:
    case = trial.case
    baked = case.constants or (case.probe % len(case.arrays),)
    passed = [None if at in baked else each for at, each in enumerate(case.arrays)]
    # JAX's own functions must take NumPy arrays. A kernel may index its argument with a tracer.
    constant: Callable[[Any], Any] = np.asarray
    if trial.subject.source().listing is None:
        constant = jax.numpy.asarray

    def with_constants(*given: object) -> object:
        arrays = (constant(y) if x is None else x for x, y in zip(given, case.arrays))
        return trial.program.function(*arrays)

    jitted = trial.program.jitted(with_constants)
    outputs = to_numpy(jitted(*passed))
    shadowed = trial.in_shadow(lambda _, evaluate: evaluate(jitted, *passed))
    how = f" with {', '.join(map(trial.name_of, baked))} baked in as a constant"
    # A close look at a 16-bit formula traces it again in float32, which leaves a constant as it is.
    blunt = copy(trial)
    blunt.sharp = False
    outcome = judge_outputs(blunt, enumerate(outputs), "jit", "constant", how, shadowed)
    return outcome.shown_by(replace(case, constants=baked))


def op_by_op(trial: Trial) -> Outcome:
    arrays = [jax.numpy.asarray(each) for each in trial.case.arrays]
    # A target that jits itself has to be told not to. Others keep their loops compiled.
    with jax.disable_jit(trial.subject.source().constructed):
        outputs = to_numpy(trial.program.function(*arrays))
    return judge_outputs(trial, enumerate(outputs), "jit", "eager", " without jit")
