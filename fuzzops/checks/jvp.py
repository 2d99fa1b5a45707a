"""The `jvp` check: forward mode gives the derivative of the reference too.

Forward mode yields a gradient one element at a time. Where it disagrees with reverse mode, its
value for that element is compared with the reference.
"""

import numpy as np

from fuzzops.checks.grad import judge_gradients
from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.outcome import Outcome, Unjudged, combined, passed, unjudged
from fuzzops.core.precision import precision_of
from fuzzops.execution.applicability import Inapplicable
from fuzzops.execution.program import to_numpy
from fuzzops.oracle.trial import Trial

_AFFORDABLE = 128  # the most elements to differentiate one by one, without reverse mode


def jvp(trial: Trial) -> Outcome:
    trial.require_derivatives()
    varying = {at: trial.case.arrays[at] for at in trial.reference.differentiable}
    _terms(trial, {})  # Raises if there is no forward mode.
    no_slope = unjudged(Unjudged.NO_SLOPE, trial.differentiated_names)
    # Forward mode multiplies an infinite value by a zero tangent, where reverse mode need not.
    if not all(np.isfinite(each).all() for each in (*varying.values(), *trial.outputs)):
        return no_slope
    try:
        gradients = {at: each.copy() for at, each in trial.reverse[1].items()}
    except Inapplicable:
        if sum(each.size for each in varying.values()) > _AFFORDABLE:
            return no_slope.blaming(Unjudged.TOO_LARGE)
        gradients = {at: np.zeros_like(each) for at, each in varying.items()}
        elements = [(at, index) for at, each in varying.items() for index in range(each.size)]
    else:
        if not all(np.isfinite(each).all() for each in gradients.values()):
            return no_slope
        elements = [(at, index) for at in varying for index in _disputed(trial, at, gradients[at])]
        if not elements:
            return combined(map(passed, trial.differentiated_names))
    rounding = 0.0
    for position, index in elements:
        tangent = np.zeros_like(varying[position])
        tangent.flat[index] = 1
        terms = _terms(trial, {position: tangent})
        if np.isinf(terms).any():
            return no_slope  # A tangent overflowed that a small cotangent would keep in range.
        gradients[position].flat[index] = terms.sum()
        rounding = max(rounding, _reach(trial) * float(np.nansum(np.abs(terms))))
    return judge_gradients(trial, gradients, "jvp", rounding)


def _reach(trial: Trial) -> float:
    return max(precision_of(each.dtype).reach for each in trial.float_cotangents)


def _terms(trial: Trial, tangents: dict[int, Array]) -> Array:
    """Run the JVP, and return each output's tangent times its cotangent, as one flat array."""
    arrays, program = trial.case.arrays, trial.program
    full = [
        tangents[at] if at in tangents else np.zeros_like(arrays[at])
        for at in trial.reference.differentiable
    ]
    outputs = trial.transformed(
        "jvp",
        lambda: program.jitted_jvp(arrays, full),
        program.function,
        arrays,
        closed=("custom_jvp",),
    )
    pairs = zip(to_numpy(outputs), trial.float_cotangents, strict=True)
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
        terms = _terms(trial, {position: way.astype(gradient.dtype)})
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
