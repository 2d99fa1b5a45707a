"""The base class of networks."""

import inspect
from typing import Any, Self

import jax

from fuzzops import ops
from fuzzops.nn import tracing
from fuzzops.nn.arguments import as_jax
from fuzzops.nn.holders import Holder, parts
from fuzzops.nn.parameter import Parameter
from fuzzops.ops import kinds
from fuzzops.ops.state import FRAME, next_serial, note_use
from fuzzops.ops.validation import reported_as


class Cell(Holder):
    """A network. A subclass keeps its parts in attributes, and composes them in `construct`."""

    training = False

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Self:
        # The serial number is set here, since a subclass need not call `__init__`.
        cell = super().__new__(cls)
        vars(cell)["_serial"] = next_serial()
        return cell

    def __init__(self) -> None:
        pass

    def construct(self, *inputs: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} defines no construct")

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        note_use(self)
        needs_x64 = tracing.wants_64_bits(self, (inputs, keywords))
        if (frame := FRAME.get()) is not None:
            frame.has_64_bits |= needs_x64
        # Like compiled code, `construct` sees JAX arrays, and returns Parameters as they are now.
        with jax.enable_x64(needs_x64), as_jax((inputs, keywords)) as (args, kwargs):
            return tracing.read_parameters(self.construct(*args, **kwargs))

    def infer(self, /, *inputs: Any, **keywords: Any) -> Any:
        """Return each output's shape and dtype, from arrays or structs. Runs and writes nothing."""
        return tracing.infer(self, *inputs, **keywords)

    def set_train(self, mode: bool = True) -> Self:
        """Set `training` on this network and on all that it holds."""
        with reported_as(self):
            kinds.BOOL.parse("mode", mode)
        for part in parts(self):
            if isinstance(part, Cell):
                part.training = mode
        return self

    def parameters(self) -> list[Parameter]:
        """The Parameters of this network and of all that it holds, each once."""
        return [part for part in parts(self) if isinstance(part, Parameter)]

    def __setattr__(self, name: str, value: Any) -> None:
        held = inspect.getattr_static(self, name, None)
        if isinstance(held, Parameter):
            ops.Assign()(held, value)
        else:
            super().__setattr__(name, value)
