"""The calls of one library function: a leading tensor, and whatever its builder adds to that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from hypothesis import strategies as st

from fuzzops.core import parts
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType, is_complex
from fuzzops.core.trees import Tensor
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.calls import Builder
from fuzzops.strategies.domain import Domain, is_structured, span_of
from fuzzops.strategies.mixtures import among, few_values
from fuzzops.strategies.sizes import Draw, drawn_by, one_in, pick, rank, sizes
from fuzzops.strategies.values import Recipe, expand, mixture

Domains: TypeAlias = Domain | Sequence[Domain] | Callable[[Case], Sequence[Domain]]
"""One domain for all tensors, or one for each. The last one listed also covers the rest."""

Shaping: TypeAlias = Callable[[np.random.Generator, Case], Sequence[Array]]
"""Maps a filled case to arrays with the structure that the function needs, such as sorted ones."""

_EMPTY_ONE_IN, _EMPTY_REDUCTION_ONE_IN = 24, 8
_FEW_VALUES = 0.2  # the share of cases whose tensors share a few values
_DENSE = 300  # elements


@dataclass
class FunctionStrategy(CaseStrategy):
    """Draws the calls of one JAX function from its builder, domains and shaping."""

    name: str
    build: Builder
    dtypes: Sequence[DType]
    ranks: range
    empty: bool
    domain: Domains
    shaping: Shaping | None
    elementwise: bool
    most_elements: int | None
    reduces: bool = False
    starts_from_tensors = True

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        return drawn_by(self._signature, dtype)

    def signatures_on(self, tensor: Tensor) -> st.SearchStrategy[Case | None]:
        return drawn_by(self._around, tensor) if tensor.ndim in self.ranks else st.none()

    def _signature(self, draw: Draw, dtype: DType | None) -> Case:
        leading = pick(draw, self.dtypes) if dtype is None else dtype
        return self._around(draw, Tensor(self._shape(draw), leading))

    def _around(self, draw: Draw, tensor: Tensor) -> Case:
        call = self.build(draw, tensor)
        return Case(self.name, call.args, call.attrs)

    def _shape(self, draw: Draw) -> tuple[int, ...]:
        if self.elementwise and not one_in(draw, 8):
            # Use many elements: elementwise faults depend on values, and an element is cheap.
            *others, last = sizes(
                draw, pick(draw, (1, 1, 2, 3)), min(self.most_elements or 2000, 2000)
            )
            return (*others, last + _DENSE // int(np.prod(others)))
        shape = list(sizes(draw, rank(draw, self.ranks[0], self.ranks[-1]), self.most_elements))
        rarity = _EMPTY_REDUCTION_ONE_IN if self.reduces else _EMPTY_ONE_IN
        if shape and self.empty and one_in(draw, 3 if self.elementwise else rarity):
            shape[pick(draw, range(len(shape)))] = 0
        return tuple(shape)

    def domains(self, case: Case) -> Sequence[Domain]:
        stated = self.domain(case) if callable(self.domain) else self.domain
        listed = [stated] if isinstance(stated, Domain) else list(stated)
        every = (listed + listed[-1:] * len(case.arrays))[: len(case.arrays)]
        # Complex tensors get no special values: no standard that JAX follows settles infinities.
        return [
            replace(domain, special=()) if is_complex(tensor.dtype) else domain
            for domain, tensor in zip(every, case.arrays)
        ]

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        rng = np.random.default_rng((recipe.seed, 1))
        tensors, domains = signature.arrays, self.domains(signature)
        owners, blanks = parts.owners(tensors), parts.split(tensors)
        spread = [domains[at] for at in owners]
        if rng.random() < (0.5 if self.elementwise else 0.12):
            drawn = [mixture(rng, blank, domain) for blank, domain in zip(blanks, spread)]
        else:
            drawn = expand(
                replace(recipe, parts=tuple(recipe.parts[at] for at in owners)), blanks, spread
            )
        if (self.elementwise or self.reduces) and rng.random() < _FEW_VALUES:
            pool = few_values(rng)
            drawn = [
                x if is_structured(domain) else among(rng, x, pool, span_of(domain, x.dtype))
                for x, domain in zip(drawn, spread)
            ]
        arrays: Sequence[Any] = [
            old if isinstance(old, np.ndarray) else new
            for old, new in zip(tensors, parts.joined(drawn, tensors))
        ]
        case = self._holding(signature, arrays, recipe)
        if self.shaping is None:
            return case
        return self._holding(signature, self._shaped(case, rng), recipe)

    def shaped(self, case: Case, seed: int) -> Case:
        return case.with_arrays(self._shaped(case, np.random.default_rng(seed)))

    def _shaped(self, case: Case, rng: np.random.Generator) -> list[Array]:
        if self.shaping is None:
            return case.arrays
        with np.errstate(all="ignore"):
            pairs = zip(self.shaping(rng, case), case.arrays, strict=True)
            return [parts.flushed(np.array(new).astype(old.dtype)) for new, old in pairs]

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return {}
