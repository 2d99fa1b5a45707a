"""The `jvp` check: forward mode gives the derivative of the reference too.

Forward mode yields a gradient one element at a time. Where it disagrees with reverse mode, its
value for that element is compared with the reference.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fuzzops.checks.grad import judge_gradients
from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.outcome import Outcome, Unjudged, combined, passed, unjudged
from fuzzops.core.precision import coarsest, precision_of
from fuzzops.execution.applicability import Inapplicable
from fuzzops.oracle.shadowed import Evaluate
from fuzzops.oracle.surface import Direction, one_hot
from fuzzops.oracle.trial import Trial

_AFFORDABLE = 128  # the most elements to differentiate one by one, without reverse mode


def jvp(trial: Trial) -> Outcome:
    trial.require_derivatives()
    varying = {at: trial.case.arrays[at] for at in trial.reference.differentiable}
    program, inputs = trial.program, trial.case.arrays
    zeros = list(map(np.zeros_like, varying.values()))
    run = partial(trial.run, program.jitted_jvp, inputs, zeros)
    trial.transformed("jvp", run, program.function, inputs, closed=("custom_jvp",))
    no_slope = unjudged(Unjudged.NO_SLOPE, trial.differentiated_names)
    # Forward mode multiplies an infinite value by a zero tangent, where reverse mode need not.
    if not all(np.isfinite(each).all() for each in (*varying.values(), *trial.outputs)):
        return no_slope
    try:
        reverse = trial.reverse[1]
    except Inapplicable:
        if sum(each.size for each in varying.values()) > _AFFORDABLE:
            return no_slope.blaming(Unjudged.TOO_LARGE)
        reverse = {}
        elements = [(at, index) for at, each in varying.items() for index in range(each.size)]
    else:
        if not all(np.isfinite(each).all() for each in reverse.values()):
            return no_slope
        elements = [(at, index) for at in varying for index in _disputed(trial, at, reverse[at])]
        if not elements:
            return combined(map(passed, trial.differentiated_names))

    def terms_of(element: tuple[int, int], arrays: Sequence[Array], evaluate: Evaluate) -> Array:
        return _terms(trial, one_hot(varying[element[0]], *element), arrays, evaluate)

    def gradients(arrays: Sequence[Array], evaluate: Evaluate) -> list[Array]:
        usual = trial.gradients(arrays, evaluate) if reverse else varying.values()
        found = {at: np.array(each, FLOAT64) for at, each in zip(varying, usual)}
        for element in elements:
            found[element[0]].flat[element[1]] = terms_of(element, arrays, evaluate).sum()
        return list(found.values())

    shadowed = trial.in_shadow(gradients, *trial.float_cotangents)
    terms = np.abs([terms_of(each, shadowed.arrays, trial.evaluate) for each in elements])
    if np.isinf(terms).any():
        return no_slope  # A tangent overflowed that a small cotangent would keep in range.
    got = zip(varying.items(), gradients(shadowed.arrays, trial.evaluate))
    rounding = _reach(trial) * float(np.nansum(terms, -1).max(initial=0))
    typed = {at: gradient.astype(x.dtype) for (at, x), gradient in got}
    return judge_gradients(trial, typed, shadowed, "jvp", rounding)


def _reach(trial: Trial) -> float:
    stored = (precision_of(each.dtype) for each in trial.float_cotangents)
    return coarsest(*stored, trial.program.product_precision()).reach


def _terms(
    trial: Trial,
    tangents: Direction,
    arrays: Sequence[Array] = (),
    evaluate: Evaluate | None = None,
) -> Array:
    """Run the JVP, and return each output's tangent times its cotangent, as one flat array.

    `arrays` are the inputs and then the cotangents, by default the case's.
    """
    inputs, program = trial.case.arrays, trial.program
    arrays = arrays or [*inputs, *trial.float_cotangents]
    full = [
        np.asarray(tangents.get(at, np.zeros(inputs[at].shape))).astype(inputs[at].dtype)
        for at in trial.reference.differentiable
    ]
    outputs = (evaluate or trial.evaluate)(program.jitted_jvp, list(arrays[: len(inputs)]), full)
    pairs = zip(outputs, arrays[len(inputs) :], strict=True)
    return np.concatenate([(x.astype(FLOAT64) * y.astype(FLOAT64)).ravel() for x, y in pairs])


def _disputed(trial: Trial, position: int, gradient: Array) -> list[int]:
    """Bisect for an element at which forward and reverse mode disagree. List its index, if any."""
    rng = np.random.default_rng((trial.case.probe, position))
    signs = rng.choice([-1.0, 1.0], gradient.shape)
    wide = gradient.astype(FLOAT64)
    reach = max(_reach(trial), precision_of(gradient.dtype).reach)

    def mismatch(start: int, stop: int) -> float:
        way = np.zeros(gradient.shape)
        way.flat[start:stop] = np.asarray(signs).flat[start:stop]
        terms = _terms(trial, {position: way})
        gap = abs(terms.sum() - (wide * way).sum())
        gap -= reach * (np.linalg.norm(terms) + np.linalg.norm(wide * way))
        return np.inf if np.isnan(gap) else float(gap)

    start, stop = 0, gradient.size
    if not gradient.size or mismatch(start, stop) <= 0:
        return []
    while stop - start > 1:
        middle = (start + stop) // 2
        first_half = mismatch(start, middle) >= mismatch(middle, stop)
        start, stop = (start, middle) if first_half else (middle, stop)
    return [start]
