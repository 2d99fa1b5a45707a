"""Implicit conversion: the inputs of one group are brought to one dtype."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from fuzzops.ops import dtypes
from fuzzops.ops.dtypes import Array, DType
from fuzzops.ops.inputs import Context, Input, is_python_number
from fuzzops.ops.kinds import to_float
from fuzzops.ops.state import has_full_contract
from fuzzops.ops.validation import Spec, WrongType, WrongValue, one_of

_LOWEST_FIRST = (
    dtypes.BOOL,
    dtypes.INT8,
    dtypes.UINT8,
    dtypes.INT16,
    dtypes.INT32,
    dtypes.INT64,
    dtypes.FLOAT16,
    dtypes.BFLOAT16,
    dtypes.FLOAT32,
    dtypes.FLOAT64,
)
_RANK = {dtype: rank for rank, dtype in enumerate(_LOWEST_FIRST)}


def common_dtype(tensor_dtypes: Sequence[DType], numbers: Sequence[float] = ()) -> DType:
    highest = max(tensor_dtypes, key=_RANK.__getitem__)
    if highest == dtypes.UINT8 and dtypes.INT8 in tensor_dtypes:
        highest = dtypes.INT16
    if highest == dtypes.BFLOAT16 and dtypes.FLOAT16 in tensor_dtypes:
        highest = dtypes.FLOAT32
    if not dtypes.is_float(highest) and any(isinstance(number, float) for number in numbers):
        return dtypes.FLOAT32
    if highest == dtypes.BOOL and not all(isinstance(number, bool) for number in numbers):
        return dtypes.INT64
    return highest


def working_dtype(arguments: Any) -> DType:
    """Return the widest float dtype of the Specs in this tree, float32 at the least."""
    found = [each.dtype for each in jax.tree.leaves(arguments) if isinstance(each, Spec)]
    return dtypes.FLOAT64 if dtypes.FLOAT64 in found else dtypes.FLOAT32


def cast_number(number: float, dtype: DType) -> Array:
    """Cast a Python number to a rank-0 tensor. As with tensors, an int that does not fit wraps."""
    if dtype == dtypes.BOOL:
        return np.asarray(number != 0)
    wraps = isinstance(number, int) and not dtypes.is_float(dtype)
    exact = np.asarray(number % 2**64, np.uint64) if wraps else np.asarray(to_float(number))
    with np.errstate(all="ignore"):
        return exact.astype(dtype)


def cast_tensor(x: jax.Array, dtype: DType) -> jax.Array:
    """Cast like `astype`, but round an int32 or int64 only once on its way to bfloat16."""
    if x.dtype == dtypes.BOOL and dtypes.is_float(dtype):
        # XLA turns a product with a converted bool into a selection, which loses 0 * inf = NaN.
        converted: jax.Array = lax.optimization_barrier(x.astype(dtype))
        return converted
    if dtype != dtypes.BFLOAT16 or x.dtype not in (dtypes.INT32, dtypes.INT64):
        return x.astype(dtype)
    single = x.astype(dtypes.FLOAT32)
    bits = lax.bitcast_convert_type(single, dtypes.INT32)
    # Where the first rounding made a tie, step back toward the integer.
    step = (jnp.sign(x - single.astype(x.dtype)) * jnp.sign(x)).astype(dtypes.INT32)
    bits += jnp.where(bits & 0xFFFF == 0x8000, step, 0)
    return lax.bitcast_convert_type(bits, dtypes.FLOAT32).astype(dtype)


def _check_fits(name: str, number: float, dtype: DType) -> None:
    if dtype in dtypes.INT:
        limits = np.iinfo(dtype)
        if not limits.min <= number <= limits.max:
            raise WrongValue(name, f"in [{limits.min}, {limits.max}] to fit {dtype}", number)


def convert_groups(
    inputs: Sequence[Input], values: list[Any], arguments: list[Any], context: Context
) -> None:
    """Give each group's `arguments` their common dtype, and make tensors of its numbers.

    Tensors are left as they are in `values`, and cast inside the compiled program.
    """
    groups: dict[str, list[int]] = {}
    for position, declared in enumerate(inputs):
        if declared.group is not None and arguments[position] is not None:
            groups.setdefault(declared.group, []).append(position)

    for members in groups.values():
        specs = {i: arguments[i] for i in members if isinstance(arguments[i], Spec)}
        if len(members) == 1 or not specs:
            continue
        for i, spec in specs.items():
            if spec.dtype not in _RANK:
                raise WrongType(f"the dtype of {inputs[i].name}", one_of(dtypes.ANY), spec.dtype)
        deciding = [i for i in specs if not _is_traced_number(values[i])] or list(specs)
        numbers = [
            specs[i].dtype.type(0).item() if i in specs else values[i]
            for i in members
            if i not in deciding
        ]
        dtype = context.canonical(common_dtype([specs[i].dtype for i in deciding], numbers))
        for i, spec in specs.items():
            if spec.dtype != dtype and getattr(inputs[i], "writable", False):
                subject = f"the dtype of {inputs[i].name}, which is writable and so is not cast,"
                raise WrongType(subject, dtype, spec.dtype)
        for i in members:
            if is_python_number(values[i]):
                _check_fits(inputs[i].name, values[i], dtype)
                values[i] = cast_number(values[i], dtype)
            arguments[i] = Spec(specs[i].shape if i in specs else (), dtype)


def _is_traced_number(value: Any) -> bool:
    """Whether this is a Python number traced by a caller's `jax.jit`. Our transforms trace none."""
    is_scalar = isinstance(value, jax.core.Tracer) and value.shape == ()
    return is_scalar and jax.typeof(value).weak_type and not has_full_contract()
