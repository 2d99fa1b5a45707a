"""Values near those of a real call, such as a model's own parameters."""

from collections.abc import Sequence

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, is_inexact, widen
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.structures import confined
from fuzzops.strategies.values import Recipe

_EVERY = 3  # One case in so many is near an example.
_NOISES = (0.0, 1e-3, 0.1, 1.0)  # relative to the tensor's size


def is_near(recipe: Recipe) -> bool:
    return recipe.seed % _EVERY == 1


def near(
    models: Sequence[Case], drawn: Sequence[Array], domains: Sequence[Domain], seed: int
) -> list[Array]:
    """Fit a model's floats to the drawn shapes, with noise. Up to one keeps its drawn values."""
    rng = np.random.default_rng((seed, 1))
    model, noise = models[int(rng.integers(len(models)))].arrays, rng.choice(_NOISES)
    kept = rng.integers(2 * len(drawn))

    def fitted(at: int, x: Array) -> Array:
        if at == kept or not model[at].size or not is_inexact(x.dtype):
            return x
        values = np.resize(widen(model[at]), x.shape)
        size = np.abs(values[np.isfinite(values)]).max(initial=0)
        noisy = np.asarray(values + noise * size * rng.standard_normal(x.shape))
        return confined(noisy.astype(x.dtype), domains[at])

    with np.errstate(all="ignore"):
        return [fitted(at, x) for at, x in enumerate(drawn)]
