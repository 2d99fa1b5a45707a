"""`jit`, which compiles a network into one program."""

import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import jax

from fuzzops.nn import tracing
from fuzzops.nn.cache import Cache, Program, cache_of
from fuzzops.nn.cell import Cell
from fuzzops.nn.snapshot import Snapshot
from fuzzops.ops.dropout import STREAM
from fuzzops.ops.state import is_direct_call, next_serial


class Compiled(Cell):
    """A compiled network, as `jit` returns it."""

    def __init__(self, network: Callable[..., Any], cache: Cache) -> None:
        self.network = network
        self._cache = cache

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        config: Any = jax.config  # Older releases do not declare its options.
        if not is_direct_call() or config.jax_disable_jit:
            return super().__call__(*inputs, **keywords)
        template, tensors = tracing.split((inputs, keywords), tracing.is_traced_input)
        types = tuple((x.shape, x.dtype, getattr(x, "weak_type", False)) for x in tensors)
        signature = (template.structure, types, jax.enable_x64.value)
        roots = (STREAM.get(), self.network, template.leaves)
        snapshot = Snapshot(roots)
        program = self._cache.find(signature, snapshot)
        if program is None:
            program, snapshot = self._trace(roots, (inputs, keywords))
            self._cache.keep(signature, snapshot, Snapshot(roots), program)
        return program.run(tensors, snapshot.variables)

    def __get__(self, holder: object, owner: type) -> Any:
        """Bind to the instance as a method would, so that `jit` can decorate methods."""
        binds = holder is not None and inspect.isfunction(self.network)
        return MethodType(self, holder) if binds else self

    def construct(self, /, *inputs: Any, **keywords: Any) -> Any:
        return self.network(*inputs, **keywords)

    def _trace(self, roots: Sequence[Any], inputs: Any) -> tuple[Program, Snapshot]:
        hidden: list[Any] = []
        while True:
            snapshot, started = Snapshot(roots), next_serial()
            state = snapshot.extend(hidden)
            traced = tracing.trace(self.network, inputs, snapshot.variables)
            used = traced.frame.used.values()
            missed = [each for each in used if each._serial < started and each not in snapshot]
            if not missed:
                return Program(traced, snapshot, hidden, state), snapshot
            hidden += missed


def jit(network: Callable[..., Any]) -> Compiled:
    """Compile a network, operator or function into one program that keeps its writes in order.

    Tensors and the values of Parameters are its inputs. A change in anything else compiles anew.
    """
    tracing.check_callable("jit", network)
    return network if isinstance(network, Compiled) else Compiled(network, cache_of(network))
