"""`Kernel`, the public class that makes a target of a user's function and its reference."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hypothesis import strategies as st

from fuzzops.core.case import Call
from fuzzops.core.errors import SetupError
from fuzzops.core.known import KnownFailure
from fuzzops.engine.target import Target
from fuzzops.kernel.arguments import read_call
from fuzzops.kernel.budget import BUDGET
from fuzzops.kernel.declaring import declared_space
from fuzzops.kernel.operators import as_declared
from fuzzops.kernel.promises import Promises
from fuzzops.kernel.reference import DeclaredReference, KernelReference
from fuzzops.kernel.space import KernelSpace
from fuzzops.kernel.subject import KernelSubject
from fuzzops.strategies.declared import UserStrategy
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.parameters import Parameters


class Kernel:
    """A JAX function to fuzz, its reference, and the calls that are legal.

    Arguments are addressed by position or by the implementation's parameter names.
    docs/reference/kernels.md describes every option.

    Args:
        implementation: The JAX function, which is jitted. Or an `nn.Primitive`, an `nn.Cell` that
            writes nothing, or the class of either, whose constructor then gets `attrs`.
        reference: The same function in NumPy, SciPy or JAX, which is evaluated in float64. With
            None, the implementation's own forward pass in exact arithmetic stands in.
        shapes: A shape string such as "m k, k n -> m n", a tuple of pytrees of terms, or a dict of
            terms by argument. By default, jaxtyping's annotations give them, or else `examples`.
        attrs: Keywords for both functions: lists, strategies, or functions that return one.
        dtypes: The dtypes that the arguments share, or a dict by argument with "*" for the rest.
        dims: Sizes by dimension: lists, ranges, strategies, or functions that return one.
        domain: One Domain, or a dict by argument with "*" for the rest.
        compute: The precision promised for intermediate results. By default, that of the inputs.
        accuracy: The error of an intended approximation, relative to the result's scale.
        name: The name in reports. By default, the implementation's name.
        out_dtype: The dtype of the outputs, or a tuple with one for each.
        indices: Maps an argument that holds indices to the dimension that they stay below.
        nondiff: Float arguments that are not differentiated.
        vjp: `vjp(cotangent, *args, **attrs)` gives the reference's gradient for each argument.
        ensures: `ensures(result, *args, **attrs)` must be true of the device's result, exactly.
        examples: Calls that run first. Without shapes, the declaration is inferred from them.
        invalid: Pairs of a call, or a strategy of calls, and the exception that it must raise.
        calls: A strategy of whole calls, in place of `shapes`.
        known: Failures that are listed, but do not fail the run.
    """

    def __init__(
        self,
        implementation: Callable[..., Any],
        reference: Callable[..., Any] | None,
        shapes: str | Sequence[Any] | Mapping[Any, str] | None = None,
        *,
        attrs: Mapping[str, Any] | None = None,
        dtypes: Any = None,
        dims: Mapping[str, Any] | None = None,
        domain: Domain | Mapping[Any, Domain] | None = None,
        compute: Any = None,
        accuracy: float | None = None,
        name: str | None = None,
        out_dtype: Any = None,
        indices: Mapping[Any, str] | None = None,
        nondiff: Iterable[str | int] = (),
        vjp: Callable[..., Any] | None = None,
        ensures: Callable[..., Any] | None = None,
        examples: Iterable[Call | tuple[Any, ...]] = (),
        invalid: Iterable[tuple[Any, type[Exception]]] = (),
        calls: st.SearchStrategy[Any] | None = None,
        known: Iterable[KnownFailure] = (),
    ) -> None:
        for role, function in (
            ("implementation", implementation),
            ("reference", id if reference is None else reference),
            ("vjp", vjp or id),
            ("ensures", ensures or id),
        ):
            if not callable(function):
                raise SetupError(f"the {role} must be a function, got {function!r:.80}")
        if name is not None and not (isinstance(name, str) and name):
            raise SetupError(f"name must be a string that is not empty, got {name!r}")
        self.implementation = implementation
        self.reference = reference
        self.ensures = ensures
        self.name = name or default_name(implementation)
        parameters = Parameters(as_declared(implementation))
        examples = [examples] if isinstance(examples, Call) else list(examples)
        described = {
            "attrs": attrs,
            "dtypes": dtypes,
            "dims": dims,
            "domain": domain,
            "indices": indices,
        }
        subject = KernelSubject(self, _caller_globals())
        space: KernelSpace
        expected: KernelReference
        if calls is None:
            space, annotated = declared_space(
                self, subject, parameters, shapes, described, examples, list(invalid)
            )
            out_dtype = annotated if out_dtype is None else out_dtype
            promises = Promises(compute, out_dtype, nondiff, vjp, accuracy, ensures)
            expected = DeclaredReference(reference, subject, space, promises)
        else:
            if not isinstance(calls, st.SearchStrategy):
                raise SetupError(f"calls must be a Hypothesis strategy, got {calls!r:.80}")
            if clash := [
                key for key, value in {"shapes": shapes, **described}.items() if value is not None
            ]:
                raise SetupError(
                    f"calls= draws whole calls, so {' and '.join(clash)} cannot be given too"
                )
            strategy = UserStrategy(self.name, self, calls, list(invalid), read_call)
            space = KernelSpace(strategy, parameters)
            space.examples = [space.written(each) for each in examples]
            promises = Promises(compute, out_dtype, nondiff, vjp, accuracy, ensures)
            expected = KernelReference(reference, subject, space, promises)
        known = list(known)
        if not all(isinstance(each, KnownFailure) for each in known):
            raise SetupError("known must be a list of fuzzops.KnownFailure")
        self._target = Target(self.name, space, subject, expected, BUDGET, known)

    def __repr__(self) -> str:
        return f"Kernel({self.name!r})"


def default_name(function: Any) -> str:
    while not hasattr(function, "__name__") and hasattr(function, "func"):
        function = function.func  # functools.partial
    return str(getattr(function, "__name__", type(function).__name__))


def _caller_globals() -> dict[str, Any]:
    """Return the globals of the nearest caller outside fuzzops, where a script seeks the code."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fuzzops":
        frame = frame.f_back
    return frame.f_globals if frame else {}
