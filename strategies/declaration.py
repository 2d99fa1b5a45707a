"""Validates and normalises what a user declares about a kernel's arguments."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from cachetools import LRUCache

from fuzzops.core import trees
from fuzzops.core.dtypes import (
    BOOL,
    FLOAT32,
    INT32,
    UINT32,
    DType,
    is_complex,
    is_float,
    is_integer,
    parse_dtype,
)
from fuzzops.core.errors import SetupError, unknown_name
from fuzzops.strategies import shape_string
from fuzzops.strategies.choices import Choices
from fuzzops.strategies.domain import MODERATE, Domain, at_sizes, dimensions_in
from fuzzops.strategies.parameters import OTHERS, Parameters, by_argument, mapping
from fuzzops.strategies.shape_string import Sizes, Term, is_batch
from fuzzops.strategies.stated_shapes import Shapes
from fuzzops.strategies.structures import structure_of

KEY = "key"
"""The name that `dtypes` has for typed PRNG keys."""

ANY_BITS = Domain(0, math.inf)
_USUAL_KEY = trees.key(trees.Tensor((2,), UINT32), "threefry2x32")
_SHAPES_KEPT = 64


@dataclass(frozen=True)
class Argument:
    """One tensor among the arguments."""

    label: str
    term: Term
    dtypes: tuple[DType, ...] | None
    """The argument's own dtypes, or None if it takes the dtype that the arguments share."""

    domain: Domain


def dtype_list(stated: Any, whose: str) -> tuple[DType, ...]:
    listed = stated if isinstance(stated, list | tuple | set) else [stated]
    if not listed:
        raise SetupError(f"dtypes is empty for {whose}")
    try:
        return tuple(
            map(parse_dtype, sorted(listed, key=str) if isinstance(listed, set) else listed)
        )
    except SetupError as error:
        raise SetupError(f"dtypes of {whose}: {error}") from None


