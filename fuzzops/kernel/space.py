"""The calls of a user's Kernel: drawn by the user's own strategy, or from a shape string."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fuzzops.core import trees
from fuzzops.core.case import Case, Layout
from fuzzops.core.errors import SetupError
from fuzzops.engine.space import CaseSpace
from fuzzops.kernel.stored_objects import classes_in, revived
from fuzzops.strategies import shape_string
from fuzzops.strategies.declaration import Parameters
from fuzzops.strategies.declared import DeclaredStrategy, UserStrategy
from fuzzops.strategies.domain import span_of
from fuzzops.strategies.sampling import sample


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
        classes = {x.__name__: x for x in classes_in([(x.args, x.attrs) for x in known])}
        args, attrs = revived((case.args, case.attrs), classes)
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
        self.declaration = strategy.declaration

    def layout(self, case: Case) -> Layout:
        layout, arguments = super().layout(case), self.declaration.arguments
        if len(arguments) != len(case.arrays):
            return layout
        axes = [
            shape_string.axis_names(each.term, x.ndim) for each, x in zip(arguments, case.arrays)
        ]
        return Layout(layout.tensors, axes)

    def legal_sizes(self, case: Case, dimension: str) -> Sequence[int] | None:
        choices = self.declaration.dims.get(dimension)
        return (
            None
            if choices is None
            else sorted(choices.listed(self.declaration.sizes(case.arrays) or {}))
        )

    def dependent_sizes(self, case: Case, sizes: dict[str, int]) -> dict[str, int]:
        current: dict[str, Any] = (self.declaration.sizes(case.arrays) or {}) | sizes
        for name, choices in self.declaration.dims.items():
            if choices.depends_on and not choices.allows(current[name], current):
                options = sorted(choices.listed(current))
                below = [each for each in options if each <= current[name]]
                current[name] = options[0] if name in sizes or not below else below[-1]
                sizes = sizes | {name: current[name]}
        return sizes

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
        return all(span_of(domain, x.dtype).holds(x).all() for x, domain in pairs)

    def admit(self, case: Case) -> Case | None:
        declaration = self.declaration
        sizes = declaration.sizes(case.arrays)
        if sizes is None or any(
            x.allows(sizes[name], sizes) is False for name, x in declaration.dims.items()
        ):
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
