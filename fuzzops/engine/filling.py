"""Fills a signature's tensors with values, which makes cases of it."""

from collections.abc import Iterator
from itertools import count

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array
from fuzzops.engine.target import Target
from fuzzops.oracle.perturbation import widened
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.values import Recipe, expand, recipe_batches

_CASES = 64  # the usual number of cases of a light signature
_ELEMENTS = 400_000  # the usual limit on the elements in all the cases of one signature


def drawn_recipes(signature: Case, *key: object) -> Iterator[Recipe]:
    """Yield recipes for one signature without end. `key` seeds them."""
    for batch in count():
        yield from sample(recipe_batches(len(signature.arrays)), *key, batch)


def ordinary_recipe(signature: Case, seed: int) -> Recipe:
    """Return a recipe of normally distributed values, which hide no error of a formula."""
    return Recipe("free", (("normal", "none"),) * len(signature.arrays), seed)


def filled(target: Target, signature: Case, *key: object) -> Iterator[Case]:
    """Yield cases of one signature without end. `key` seeds their values."""
    return (target.space.strategy.fill(signature, each) for each in drawn_recipes(signature, *key))


def any_case(target: Target, signature: Case) -> Case:
    """Fill the signature with fixed random values, for uses in which the values do not matter."""
    return target.space.strategy.fill(signature, ordinary_recipe(signature, seed=0))


def ordinary_values(strategy: CaseStrategy, case: Case, seed: int) -> list[Array]:
    """Draw normally distributed inputs for the case, within their domains, floats in float64."""
    return widened(expand(ordinary_recipe(case, seed), case.arrays, strategy.domains(case)))


def cases_per_signature(signature: Case, weight: int | None = None) -> int:
    blanks = [each for each in signature.arrays if not hasattr(each, "flat")]
    if not any(each.size for each in blanks):
        return 1
    weight = weight or sum(each.size for each in blanks)
    return max(8, min(_CASES, _ELEMENTS // max(weight, 1)))
