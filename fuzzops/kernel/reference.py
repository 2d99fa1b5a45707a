"""A user's reference, with what the Kernel promises about its results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees
from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case
from fuzzops.core.dtypes import (
    FLOAT8,
    FLOAT32,
    Array,
    DType,
    is_float,
    is_inexact,
    is_integer,
    part_dtype,
)
from fuzzops.core.errors import SetupError
from fuzzops.core.precision import precision_of, unit_roundoff
from fuzzops.engine.filling import ordinary_values
from fuzzops.execution.subject import Subject
from fuzzops.execution.x64 import switch_to
from fuzzops.kernel.invariant import invariant_of
from fuzzops.kernel.promises import Promises
from fuzzops.kernel.reference_call import UserReference
from fuzzops.kernel.shadow_reference import own_formula
from fuzzops.kernel.space import DeclaredSpace, KernelSpace, tensor_paths
from fuzzops.kernel.structure import coarse_outputs, is_elementwise
from fuzzops.oracle.perturbation import widened
from fuzzops.oracle.reference import BoundReference, Reference, calling_reference
from fuzzops.strategies import shape_string
from fuzzops.strategies.structures import structure_of


def _working_dtypes(arrays: Sequence[Array]) -> list[DType]:
    """List the float dtypes in which a kernel may compute. It only stores in float8."""
    return [part_dtype(x.dtype) for x in arrays if is_inexact(x.dtype) and x.dtype not in FLOAT8]


class KernelReference(Reference):
    """The reference of a Kernel: the user's function, with the promised dtypes and precision."""

    fixed_parts = True

    def __init__(
        self,
        function: Callable[..., Any] | None,
        subject: Subject,
        space: KernelSpace,
        promises: Promises,
    ) -> None:
        """Without a `function`, the subject's own formula stands in."""
        self._subject, self.is_borrowed = subject, function is None
        self.name, self._parameters, self._promises = space.name, space.parameters, promises
        self._reference = UserReference(function or id)
        self._vjp = UserReference(promises.vjp)
        self.has_invariant = promises.ensures is not None
        self._refusing = bool(space.inferred)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cached_bind"}

    def recover(self) -> bool:
        stopped = [each.stop_tracing() for each in (self._reference, self._vjp)]
        return any(stopped)

    def release(self) -> None:
        switch_to(False)
        if self._reference.uses_jax or self._vjp.uses_jax:
            jax.clear_caches()

    def _natural_dtypes(self, case: Case) -> list[DType]:
        """Return the dtypes that a float output may have if `out_dtype` states none."""
        return _working_dtypes(case.arrays)

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        stated, natural = self._promises.out_dtypes, self._natural_dtypes(case)
        if len(stated) not in (1, len(observed)):
            raise SetupError(
                f"out_dtype names {len(stated)} outputs, but the reference gives {len(observed)}"
            )
        allowed = [*natural, *(x.dtype for x in case.arrays if x.dtype in FLOAT8)]
        usual = [
            natural[0] if is_float(x) and natural and x not in allowed else x for x in observed
        ]
        return [x if y is None else y for x, y in zip(usual, stated * len(observed))]

    def _check_outputs(self, case: Case, outputs: Sequence[Array]) -> None:
        for output in outputs:
            if output.dtype.kind != "b" and not (
                is_integer(output.dtype) or is_inexact(output.dtype)
            ):
                raise SetupError(
                    f"the reference of {self.name} must return numbers, got {output.dtype}"
                )
        if not outputs:
            raise SetupError(f"the reference of {self.name} returned nothing")

    def _is_elementwise(self, case: Case, bound: BoundReference) -> bool:
        return False

    def _tangent_spaces(self) -> dict[int, str]:
        return {}

    def _ordinary_point(self, case: Case) -> list[Array]:
        """Return legal inputs of the case's signature, on which to probe the reference."""
        return widened(case.arrays)

    def bind(self, case: Case) -> BoundReference:
        return self._cached_bind(case)

    @cached_property
    def _cached_bind(self) -> Callable[[Case], BoundReference]:
        return by_signature(self._bind, kept=1)

    def _bind(self, case: Case) -> BoundReference:
        promises, paths = self._promises, tensor_paths(case)
        self._parameters.check_keys("nondiff", promises.nondiff, paths)
        floats = [at for at, each in enumerate(case.arrays) if is_inexact(each.dtype)]
        varying = tuple(
            at for at in floats if not self._parameters.lookup(promises.nondiff, paths[at])
        )
        reference = (
            own_formula(self._subject, case) if self.is_borrowed else self._reference.bind(case)
        )
        rule = self._vjp.bind(case)
        structures: list[Any] = []
        output_paths: list[tuple[Any, ...]] = []
        output_names: list[str] = []

        def forward(arrays: Sequence[Array]) -> list[Array]:
            with calling_reference(case, self._refusing):
                result = reference(trees.with_tensors(case.args, arrays))
                leaves, structure = jax.tree.flatten(result)
                outputs = [np.asanyarray(each) for each in leaves]
            if not structures:
                self._check_outputs(case, outputs)
                structures.append(structure)
                output_paths.extend(path for path, _ in jax.tree.leaves_with_path(result))
                output_names.extend(f"output {trees.dotted(x)}" for x in output_paths if x)
            return outputs

        def vjp(arrays: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
            if not structures:
                forward(arrays)
            args = (structures[0].unflatten(cotangents), *trees.with_tensors(case.args, arrays))
            with calling_reference(case):
                gradients = rule(args)
            return self._by_tensor(case, gradients, varying)

        narrowest = max(_working_dtypes(case.arrays), key=unit_roundoff, default=FLOAT32)
        precision = promises.precision or precision_of(narrowest)
        bound = BoundReference(
            forward,
            promises.vjp and vjp,
            varying,
            precision,
            promised=promises.precision is not None,
            accuracy=promises.accuracy,
            output_paths=lambda: output_paths,
            output_names=output_names,
            tangent_spaces={at: x for at, x in self._tangent_spaces().items() if at in varying},
            invariant=promises.ensures and invariant_of(promises.ensures, self._subject, case),
        )
        return replace(
            bound,
            elementwise=not bound.tangent_spaces and self._is_elementwise(case, bound),
            coarse=coarse_outputs(bound, self._ordinary_point(case)),
        )

    def _by_tensor(self, case: Case, gradients: Any, varying: Sequence[int]) -> list[Array | None]:
        """Flatten a `vjp`'s result, which mirrors the arguments, to one gradient per tensor."""
        if len(case.args) == 1 and not (isinstance(gradients, tuple) and len(gradients) == 1):
            gradients = (gradients,)
        by_path, paths = dict(trees.walk(gradients)), tensor_paths(case)
        found: list[Array | None] = [None] * len(paths)
        for at in varying:
            gradient = by_path.get(paths[at])
            got, due = None if gradient is None else np.shape(gradient), case.arrays[at].shape
            if got != due:
                raise SetupError(
                    f"the vjp of {self.name} is wrong on {case.summary()}: the gradient of "
                    f"{self._parameters.label(paths[at])} must have shape {due}, got {got}"
                )
            found[at] = np.asanyarray(gradient)
        return found


class DeclaredReference(KernelReference):
    """The reference of a Kernel with a shape string, which says more about its calls."""

    def __init__(
        self,
        function: Callable[..., Any] | None,
        subject: Subject,
        space: DeclaredSpace,
        promises: Promises,
    ) -> None:
        super().__init__(function, subject, space, promises)
        self._strategy, self._declaration = space.strategy, space.declaration
        space.parameters.check_keys("nondiff", promises.nondiff, space.declaration.paths)

    def _natural_dtypes(self, case: Case) -> list[DType]:
        pairs = zip(self._declaration.arguments, case.arrays)
        shared = _working_dtypes([x for each, x in pairs if each.dtypes is None])
        return shared or super()._natural_dtypes(case)

    def _check_outputs(self, case: Case, outputs: Sequence[Array]) -> None:
        super()._check_outputs(case, outputs)
        terms, shapes = self._declaration.outputs, [each.shape for each in outputs]
        sizes = self._declaration.sizes(case.arrays) or {}
        sizes = {name: value for name, value in case.attrs.items() if type(value) is int} | sizes
        if terms is not None and shape_string.match(terms, shapes, sizes) is None:
            raise SetupError(
                f"the reference of {self.name} contradicts the shape string "
                f"{self._declaration.shapes!r} on {case.summary()}: "
                f"it returned shape {', '.join(map(str, shapes))}"
            )

    def _is_elementwise(self, case: Case, bound: BoundReference) -> bool:
        return is_elementwise(bound, case, self._strategy)

    def _tangent_spaces(self) -> dict[int, str]:
        structures = (structure_of(each.domain) for each in self._declaration.arguments)
        return {at: x.tangent_space for at, x in enumerate(structures) if x and x.tangent_space}

    def _ordinary_point(self, case: Case) -> list[Array]:
        return ordinary_values(self._strategy, case, seed=0)
