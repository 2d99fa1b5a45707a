"""A user's kernel as a target."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import FLOAT32, Array, DType, finfo, is_float, parse_dtype
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Model, Target, calling_reference
from fuzzops.execution.x64 import switch_to
from fuzzops.kernel.locate import locate
from fuzzops.kernel.operators import is_operator, is_operator_class
from fuzzops.kernel.reference_call import UserReference, own_copy
from fuzzops.kernel.stored_objects import classes_in, revived
from fuzzops.kernel.structure import coarse_outputs
from fuzzops.oracle.perturbation import widened
from fuzzops.oracle.precision import TF32, Precision, precision_of
from fuzzops.strategies.declaration import Parameters
from fuzzops.strategies.declared import UserSpace
from fuzzops.strategies.sampling import sample


class Promises:
    """What a user states about a kernel's results."""

    def __init__(self, compute: Any, out_dtype: Any, nondiff: Iterable[Any], vjp: Any) -> None:
        self.precision: Precision | None = None
        if isinstance(compute, str) and compute in ("tf32", "tensorfloat32"):
            self.precision = TF32
        elif compute is not None:
            if not is_float(dtype := parse_dtype(compute)):
                raise SetupError(f"compute must be a float dtype or 'tf32', got {compute!r}")
            self.precision = precision_of(dtype)
        stated = out_dtype if isinstance(out_dtype, tuple | list) else [out_dtype]
        self.out_dtypes = [None if each is None else parse_dtype(each) for each in stated]
        self.nondiff = dict.fromkeys([nondiff] if isinstance(nondiff, str | int) else nondiff, True)
        self.vjp = vjp


