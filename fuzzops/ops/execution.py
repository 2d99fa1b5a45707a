"""Running a checked call: the compiled kernel, a backward rule, and writes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Protocol

import jax
import jax.numpy as jnp
from jax import lax

from fuzzops.ops import dtypes, sharding
from fuzzops.ops.conversion import cast_tensor, working_dtype
from fuzzops.ops.inputs import Input, TensorSequence
from fuzzops.ops.state import FRAME, RECORDINGS, Variable, is_direct_call, setting
from fuzzops.ops.validation import Spec, WrongType, WrongValue, check_shape, describe, reported_as

Results = tuple[Any, Mapping[str, jax.Array]]
"""The outputs, and the new values of writable inputs."""


class Runnable(Protocol):
    """The part of a `Primitive` that running a call needs. That class describes each member."""

    inputs: ClassVar[tuple[Input, ...]]
    widens_floats: ClassVar[bool]
    _writable: ClassVar[dict[str, int]]
    _is_built_in: ClassVar[bool]

    @property
    def _has_kernel(self) -> bool: ...

    @property
    def backward(self) -> Callable[..., Any] | None: ...

    @property
    def arrange(self) -> Callable[..., Any]: ...

    @property
    def compute(self) -> Callable[..., Any]: ...

    @property
    def update(self) -> Callable[..., Any]: ...


@dataclass(frozen=True, eq=False)
class CallSite:
    """One checked call of an operator. It holds all that depends on the inputs."""

    operator: Runnable
    arguments: tuple[Any, ...]
    derived: Mapping[str, Any]
    outputs: Any
    strategy: sharding.Strategy | None
    key: object = field(repr=False)
    # Whether a tensor has 64 bits as given, which conversion may hide from `arguments`.
    has_wide_input: bool = field(repr=False)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallSite) and self.key == other.key


def execute(site: CallSite, values: list[Any]) -> Any:
    operator, frame = site.operator, FRAME.get()
    operands = list(map(_operand, operator.inputs, site.arguments, values))
    infers = frame is not None and frame.infers
    if site.strategy is not None and not infers:
        with reported_as(operator):
            operands = sharding.distribute(site.strategy, operands)
    run: Callable[..., Results] = _stand_in if infers and not operator._has_kernel else _run
    if operator.backward is None or is_direct_call():
        outputs, updates = run(site, operands)
    else:
        outputs, updates = _with_rule(site, partial(run, site), operands)
    for name, position in reversed(operator._writable.items()):  # The first of two aliases wins.
        if name in updates:
            values[position]._store(lax.stop_gradient(updates[name]), type(operator).__name__)
    return outputs


def _operand(declared: Input, argument: Any, value: Any) -> Any:
    """Return the part of an input that is passed at run time: its tensors, or None."""
    if isinstance(declared, TensorSequence):
        return tuple(item.value if isinstance(item, Variable) else item for item in value)
    if isinstance(value, Variable):
        return value.value
    return value if isinstance(argument, Spec) else None


def _arguments(site: CallSite, operands: list[Any], working: dtypes.DType | None) -> list[Any]:
    """Cast the inputs to their converted dtypes, then floats to `working` if it is given."""

    def prepare(spec: Spec, tensor: jax.Array) -> jax.Array:
        tensor = cast_tensor(tensor, spec.dtype)
        widens = working is not None and dtypes.is_float(spec.dtype)
        return tensor.astype(working) if widens else tensor

    return [
        argument if operand is None else jax.tree.map(prepare, argument, operand)
        for argument, operand in zip(site.arguments, operands)
    ]


# One jitted function serves all operators, so JAX's own bounded caches hold every executable.
@partial(jax.jit, static_argnums=0)
def _run(site: CallSite, operands: list[Any]) -> Results:
    operator = site.operator
    working = working_dtype(site.arguments) if operator.widens_floats else None
    arguments = _arguments(site, operands, working)
    # This trace is cached, so operators that a kernel calls are not recorded for the caller.
    with jax.named_scope(type(operator).__name__), setting(FRAME, None), setting(RECORDINGS, ()):
        arguments = list(operator.arrange(*arguments))
        results = operator.compute(*arguments, **site.derived)
        updates = operator.update(*arguments, results)
    written = {}
    with reported_as(operator):
        for name in updates:
            if name not in operator._writable:
                raise WrongValue("each key of update's result", "a writable input", repr(name))
            written[name] = site.arguments[operator._writable[name]]
        if not operator._is_built_in:
            results = _checked("the result of compute", site.outputs, results)
            updates = {x: _checked(f"the update of {x}", written[x], updates[x]) for x in written}
    conformed: Results = jax.tree.map(
        lambda spec, result: result.astype(spec.dtype).reshape(spec.shape),
        (site.outputs, written),
        (results, updates),
    )
    return conformed


def _stand_in(site: CallSite, operands: list[Any]) -> Results:
    """Return zeros of the output types, for inference through an operator that has no kernel."""
    return jax.tree.map(lambda spec: jnp.zeros(spec.shape, spec.dtype), site.outputs), {}


def _checked(subject: str, expected: Any, result: Any) -> Any:
    """Check and return a user hook's result. Its dtype may differ from `expected` in width."""
    if isinstance(expected, tuple):
        if not isinstance(result, tuple | list) or len(result) != len(expected):
            raise WrongType(subject, f"a tuple of {len(expected)}", describe(result))
        return tuple(map(partial(_checked, subject), expected, result))
    if not hasattr(result, "dtype"):
        raise WrongType(subject, "a tensor", describe(result))
    check_shape(subject, Spec(result.shape, result.dtype), expected.shape)
    if any((result.dtype in x) != (expected.dtype in x) for x in (dtypes.FLOAT, (dtypes.BOOL,))):
        raise WrongType(f"the dtype of {subject}", expected.dtype, result.dtype)
    return jnp.asarray(result)


def _with_rule(site: CallSite, run: Callable[..., Results], operands: list[Any]) -> Results:
    """Call `run(operands)` with the operator's backward rule as its custom VJP."""
    operator = site.operator
    ruled = jax.custom_vjp(lambda operands: run(operands))

    def forward(operands: list[Any]) -> tuple[Results, Any]:
        results = ruled(operands)
        return results, (operands, results[0])

    def backward(saved: Any, cotangents: Results) -> tuple[list[Any]]:
        operands, outputs = saved
        # JAX's cotangent for an integer has the dtype float0, which no operator takes.
        sensitivity = jax.tree.map(
            lambda y, dy: dy if dtypes.is_float(y.dtype) else jnp.zeros_like(y),
            outputs,
            cotangents[0],
        )
        assert operator.backward is not None
        gradients = operator.backward(*_arguments(site, operands, None), outputs, sensitivity)
        with reported_as(operator):
            if not isinstance(gradients, tuple) or len(gradients) != len(operands):
                expected = f"a tuple with one gradient for each of {len(operands)} inputs"
                raise WrongType("the result of backward", expected, describe(gradients))
            return (list(map(_gradient, operator.inputs, operands, gradients)),)

    ruled.defvjp(forward, backward)
    return ruled(operands)


def _gradient(declared: Input, operand: Any, gradient: Any) -> Any:
    if gradient is None or operand is None or not dtypes.is_float(operand.dtype):
        return None
    expected = Spec(operand.shape, operand.dtype)
    return _checked(f"the gradient of {declared.name}", expected, gradient).astype(operand.dtype)
