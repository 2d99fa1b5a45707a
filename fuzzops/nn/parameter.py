"""A mutable tensor."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from fuzzops import ops
from fuzzops.ops import dtypes, kinds
from fuzzops.ops.inputs import Context, Tensor
from fuzzops.ops.state import Variable, allowing_64_bits, as_array, needs_x64
from fuzzops.ops.validation import reported_as

Method = Callable[..., Any]

_INITIAL = Tensor("tensor")
_ARRAY_PROPERTIES = frozenset({"T", "ndim", "size"})
_ARRAY_METHODS = frozenset(
    {"astype", "ravel", "reshape", "transpose", "item", "tolist", "max", "mean", "min", "sum"}
)


def _by_primitive(primitive: Callable[[], Method]) -> tuple[Method, Method]:
    """Return a binary special method and its reflected form, both of which call the primitive."""
    return (
        lambda self, other: primitive()(self, other),
        lambda self, other: primitive()(other, self),
    )


def _by_jax(function: Method) -> Method:
    def method(*operands: Any, **keywords: Any) -> Any:
        values = [each.value if isinstance(each, Variable) else each for each in operands]
        with allowing_64_bits(any(map(needs_x64, values))):
            return function(*values, **keywords)

    return method


def _call_method(array: jax.Array, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(array, name)(*args, **kwargs)


def _both_by_jax(function: Method) -> tuple[Method, Method]:
    return _by_jax(function), _by_jax(lambda self, other: function(other, self))


class Parameter(Variable):
    """A mutable tensor of fixed shape and dtype, which starts as a copy of `tensor`.

    Read it with `np.asarray` or `.value`, and write it with `ops.Assign`.
    """

    # This makes NumPy defer `array + parameter` to us. JAX defers as there is no `__jax_array__`.
    __array_priority__ = 1000

    def __init__(self, tensor: Any, name: str = "") -> None:
        with reported_as(self):
            spec = _INITIAL.read(tensor, Context(accepts_structs=False, narrows_64_bits=False))
            self.name = kinds.STRING.parse("name", name)
            _INITIAL.check_dtype(spec, {})
            _INITIAL.check_value(spec)
        value = tensor.value if isinstance(tensor, Variable) else tensor
        is_traced = isinstance(value, jax.core.Tracer)
        with allowing_64_bits():
            initial = value.astype(value.dtype) if is_traced else as_array(np.asarray(value))
        super().__init__(initial)

    def __getattr__(self, name: str) -> Any:
        if name in _ARRAY_PROPERTIES:
            return _by_jax(getattr)(self, name)
        if name in _ARRAY_METHODS:
            return functools.partial(_by_jax(_call_method), self, name)
        raise AttributeError(f"Parameter has no attribute {name!r}")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> dtypes.Array:
        return np.array(self.value, dtype, copy=copy is not False)

    def __repr__(self) -> str:
        return f"Parameter({self.dtype}{list(self.shape)}, name={self.name!r})"

    __add__, __radd__ = _by_primitive(ops.Add)
    __sub__, __rsub__ = _by_primitive(ops.Sub)
    __mul__, __rmul__ = _by_primitive(ops.Mul)
    __le__, __ge__ = _by_primitive(ops.LessEqual)
    __gt__, __lt__ = _by_primitive(ops.Greater)
    __truediv__, __rtruediv__ = _both_by_jax(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_by_jax(operator.floordiv)
    __mod__, __rmod__ = _both_by_jax(operator.mod)
    __pow__, __rpow__ = _both_by_jax(operator.pow)
    __matmul__, __rmatmul__ = _both_by_jax(operator.matmul)
    __eq__, __ne__ = _by_jax(operator.eq), _by_jax(operator.ne)
    __neg__, __abs__ = _by_jax(operator.neg), _by_jax(abs)
    __getitem__, __iter__, __len__ = _by_jax(operator.getitem), _by_jax(iter), _by_jax(len)
    __bool__, __int__, __float__ = _by_jax(bool), _by_jax(int), _by_jax(float)
    __hash__ = Variable.__hash__


# JAX's own transformations, and the functions built on them, see the present value.
jax.tree_util.register_pytree_node(
    Parameter, lambda parameter: ((parameter.value,), None), lambda _, leaves: next(iter(leaves))
)
