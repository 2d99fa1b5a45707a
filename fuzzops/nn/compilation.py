"""A network as one compiled program."""

import inspect
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from fuzzops.nn import tracing
from fuzzops.nn.cell import Cell
from fuzzops.nn.snapshot import Label, Slot, Snapshot, without
from fuzzops.ops.dropout import STREAM
from fuzzops.ops.sharding import on_mesh
from fuzzops.ops.state import Padded, Variable, allowing_64_bits, is_direct_call, next_serial

# Each executable holds memory maps, of which a process gets a limited number.
_MOST_PROGRAMS = 128


class _Program:
    """A trace, which runs on any variables like the ones that it was made with."""

    def __init__(
        self, traced: tracing.Trace, snapshot: Snapshot, hidden: list[Any], state: Sequence[Slot]
    ) -> None:
        # What the trace used although no snapshot leads to it, and the state that it was in.
        self.hidden, self.hidden_state = hidden, state
        self._pinned = snapshot.pinned
        self._function = jax.jit(jaxpr_as_fun(traced.jaxpr))
        self._results: Any = jax.tree.structure(traced.results)
        self._outputs = traced.outputs
        self._has_64_bits = traced.frame.has_64_bits
        self._effects = traced.effects
        self._is_sharded = any(site.strategy for site in self._effects.sites)
        positions = {variable: at for at, variable in enumerate(snapshot.variables)}
        # A variable that the trace made itself has no position.
        self._written = [positions.get(each, each) for each in traced.effects.written]

    def run(self, tensors: list[Any], variables: list[Variable]) -> Any:
        inputs = [*tensors, *(each.value for each in variables)]
        with allowing_64_bits(self._has_64_bits):
            results = self._function(*(map(on_mesh, inputs) if self._is_sharded else inputs))
        outputs, held_back = self._results.unflatten(results)
        written = [variables[each] if isinstance(each, int) else each for each in self._written]
        self._effects.apply("jit", written, held_back)
        return self._outputs.filled(outputs, lambda *parts: Padded(*parts).trimmed())


class _Cache:
    def __init__(self) -> None:
        self.programs: dict[object, _Program] = {}
        # Data that tracing itself changes, such as a count of calls, is no reason to trace again.
        self.ignored: set[Label] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Cache, ()

    def find(self, signature: object, snapshot: Snapshot) -> _Program | None:
        program = self.programs.get((signature, without(snapshot.slots, self.ignored)))
        if program is None or snapshot.extend(program.hidden) != program.hidden_state:
            return None
        return program

    def keep(self, signature: object, before: Snapshot, after: Snapshot, program: _Program) -> None:
        changed = set(before.slots) ^ set(after.slots)
        # A trace that changes the network, say by making a Parameter, holds for one call only.
        if all(slot.is_data for slot in changed):
            self.ignored |= {slot.label for slot in changed}
            self.programs[signature, without(before.slots, self.ignored)] = program
            if len(self.programs) > _MOST_PROGRAMS:
                del self.programs[next(iter(self.programs))]


class Compiled(Cell):
    """What `jit` returns."""

    def __init__(self, network: Callable[..., Any]) -> None:
        self.network = network
        self._cache = _Cache()

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        if not is_direct_call() or jax.config.jax_disable_jit:
            return super().__call__(*inputs, **keywords)
        template, tensors = tracing.split((inputs, keywords))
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
        """As a decorator of a method, it binds as the method would."""
        binds = holder is not None and inspect.isfunction(self.network)
        return MethodType(self, holder) if binds else self

    def construct(self, /, *inputs: Any, **keywords: Any) -> Any:
        return self.network(*inputs, **keywords)

    def _trace(self, roots: Sequence[Any], inputs: Any) -> tuple[_Program, Snapshot]:
        hidden: list[Any] = []
        while True:
            snapshot, started = Snapshot(roots), next_serial()
            state = snapshot.extend(hidden)
            traced = tracing.trace(self.network, inputs, snapshot.variables)
            used = traced.frame.used.values()
            missed = [each for each in used if each._serial < started and each not in snapshot]
            if not missed:
                return _Program(traced, snapshot, hidden, state), snapshot
            hidden += missed


def jit(network: Callable[..., Any]) -> Compiled:
    """The network, operator or function as one compiled program, with its writes in order.

    Tensors and the values of Parameters are its inputs. A change in anything else compiles anew.
    """
    tracing.check_callable("jit", network)
    return network if isinstance(network, Compiled) else Compiled(network)
