"""The calls of a user's kernel: drawn from its declaration, or from the user's own strategy."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from fuzzops.core import trees
from fuzzops.core.case import Call, Case, Rejection
from fuzzops.core.dtypes import DType, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.trees import Tensor
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.declaration import Argument, Declaration
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.expressions import names_in, value_of
from fuzzops.strategies.near import is_near, near
from fuzzops.strategies.shape_string import is_batch, is_expression, roots
from fuzzops.strategies.sizes import Draw, drawn_by, large_size, one_in, pick, shuffled, size
from fuzzops.strategies.values import Recipe

# Elements per argument. Blocks are up to 128 wide, and two axes should both reach past one.
_BUDGETS = (4200,) * 4 + (20_000,) * 5 + (70_000,) * 2
# Most faults need sizes past a block, or one long axis, or two sizes that can be mixed up.
_STYLES = ("mixed",) * 3 + ("large",) * 3 + ("thin",) * 3 + ("long", "equal") * 2 + ("tiny",)
_THIN = (40, 70, 140, 300, 600)
_WORK = 2**21  # limit on the product of all dimensions

MOST_ELEMENTS = 40_000_000
"""The limit on the elements of one call. Judging takes over 100 bytes for each."""

ReadCall = Callable[[Any], Call]
"""Makes a Call with NumPy arrays of one that a user wrote."""


def _free_size(draw: Draw, style: str, most: int, earlier: Sequence[int]) -> int:
    if style == "large":
        return large_size(draw, min(most, 300 if earlier else pick(draw, (300, 300, 600))))
    if style == "thin":
        few = pick(draw, [x for x in (2, 3, 5, 1, 4, 6) if x not in earlier][:4] or [2])
        return min(few, most) if earlier else large_size(draw, min(most, pick(draw, _THIN)))
    if style == "tiny":
        return min(most, pick(draw, (1, 2, 3)))
    if style == "long":
        return size(draw, min(most, 7)) if earlier else large_size(draw, min(most, 5000))
    if style == "equal":
        return earlier[0] if earlier and earlier[0] <= most else 1 + size(draw, min(most - 1, 33))
    chosen = size(draw, most)
    return size(draw, most) if chosen in earlier else chosen


def _factors(expression: str) -> list[str]:
    """Return tokens whose product is about as large as an expression, for the element budget."""
    names = names_in(expression) or ()
    return [*names, str(max(value_of(expression, dict.fromkeys(names, 1)), 1))]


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
                return rejection.rule, strategy.map(lambda call: self.case(call, rejection))
        raise SetupError(f"invalid[{number}] must be a pair of a call and an exception class")

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        strategy: st.SearchStrategy[Case] = self._calls.map(self.case)
        return strategy

    def domains(self, case: Case) -> Sequence[Domain]:
        return [EVERYTHING] * len(case.arrays)

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return dict(self._invalid)


class DeclaredStrategy(UserStrategy):
    """Draws calls from a Kernel's declaration: its shape string, dtypes, dims and attrs."""

    free_size = staticmethod(_free_size)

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

    def listed_inputs(self) -> Sequence[Sequence[str]]:
        """List one largest dimension per round, since all at once may not fit into memory."""
        declaration = self.declaration
        sizes = [_largest(name) for name, x in declaration.dims.items() if x.has_a_largest]
        dtypes = [
            [_in_dtype(each, dtype) for dtype in each.dtypes]
            for at, each in enumerate(declaration.arguments)
            if each.dtypes and len(each.dtypes) > 1 and at != self._leader
        ]
        return [list(filter(None, each)) for each in zip_longest(sizes, *dtypes)]

    def signatures_with(
        self, dtype: DType | None, inputs: Sequence[str]
    ) -> st.SearchStrategy[Case]:
        return drawn_by(self._signature, dtype, tuple(inputs))

    def _signature(self, draw: Draw, dtype: DType | None, inputs: Sequence[str] = ()) -> Case:
        declaration = self.declaration
        shared = pick(draw, self.dtypes) if dtype is None else dtype

        def dtype_of(at: int, argument: Argument) -> DType:
            if not argument.dtypes or at == self._leader:
                return shared
            wanted = [each for each in argument.dtypes if _in_dtype(argument, each) in inputs]
            return pick(draw, wanted or argument.dtypes)

        shapes = self._shapes(draw, inputs)
        tensors = [
            Tensor(shape, dtype_of(at, each))
            for at, (each, shape) in enumerate(zip(declaration.arguments, shapes))
        ]
        check_size(self.name, tensors)
        args = trees.with_tensors(declaration.template, tensors)
        names = declaration.names(args, declaration.sizes(tensors) or {})
        attrs = {}
        for name, choices in declaration.attrs.items():
            attrs[name] = names[name] = choices.draw(draw, names)
        return Case(self.name, args, attrs, owner=self.owner)

    def _shapes(self, draw: Draw, inputs: Sequence[str]) -> list[tuple[int, ...]]:
        ranks: dict[str, int] = {}
        terms: list[list[str]] = []
        for at, argument in enumerate(self.declaration.arguments):
            terms.append([])
            for axis, token in enumerate(argument.term):
                if is_batch(token):
                    if token not in ranks:
                        alone = len(argument.term) == 1
                        ranks[token] = pick(
                            draw, (0, 1, 1, 1, 2, 2, 3, 5) if alone else (0, 0, 1, 1, 1, 2, 3)
                        )
                    terms[-1] += [f"{token} {index}" for index in range(ranks[token])]
                elif (
                    token.startswith("#") and one_in(draw, 3) and _largest(token[1:]) not in inputs
                ):
                    terms[-1].append("1")
                else:
                    terms[-1].append(f"_ {at} {axis}" if token == "_" else token.lstrip("#"))
        expressions = {
            x for each in self.declaration.arguments for x in each.term if is_expression(x)
        }
        factors = [
            [y for x in term for y in (_factors(x) if x in expressions else [x])] for term in terms
        ]
        sizes = self._sizes(draw, factors, inputs)
        for token in sorted(expressions):
            self._make_positive(token, sizes)
        sizes |= {token: value_of(token, sizes) for token in expressions}
        if any(sizes[token] < 0 for token in expressions):
            reject()
        return [tuple(sizes[token] for token in term) for term in terms]

    def _make_positive(self, token: str, sizes: dict[str, int]) -> None:
        """Raise a free size until the expression is not empty, as `k//32` is for a small k."""
        needed = {name for each in self.declaration.dims.values() for name in each.depends_on}
        for name in (
            x for x in names_in(token) or () if x not in (*self.declaration.dims, *needed)
        ):
            if value_of(token, sizes) < 1 and (ones := roots(token, 1, name, dict(sizes))):
                grows = value_of(token, sizes | {name: ones[-1] + 1}) > 1
                sizes[name] = ones[0] + (sizes[name] - 1) * grows

    def _sizes(self, draw: Draw, terms: list[list[str]], inputs: Sequence[str]) -> dict[str, int]:
        dims = self.declaration.dims
        tokens = list(
            dict.fromkeys(
                [*(token for term in terms for token in term), *self.declaration.dimensions]
            )
        )
        sizes = {token: int(token) for token in tokens if token.isdigit()}
        style = pick(draw, _STYLES)
        budget = _BUDGETS[-1] if style in ("large", "long") else pick(draw, _BUDGETS)
        free: list[int] = []

        def reserved(token: str) -> int:
            """Return the room kept for an undrawn size, so all large ones pass a small block."""
            return 20 if style == "large" and not is_batch(token.split()[0]) else 2

        def draw_free(token: str, most: int) -> None:
            for group, limit in [
                *((term, budget) for term in terms if token in term),
                (tokens, _WORK),
            ]:
                others = math.prod(sizes.get(x) or reserved(x) for x in group if x != token)
                room = limit // max(others, 1)
                most = min(most, math.isqrt(room) if group.count(token) > 1 else room)
            # However large the stated sizes are, one free size must be able to pass a block.
            sizes[token] = self.free_size(draw, style, max(most, 3 if free else 40), free)
            free.append(sizes[token])

        for name, choices in dims.items():
            for needed in choices.depends_on:
                if needed not in sizes:
                    draw_free(needed, 65)  # Kept small, since it is likely to be multiplied.
            chosen = choices.draw(draw, sizes, late=style == "large")
            if _largest(name) in inputs:
                chosen = choices.largest(sizes, chosen)
            if isinstance(chosen, bool) or not isinstance(chosen, Integral) or int(chosen) < 0:
                raise SetupError(f"{choices.what} must hold sizes, got {chosen!r}")
            sizes[name] = int(chosen)
        rest = shuffled(draw, [each for each in tokens if each not in sizes])
        if not one_in(draw, 4):
            # Draw named axes first: the first gets the most room, and kernels mostly tile those.
            rest.sort(key=lambda token: is_batch(token.split()[0]))
        for token in rest:
            draw_free(token, _WORK)
        return sizes

    def domains(self, case: Case) -> Sequence[Domain]:
        domains = self.declaration.domains(case.arrays, case.attrs)
        return [domain or MODERATE for domain in domains]

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        case = super().fill(signature, recipe)
        if not self.models or not is_near(recipe):
            return case
        arrays = near(self.models, case.arrays, self.domains(case), recipe.seed)
        return self._holding(signature, arrays, recipe.seed)
