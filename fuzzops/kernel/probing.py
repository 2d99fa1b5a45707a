"""Asks a Kernel's two functions whether they take a call that resembles an example."""

import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, is_inexact, widen
from fuzzops.core.trees import Tensor
from fuzzops.execution.subject import Subject
from fuzzops.kernel.arguments import taking_keys
from fuzzops.kernel.reference_call import UserReference, own_copy


def refusal(subject: Subject, case: Case) -> str:
    """Return the error with which the implementation refuses a signature, or "" if it takes it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            subject.infer(case)
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        return (
            f"{subject.name} raised {type(error).__name__} on {case.summary()}: {first_line:.200}"
        )
    return ""


class Prober:
    def __init__(
        self, subject: Subject, reference: Callable[..., Any] | None, example: Case
    ) -> None:
        self.example, self._subject, self._reference = example, subject, reference

    def takes_shapes(self, shapes: Sequence[tuple[int, ...]]) -> bool:
        tensors = [Tensor(shape, x.dtype) for shape, x in zip(shapes, self.example.arrays)]
        case = self.example.with_arrays(np.zeros(x.shape, x.dtype) for x in tensors)
        if self._reference is not None:
            if self._traces_example:
                if not self._traces(case):
                    return False
            elif self.results(list(map(_fitted, self.example.arrays, shapes)), fresh=True) is None:
                return False
        return not refusal(self._subject, case)

    @cached_property
    def _traces_example(self) -> bool:
        return self._traces(self.example)

    def _traces(self, case: Case) -> bool:
        """Tracing a reference that is written in JAX is far quicker than running it."""
        assert self._reference is not None
        function = taking_keys(partial(self._reference, **own_copy(case.attrs)), case.args)
        try:
            with self._subject.scope(case), warnings.catch_warnings(action="ignore"):
                jax.eval_shape(
                    lambda *xs: function(*trees.with_tensors(case.args, xs)), *case.arrays
                )
        except Exception:
            return False
        return True

    @cached_property
    def _on_example(self) -> Callable[[Sequence[Any]], Any]:
        return self._bound(self.example)

    def _bound(self, case: Case) -> Callable[[Sequence[Any]], Any]:
        return UserReference(self._reference or self._subject.construct(case)).bind(
            case if self._reference else Case(case.target, case.args, {})
        )

    def results(self, arrays: Sequence[Array], fresh: bool = False) -> list[Array] | None:
        """Return the reference's outputs, or None if it raises. `fresh` allows other shapes."""
        case = self.example.with_arrays(map(widen, arrays))
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                result = (self._bound(case) if fresh else self._on_example)(case.args)
                return [np.asarray(each) for each in jax.tree.leaves(result)]
        except Exception:
            return None

    def takes_values(self, arrays: Sequence[Array]) -> bool:
        outputs = self.results(arrays)
        return outputs is not None and not any(
            np.isnan(x).any() for x in outputs if is_inexact(x.dtype)
        )


def _fitted(values: Array, shape: tuple[int, ...]) -> Array:
    """Repeat values to fill a shape. A square matrix becomes the identity, which is regular."""
    if not values.size:
        return np.zeros(shape, values.dtype)
    if values.ndim < 2 or values.shape[-1] != values.shape[-2] or shape[-1] != shape[-2]:
        return np.resize(values, shape)
    return np.broadcast_to(np.eye(shape[-1]), shape).astype(values.dtype)
