"""The interface through which a target's signatures and cases are drawn."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.sizing import Aim
from fuzzops.strategies.values import Recipe, expand, recipes

_SEEDS = 2**32  # how many seeds a recipe can have


class CaseStrategy(ABC):
    """Draws the valid and the invalid calls of one target."""

    dtypes: Sequence[DType]
    """The dtypes that `signatures` accepts. Empty if the strategy chooses dtypes by itself."""

    starts_from_tensors = False

    @abstractmethod
    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        """Return a strategy of valid calls. Each tensor is an array, or a `Tensor` for `fill`."""

    def signatures_on(self, tensor: Tensor) -> st.SearchStrategy[Case | None]:
        """Return a strategy of calls that take this tensor. It draws None if no call does.

        Only a strategy with `starts_from_tensors` implements this.
        """
        return st.none()

    def listed_inputs(self) -> Sequence[Sequence[str]]:
        """Name the sizes and dtypes that the user listed besides `dtypes`, grouped in rounds.

        One signature can cover a whole round.
        """
        return ()

    def signatures_with(
        self, dtype: DType | None, inputs: Sequence[str]
    ) -> st.SearchStrategy[Case]:
        """Return a strategy of valid calls that cover one round of `listed_inputs`."""
        return self.signatures(dtype)

    def signatures_at(self, dtype: DType | None, aim: Aim) -> st.SearchStrategy[Case]:
        """Return a strategy of valid calls that mostly have the sizes aimed at."""
        return self.signatures(dtype)

    def open_dimensions(self) -> Sequence[str]:
        """Name the dimensions that can be aimed, since they take many sizes."""
        return ()

    def dimension_sizes(self, signature: Case) -> dict[str, int]:
        """Return the size of each named dimension, and the number of elements of each batch."""
        return {}

    @abstractmethod
    def domains(self, case: Case) -> Sequence[Domain]:
        """Return the domain of each tensor of the call."""

    @abstractmethod
    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        """Map the name of each rule to a strategy of complete cases that break it."""

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        """Fill a signature's tensors with values from a recipe, and return the case."""
        drawn = expand(recipe, signature.arrays, self.domains(signature))
        kept = [
            old if isinstance(old, np.ndarray) else new for old, new in zip(signature.arrays, drawn)
        ]
        return self._holding(signature, kept, recipe)

    def shaped(self, case: Case, seed: int) -> Case:
        """Give a case's values a structure that no domain can state, such as distinct indices."""
        return case

    def _holding(self, signature: Case, arrays: Sequence[Array], recipe: Recipe) -> Case:
        probe = recipe.seed + _SEEDS  # With the values' own seed, a cotangent could repeat them.
        case = replace(signature, args=trees.with_tensors(signature.args, arrays), probe=probe)
        # Preset the cached properties: recomputing them is a tenth of a small case's cost.
        vars(case).update(signature=signature.signature, arrays=list(arrays))
        return case

    def cases(self) -> st.SearchStrategy[Case]:
        def filled(signature: Case) -> st.SearchStrategy[Case]:
            return recipes(len(signature.arrays)).map(lambda recipe: self.fill(signature, recipe))

        signatures = [self.signatures(dtype) for dtype in self.dtypes] or [self.signatures(None)]
        return st.one_of(signatures).flatmap(filled)