class Declaration:
    """A Kernel's `shapes`, `attrs`, `dtypes`, `dims`, `domain` and `indices`, validated."""

    def __init__(
        self,
        parameters: Parameters,
        shapes: Shapes,
        *,
        attrs: Any,
        dtypes: Any,
        dims: Any,
        domain: Any,
        indices: Any,
    ) -> None:
        self.parameters, self.shapes, self.outputs = parameters, shapes.stated, shapes.outputs
        self.paths = [path for path, leaf in trees.walk(shapes.template) if trees.is_tensor(leaf)]
        self.dimensions = shape_string.dimensions(shapes.terms)
        dtypes, domains = dict(by_argument(dtypes)), by_argument(domain)
        self.dtypes = dtype_list(dtypes.pop(OTHERS, FLOAT32), "the arguments")
        indices = mapping("indices", indices)
        for option, stated in (("dtypes", dtypes), ("domain", domains), ("indices", indices)):
            parameters.check_keys(option, stated, self.paths)
        self.template = self._with_keys(shapes.template, dtypes)
        leaves = dict(trees.walk(self.template, is_leaf=trees.is_key))
        self.arguments = [
            self._key(path, term, leaves[path])
            if trees.is_key(leaves[path])
            else self._argument(path, term, dtypes, domains, indices)
            for path, term in zip(self.paths, shapes.terms, strict=True)
        ]
        self.dims = self._dims(mapping("dims", dims))
        visible = [*self.dimensions, *map(parameters.name, range(len(self.template)))]
        self.attrs: dict[str, Choices] = {}
        for name, stated in mapping("attrs", attrs).items():
            self.attrs[name] = Choices(f"attrs[{name!r}]", stated, [*visible, *self.attrs])
        self._sizes = LRUCache[object, Sizes | None](_SHAPES_KEPT)
        self._check_call()
        for argument in self.arguments:
            self._check_domain(argument)

    def _with_keys(self, template: tuple[Any, ...], dtypes: Mapping[Any, Any]) -> tuple[Any, ...]:
        paths = (path for path, _ in trees.walk(template, is_leaf=trees.is_key))

        def as_declared(leaf: Any) -> Any:
            stated = self.parameters.lookup(dtypes, next(paths))
            is_key = trees.is_tensor(leaf) and isinstance(stated, str) and stated == KEY
            return _USUAL_KEY if is_key else leaf

        return tuple(trees.map_leaves(as_declared, template, trees.is_key))

    def _key(self, path: trees.Path, term: Term, key: trees.Record) -> Argument:
        words = str(key.fields["data"].shape[-1])
        return Argument(self.parameters.label(path), (*term, words), (UINT32,), ANY_BITS)

    def _argument(
        self,
        path: trees.Path,
        term: Term,
        dtypes: Mapping[Any, Any],
        domains: Mapping[Any, Any],
        indices: Mapping[Any, Any],
    ) -> Argument:
        label, lookup = self.parameters.label(path), self.parameters.lookup
        below, domain = lookup(indices, path), lookup(domains, path, MODERATE)
        if not isinstance(domain, Domain):
            raise SetupError(f"the domain of {label} must be a fuzzops.Domain, got {domain!r}")
        holds_indices = below is not None or domain.structure == "permutation"
        stated = lookup(dtypes, path, INT32 if holds_indices else None)
        own = None if stated is None else dtype_list(stated, label)
        if below is not None:
            if below not in self.dimensions:
                raise unknown_name("dimension in indices:", below, self.dimensions)
            if not all(map(is_integer, own or ())):
                raise SetupError(f"{label} holds indices, so its dtype must be an integer one")
            is_addressed = any(key in domains for key in self.parameters.keys(path))
            domain = replace(domain if is_addressed else MODERATE, low=0, high=f"max({below}-1,0)")
        return Argument(label, term, own, MODERATE if own and own[0] == BOOL else domain)

    def _check_domain(self, argument: Argument) -> None:
        label, term, dtypes = argument.label, argument.term, argument.dtypes or self.dtypes
        for name in dimensions_in(argument.domain):
            if name not in (known := [*self.dimensions, *self.attrs]):
                raise unknown_name(f"dimension in the domain of {label}:", name, known)
        if (structure := structure_of(argument.domain)) is None:
            return
        what = f"the domain of {label}, {argument.domain},"
        axes = term[-structure.rank :]
        if len(axes) < structure.rank or any(map(is_batch, axes)):
            raise SetupError(f"{what} needs a term that ends in {structure.rank} named axes")
        if structure.is_square and (axes[0] != axes[1] or axes[0][0] in "_#"):
            raise SetupError(f"{what} needs square matrices: give its last two axes one name")
        if any(map(is_complex, dtypes)):
            raise SetupError(f"{what} is for real numbers: write the structure as a function")
        if structure.needs_floats and not all(map(is_float, dtypes)):
            raise SetupError(f"{what} needs floats: give it such a dtype in dtypes=")

    def _dims(self, stated: Mapping[str, Any]) -> dict[str, Choices]:
        """Validate `dims`, and sort it so that each dimension follows those that it depends on."""
        for name in stated:
            if name not in self.dimensions:
                raise unknown_name("dimension in dims:", name, self.dimensions)
        dims = {
            name: Choices(f"dims[{name!r}]", each, self.dimensions) for name, each in stated.items()
        }
        try:
            order = TopologicalSorter(
                {name: each.depends_on for name, each in dims.items()}
            ).static_order()
            return {name: dims[name] for name in order if name in dims}
        except CycleError as error:
            raise SetupError(f"dims depend on one another in a circle: {error.args[1]}") from None

    def _check_call(self) -> None:
        if self.parameters.signature is None:
            return
        try:
            self.parameters.signature.bind(*self.template, **self.attrs)
        except TypeError as error:
            raise SetupError(
                f"the implementation cannot take the {len(self.template)} argument(s) of "
                f"{self.shapes!r} with the attrs {list(self.attrs)}: {error}. "
                "Give each array a term, and each other parameter its values in attrs="
            ) from None

    def sizes(self, arrays: Sequence[Any]) -> Sizes | None:
        """Return the dimensions of these tensors. Where there is a choice, `dims` decides."""
        if (shapes := tuple(x.shape for x in arrays)) not in self._sizes:
            terms = [each.term for each in self.arguments]
            listed = filter(self.lists, shape_string.matches(terms, shapes))
            self._sizes[shapes] = next(listed, None) or shape_string.match(terms, shapes)
        return self._sizes[shapes]

    def lists(self, sizes: Sizes) -> bool:
        """Whether `dims` allows these sizes, as far as can be told."""
        return all(x.allows(sizes[name], sizes) is not False for name, x in self.dims.items())

    def domains(self, arrays: Sequence[Any], attrs: Mapping[str, Any]) -> list[Domain | None]:
        """Return each tensor's domain at the sizes of a call, or None where that is empty."""
        stated = [each.domain for each in self.arguments]
        if not any(map(dimensions_in, stated)):
            return [*stated]
        sizes = {**attrs, **(self.sizes(arrays) or {})}
        return [at_sizes(x, sizes) if sizes.keys() >= {*dimensions_in(x)} else None for x in stated]

    def names(self, args: Sequence[Any], sizes: Sizes) -> dict[str, Any]:
        """Return what a function in `attrs` may ask for: dimensions, and valueless arguments."""
        shapes = trees.without_values(args)
        return {self.parameters.name(at): each for at, each in enumerate(shapes)} | sizes
