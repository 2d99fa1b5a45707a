"""The calls of a user's Kernel: drawn by the user's own strategy, or from a shape string."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from cachetools import LRUCache

from fuzzops.core import trees
from fuzzops.core.case import Case, Layout
from fuzzops.core.errors import SetupError
from fuzzops.engine.space import CaseSpace
from fuzzops.kernel.stored_objects import Reviver
from fuzzops.strategies import shape_string
from fuzzops.strategies.declared import DeclaredStrategy, UserStrategy
from fuzzops.strategies.domain import dimensions_in, is_structured
from fuzzops.strategies.expressions import names_in, value_of
from fuzzops.strategies.parameters import Parameters
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.structures import has_structure, is_legal

_REFUSALS_KEPT = 64


def tensor_paths(case: Case) -> list[trees.Path]:
    return [path for path, leaf in trees.walk(case.args) if trees.is_tensor(leaf)]


class KernelSpace(CaseSpace):
    """The calls of a Kernel with `calls=`. Only that strategy knows which calls are legal.

    So Hypothesis shrinks them, in place of the engine's shrinker.
    """

    resizable = False
    strategy: UserStrategy

    def __init__(self, strategy: UserStrategy, parameters: Parameters) -> None:
        self.name, self.strategy, self.parameters = strategy.name, strategy, parameters

    def restored(self, case: Case) -> Case:
        known = [*self.examples, sample(self.strategy.signatures(None))]
        args, attrs = Reviver([(x.args, x.attrs) for x in known]).revived((case.args, case.attrs))
        return replace(case, target=self.name, args=args, attrs=attrs)

    def declares(self, case: Case) -> bool:
        try:
            if self.parameters.signature is not None:
                self.parameters.signature.bind(*case.args, **case.attrs)
        except TypeError:
            return False
        return True

    def written(self, call: Any) -> Case:
        return self.strategy.example(call)

    def layout(self, case: Case) -> Layout:
        names = [self.parameters.label(path) for path in tensor_paths(case)]
        return Layout(names, [(None,) * each.ndim for each in case.arrays])


class DeclaredSpace(KernelSpace):
    """The calls of a Kernel that a shape string describes."""

    resizable = knows_related_sizes = True

    def __init__(self, strategy: DeclaredStrategy, parameters: Parameters) -> None:
        super().__init__(strategy, parameters)
        self.declared, self.declaration = strategy, strategy.declaration
        self.refuses: Callable[[Case], str] | None = None
        """If the shapes are only inferred: the error with which the kernel refuses a signature."""

        self._refusals = LRUCache[str, str](_REFUSALS_KEPT)
        domains = (each.domain for each in self.declaration.arguments)
        self._is_constrained = any(is_structured(x) or dimensions_in(x) for x in domains)

    def refusal(self, case: Case) -> str:
        shapes = [each.shape for each in case.arrays]
        if self.refuses and all(shapes != [x.shape for x in each.arrays] for each in self.examples):
            if case.signature not in self._refusals:
                self._refusals[case.signature] = self.refuses(case)
            if refused := self._refusals[case.signature]:
                return refused
        if self._is_constrained and self.declaration.sizes(case.arrays) is not None:
            domains = self.declaration.domains(case.arrays, case.attrs)
            for argument, x, domain in zip(self.declaration.arguments, case.arrays, domains):
                if x.size and (domain is None or not has_structure(x, domain)):
                    return (
                        f"{argument.label} of {x.dtype}{list(x.shape)} is not in {argument.domain}"
                    )
        return ""

    def layout(self, case: Case) -> Layout:
        layout, arguments = super().layout(case), self.declaration.arguments
        if len(arguments) != len(case.arrays):
            return layout
        axes = [
            shape_string.axis_names(each.term, x.ndim) for each, x in zip(arguments, case.arrays)
        ]
        return Layout(layout.tensors, axes)

    def _own_name(self, axis: str) -> str | None:
        """Return the dimension that is resized through the axes of this name, if any is.

        A dimension that stands only in expressions, as in `2*d`, is resized through the first.
        """
        tokens = [token.lstrip("#") for each in self.declaration.arguments for token in each.term]
        if axis not in tokens or not shape_string.is_expression(axis):
            return axis
        hidden = [name for name in names_in(axis) or () if name not in tokens]
        firsts = (x for x in hidden if axis == next(y for y in tokens if x in (names_in(y) or ())))
        return next(firsts, None)

    def legal_sizes(self, case: Case, dimension: str) -> Sequence[int] | None:
        sizes: dict[str, Any] = self.declaration.sizes(case.arrays) or {}
        if (name := self._own_name(dimension)) is None:
            return [value_of(dimension, sizes)]
        choices = self.declaration.dims.get(name)
        listed = None if choices is None else sorted(choices.listed(sizes))
        expressions = [each for each in self._expressions if name in (names_in(each) or ())]
        if not expressions:
            return listed
        tried = [sizes | {name: x} for x in listed or range(1, sizes[name] + 1) if x <= sizes[name]]
        legal = [x for x in tried if all(value_of(each, x) > 0 for each in expressions)]
        return sorted({value_of(dimension, each) for each in legal or [sizes]})

    @property
    def _expressions(self) -> list[str]:
        tokens = (token for each in self.declaration.arguments for token in each.term)
        return list(dict.fromkeys(filter(shape_string.is_expression, tokens)))

    def dependent_sizes(self, case: Case, sizes: dict[str, int]) -> dict[str, int]:
        current: dict[str, Any] = dict(self.declaration.sizes(case.arrays) or {})
        changed = {}
        for axis, size in sizes.items():
            if (name := self._own_name(axis)) is not None:
                solved = [size] if name == axis else shape_string.roots(axis, size, name, current)
                changed[name] = next(iter(solved), current.get(name, size))
        current |= changed
        for name, choices in self.declaration.dims.items():
            if choices.depends_on and not choices.allows(current[name], current):
                options = sorted(choices.listed(current))
                below = [each for each in options if each <= current[name]]
                current[name] = changed[name] = (
                    options[0] if name in changed or not below else below[-1]
                )
        return changed | {each: max(value_of(each, current), 0) for each in self._expressions}

    def declares(self, case: Case) -> bool:
        if any(case.signature == each.signature for each in self.examples):
            return True
        declaration = self.declaration
        same_call = tensor_paths(case) == declaration.paths and {*case.attrs} == {
            *declaration.attrs
        }
        if not same_call or self.admit(case) is None:
            return False
        pairs = zip(case.arrays, self.strategy.domains(case))
        return all(is_legal(x, domain) for x, domain in pairs)

    def admit(self, case: Case) -> Case | None:
        declaration = self.declaration
        sizes = declaration.sizes(case.arrays)
        if sizes is None or not declaration.lists(sizes):
            return None
        if any(
            x.dtype not in (each.dtypes or declaration.dtypes)
            for each, x in zip(declaration.arguments, case.arrays)
        ):
            return None
        names, attrs = declaration.names(case.args, sizes), dict(case.attrs)
        try:
            for name, choices in declaration.attrs.items():
                if name in attrs and choices.depends_on and not choices.allows(attrs[name], names):
                    attrs[name] = _nearest(attrs[name], choices.listed(names))
                names[name] = attrs.get(name)
        except SetupError:
            return None
        return replace(case, attrs=attrs)

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        declaration = self.declaration
        names = declaration.names(case.args, declaration.sizes(case.arrays) or {}) | case.attrs
        for name, choices in declaration.attrs.items():
            first = choices.listed(names)[0]
            if name in case.attrs and repr(first) != repr(case.attrs[name]):
                yield replace(case, attrs={**case.attrs, name: first})


def _nearest(value: Any, options: Sequence[Any]) -> Any:
    if all(isinstance(each, int) for each in (value, *options[:8])):
        return min(options, key=lambda each: abs(each - value))
    return options[0]
