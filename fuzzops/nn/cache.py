"""The cache of a network's compiled programs, keyed by the Python state that each depends on."""

import functools
import weakref
from collections.abc import Callable, Sequence
from types import FunctionType, MethodType
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from fuzzops.nn import tracing
from fuzzops.nn.cell import Cell
from fuzzops.nn.snapshot import Label, Slot, Snapshot
from fuzzops.ops.base import Primitive
from fuzzops.ops.sharding import on_mesh
from fuzzops.ops.state import Padded, Variable, allowing_64_bits

# Each executable holds memory maps, of which a process gets a limited number.
_MOST_PROGRAMS = 128
_MOST_OPERATORS = 16

_Changes = dict[tuple[int, Label, object], object]
"""Maps a slot's (holder id, label, old content) to the content that a trace left in it."""


class Program:
    """A compiled trace, which runs on any variables of the shapes and dtypes it was traced with."""

    def __init__(
        self, traced: tracing.Trace, snapshot: Snapshot, hidden: list[Any], state: Sequence[Slot]
    ) -> None:
        # The objects that the trace used but the snapshot does not reach, and their state.
        self.hidden, self.hidden_state = hidden, state
        # The slots that the trace changed, with the ids of their holders.
        self.changed: dict[tuple[int, Label], int] = {}
        # Keeps alive the objects whose ids are in the cache key: the original ones under None,
        # and those of a slot that was changed later under its label.
        self.pinned: dict[Label | None, list[object]] = {None: snapshot.pinned}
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


class Cache:
    """Compiled programs, keyed by the state after their trace, so that any later change is seen."""

    def __init__(self) -> None:
        self._programs: dict[tuple[object, tuple[Slot, ...]], Program] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, ()

    def find(self, signature: object, snapshot: Snapshot) -> Program | None:
        program = self._programs.get((signature, snapshot.slots))
        if program is None or snapshot.extend(program.hidden) != program.hidden_state:
            return None
        return program

    def keep(self, signature: object, before: Snapshot, after: Snapshot, program: Program) -> None:
        old, new = set(before.slots) - set(after.slots), set(after.slots) - set(before.slots)
        # A trace that changes the network, say by making a Parameter, holds for one call only.
        if not all(slot.is_data for slot in old | new):
            return
        program.pinned[None] += after.pinned
        if new:
            was = {(slot.holder, slot.label): slot.content for slot in old}
            changes: _Changes = {}
            for position, label, content, _ in new:
                holder = program.changed[position, label] = id(after.holders[position])
                changes[holder, label, was.get((position, label))] = content
            for cache in list(_WITH_CHANGES):
                cache._follow(changes, after.pinned)
            _WITH_CHANGES.add(self)
        self._programs[signature, after.slots] = program
        if len(self._programs) > _MOST_PROGRAMS:
            del self._programs[next(iter(self._programs))]

    def _follow(self, changes: _Changes, pinned: list[object]) -> None:
        """Update the keys of the programs whose traces changed the same slots as a new trace.

        Data that two traces both change, such as a count of calls, then invalidates neither.
        """

        def followed(slot: Slot, program: Program) -> Slot:
            holder = program.changed.get((slot.holder, slot.label))
            if holder is None or (holder, slot.label, slot.content) not in changes:
                return slot
            program.pinned[slot.label] = pinned
            return slot._replace(content=changes[holder, slot.label, slot.content])

        self._programs = {
            (signature, tuple(followed(slot, program) for slot in slots)): program
            for (signature, slots), program in self._programs.items()
        }


_WITH_CHANGES: weakref.WeakSet[Cache] = weakref.WeakSet()


def cache_of(network: Callable[..., Any]) -> Cache:
    """Return the network's cache. Sharing one is safe, since a key describes the whole network."""
    owner = network.__self__ if isinstance(network, MethodType) else network
    if isinstance(owner, Primitive):
        return _cache_of_operator(vars(owner).get("_serial"))
    if not isinstance(owner, Cell | FunctionType | functools.partial):
        return Cache()
    # Programs may lead back to the network, so a weak dictionary would keep both for ever.
    cache: Cache = vars(owner).setdefault("__programs__", Cache())
    return cache


@functools.lru_cache(_MOST_OPERATORS)
def _cache_of_operator(serial: int) -> Cache:
    """Return an operator's cache, which is stored here because operators are immutable."""
    return Cache()
