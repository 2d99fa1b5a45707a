"""Infers a Kernel's declaration from example calls, in the form in which a user would write it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import DECLARABLE, FLOAT8, Array, is_float, is_integer
from fuzzops.core.errors import SetupError
from fuzzops.kernel.arguments import is_raw_key
from fuzzops.kernel.inferred_shapes import inferred_terms
from fuzzops.kernel.probing import Prober
from fuzzops.strategies.choices import Choices
from fuzzops.strategies.declaration import ANY_BITS
from fuzzops.strategies.domain import MODERATE, Domain
from fuzzops.strategies.expressions import names_in, value_of
from fuzzops.strategies.parameters import OTHERS, Parameters, by_argument, mapping
from fuzzops.strategies.stated_shapes import own_shapes
from fuzzops.strategies.structures import confined, is_legal

# From the widest to the narrowest. A float gets the first on which the reference is defined.
_FLOAT_DOMAINS = (
    *(MODERATE, Domain(low=0), Domain(-1, 1), Domain(0, 1)),
    *(Domain(structure=name) for name in ("spd", "lower", "upper")),
)
_PROBE_SCALES = (3.0, -3.0, 300.0)


def as_jitted(case: Case, parameters: Parameters, attrs: Any) -> Case:
    """Return an example as `jit` would take it, with a value for each attribute that it omits."""
    labels = map(parameters.label, own_shapes(case.args))
    for label, array in zip(labels, case.arrays):
        if array.dtype not in DECLARABLE:
            raise SetupError(f"{label} has the dtype {array.dtype} in an example; pass numbers")
    if not case.arrays:
        raise SetupError("an example has no array; pass arrays, or give a shape string")
    case = case.with_arrays(x.astype(jax.dtypes.canonicalize_dtype(x.dtype)) for x in case.arrays)
    names = {parameters.name(at): x for at, x in enumerate(trees.without_values(case.args))}
    values = dict(case.attrs)
    for name, stated in mapping("attrs", attrs).items():
        with suppress(SetupError):  # It may depend on a dimension, which has no name yet.
            choices = Choices(name, stated, [*names, *values])
            values.setdefault(name, choices.listed(names | values)[0])
    return replace(case, attrs=values)


@dataclass
class Inference:
    """What the examples say, under what the user has stated."""

    examples: Sequence[Case]
    parameters: Parameters
    prober: Prober

    def __post_init__(self) -> None:
        self._first, self._shapes = self.examples[0], own_shapes(self.examples[0].args)
        ranks = {path: len(shape) for path, shape in self._shapes.items()}
        for number, each in enumerate(self.examples):
            if {path: len(x) for path, x in own_shapes(each.args).items()} != ranks:
                raise SetupError(
                    f"examples[{number}] has other arguments or ranks than examples[0]: "
                    f"{each.summary()}. Make a Kernel for each, or give a shape string"
                )
        keys = dict(trees.walk(self._first.args, is_leaf=trees.is_key))
        self._arrays = {
            path: (at, x)
            for at, (path, x) in enumerate(zip(self._shapes, self._first.arrays))
            if not trees.is_key(keys[path])
        }

    def shapes(self) -> dict[str, str]:
        def takes(shapes: list[tuple[int, ...]]) -> bool:
            pairs = zip(shapes, self._first.arrays)
            return self.prober.takes_shapes([shape + x.shape[len(shape) :] for shape, x in pairs])

        terms = inferred_terms([[*own_shapes(x.args).values()] for x in self.examples], takes)
        labels = map(self.parameters.label, self._shapes)
        return {label: " ".join(term) or "()" for label, term in zip(labels, terms)}

    def attrs(self, stated: Any) -> dict[str, Any]:
        seen: dict[str, dict[str, Any]] = {}
        for name, value in (pair for each in self.examples for pair in each.attrs.items()):
            seen.setdefault(name, {})[repr(value)] = value
        return {name: list(values.values()) for name, values in seen.items()} | {
            **mapping("attrs", stated)
        }

    def _unstated(self, stated: Mapping[Any, Any]) -> dict[trees.Path, tuple[int, Array]]:
        keys = self.parameters.keys
        return {p: x for p, x in self._arrays.items() if not any(key in stated for key in keys(p))}

    def dtypes(self, stated: Any) -> dict[Any, Any]:
        """The commonest float dtype is the shared one, which a list of `dtypes` replaces."""
        stated = by_argument(stated)
        arrays = self._unstated(stated)
        seen = {
            path: list(dict.fromkeys(each.arrays[at].dtype.name for each in self.examples))
            for path, (at, _) in arrays.items()
        }
        floats = [
            seen[path]
            for path, (_, x) in arrays.items()
            if is_float(x.dtype) and x.dtype not in FLOAT8
        ]
        shared = max(floats, key=floats.count, default=None)
        inferred = {self.parameters.label(path): x for path, x in seen.items() if x != shared}
        inferred |= {OTHERS: shared} if shared else {}
        return {key: x[0] if len(x) == 1 else x for key, x in inferred.items()} | {**stated}

    def domains(self, stated: Any, indices: Any, terms: Mapping[Any, str]) -> dict[Any, Any]:
        stated, inferred = by_argument(stated), {}
        for path, (at, x) in self._unstated({**stated, **mapping("indices", indices)}).items():
            if is_integer(x.dtype):
                inferred[path] = self._integer_domain(path, at, terms)
            elif is_float(x.dtype) and OTHERS not in stated and self._is_defined:
                inferred[path] = self._float_domain(at)
        label = self.parameters.label
        return {label(path): x for path, x in inferred.items() if x != MODERATE} | {**stated}

    @cached_property
    def _is_defined(self) -> bool:
        return self.prober.takes_values(self._first.arrays)

    def _float_domain(self, at: int) -> Domain:
        arrays, rng = self._first.arrays, np.random.default_rng(0)
        like = arrays[at]
        drawn = rng.standard_normal(like.shape) + 1
        is_square = like.ndim >= 2 and like.shape[-1] == like.shape[-2]
        with np.errstate(all="ignore"):
            for domain in (x for x in _FLOAT_DOMAINS if is_square or not x.structure):
                if domain is MODERATE or all(is_legal(x.arrays[at], domain) for x in self.examples):
                    scaled = (np.asarray(drawn * x).astype(like.dtype) for x in _PROBE_SCALES)
                    tries = ([*arrays[:at], confined(x, domain), *arrays[at + 1 :]] for x in scaled)
                    if all(map(self.prober.takes_values, tries)):
                        return domain
        return MODERATE

    def _is_a_count(self, at: int) -> bool:
        """Whether values beyond every axis still matter. An index would raise, or be clamped."""
        arrays = self._first.arrays
        beyond = max(size for each in arrays for size in (1, *each.shape)) + 1
        tries = [
            [*arrays[:at], np.full_like(arrays[at], beyond + x), *arrays[at + 1 :]] for x in (0, 1)
        ]
        if not all(map(self.prober.takes_values, tries)):
            return False
        return not all(map(np.array_equal, *(self.prober.results(x) or () for x in tries)))

    def _integer_domain(self, path: trees.Path, at: int, terms: Mapping[Any, str]) -> Domain:
        """Integers may index any axis that is long enough, so they stay within all of those."""
        like = self._first.arrays[at]
        values = np.unique(
            np.concatenate([x.arrays[at].astype(int).ravel() for x in self.examples])
        )
        sentinels, usual = values[values < 0].tolist(), values[values >= 0].tolist()
        if is_raw_key(like):
            return ANY_BITS
        if len(sentinels) > 1 or not usual or like.itemsize == 1:
            return MODERATE
        if self._is_a_count(at):
            return Domain(low=0, special=sentinels)
        own, bounds = self.parameters.lookup(terms, path, "").split(), {}
        for other, shape in self._shapes.items():
            tokens = self.parameters.lookup(terms, other, "").split()
            for token, size in zip(tokens if len(tokens) == len(shape) else shape, shape):
                if size >= usual[-1] and other != path and size > 1:
                    bounds[token] = f"{token}-1" if size > usual[-1] else str(token)
        chosen = [x for token, x in bounds.items() if token not in own] or [*bounds.values()]
        # A length as long as its axis shows that it is no index, and a length of 0 may be illegal.
        low = int(usual[0] > 0 and any(not x.endswith("-1") for x in chosen))
        return Domain(low, _least(chosen) if chosen else usual[-1], sentinels)


def _least(expressions: Sequence[str]) -> str | int:
    text = expressions[0] if len(expressions) == 1 else f"min({', '.join(expressions)})"
    return text if names_in(text) else value_of(text, {})


def written(options: Mapping[str, Mapping[Any, Any]]) -> str:
    """Write options as the keywords of a Kernel, one on each line."""
    return "\n".join(f"  {name}={dict(value)!r}," for name, value in options.items() if value)
