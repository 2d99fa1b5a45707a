"""A jitted function that can run on the device, and in the shadow."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir

from fuzzops.core.dtypes import FLOAT32, Array, is_float
from fuzzops.execution.devices import current_platform
from fuzzops.shadow import interpreter
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.module import Module, Opaque, Operation
from fuzzops.shadow.run import Trace

Scope = Callable[[], AbstractContextManager[object]]


class Jitted:
    """A function of arrays of one signature, which is traced once for the device and the shadow."""

    def __init__(
        self, function: Callable[..., Any], scope: Scope = nullcontext, donated: int = 0
    ) -> None:
        """`scope` gives the JAX settings in which to trace. `donated` counts donated arguments."""
        self.function, self.scope = function, scope
        self.example: Sequence[Any] | None = None
        """Arguments to trace with. By default, those of the first call."""

        self._jitted = jax.jit(function, keep_unused=True, donate_argnums=tuple(range(donated)))
        self._donated = donated
        self.shadow_work = 0
        """The work of all its runs in the shadow, as `Trace` counts it."""

    def __call__(self, *arguments: Any) -> Any:
        self.example = arguments if self.example is None else self.example
        copies = map(np.array, arguments[: self._donated])
        with self.scope():
            return self._jitted(*copies, *arguments[self._donated :])

    def simulator(self, *arguments: Any) -> Callable[[Arithmetic, Trace], Any]:
        """Trace and lower the function, and return a run of the shadow that stands in for a call.

        This raises what tracing raises, and the run may raise Opaque.
        """
        self.example = arguments if self.example is None else self.example
        (types, structure), _ = self._result_types, self._module

        def run(arithmetic: Arithmetic, trace: Trace) -> Any:
            results = zip(self.shadow(arguments, arithmetic, trace), types, strict=True)
            return structure.unflatten(x.astype(like.dtype) for x, like in results)

        return run

    @cached_property
    def _result_types(self) -> tuple[list[Any], Any]:
        with self.scope():
            return jax.tree.flatten(self._jitted.eval_shape(*self.example or ()))

    def shadow(self, arguments: Sequence[Any], arithmetic: Arithmetic, trace: Trace) -> list[Array]:
        """Return the flat results by the shadow, or raise Opaque. Floats may come in float64."""
        module = self._retraced if arithmetic.retraced else self._module
        if isinstance(module, str):
            raise Opaque(module)
        before = trace.work
        try:
            return interpreter.evaluate(module, jax.tree.leaves(arguments), arithmetic, trace)
        finally:
            self.shadow_work += trace.work - before

    def operations(self) -> list[Operation]:
        return [] if isinstance(self._module, str) else self._module.operations

    @cached_property
    def _module(self) -> Module | str:
        return self._lowered(self.example or ())

    @cached_property
    def _retraced(self) -> Module | str:
        return self._lowered(jax.tree.map(at_least_float32, self.example or ()))

    def _lowered(self, arguments: Sequence[Any]) -> Module | str:
        """Return the program for the shadow, or the reason why there is none."""
        try:
            with self.scope():
                mlir: Any = self._jitted.lower(*arguments).compiler_ir()
                module = interpreter.read(mlir, platform := current_platform())
                if len(module.main.parameters) == len(jax.tree.leaves(arguments)):
                    return module
                # `lower` has made parameters of large constants, which `export` leaves inline.
                targets = re.findall(r"custom_call @(\w+)", str(mlir))
                unchecked = list(map(jax.export.DisabledSafetyCheck.custom_call, targets))
                exported = jax.export.export(self._jitted, disabled_checks=unchecked)(*arguments)
                inline = ir.Module.parse(exported.mlir_module(), mlir.context)
                return interpreter.read(inline, platform)
        except Opaque as reason:
            return str(reason)
        except Exception as error:  # Code that ran may still need concrete values.
            return f"lowering it raised {type(error).__name__}"


def at_least_float32(x: Array) -> Array:
    return x.astype(FLOAT32) if is_float(x.dtype) and x.itemsize < FLOAT32.itemsize else x