class UserTarget(Target):
    reshapeable = False
    space: UserSpace

    def __init__(
        self, kernel: Any, space: UserSpace, parameters: Parameters, promises: Promises
    ) -> None:
        self.name = space.name
        self.space = space
        self.namespace: dict[str, Any] = {}
        """That in which the Kernel was made."""

        self._located: Source | None = None
        self._kernel = kernel
        self._parameters = parameters
        self._promises = promises
        self._reference = UserReference(kernel.reference)
        self._vjp = UserReference(promises.vjp)
        self._last_model: tuple[str, Model] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Another process has no use for the namespace, once the code has been located in it."""
        return vars(self) | {"namespace": {}, "_located": self.source(), "_last_model": None}

    def neighbours(self) -> dict[str, list[str]]:
        names = [x.name for x in self.namespace.values() if type(x) is type(self._kernel)]
        file = self.namespace.get("__file__")
        return {os.path.realpath(file): names} if file else {}

    def restored(self, case: Case) -> Case:
        known = [*self.examples, sample(self.space.signatures(None))]
        classes = {x.__name__: x for x in classes_in([(x.args, x.attrs) for x in known])}
        args, attrs = revived((case.args, case.attrs), classes)
        return replace(case, target=self.name, args=args, attrs=attrs)

    def declares(self, case: Case) -> bool:
        try:
            if self._parameters.signature is not None:
                self._parameters.signature.bind(*case.args, **case.attrs)
        except TypeError:
            return False
        return True

    def written(self, call: Any) -> Case:
        return self.space.example(call)

    def construct(self, case: Case) -> Callable[..., Any]:
        implementation: Callable[..., Any] = self._kernel.implementation
        if not is_operator_class(implementation):
            return functools.partial(implementation, **own_copy(case.attrs))
        constructed: Callable[..., Any] = implementation(**own_copy(case.attrs))
        return constructed

    def ship(self, case: Case) -> Callable[..., Any]:
        jitted = jax.jit(self.function(case))

        def run(*arrays: Array) -> Any:
            with self.scope(case):
                return jitted(*arrays)

        return run

    def scope(self, case: Case) -> AbstractContextManager[object]:
        switch_to(self.is_wide(case))
        return super().scope(case)

    def recover(self) -> bool:
        stopped = [each.stop_tracing() for each in (self._reference, self._vjp)]
        return any(stopped)

    def release(self) -> None:
        switch_to(False)
        if self._reference.uses_jax or self._vjp.uses_jax:
            jax.clear_caches()

    def infer(self, case: Case) -> list[Tensor]:
        implementation = self._kernel.implementation
        with self.scope(case):
            if is_operator_class(implementation):
                inferred = implementation(**case.attrs).infer(*case.args)
            elif is_operator(implementation):
                inferred = implementation.infer(*case.args, **case.attrs)
            else:
                inferred = jax.eval_shape(self.function(case), *case.arrays)
        return [Tensor(each.shape, each.dtype) for each in jax.tree.leaves(inferred)]

    def _paths(self, case: Case) -> list[trees.Path]:
        return [path for path, leaf in trees.walk(case.args) if trees.is_tensor(leaf)]

    def layout(self, case: Case) -> Layout:
        names = [self._parameters.label(path) for path in self._paths(case)]
        return Layout(names, [(None,) * each.ndim for each in case.arrays])

    def source(self) -> Source:
        constructed = is_operator_class(self._kernel.implementation)
        located = self._located or locate(self._kernel, self.namespace)
        return replace(located, constructed=constructed, home=self.home)

    def _natural_dtypes(self, case: Case) -> list[DType]:
        """The dtypes that a float output may have if none is stated."""
        return [each.dtype for each in case.arrays if is_float(each.dtype)]

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        stated, natural = self._promises.out_dtypes, self._natural_dtypes(case)
        if len(stated) not in (1, len(observed)):
            raise SetupError(
                f"out_dtype names {len(stated)} outputs, but the reference gives {len(observed)}"
            )
        usual = [
            natural[0] if is_float(x) and natural and x not in natural else x for x in observed
        ]
        return [x if y is None else y for x, y in zip(usual, stated * len(observed))]

    def _check_outputs(self, case: Case, outputs: Sequence[Array]) -> None:
        for output in outputs:
            if output.dtype.kind not in "biu" and not is_float(output.dtype):
                raise SetupError(
                    f"the reference of {self.name} must return real numbers, got {output.dtype}"
                )
        if not outputs:
            raise SetupError(f"the reference of {self.name} returned nothing")

    def _is_elementwise(self, case: Case, model: Model) -> bool:
        return False

    def _ordinary_point(self, case: Case) -> list[Array]:
        """Legal values of the case's signature, on which to try the reference out."""
        return widened(case.arrays)

    def model(self, case: Case) -> Model:
        if self._last_model is None or self._last_model[0] != case.signature:
            self._last_model = (case.signature, self._model(case))
        return self._last_model[1]

    def _model(self, case: Case) -> Model:
        promises, paths = self._promises, self._paths(case)
        self._parameters.check_keys("nondiff", promises.nondiff, paths)
        floats = [at for at, each in enumerate(case.arrays) if is_float(each.dtype)]
        varying = tuple(
            at for at in floats if not self._parameters.lookup(promises.nondiff, paths[at])
        )
        structures: list[Any] = []
        output_paths: list[tuple[Any, ...]] = []

        def forward(arrays: Sequence[Array]) -> list[Array]:
            with calling_reference(case):
                result = self._reference(trees.with_tensors(case.args, arrays), case.attrs)
                leaves, structure = jax.tree.flatten(result)
                outputs = [np.asanyarray(each) for each in leaves]
            if not structures:
                self._check_outputs(case, outputs)
                structures.append(structure)
                output_paths.extend(path for path, _ in jax.tree.leaves_with_path(result))
            return outputs

        def vjp(arrays: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
            if not structures:
                forward(arrays)
            args = (structures[0].unflatten(cotangents), *trees.with_tensors(case.args, arrays))
            with calling_reference(case):
                gradients = self._vjp(args, case.attrs)
            return self._by_tensor(case, gradients, varying)

        narrowest = max(
            (case.arrays[at].dtype for at in floats),
            key=lambda x: float(finfo(x).eps),
            default=FLOAT32,
        )
        precision = promises.precision or precision_of(narrowest)
        model = Model(
            forward, promises.vjp and vjp, varying, precision, output_paths=lambda: output_paths
        )
        return replace(
            model,
            elementwise=self._is_elementwise(case, model),
            coarse=coarse_outputs(model, self._ordinary_point(case)),
        )

    def _by_tensor(self, case: Case, gradients: Any, varying: Sequence[int]) -> list[Array | None]:
        """A rule's result, which mirrors the arguments, as one gradient for each tensor."""
        if len(case.args) == 1 and not (isinstance(gradients, tuple) and len(gradients) == 1):
            gradients = (gradients,)
        by_path, paths = dict(trees.walk(gradients)), self._paths(case)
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

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return iter(())
