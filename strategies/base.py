"""What can be drawn for one target, and the strategies of whole cases built on that."""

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
from fuzzops.strategies.values import Recipe, expand, recipes


class CaseStrategy(ABC):
    """The calls of one target."""

    dtypes: Sequence[DType]
    """The dtypes that a signature can be asked for. Empty if the space alone chooses."""

    starts_from_tensors = False

    @abstractmethod
    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        """Valid calls. A tensor is either an array, or a `Tensor` for `fill` to fill."""

    def signatures_on(self, tensor: Tensor) -> st.SearchStrategy[Case | None]:
        """If it `starts_from_tensors`: calls that take this tensor, or None where none does."""
        return st.none()

    def listed_inputs(self) -> Sequence[Sequence[str]]:
        """What the user listed besides `dtypes`, in rounds of which one signature can meet each."""
        return ()

    def signatures_with(
        self, dtype: DType | None, inputs: Sequence[str]
    ) -> st.SearchStrategy[Case]:
        """Valid calls that meet one round of `listed_inputs`."""
        return self.signatures(dtype)

    @abstractmethod
    def domains(self, case: Case) -> Sequence[Domain]:
        """One for each tensor of the call."""

    @abstractmethod
    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        """By the name of each rule, whole cases that break it."""

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        """The case that a recipe makes of a signature."""
        drawn = expand(recipe, signature.arrays, self.domains(signature))
        kept = [
            old if isinstance(old, np.ndarray) else new for old, new in zip(signature.arrays, drawn)
        ]
        return self._holding(signature, kept, recipe.seed)

    def _holding(self, signature: Case, arrays: Sequence[Array], probe: int) -> Case:
        case = replace(signature, args=trees.with_tensors(signature.args, arrays), probe=probe)
        # Working these out again would be a tenth of a small case's cost.
        vars(case).update(signature=signature.signature, arrays=list(arrays))
        return case

    def cases(self) -> st.SearchStrategy[Case]:
        def filled(signature: Case) -> st.SearchStrategy[Case]:
            return recipes(len(signature.arrays)).map(lambda recipe: self.fill(signature, recipe))

        signatures = [self.signatures(dtype) for dtype in self.dtypes] or [self.signatures(None)]
        return st.one_of(signatures).flatmap(filled)
