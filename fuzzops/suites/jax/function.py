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
"""For `nondiff`."""


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    """The public path, by which it is looked up at each use."""

    call: Builder = unary
    dtypes: Sequence[DType] = FLOAT
    """Of the leading tensor."""

    reference: Callable[..., Any] | None = None
    """It takes the call with floats in float64, and masks what is unspecified (`numpy.ma`).

    By default, the function of the same name in NumPy or SciPy.
    """

    _: KW_ONLY
    mpmath: Callable[..., Any] | None = None
    """If `elementwise`: the formula for one element, which settles a dispute."""

    ranks: range = range(9)
    empty: bool = True
    """The leading tensor may have no elements."""

    most_elements: int | None = None
    """About how large the leading tensor may be, if a large one would pass for a hang."""

    domain: Domains = EVERYTHING
    shaping: Shaping | None = None
    """Shrinking and differences can undo it, so the reference has to mask what lacks it."""

    adapter: Callable[..., Any] | None = None
    """What runs in the function's place, if a stored call cannot spell it or judge it as it is.

    Scripts hold its source. It may use `jax`, `jnp`, `np`, other such functions, and plain values
    of an enclosing function.
    """

    needs: str = ""
    """The path without which it is absent, if that is not its name."""

    differs: Sequence[Difference] = ()
    nondiff: Sequence[int] = ()
    """The positions of the float tensors that JAX does not differentiate."""

    rough: Callable[..., Any] | None = None
    """From the reference's arguments: where it has no derivative, or none that differences find.

    It gets `limits`, as below, if it names that keyword.
    """

    ordinary: float = 1000
    """Unless `elementwise`: the largest input at which derivatives are judged."""

    limited: bool = False
    """The reference also gets the keyword `limits`, the `finfo` of the working precision."""

    widens: bool = False
    """Its results need not have the precision of its operands."""

    own_dtypes: bool = False
    """The reference takes floats in their own dtypes, since the result depends on the format."""

    slack: Callable[..., Any] | None = None
    """From the call's attributes, the `slack` of its BoundReference."""

    in_graphs: bool = False
    share: int = 1
    """How many functions' worth of a timed run it gets, for a large space of parameters."""

    # These go to the BoundReference.
    exact: bool = False
    elementwise: bool = False
    normwise: bool | Callable[..., bool] = False
    """Or a function of the call's arguments, of which only shapes and attributes are there."""

    logarithmic: bool = False
    sequential: bool = False
    signed_zeros: bool = False
    authoritative: bool = True

    def strategy(self) -> FunctionStrategy:
        stated = (self.ranks, self.empty, self.domain, self.shaping, self.elementwise)
        return FunctionStrategy(self.name, self.call, self.dtypes, *stated, self.most_elements)

    def numpy_reference(self) -> Callable[..., Any]:
        if self.reference is not None:
            return self.reference
        _, package, rest = self.name.split(".", 2)
        found: Callable[..., Any] = pkgutil.resolve_name(
            f"{_COUNTERPARTS[f'jax.{package}']}.{rest}"
        )
        return found


def family(module: str, **shared: Any) -> Callable[..., list[Function]]:
    """Declares functions of one module: `ufunc("sin cos", unary, FLOAT)`.

    Each declaration takes the fields of a Function, with several names if they are alike.
    """
    positional = ("call", "dtypes", "reference")

    def declare(names: str, *fields: Any, **options: Any) -> list[Function]:
        stated = shared | dict(zip(positional, fields)) | options
        return [Function(f"{module}.{name}", **stated) for name in names.split()]

    return declare
