"""A built-in primitive as a target."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops import ops
from fuzzops.core import trees
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import FLOAT32, FLOAT64, INT64, Array, DType, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Model, Target, calling_reference
from fuzzops.oracle.precision import precision_of
from fuzzops.reference import REFERENCES
from fuzzops.strategies.ops import OPERATORS, space_of
from fuzzops.strategies.shape_string import axis_names


class PrimitiveTarget(Target):
    built_in = validates = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.space = space_of(name)
        self._reference = REFERENCES[name]
        self.left_open = self._reference.optional_gradients

    def construct(self, case: Case) -> Any:
        return getattr(ops, self.name)(**case.attrs)

    def function(self, case: Case) -> Callable[..., Any]:
        function = super().function(case)
        return lambda *arrays: _as_arrays(function(*arrays))

    def ship(self, case: Case) -> Callable[..., Any]:
        return self.function(case)  # A primitive jits itself.

    def infer(self, case: Case) -> list[Tensor]:
        structs = (jax.ShapeDtypeStruct(each.shape, each.dtype) for each in case.arrays)
        inferred = self.construct(case).infer(*trees.with_tensors(case.args, structs))
        return [Tensor(each.shape, each.dtype) for each in jax.tree.leaves(inferred)]

    def traceable(self, case: Case) -> bool:
        return not self._reference.unknown_length

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return [(-1,), *shapes[1:]] if self._reference.unknown_length else shapes

    def is_wide(self, case: Case) -> bool:
        if super().is_wide(case):
            return True
        converted = [each.dtype for each in trees.tensors(self._converted(case))]
        return any(dtype.itemsize == 8 for dtype in (*converted, *self._dtypes(case)))

    def _converted(self, case: Case) -> tuple[Any, ...]:
        convert = self._reference.convert
        if convert is None:
            return case.args
        with calling_reference(case), np.errstate(all="ignore"):
            return tuple(map(np.asarray, convert(*case.args)))

    def _dtypes(self, case: Case) -> list[DType]:
        args = self._converted(case)
        if self._reference.dtypes is None:
            return [trees.tensors(args)[0].dtype]
        with calling_reference(case):
            stated = self._reference.dtypes(*args, **case.attrs)
        return [np.dtype(each) for each in (stated if isinstance(stated, tuple) else [stated])]

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        dtypes = self._dtypes(case)
        return dtypes * len(observed) if len(dtypes) == 1 else dtypes

    def model(self, case: Case) -> Model:
        reference, converted, outputs = self._reference, self._converted(case), self._dtypes(case)
        floats = tuple(at for at, each in enumerate(case.arrays) if is_float(each.dtype))
        wide = FLOAT64 in (*outputs, *(each.dtype for each in trees.tensors(converted)))
        working = FLOAT64 if wide else FLOAT32
        attrs = case.attrs | ({"working": working} if reference.takes_precision else {})

        def arguments(arrays: Sequence[Array]) -> tuple[Any, ...]:
            args: tuple[Any, ...] = trees.with_tensors(case.args, arrays)
            if reference.convert is None:
                return args
            # Conversion only ever widens a float tensor, so it changes the other members alone.
            return tuple(
                given
                if trees.is_tensor(given) and is_float(given.dtype)
                else cast.astype(FLOAT64)
                if is_float(cast.dtype)
                else cast
                for given, cast in zip(args, converted)
            )

        returns_tuple: list[bool] = []

        def forward(arrays: Sequence[Array]) -> list[Array]:
            with calling_reference(case):
                result = reference.forward(*arguments(arrays), **attrs)
            returns_tuple[:] = [isinstance(result, tuple)]
            return [np.asanyarray(each) for each in (result if returns_tuple[0] else [result])]

        def vjp(arrays: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
            assert reference.vjp is not None
            if not returns_tuple:
                forward(arrays)
            cotangent = tuple(cotangents) if returns_tuple[0] else cotangents[0]
            with calling_reference(case):
                gradients = reference.vjp(cotangent, *arguments(arrays), **attrs)
            found = (
                _at(gradients, path)
                for path, leaf in trees.walk(case.args)
                if trees.is_tensor(leaf)
            )
            return [None if each is None else np.asanyarray(each) for each in found]

        differentiated = reference.vjp is not None and any(map(is_float, outputs))
        return Model(
            forward,
            vjp,
            floats if differentiated else (),
            precision_of(working),
            exact=reference.exact,
            elementwise=reference.elementwise,
            authoritative=True,
        )

    def layout(self, case: Case) -> Layout:
        inputs = [each.partition(":") for each in OPERATORS[self.name].inputs.split(",")]
        layout = Layout([], [])
        for (position, *rest), leaf in trees.walk(case.args):
            if trees.is_tensor(leaf):
                name, _, axes = (
                    inputs[int(position)] if int(position) < len(inputs) else ("extra", "", "")
                )
                layout.tensors.append(".".join([name.strip(), *map(str, rest)]))
                layout.axes.append(axis_names(tuple(axes.split()), leaf.ndim))
        return layout

    def source(self) -> Source:
        return Source("fuzzops.ops", attribute=self.name, constructed=True)

    def admit(self, case: Case) -> Case | None:
        if not all(each.size for each in case.arrays):
            return None
        try:
            self.construct(case)
            with np.errstate(all="ignore"):
                self.model(case).forward(
                    [x.astype(FLOAT64) if is_float(x.dtype) else x for x in case.arrays]
                )
        except (SetupError, TypeError, ValueError):
            return None
        return case

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return simpler_calls(case)


def simpler_calls(case: Case) -> Iterator[Case]:
    """With one attribute left out, or one constant made plainer."""
    for name, value in case.attrs.items():
        others = {key: each for key, each in case.attrs.items() if key != name}
        yield replace(case, attrs=others)
        for simpler in simpler_values(value):
            yield replace(case, attrs={**case.attrs, name: simpler})
    for at, value in enumerate(case.args):
        for simpler in simpler_values(value):
            yield replace(case, args=(*case.args[:at], simpler, *case.args[at + 1 :]))


def _as_arrays(result: Any) -> Any:
    """A result made of Python ints counts as one vector."""
    constant = isinstance(result, tuple) and all(isinstance(each, int) for each in result)
    return np.array(result, INT64) if constant else result


def _at(tree: Any, path: trees.Path) -> Any:
    for key in path:
        tree = tree[key] if tree is not None and int(key) < len(tree) else None
    return tree


def simpler_values(value: Any) -> Iterator[Any]:
    """Values of the same Python type, so that no rule of kind is broken."""
    if isinstance(value, np.integer | np.floating):
        yield value.item()
    elif type(value) is int:
        yield from (each for each in (0, 1, -1, 2) if abs(each) < abs(value))
    elif isinstance(value, tuple | list):
        if len(value) > 1:
            yield value[:1]
            yield value[1:]
        for at, element in enumerate(value):
            for simpler in simpler_values(element):
                yield type(value)([*value[:at], simpler, *value[at + 1 :]])
