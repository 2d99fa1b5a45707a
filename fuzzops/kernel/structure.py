"""Probes a reference to find whether it is elementwise, and which outputs it rounds to float32."""

import warnings

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.large import thinned
from fuzzops.engine.filling import ordinary_values
from fuzzops.oracle.perturbation import attempt, pattern
from fuzzops.oracle.reference import BoundReference
from fuzzops.strategies.base import CaseStrategy

# Relative steps: float32 resolves the first, and only float64 the second.
_LONG_STEP, _SHORT_STEP = 2.0**-16, 2.0**-32
_SLOPES_DIFFER = 0.5


def coarse_outputs(reference: BoundReference, point: list[Array]) -> tuple[int, ...]:
    """Return the positions of the outputs that the reference computes in less than float64.

    For most elements of such an output, finite differences with a long and a short step disagree.
    """

    def moved(step: float) -> list[Array]:
        changed = [
            x * (1 + step * pattern(2, at, x)) if step and is_float(x.dtype) else x
            for at, x in enumerate(point)
        ]
        return list(map(thinned, attempt(reference.forward, changed) or ()))

    def is_coarse(here: Array, far: Array, near: Array) -> bool:
        if not here.shape == far.shape == near.shape:
            return False
        slope, fine_slope = (far - here) / _LONG_STEP, (near - here) / _SHORT_STEP
        # A smaller slope is only rounding noise, in an output that ignores the inputs' scale.
        responds = np.abs(slope) > _LONG_STEP**0.5 * np.abs(here)
        differs = responds & (np.abs(slope - fine_slope) > _SLOPES_DIFFER * np.abs(slope))
        nonzero = np.count_nonzero(np.isfinite(here) & (here != 0))
        return bool(np.count_nonzero(differs) > max(np.count_nonzero(responds) / 2, nonzero / 4))

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        results = [moved(step) for step in (0, _LONG_STEP, _SHORT_STEP)]
        return tuple(at for at, each in enumerate(zip(*results)) if is_coarse(*each))


def is_elementwise(reference: BoundReference, case: Case, strategy: CaseStrategy) -> bool:
    """Return whether changing some input elements changes outputs only at the same positions."""
    try:
        shape = np.broadcast_shapes(*(each.shape for each in case.arrays))
        with warnings.catch_warnings(action="ignore"):
            first, second = (ordinary_values(strategy, case, seed) for seed in (0, 1))
            outputs = reference.forward(first)
            if any(each.shape != shape for each in outputs):
                return False
            return all(
                _is_local(reference, first, at, second[at], outputs) for at in range(len(first))
            )
    except (SetupError, ValueError):
        return False


def _is_local(
    reference: BoundReference, arrays: list[Array], at: int, other: Array, outputs: list[Array]
) -> bool:
    """Return whether argument `at` affects the outputs only at the positions where it changes.

    A float argument with no effect at all fails: it cancels, as in attention over a single key.
    """
    rng, matters = np.random.default_rng(at), not is_float(other.dtype)
    for _ in range(2 if other.size > 64 else 6):
        half = np.asarray(rng.permutation(other.size) % 2 == 0).reshape(other.shape)
        for changed in (half, ~half):
            moved = reference.forward(
                [*arrays[:at], np.where(changed, other, arrays[at]), *arrays[at + 1 :]]
            )
            for before, after in zip(outputs, moved):
                same = (before == after) | (np.isnan(before) & np.isnan(after))
                if not (changed | same).all():
                    return False
                matters = matters or not same.all()
    return matters
