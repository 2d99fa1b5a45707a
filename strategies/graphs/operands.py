"""What a growing graph knows of an operator, and the values of the operands that it makes up."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, is_inexact
from fuzzops.core.trees import Tensor
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import Domain, span_of
from fuzzops.strategies.sizes import Draw, one_in, pick
from fuzzops.strategies.values import Recipe, expand, recipes

_UNIFORM = (1, 0, 0, -1, 2, -2, 0.5, -0.5, 3)  # constants that a compiler has rewrites for


class NodeKind(Protocol):
    """What growing a graph needs to know of one operator."""

    @property
    def strategy(self) -> CaseStrategy: ...

    def x64_setting(self, call: Case) -> bool | None:
        """Return the setting for 64 bits that the call needs of its graph, or None for any."""

    def accepts(self, call: Case, most_elements: float, wanted: Tensor | None = None) -> bool:
        """Return whether the operator takes the call under `jit`, within the size limit.

        If a type is `wanted`, its last output must have that.
        """

    def tried(self, call: Case, arrays: Sequence[Array]) -> tuple[list[Tensor], list[Array]] | None:
        """Return the outputs' types and values by the reference, or None if it refuses the call."""


def moderate(domain: Domain) -> Domain:
    """Drop a domain's extremes, which a few operators in a row turn into nothing but NaN."""
    low, high = (x if x is not None and np.isfinite(x) else None for x in (domain.low, domain.high))
    return Domain(low, high)


def ordinary_values(tensor: Tensor, domain: Domain, seed: int) -> Array:
    recipe = Recipe("free", (("normal", "none"),), seed + tensor.size)
    return expand(recipe, [tensor], [moderate(domain)])[0]


def constant_values(draw: Draw, tensor: Tensor, domain: Domain) -> Array:
    domain = moderate(domain)
    if not one_in(draw, 3):
        uniform = np.full(tensor.shape, pick(draw, _UNIFORM)).astype(tensor.dtype)
        if span_of(domain, tensor.dtype).holds(uniform).all():
            return uniform
    return expand(draw(recipes(1)), [tensor], [domain])[0]


def with_legal_indices(
    strategy: CaseStrategy, call: Case, arrays: Sequence[Array], free: Collection[int], seed: int
) -> list[Array]:
    """Give the `free` operands that are not floats the structure that the operator wants."""
    free = [at for at in free if not is_inexact(arrays[at].dtype)]
    shaped = strategy.shaped(call.with_arrays(arrays), seed).arrays if free else arrays
    return [shaped[at] if at in free else each for at, each in enumerate(arrays)]


def is_informative(output: Array) -> bool:
    """Return whether a fifth or more of an output is specified and finite, and not all equal."""
    values = np.asarray(output)
    usable = values[~np.ma.getmaskarray(output) & np.isfinite(values)]
    return 5 * usable.size >= values.size and (values.size < 4 or bool((usable != usable[0]).any()))
