"""The record that declares one of JAX's functions. docs/guides/extending.md says how to add one."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from fuzzops.core.dtypes import FLOAT, DType
from fuzzops.strategies.calls import Builder, unary
from fuzzops.strategies.domain import EVERYTHING
from fuzzops.strategies.jax.function import Domains, FunctionStrategy, Shaping
from fuzzops.suites.jax.differences import Difference

_COUNTERPARTS = {"jax.numpy": "numpy", "jax.scipy": "scipy"}
ALL = range(64)
"""Every argument position, for `nondiff`."""


@dataclass(frozen=True, eq=False)
class Function:
    """The declaration of one JAX function: how to call it, its reference, and how to judge it."""

    name: str
    """The function's public path, by which it is looked up at each use."""

    call: Builder = unary
    """Draws a valid call around the leading tensor. `strategies/calls.py` has the common ones."""

    dtypes: Sequence[DType] = FLOAT
    """The dtypes that the leading tensor may have."""

    reference: Callable[..., Any] | None = None
    """The reference. It gets floats in float64, and masks what is unspecified (`numpy.ma`).

    The default is the function of the same name in NumPy or SciPy.
    """

    _: KW_ONLY
    mpmath: Callable[..., Any] | None = None
    """An `elementwise` function's formula in mpmath, used where JAX and the reference disagree."""

    ranks: range = range(9)
    """The ranks of the leading tensor. Start from 1 if the call takes an axis."""

    empty: bool = True
    """Whether the leading tensor may have no elements."""

    reduces: bool = False
    """Whether it combines the elements along axes. Empty axes and ties are then drawn more."""

    most_elements: int | None = None
    """A rough limit on the leading tensor's size, if a large one would be mistaken for a hang."""

    domain: Domains = EVERYTHING
    """The values that are drawn, such as `MODERATE` where a sound formula may overflow."""

    shaping: Shaping | None = None
    """Gives the drawn values a structure that the function needs.

    Shrinking and finite differences can undo it, so the reference has to mask inputs that lack it.
    """

    adapter: Callable[..., Any] | None = None
    """A wrapper to run instead, if the function's call cannot be stored or judged as it is.

    Its source is copied into scripts. It may use `jax`, `jnp`, `np`, other such functions, and
    plain values of an enclosing function.
    """

    needs: str = ""
    """The path that the installed JAX must have for this function to run, if that is not `name`."""

    differs: Sequence[Difference] = ()
    """The intended differences from NumPy, from `differences.py`."""

    nondiff: Sequence[int] = ()
    """The positions of the float tensors that JAX does not differentiate."""

    limited: bool = False
    """Whether the reference also gets the keyword `limits`, the working precision's `finfo`."""

    widens: bool = False
    """Whether the results may have another precision than the operands."""

    own_dtypes: bool = False
    """Whether the reference gets floats in their own dtypes, since its result depends on those."""

    share: int = 1
    """Its relative share of a timed run: more than 1 for a large space of parameters."""

    # These are passed to `BoundReference` in fuzzops/oracle/reference.py, which documents them.
    exact: bool = False
    elementwise: bool = False
    signed_zeros: bool = False
    authoritative: bool = True

    def strategy(self) -> FunctionStrategy:
        stated = (self.ranks, self.empty, self.domain, self.shaping, self.elementwise)
        return FunctionStrategy(
            self.name, self.call, self.dtypes, *stated, self.most_elements, self.reduces
        )

    def numpy_reference(self) -> Callable[..., Any]:
        if self.reference is not None:
            return self.reference
        _, package, rest = self.name.split(".", 2)
        found: Callable[..., Any] = pkgutil.resolve_name(
            f"{_COUNTERPARTS[f'jax.{package}']}.{rest}"
        )
        return found


def family(module: str, **shared: Any) -> Callable[..., list[Function]]:
    """Return a helper that declares functions of one module: `ufunc("sin cos", unary, FLOAT)`.

    The helper takes the fields of a Function, with several names if the functions are alike.
    """
    positional = ("call", "dtypes", "reference")

    def declare(names: str, *fields: Any, **options: Any) -> list[Function]:
        stated = shared | dict(zip(positional, fields)) | options
        return [Function(f"{module}.{name}", **stated) for name in names.split()]

    return declare
