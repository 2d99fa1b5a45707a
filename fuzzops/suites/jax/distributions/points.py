"""Helpers for stating a fault once for the functions of several distributions."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, product
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT64, DType
from fuzzops.oracle.extent import GROSS
from fuzzops.suites.jax import regions
from fuzzops.suites.jax.distributions.functions import DISTRIBUTIONS, FUNCTIONS
from fuzzops.suites.jax.distributions.references import QUANTILES
from fuzzops.suites.jax.fault import Seen, f32
from fuzzops.suites.jax.special.faults import widened

MODULE = "jax.scipy.stats"
_UNIVARIATE = [each.name for each in FUNCTIONS if not each.name.endswith("entropy")]


class Point:
    """The arguments of one call by name. `a` is the first shape, and `b` the last."""

    def __init__(self, target: str, dtype: DType, args: Sequence[Any], named: Any) -> None:
        *_, self.name, self.method = target.split(".")
        self._distribution = DISTRIBUTIONS[self.name]
        self.x, *parameters = (np.asarray(each, FLOAT64) for each in args)
        self.shapes, self.loc, self.scale = self._distribution.split(parameters, **named)
        self.a: Any = self.shapes[0] if self.shapes else np.nan
        self.b: Any = self.shapes[-1] if self.shapes else np.nan
        self.offset = self.x - self.loc
        self.z = self.offset / self.scale
        self.dtype, self.wide = dtype, widened(dtype)
        self.top, self.tiny, self.eps = regions.top(dtype), regions.tiny(dtype), regions.eps(dtype)

    def standard(self, method: str) -> Any:
        """Return a function of the distribution here, before it is shifted and scaled."""
        point = self.x if method in QUANTILES else self.z
        return np.ma.getdata(self._distribution.reference(method)(point, *self.shapes))

    @property
    def ends(self) -> tuple[Any, Any]:
        """The ends of the support, before it is shifted and scaled."""
        return self._distribution.support(*self.shapes)

    @property
    def logarithm(self) -> Any:
        """The logarithm of the density or the tail that the call is about."""
        value = self.standard("log" + self.method.removeprefix("log"))
        return value - np.log(self.scale) if self.method.endswith("pdf") else value

    def relative(self, error: Any) -> Any:
        """Turn the relative error of a density or a tail into that of the call's result."""
        if not self.method.startswith("log"):
            return error
        return np.where(error < GROSS, error / np.abs(self.logarithm), error)


Rule = Callable[[Point], Any]


def _of_call(rule: Rule) -> Callable[..., Any]:
    # A rule is given only the keywords that follow its positional arguments, hence five of those.
    def asked(
        x: Any,
        p1: Any = None,
        p2: Any = None,
        p3: Any = None,
        p4: Any = None,
        *,
        target: str,
        dtype: DType,
        loc: Any = 0,
        scale: Any = 1,
    ) -> Any:
        args = [each for each in (x, p1, p2, p3, p4) if each is not None]
        return rule(Point(target, dtype, args, {"loc": loc, "scale": scale}))

    return asked


def paths(names: str) -> str:
    """Expand "gamma chi2: cdf sf" into the paths of those four functions. A `*` stands for all."""
    pairs = product(*(each.split() for each in names.split(":")))
    patterns = [f"{MODULE}.{name}.{method}" for name, method in pairs]
    found = (fnmatch.filter(_UNIVARIATE, each) if "*" in names else [each] for each in patterns)
    return " ".join(dict.fromkeys(chain.from_iterable(found)))


def seen(
    check: str,
    where: Rule,
    pins: Mapping[str, Sequence[Any]],
    *,
    error: Rule | None = None,
    pinned_in: Callable[..., Any] = f32,
    **options: Any,
) -> list[Seen]:
    """Make a `Seen` for each group of functions in `pins`, which gives its pinned arguments.

    They are those of the group's first function.
    """

    def tensor(value: Any) -> Any:
        return value if isinstance(value, np.ndarray) else pinned_in(value)

    options["error"] = error and _of_call(error)
    groups = ((paths(names).partition(" "), args) for names, args in pins.items())
    return [
        Seen(first, check, Call(*map(tensor, args)), _of_call(where), akin=others, **options)
        for (first, _, others), args in groups
    ]
