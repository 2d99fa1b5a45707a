"""The calls of a user's kernel: drawn from its declaration, or from the user's own strategy."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from hypothesis import strategies as st

from fuzzops.core import trees
from fuzzops.core.case import Call, Case, Rejection
from fuzzops.core.dtypes import DType, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.trees import Tensor
from fuzzops.strategies import declared_shapes
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.declaration import Argument, Declaration
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.near import is_near, near
from fuzzops.strategies.sampling import draw_as_given
from fuzzops.strategies.shape_string import is_batch
from fuzzops.strategies.sizes import Draw, drawn_by, pick
from fuzzops.strategies.sizing import Aim, Aimed, Sizing, Styled, size_attributes
from fuzzops.strategies.values import Recipe

_TOGETHER = 2**12  # the most that the largest sizes of one round may multiply to

MOST_ELEMENTS = 40_000_000
"""The limit on the elements of one call. Judging takes over 100 bytes for each."""

ReadCall = Callable[[Any], Call]
"""Makes a Call with NumPy arrays of one that a user wrote."""


def check_size(name: str, tensors: Sequence[Any]) -> None:
    if (count := sum(each.size for each in tensors)) > MOST_ELEMENTS:
        largest = max(tensors, key=lambda each: each.size).shape
        raise SetupError(
            f"a call of {name} would have {count:,} elements, with a tensor of shape {largest}, "
            f"and the limit is {MOST_ELEMENTS:,}; list smaller sizes"
        )


def _largest(dimension: str) -> str:
    return f"the largest {dimension}"


def _in_dtype(argument: Argument, dtype: DType) -> str:
    return f"{argument.label} in {dtype}"


class UserStrategy(CaseStrategy):
    """Draws whole calls from the user's strategy. All that is known is that they are legal."""

    def __init__(
        self, name: str, owner: Any, calls: Any, invalid: Sequence[Any], read: ReadCall
    ) -> None:
        self._read = read
        self.name = name
        self.owner = owner
        self.dtypes: Sequence[DType] = ()
        self._calls = calls
        self._invalid = [self._rule(number, each) for number, each in enumerate(invalid)]

    def case(self, call: Any, raises: Rejection | None = None) -> Case:
        call = self._read(call)
        return Case(self.name, call.args, call.attrs, raises, owner=self.owner)

    def example(self, call: Any) -> Case:
        """Convert a call from the Kernel's `examples` to a case."""
        return self.case(call)

    def _rule(self, number: int, stated: Any) -> tuple[str, st.SearchStrategy[Case]]:
        match stated:
            case (calls, type() as error) if issubclass(error, Exception):
                rejection = Rejection(error.__name__, "call", f"invalid[{number}]")
                strategy = calls if isinstance(calls, st.SearchStrategy) else st.just(calls)
                strategy = drawn_by(draw_as_given, strategy, strategy)
                return rejection.rule, strategy.map(lambda call: self.case(call, rejection))
        raise SetupError(f"invalid[{number}] must be a pair of a call and an exception class")

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        return drawn_by(draw_as_given, self._calls, self).map(self.case)

    def domains(self, case: Case) -> Sequence[Domain]:
        return [EVERYTHING] * len(case.arrays)

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return dict(self._invalid)


