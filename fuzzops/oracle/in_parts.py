"""A complex call as a real function of twice as many tensors, so that every check applies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops.core import parts
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import Array, DType
from fuzzops.core.source import Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Function, Model, Target


def as_checked(target: Target, case: Case) -> tuple[Target, Case]:
    """The target and the case as the checks take them: with no complex number."""
    if not target.is_complex(case):
        return target, case
    return InParts(target, case), replace(case, args=tuple(parts.split(case.arrays)))


def as_drawn(checked: Case, case: Case) -> Case:
    """`case` with what a check pinned. That stays in parts."""
    pins = {name: getattr(checked, name) for name in ("cotangents", "tangents", "constants")}
    return replace(case, **pins)


class InParts(Target):
    """Serves the cases of one signature."""

    def __init__(self, target: Target, whole: Case) -> None:
        self._target, self._whole = target, whole
        self.name, self.space = target.name, target.space
        self.built_in, self.in_library = target.built_in, target.in_library

    def construct(self, case: Case) -> Callable[..., Any]:
        function, like = self._target.function(self._whole), self._whole.arrays
        return lambda *given: parts.split(
            jax.tree.leaves(function(*parts.joined(given, like, jax.lax.complex)))
        )

    def ship(self, case: Case) -> Callable[..., Any]:
        """NumPy joins and splits, so that the program is the one that a user would compile."""
        shipped, like = self._target.ship(self._whole), self._whole.arrays
        return lambda *given: parts.split(
            map(np.asarray, jax.tree.leaves(shipped(*parts.joined(given, like))))
        )

    def infer(self, case: Case) -> list[Tensor]:
        return parts.split(self._target.infer(self._whole))

    def model(self, case: Case) -> Model:
        model, like = self._target.model(self._whole), self._whole.arrays

        def in_parts(forward: Function) -> Function:
            def split(given: Sequence[Array]) -> list[Array]:
                return parts.split(forward(parts.joined(given, like)))

            return split

        arbiter, rough, outputs = model.arbiter, model.rough, self._target.infer(self._whole)
        whole = ["output"] if len(outputs) == 1 else [f"output {x}" for x in range(len(outputs))]
        return replace(
            model,
            forward=in_parts(model.forward),
            differentiable=tuple(
                at for at, owner in enumerate(parts.owners(like)) if owner in model.differentiable
            ),
            arbiter=arbiter and (lambda chosen: in_parts(arbiter(chosen))),
            rough=rough and (lambda given: rough(parts.joined(given, like))),
            partners=parts.partners(outputs),
            operand_partners=parts.partners(like),
            output_names=parts.names(whole, outputs),
        )

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        inferred = [each.dtype for each in self._target.infer(self._whole)]
        whole = self._target.output_dtypes(self._whole, inferred)
        return [each.dtype for each in parts.split(Tensor((), dtype) for dtype in whole)]

    def layout(self, case: Case) -> Layout:
        layout, like = self._target.layout(self._whole), self._whole.arrays
        axes = [layout.axes[at] for at in parts.owners(like)]
        return Layout(parts.names(layout.tensors, like), axes)

    def source(self) -> Source:
        return self._target.source()

    def is_wide(self, case: Case) -> bool:
        return self._target.is_wide(self._whole)

    def scope(self, case: Case) -> AbstractContextManager[object]:
        return self._target.scope(self._whole)

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return iter(())
