"""Finds out by experiment whether a reference works element by element."""

import warnings

import numpy as np

from fuzzops.case import Case
from fuzzops.dtypes import FLOAT64, Array, is_float
from fuzzops.errors import SetupError
from fuzzops.strategies.space import Space
from fuzzops.strategies.values import Recipe, expand
from fuzzops.targets.base import Model


def is_elementwise(model: Model, case: Case, space: Space) -> bool:
    """True if changing some inputs leaves the outputs at all other positions as they were."""

    def drawn(seed: int) -> list[Array]:
        recipe = Recipe("free", (("normal", "none"),) * len(case.arrays), seed)
        arrays = expand(recipe, case.arrays, space.domains(case))
        return [x.astype(FLOAT64) if is_float(x.dtype) else x for x in arrays]

    try:
        shape = np.broadcast_shapes(*(each.shape for each in case.arrays))
        with warnings.catch_warnings(action="ignore"):
            first, second = drawn(0), drawn(1)
            outputs = model.forward(first)
            if any(each.shape != shape for each in outputs):
                return False
            return all(_is_local(model, first, at, second[at], outputs) for at in range(len(first)))
    except (SetupError, ValueError):
        return False


def _is_local(
    model: Model, arrays: list[Array], at: int, other: Array, outputs: list[Array]
) -> bool:
    """An argument without any effect is one that cancels, as in attention over a single key."""
    rng, matters = np.random.default_rng(at), not is_float(other.dtype)
    for _ in range(2 if other.size > 64 else 6):
        half = np.asarray(rng.permutation(other.size) % 2 == 0).reshape(other.shape)
        for changed in (half, ~half):
            moved = model.forward(
                [*arrays[:at], np.where(changed, other, arrays[at]), *arrays[at + 1 :]]
            )
            for before, after in zip(outputs, moved):
                same = (before == after) | (np.isnan(before) & np.isnan(after))
                if not (changed | same).all():
                    return False
                matters = matters or not same.all()
    return matters
