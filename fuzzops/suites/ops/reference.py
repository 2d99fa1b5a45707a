"""A built-in operator's NumPy reference, in the form that the oracle takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, DType, is_float
from fuzzops.core.precision import precision_of
from fuzzops.oracle.reference import BoundReference, Reference, calling_reference
from fuzzops.reference import OperatorReference, long_double


class PrimitiveReference(Reference):
    """Adapts an `OperatorReference` to the `Reference` interface."""

    def __init__(self, reference: OperatorReference) -> None:
        self._reference = reference
        self.left_open = reference.optional_gradients
        self.unknown_length = reference.unknown_length

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return [(-1,), *shapes[1:]] if self._reference.unknown_length else shapes

    def needs_x64(self, case: Case) -> bool:
        """Whether the operator's contract gives a converted operand or an output a 64-bit dtype."""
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

    def notices(self) -> Sequence[str]:
        return long_double.notices()

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        dtypes = self._dtypes(case)
        return dtypes * len(observed) if len(dtypes) == 1 else dtypes

    def bind(self, case: Case) -> BoundReference:
        reference, converted, outputs = self._reference, self._converted(case), self._dtypes(case)
        floats = tuple(at for at, each in enumerate(case.arrays) if is_float(each.dtype))
        wide = FLOAT64 in (*outputs, *(each.dtype for each in trees.tensors(converted)))
        working = FLOAT64 if wide else FLOAT32
        attrs = case.attrs | ({"working": working} if reference.takes_precision else {})

        def arguments(arrays: Sequence[Array]) -> tuple[Any, ...]:
            args: tuple[Any, ...] = trees.with_tensors(case.args, arrays)
            if reference.convert is None:
                return args
            # Conversion only ever widens a float tensor, so only other arguments are replaced.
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
        return BoundReference(
            forward,
            vjp,
            floats if differentiated else (),
            precision_of(working),
            promised=True,
            exact=reference.exact,
            elementwise=reference.elementwise,
            authoritative=True,
        )


def _at(tree: Any, path: trees.Path) -> Any:
    for key in path:
        tree = tree[key] if tree is not None and int(key) < len(tree) else None
    return tree
