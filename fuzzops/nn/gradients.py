"""Gradients of networks."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.nn import tracing
from fuzzops.nn.cell import Cell
from fuzzops.nn.compilation import Compiled
from fuzzops.ops import kinds
from fuzzops.ops.attributes import Attribute, Configured
from fuzzops.ops.dtypes import is_float
from fuzzops.ops.inputs import Context
from fuzzops.ops.sharding import on_mesh
from fuzzops.ops.state import Frame, Padded, Variable, allowing_64_bits, as_array, needs_x64
from fuzzops.ops.validation import (
    UNKNOWN_SIZE,
    Spec,
    WrongType,
    WrongValue,
    check_shape,
    describe,
    reported_as,
)


class GradOperation(Configured):
    """`GradOperation()(f)` takes f's inputs and returns the gradient with respect to the first.

    With get_all it returns a tuple of the gradients of all inputs. With sens_param it takes the
    output's sensitivity (its cotangent) as an extra last argument, in place of ones.
    """

    get_all = Attribute(kinds.BOOL, False)
    sens_param = Attribute(kinds.BOOL, False)

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        with reported_as(self):
            self._configure(args, kwargs)

    def __call__(self, network: Callable[..., Any]) -> Cell:
        tracing.check_callable(type(self).__name__, network)
        if isinstance(network, Compiled):
            return Compiled(self(network.network), network._cache)
        return Gradient(network, self.get_all, self.sens_param)


_NAMED = GradOperation()


def _has_gradient(value: Any) -> bool:
    # A random key is an array too, of a dtype that NumPy does not know.
    is_array = tracing.is_array(value) or isinstance(value, Variable)
    return is_array and isinstance(value.dtype, np.dtype)


def _varies(value: Any) -> bool:
    return _has_gradient(value) and is_float(value.dtype)


class Gradient(Cell):
    """The network that a GradOperation returns, which computes the gradients of `network`."""

    def __init__(self, network: Callable[..., Any], get_all: bool, sens_param: bool) -> None:
        self.network, self.get_all, self.sens_param = network, get_all, sens_param

    def construct(self, /, *inputs: Any, **keywords: Any) -> Any:
        with reported_as(_NAMED):
            self._check(inputs)
        inputs, given = (inputs[:-1], inputs[-1]) if self.sens_param else (inputs, None)
        count = len(inputs) if self.get_all else 1
        leaves, structure = tracing.flatten(inputs[:count])
        # A Parameter has one gradient, however often it occurs among the inputs.
        firsts: dict[Variable, int] = {}
        keys = [
            firsts.setdefault(leaf, at) if isinstance(leaf, Variable) else at
            for at, leaf in enumerate(leaves)
        ]
        primals = {key: as_array(x) for key, x in zip(keys, leaves) if _varies(x)}
        frame, effects, wide, described = Frame(), tracing.Effects(), jax.enable_x64.value, []

        def forward(primals: dict[int, Any]) -> tuple[list[Any], Any]:
            traced = []
            for key, leaf in zip(keys, leaves):
                if key in primals and isinstance(leaf, Variable):
                    frame.values[leaf] = primals[key]
                traced.append(leaf if isinstance(leaf, Variable) else primals.get(key, leaf))
            with frame.entered(), jax.enable_x64(wide):
                outputs = self.network(*structure.unflatten(traced), *inputs[count:], **keywords)
                outputs = tracing.read_parameters(outputs)
                described.append(jax.tree.map(_described, outputs))
            return list(filter(_varies, jax.tree.leaves(outputs))), effects.take(frame)

        with allowing_64_bits():
            outputs, pullback, held_back = jax.vjp(forward, primals, has_aux=True)
        with reported_as(_NAMED):
            supplied = _sensitivities(described[0], given) if self.sens_param else None
        if supplied and not frame.abstract and any(site.strategy for site in effects.sites):
            supplied = list(map(on_mesh, supplied))
        effects.apply("GradOperation", effects.written, held_back)
        with allowing_64_bits(frame.has_64_bits or any(map(needs_x64, outputs))):
            (found,) = pullback([_filled(y, 1) for y in outputs] if supplied is None else supplied)
            gradients = structure.unflatten(
                found[key] if key in found else _filled(leaf, 0) if _has_gradient(leaf) else None
                for key, leaf in zip(keys, leaves)
            )
        return gradients if self.get_all else gradients[0]

    def _check(self, inputs: tuple[Any, ...]) -> None:
        if len(inputs) < 1 + self.sens_param:
            expected = "at least 2, with the sensitivity" if self.sens_param else "at least 1"
            raise WrongType("the number of inputs", expected, len(inputs))
        if not (self.get_all or any(map(_has_gradient, tracing.flatten(inputs[0])[0]))):
            raise WrongType("the first input", "a tensor", describe(inputs[0]))


def _filled(model: Any, value: int) -> jax.Array:
    return jnp.full(model.shape, value, jax.dtypes.canonicalize_dtype(model.dtype))


def _described(output: Any) -> Spec | None:
    is_tensor = _has_gradient(output) or isinstance(output, Padded)
    return Context.current().spec("the output", output) if is_tensor else None


def _sensitivities(outputs: Any, given: Any) -> list[Any]:
    """Check the supplied sensitivity, and return it as one cotangent for each float output."""
    pairs = _paired("the sensitivity", outputs, given)
    for name, output, each in pairs:
        if (dtype := Context.current().spec(name, each).dtype) != output.dtype:
            raise WrongType(f"the dtype of {name}", f"the output's ({output.dtype})", dtype)
    pairs = [pair for pair in pairs if pair[1].shape != (UNKNOWN_SIZE,)]
    for name, output, each in pairs:
        check_shape(name, Context.current().spec(name, each), output.shape, output.shape or (1,))
    with allowing_64_bits():
        return [as_array(x).reshape(y.shape) for _, y, x in pairs if is_float(y.dtype)]


def _paired(name: str, output: Any, given: Any) -> list[tuple[str, Spec, Any]]:
    if isinstance(output, tuple | list):
        if not isinstance(given, tuple):
            raise WrongType(name, "a tuple, as the output is", describe(given))
        if len(given) != len(output):
            raise WrongValue(name, f"of length {len(output)}", len(given))
        members = [(at, each, given[at]) for at, each in enumerate(output)]
    elif isinstance(output, dict):
        if not isinstance(given, dict) or given.keys() != output.keys():
            raise WrongType(name, f"a dict with the keys {list(output)}", describe(given))
        # Visit the keys in the order in which JAX flattens them.
        keys = output if isinstance(output, OrderedDict) else sorted(output)
        members = [(key, output[key], given[key]) for key in keys]
    elif output is None or isinstance(output, Spec):
        return [(name, output, given)] if output else []
    else:
        (outputs, structure), (supplied, found) = map(tracing.children, (output, given))
        if found != structure:
            raise WrongType(name, f"a {type(output).__name__} like the output", describe(given))
        members = [(at, each, supplied[at]) for at, each in enumerate(outputs)]
    return [pair for key, *rest in members for pair in _paired(f"{name}[{key!r}]", *rest)]
