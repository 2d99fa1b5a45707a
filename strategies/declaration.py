"""Validates and normalises what a user declares about a kernel's arguments."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.dtypes import FLOAT32, INT32, DType, parse_dtype
from fuzzops.core.errors import SetupError, unknown_name
from fuzzops.strategies import shape_string
from fuzzops.strategies.choices import Choices
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.shape_string import Sizes, Term, is_batch

OTHERS = "*"


class Parameters:
    """The implementation's parameter names, by which options address arguments."""

    def __init__(self, implementation: Callable[..., Any]) -> None:
        try:
            self.signature: inspect.Signature | None = inspect.signature(implementation)
        except (TypeError, ValueError):
            self.signature = None
        parameters = self.signature.parameters.values() if self.signature else ()
        self._names = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]

    def name(self, position: int) -> str:
        return self._names[position] if position < len(self._names) else f"arg{position}"

    def label(self, path: trees.Path) -> str:
        """Return the name of a leaf: "x", or "params.w" inside a pytree."""
        return ".".join([self.name(int(path[0])), *map(str, path[1:])])

    def lookup(self, stated: Mapping[Any, Any], path: trees.Path, default: Any = None) -> Any:
        keys = (self.label(path), self.label(path[:1]), path[0], OTHERS)
        return next((stated[key] for key in keys if key in stated), default)

    def check_keys(self, option: str, keys: Iterable[Any], paths: Sequence[trees.Path]) -> None:
        names = dict.fromkeys(self.label(each) for path in paths for each in (path[:1], path))
        for key in keys:
            if key not in (*names, *(path[0] for path in paths), OTHERS):
                raise unknown_name(f"argument in {option}:", key, names)


@dataclass(frozen=True)
class Argument:
    """One tensor among the arguments."""

    label: str
    term: Term
    dtypes: tuple[DType, ...] | None
    """The argument's own dtypes, or None if it takes the dtype that the arguments share."""

    domain: Domain
    below: str | None
    """The dimension that the argument's values index, or None if they are not indices."""


def dtype_list(stated: Any) -> tuple[DType, ...]:
    listed = stated if isinstance(stated, list | tuple | set) else [stated]
    if not listed:
        raise SetupError("dtypes is empty")
    return tuple(map(parse_dtype, sorted(listed, key=str) if isinstance(listed, set) else listed))


def mapping(option: str, stated: Any) -> Mapping[Any, Any]:
    if stated is not None and not isinstance(stated, Mapping):
        raise SetupError(f"{option} must be a dict, got {stated!r}")
    return stated or {}


class Declaration:
    """A Kernel's `shapes`, `attrs`, `dtypes`, `dims`, `domain` and `indices`, validated."""

    def __init__(
        self,
        parameters: Parameters,
        shapes: Any,
        *,
        attrs: Any,
        dtypes: Any,
        dims: Any,
        domain: Any,
        indices: Any,
    ) -> None:
        self.parameters = parameters
        self.shapes = shapes
        terms, self.outputs, self.template = _parse(shapes)
        self.paths = [path for path, leaf in trees.walk(self.template) if leaf is not None]
        self.dimensions = list(
            dict.fromkeys(
                token.lstrip("#")
                for term in terms
                for token in term
                if not (is_batch(token) or token.isdigit() or token == "_")
            )
        )
        by_argument = (
            dtypes
            if isinstance(dtypes, Mapping)
            else {OTHERS: FLOAT32 if dtypes is None else dtypes}
        )
        self.dtypes = dtype_list(by_argument.get(OTHERS, FLOAT32))
        own_dtypes = {key: dtype_list(each) for key, each in by_argument.items() if key != OTHERS}
        domains = (
            domain
            if isinstance(domain, Mapping)
            else {OTHERS: MODERATE if domain is None else domain}
        )
        indices = mapping("indices", indices)
        for option, stated in (("dtypes", own_dtypes), ("domain", domains), ("indices", indices)):
            parameters.check_keys(option, stated, self.paths)
        self.arguments = [
            self._argument(path, term, own_dtypes, domains, indices)
            for path, term in zip(self.paths, terms)
        ]
        self.dims = self._dims(mapping("dims", dims))
        visible = [*self.dimensions, *map(parameters.name, range(len(self.template)))]
        self.attrs: dict[str, Choices] = {}
        for name, stated in mapping("attrs", attrs).items():
            self.attrs[name] = Choices(f"attrs[{name!r}]", stated, [*visible, *self.attrs])
        self._check_call()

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
        own = lookup(dtypes, path, None if below is None else (INT32,))
        if not isinstance(domain, Domain):
            raise SetupError(f"the domain of {label} must be a fuzzops.Domain, got {domain!r}")
        if below is not None and below not in self.dimensions:
            raise unknown_name("dimension in indices:", below, self.dimensions)
        if below is not None and any(dtype.kind not in "iu" for dtype in own):
            raise SetupError(f"{label} holds indices, so its dtype must be an integer one")
        if own is not None and own[0].kind == "b":
            domain = MODERATE
        return Argument(label, term, own, domain, below)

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
                f"{self.shapes!r} with the attrs {list(self.attrs)}: {error}"
            ) from None

    def sizes(self, arrays: Sequence[Any]) -> Sizes | None:
        return shape_string.match([each.term for each in self.arguments], [x.shape for x in arrays])

    def names(self, args: Sequence[Any], sizes: Sizes) -> dict[str, Any]:
        """Return what a function in `attrs` may ask for: dimensions, and valueless arguments."""
        shapes = trees.without_values(args)
        return {self.parameters.name(at): each for at, each in enumerate(shapes)} | sizes


def _parse(shapes: Any) -> tuple[list[Term], list[Term] | None, tuple[Any, ...]]:
    """Return the input terms, the output terms, and the arguments with placeholder tensors."""
    blank = trees.Tensor((), np.dtype(bool))
    if isinstance(shapes, str):
        inputs, outputs = shape_string.parse(shapes)
        return inputs, outputs, (blank,) * len(inputs)
    leaves = [leaf for _, leaf in trees.walk(shapes) if leaf is not None]
    if not isinstance(shapes, tuple | list) or not all(isinstance(leaf, str) for leaf in leaves):
        raise SetupError(
            f"shapes must be a string, or a tuple of pytrees of strings, got {shapes!r}"
        )
    terms = [shape_string.parse_term(leaf, leaf) for leaf in leaves]
    return terms, None, trees.map_leaves(lambda x: None if x is None else blank, tuple(shapes))