class DeclaredStrategy(UserStrategy):
    """Draws calls from a Kernel's declaration: its shape string, dtypes, dims and attrs."""

    general_sizing: Callable[[Draw], Sizing] = Styled

    def __init__(
        self,
        name: str,
        owner: Any,
        declaration: Declaration,
        invalid: Sequence[Any],
        read: ReadCall,
    ) -> None:
        super().__init__(name, owner, None, invalid, read)
        self.models: Sequence[Case] = ()
        """Real calls, near whose values some cases are drawn."""

        self.declaration = declaration
        own = [each.dtypes for each in declaration.arguments]
        # With no shared dtype, that of the first float argument stands for the call.
        self._leader = (
            None
            if None in own
            else next((at for at, x in enumerate(own) if x and is_float(x[0])), 0)
        )
        self.dtypes = declaration.dtypes if self._leader is None else own[self._leader] or ()

    def example(self, call: Any) -> Case:
        call, declaration = self._read(call), self.declaration
        if len(call.args) == len(declaration.template):
            pairs = zip(call.args, declaration.template)
            call = Call(
                *(np.asarray(x) if trees.is_tensor(blank) else x for x, blank in pairs),
                **call.attrs,
            )
        case = self.case(call)
        if declaration.sizes(case.arrays) is None:
            shapes = [each.shape for each in case.arrays]
            raise SetupError(f"an example of shapes {shapes} does not match {declaration.shapes!r}")
        check_size(self.name, case.arrays)
        legal = [each.dtypes or declaration.dtypes for each in declaration.arguments]
        return case.with_arrays(
            x if x.dtype in among else x.astype(among[0]) for x, among in zip(case.arrays, legal)
        )

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        return drawn_by(self._signature, dtype)

    def signatures_at(self, dtype: DType | None, aim: Aim) -> st.SearchStrategy[Case]:
        return drawn_by(self._signature, dtype, (), aim)

    def open_dimensions(self) -> Sequence[str]:
        dims, arguments = self.declaration.dims, self.declaration.arguments
        named = [x for x in self.declaration.dimensions if x not in dims or dims[x].may_be_many]
        return [*named, *dict.fromkeys(x for each in arguments for x in each.term if is_batch(x))]

    def dimension_sizes(self, signature: Case) -> dict[str, int]:
        sizes = self.declaration.sizes(signature.arrays) or {}
        return {name: x if isinstance(x, int) else math.prod(x) for name, x in sizes.items()}

    def _rounds_of_largest(self) -> list[list[str]]:
        """Group the dimensions with a largest size. All at once may not fit into memory."""
        rounds, room = list[list[str]](), 0
        for name, choices in self.declaration.dims.items():
            if choices.has_a_largest:
                size = _TOGETHER if choices.depends_on else max(choices.largest({}, 1), 1)
                if size > room:
                    rounds, room = [*rounds, []], _TOGETHER
                rounds[-1].append(_largest(name))
                room //= size
        return rounds

    def listed_inputs(self) -> Sequence[Sequence[str]]:
        declaration = self.declaration
        dtypes = [
            [_in_dtype(each, dtype) for dtype in each.dtypes]
            for at, each in enumerate(declaration.arguments)
            if each.dtypes and len(each.dtypes) > 1 and at != self._leader
        ]
        rounds = zip_longest(self._rounds_of_largest(), zip_longest(*dtypes), fillvalue=())
        return [[*sizes, *filter(None, others)] for sizes, others in rounds]

    def signatures_with(
        self, dtype: DType | None, inputs: Sequence[str]
    ) -> st.SearchStrategy[Case]:
        return drawn_by(self._signature, dtype, tuple(inputs))

    def _signature(
        self, draw: Draw, dtype: DType | None, inputs: Sequence[str] = (), aim: Aim | None = None
    ) -> Case:
        declaration = self.declaration
        shared = pick(draw, self.dtypes) if dtype is None else dtype

        def dtype_of(at: int, argument: Argument) -> DType:
            if not argument.dtypes or at == self._leader:
                return shared
            wanted = [each for each in argument.dtypes if _in_dtype(argument, each) in inputs]
            return pick(draw, wanted or argument.dtypes)

        # Attributes that depend on nothing come first, so that sizes can be aimed at them.
        attrs = {
            name: x.draw(draw, {}) for name, x in declaration.attrs.items() if not x.depends_on
        }
        has_marks = aim is not None and (any(aim.sizes.values()) or size_attributes(attrs))
        sizing = Aimed(aim, attrs) if aim and has_marks else self.general_sizing(draw)
        largest = [name for name in declaration.dims if _largest(name) in inputs]
        shapes = declared_shapes.shapes(draw, declaration, sizing, largest)
        tensors = [
            Tensor(shape, dtype_of(at, each))
            for at, (each, shape) in enumerate(zip(declaration.arguments, shapes))
        ]
        check_size(self.name, tensors)
        args = trees.with_tensors(declaration.template, tensors)
        names = declaration.names(args, declaration.sizes(tensors) or {})
        for name, choices in declaration.attrs.items():
            names[name] = choices.draw(draw, names) if choices.depends_on else attrs[name]
        return Case(
            self.name, args, {name: names[name] for name in declaration.attrs}, owner=self.owner
        )

    def domains(self, case: Case) -> Sequence[Domain]:
        domains = self.declaration.domains(case.arrays, case.attrs)
        return [domain or MODERATE for domain in domains]

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        case = super().fill(signature, recipe)
        if not self.models or not is_near(recipe):
            return case
        arrays = near(self.models, case.arrays, self.domains(case), recipe.seed)
        return self._holding(signature, arrays, recipe)
