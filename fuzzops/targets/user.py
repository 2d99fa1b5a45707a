"""A user's kernel as a target."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops import trees
from fuzzops.case import Case, Layout
from fuzzops.dtypes import FLOAT32, Array, DType, finfo, is_float, parse_dtype
from fuzzops.errors import SetupError
from fuzzops.precision import TF32, Precision, precision_of
from fuzzops.source import Source
from fuzzops.strategies.declaration import Parameters
from fuzzops.strategies.declared import UserSpace
from fuzzops.targets.base import Model, Target, calling_reference
from fuzzops.targets.defined import is_operator, is_operator_class
from fuzzops.targets.locate import locate
from fuzzops.trees import Tensor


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
        self.home: dict[str, Any] = {}
        self._kernel = kernel
        self._parameters = parameters
        self._promises = promises
        self._last_model: tuple[str, Model] | None = None

    def written(self, call: Any) -> Case:
        return self.space.example(call)

    def construct(self, case: Case) -> Callable[..., Any]:
        implementation: Callable[..., Any] = self._kernel.implementation
        if not is_operator_class(implementation):
            return functools.partial(implementation, **case.attrs)
        constructed: Callable[..., Any] = implementation(**case.attrs)
        return constructed

    def ship(self, case: Case) -> Callable[..., Any]:
        jitted, wide = jax.jit(self.function(case)), self.is_wide(case)

        def run(*arrays: Array) -> Any:
            with self.scope(case):
                return jitted(*arrays)

        return run if wide else jitted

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
        return replace(locate(self._kernel, self.home), constructed=constructed)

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

    def model(self, case: Case) -> Model:
        if self._last_model is None or self._last_model[0] != case.signature:
            self._last_model = (case.signature, self._model(case))
        return self._last_model[1]

    def _model(self, case: Case) -> Model:
        reference, promises, paths = self._kernel.reference, self._promises, self._paths(case)
        self._parameters.check_keys("nondiff", promises.nondiff, paths)
        floats = [at for at, each in enumerate(case.arrays) if is_float(each.dtype)]
        varying = tuple(
            at for at in floats if not self._parameters.lookup(promises.nondiff, paths[at])
        )
        structures: list[Any] = []
        flat = all(map(trees.is_tensor, case.args))

        def arguments(arrays: Sequence[Array]) -> Any:
            # Copies, since `x -= x.max()` is a common way to write a reference.
            copies = [each.copy() for each in arrays]
            return copies if flat else trees.with_tensors(case.args, copies)

        def forward(arrays: Sequence[Array]) -> list[Array]:
            with calling_reference(case):
                leaves, structure = jax.tree.flatten(reference(*arguments(arrays), **case.attrs))
                outputs = [np.asanyarray(each) for each in leaves]
            if not structures:
                self._check_outputs(case, outputs)
                structures.append(structure)
            return outputs

        def vjp(arrays: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
            if not structures:
                forward(arrays)
            cotangent = structures[0].unflatten(None if x is None else x.copy() for x in cotangents)
            with calling_reference(case):
                gradients = promises.vjp(cotangent, *arguments(arrays), **case.attrs)
            return self._by_tensor(case, gradients, varying)

        narrowest = max(
            (case.arrays[at].dtype for at in floats),
            key=lambda x: float(finfo(x).eps),
            default=FLOAT32,
        )
        model = Model(
            forward, promises.vjp and vjp, varying, promises.precision or precision_of(narrowest)
        )
        return replace(model, elementwise=self._is_elementwise(case, model))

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
