"""A user's kernel whose calls are described by a shape string."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import Array, DType, is_float
from fuzzops.core.errors import SetupError
from fuzzops.engine.target import Model
from fuzzops.kernel.reference import Promises, UserTarget
from fuzzops.kernel.structure import is_elementwise, ordinary_point
from fuzzops.strategies import shape_string
from fuzzops.strategies.declaration import Parameters
from fuzzops.strategies.declared import DeclaredSpace
from fuzzops.strategies.domain import span_of


class DeclaredTarget(UserTarget):
    reshapeable = True

    def __init__(
        self, kernel: Any, space: DeclaredSpace, parameters: Parameters, promises: Promises
    ) -> None:
        super().__init__(kernel, space, parameters, promises)
        self._declaration = space.declaration
        parameters.check_keys("nondiff", promises.nondiff, space.declaration.paths)

    def layout(self, case: Case) -> Layout:
        layout, arguments = super().layout(case), self._declaration.arguments
        if len(arguments) != len(case.arrays):
            return layout
        axes = [
            shape_string.axis_names(each.term, x.ndim) for each, x in zip(arguments, case.arrays)
        ]
        return Layout(layout.tensors, axes)

    def _natural_dtypes(self, case: Case) -> list[DType]:
        pairs = zip(self._declaration.arguments, case.arrays)
        shared = [x.dtype for each, x in pairs if each.dtypes is None and is_float(x.dtype)]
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

    def _is_elementwise(self, case: Case, model: Model) -> bool:
        return is_elementwise(model, case, self.space)

    def _ordinary_point(self, case: Case) -> list[Array]:
        return ordinary_point(case, self.space, seed=0)

    def legal_sizes(self, case: Case, dimension: str) -> Sequence[int] | None:
        choices = self._declaration.dims.get(dimension)
        return (
            None
            if choices is None
            else sorted(choices.listed(self._declaration.sizes(case.arrays) or {}))
        )

    def dependent_sizes(self, case: Case, sizes: dict[str, int]) -> dict[str, int]:
        current: dict[str, Any] = (self._declaration.sizes(case.arrays) or {}) | sizes
        for name, choices in self._declaration.dims.items():
            if choices.depends_on and not choices.allows(current[name], current):
                options = sorted(choices.listed(current))
                below = [each for each in options if each <= current[name]]
                current[name] = options[0] if name in sizes or not below else below[-1]
                sizes = sizes | {name: current[name]}
        return sizes

    def declares(self, case: Case) -> bool:
        if any(case.signature == each.signature for each in self.examples):
            return True
        declaration = self._declaration
        same_call = self._paths(case) == declaration.paths and {*case.attrs} == {*declaration.attrs}
        if not same_call or self.admit(case) is None:
            return False
        pairs = zip(case.arrays, self.space.domains(case))
        return all(span_of(domain, x.dtype).holds(x).all() for x, domain in pairs)

    def admit(self, case: Case) -> Case | None:
        declaration = self._declaration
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
        declaration = self._declaration
        names = declaration.names(case.args, declaration.sizes(case.arrays) or {}) | case.attrs
        for name, choices in declaration.attrs.items():
            first = choices.listed(names)[0]
            if name in case.attrs and repr(first) != repr(case.attrs[name]):
                yield replace(case, attrs={**case.attrs, name: first})


def _nearest(value: Any, options: Sequence[Any]) -> Any:
    if all(isinstance(each, int) for each in (value, *options[:8])):
        return min(options, key=lambda each: abs(each - value))
    return options[0]
