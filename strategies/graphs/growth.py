"""Grows a graph, one operator at a time.

Each call comes from the operator's own strategy, and is refitted to a value that the graph
already has. The graph is evaluated on ordinary values as it grows, which shows what is worth
building on.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType, is_float
from fuzzops.core.trees import Tensor
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import Domain, span_of
from fuzzops.strategies.graphs.graph import Graph, Node, type_of
from fuzzops.strategies.graphs.refit import refits
from fuzzops.strategies.sizes import Draw, one_in, pick, rank, shuffled, sizes
from fuzzops.strategies.values import Recipe, expand, recipes

# Long graphs are favoured: compile time grows more slowly than the number of adjacent pairs.
_LENGTHS = (2, 3, 4, 5, 6, 7, *[8] * 14)
_ATTEMPTS = 40
# Sizes that divide into groups and blocks, and ranks that most operators take.
_HOSPITABLE = {2: (2, 3, 4, 5, 8, 9, 16, 17, 33), 3: (1, 2, 3, 4, 7, 8), 4: (1, 2, 3, 4, 4, 6)}
_UNIFORM = (1, 0, -1, 2, 0.5, 3)  # constants that a compiler has rewrites for


class NodeKind(Protocol):
    """What growing a graph needs to know of one operator."""

    @property
    def strategy(self) -> CaseStrategy: ...

    def accepts(self, call: Case, most_elements: float) -> bool:
        """Return whether the operator takes the call under `jit`, within the size limit."""

    def tried(self, call: Case, arrays: Sequence[Array]) -> tuple[list[Tensor], list[Array]] | None:
        """Return the outputs' types and values by the reference, or None if it refuses the call."""


def moderate(domain: Domain) -> Domain:
    """Drop a domain's extremes, which a few operators in a row turn into nothing but NaN."""
    low, high = (x if x is not None and np.isfinite(x) else None for x in (domain.low, domain.high))
    return Domain(low, high)


def draw_graph(
    draw: Draw,
    dtype: DType,
    most_elements: int,
    firsts: Sequence[NodeKind],
    others: Sequence[NodeKind],
) -> Graph:
    """Draw a graph around one of `firsts`, with `others`. Repeat an operator to favour it."""
    while True:
        growth = _Growth(draw, dtype, others, most_elements)
        length = pick(draw, _LENGTHS)
        growth.start(pick(draw, firsts), length)
        for _ in range(_ATTEMPTS):
            if growth.live and len(growth.nodes) < length:
                growth.extend([growth.operand(), growth.operand()])
        if len((graph := growth.graph()).nodes) >= min(_LENGTHS):
            return graph


class _Growth:
    def __init__(
        self, draw: Draw, dtype: DType, kinds: Sequence[NodeKind], most_elements: int
    ) -> None:
        self._draw = draw
        self._kinds = kinds
        self._dtype = dtype
        self._values: dict[str, Array] = {}
        self._inputs: list[str] = []
        self._constants: list[str] = []
        self.live: list[str] = []
        """The computed values that are worth building on."""

        self._most_elements = most_elements
        self.nodes: list[Node] = []

    def graph(self) -> Graph:
        inputs = {name: type_of(self._values[name]) for name in self._inputs}
        constants = {name: self._values[name] for name in self._constants}
        graph = Graph(inputs, constants, tuple(self.nodes))
        # Intermediate values are seldom returned, since a returned value cannot be fused away.
        results = [x for x in graph.computed if x not in graph.used or one_in(self._draw, 10)]
        return replace(graph, results=tuple(results)).pruned()

    def start(self, kind: NodeKind, length: int) -> None:
        """Add the first operator, on tensors it chooses, after up to two that preserve the type.

        This puts even an operator that fits few values into the middle of graphs.
        """
        draw = self._draw
        if self._dtype not in kind.strategy.dtypes or (call := self._first_call(kind)) is None:
            return
        counts = [each.size for each in call.arrays]
        most = self._most_elements
        self._most_elements = min(max(2 * max(counts, default=most), 600), most)
        slot = pick(draw, range(len(counts) or 1))
        lead = min(pick(draw, (0, 1, 1, 2, 2)), length - 1) if counts else 0
        if lead:
            tensor, domain = call.arrays[slot], kind.strategy.domains(call)[slot]
            self._inputs.append(name := self._named(self._ordinary(tensor, domain)))
            for _ in range(4 * lead):
                if len(self.nodes) < lead and self.extend([name], keep_type=True):
                    name = self.live[-1]
            self._add(kind, call, {slot: name})
        else:
            self._add(kind, call, {})

    def _first_call(self, kind: NodeKind) -> Case | None:
        for _ in range(3):
            options = self._first_calls(kind)
            if found := next((x for x in options if kind.accepts(x, self._most_elements)), None):
                return found
        return None

    def _first_calls(self, kind: NodeKind) -> list[Case]:
        draw = self._draw
        if kind.strategy.starts_from_tensors:
            # Every other operator can follow any shape, so ranks and sizes need not be usual ones.
            most = self._most_elements  # Many axes fall well short of their budget.
            budget = pick(draw, (200, 600, 600, max(4200, most // 3), most))
            tensor = Tensor(sizes(draw, rank(draw), budget), self._dtype)
            return self._calls_on(kind, tensor) or [self._call(kind, self._dtype)]
        call = self._call(kind, self._dtype)
        if not call.arrays or one_in(draw, 4):
            return [call]
        axes = pick(draw, (2, 2, 2, 3, 4, 4))
        shape = [pick(draw, _HOSPITABLE[axes]) for _ in range(axes)]
        if one_in(draw, 4):
            shape[-1] = shape[-2]
        return [*refits(call, 0, tuple(shape)), call]

    def _calls_on(self, kind: NodeKind, tensor: Tensor) -> list[Case]:
        fits = tensor.dtype in kind.strategy.dtypes
        call = self._draw(kind.strategy.signatures_on(tensor)) if fits else None
        return [] if call is None else [replace(call, args=trees.without_values(call.args))]

    def _call(self, kind: NodeKind, dtype: DType | None) -> Case:
        call = self._draw(kind.strategy.signatures(dtype))
        return replace(call, args=trees.without_values(call.args))

    def operand(self) -> str:
        """Pick a value to build on: usually the newest, so that chains grow long."""
        larger = [each for each in self.live if self._values[each].size > 1] or self.live
        newest = self.live[-1]
        # Few operators take a value that has left the graph's dtype.
        usual = newest in larger and is_float(self._values[newest].dtype) == is_float(self._dtype)
        return pick(self._draw, larger) if one_in(self._draw, 5 if usual else 2) else newest

    def extend(self, names: Sequence[str], keep_type: bool = False) -> bool:
        """Tries one more operator, on the first of these values that it fits."""
        kind = pick(self._draw, self._kinds)
        for name in dict.fromkeys(names):
            value = self._values[name]
            if fitted := self._fitted(kind, value):
                call, slot = fitted
                return self._add(kind, call, {slot: name}, type_of(value) if keep_type else None)
        return False

    def _fitted(self, kind: NodeKind, value: Array) -> tuple[Case, int] | None:
        """Return a call that takes the value and the value's position in it, or None."""
        if kind.strategy.starts_from_tensors:
            for call in self._calls_on(kind, tensor := type_of(value)):
                slots = [at for at, each in enumerate(call.arrays) if each == tensor]
                if slots and kind.accepts(call, self._most_elements):
                    return call, pick(self._draw, slots)
            return None
        dtypes = [each for each in (value.dtype, self._dtype) if each in kind.strategy.dtypes]
        if not dtypes:
            return None
        call = self._call(kind, dtypes[-1] if one_in(self._draw, 4) else dtypes[0])
        slots = [at for at, each in enumerate(call.arrays) if each.dtype == value.dtype]
        for slot in shuffled(self._draw, slots)[:2]:
            for fitted in refits(call, slot, value.shape):
                if kind.accepts(fitted, self._most_elements):
                    return fitted, slot
        return None

    def _add(
        self, kind: NodeKind, call: Case, bound: dict[int, str], wanted: Tensor | None = None
    ) -> bool:
        """Try to add a node for the call, and return whether it was added.

        `bound` names some operands. Each other one is an earlier value, a new input or a constant.
        """
        draw, values = self._draw, self._values
        call, bound = self._reusing(kind, call, bound)
        arrays, baked = [], []
        for at, (tensor, domain) in enumerate(zip(call.arrays, kind.strategy.domains(call))):
            baked.append(at not in bound and bool(bound or at) and one_in(draw, 3))
            fresh = self._constant if baked[at] else self._ordinary
            arrays.append(values[bound[at]] if at in bound else fresh(tensor, domain))
        outcome = kind.tried(call, arrays)
        if outcome is None or (wanted and outcome[0][-1] != wanted):
            return False
        types, outputs = outcome
        lively = [not arrays or _is_informative(each) for each in outputs]
        if (wanted and not lively[-1]) or not (any(lively) or one_in(draw, 8)):
            return False
        operands = [bound.get(at) or self._named(each) for at, each in enumerate(arrays)]
        for at in (at for at in range(len(arrays)) if at not in bound):
            (self._constants if baked[at] else self._inputs).append(operands[at])
        names = [self._named(np.asarray(each)) for each in outputs]
        self.live += [name for name, keep in zip(names, lively) if keep]
        self.nodes.append(Node(call, tuple(operands), dict(zip(names, types))))
        return True

    def _reusing(
        self, kind: NodeKind, call: Case, bound: dict[int, str]
    ) -> tuple[Case, dict[int, str]]:
        """Bind some of the free operands to earlier values, where the operator accepts them."""
        for at, tensor in enumerate(call.arrays):
            earlier = [
                x for x in (*self._inputs, *self.live) if self._values[x].dtype == tensor.dtype
            ]
            if at in bound or not earlier or one_in(self._draw, 2):
                continue
            name = pick(self._draw, earlier)
            tensors = list(call.arrays)
            tensors[at] = type_of(self._values[name])
            changed = call.with_arrays(tensors)
            if tensors[at] == tensor or kind.accepts(changed, self._most_elements):
                call, bound = changed, bound | {at: name}
        return call, bound

    def _named(self, value: Array) -> str:
        name = f"v{len(self._values)}"
        self._values[name] = value
        return name

    def _ordinary(self, tensor: Tensor, domain: Domain) -> Array:
        recipe = Recipe("free", (("normal", "none"),), seed=len(self._values) + tensor.size)
        return expand(recipe, [tensor], [moderate(domain)])[0]

    def _constant(self, tensor: Tensor, domain: Domain) -> Array:
        draw, domain = self._draw, moderate(domain)
        if one_in(draw, 3):
            uniform = np.full(tensor.shape, pick(draw, _UNIFORM)).astype(tensor.dtype)
            if span_of(domain, tensor.dtype).holds(uniform).all():
                return uniform
        return expand(draw(recipes(1)), [tensor], [domain])[0]


def _is_informative(output: Array) -> bool:
    """Return whether a fifth or more of an output is specified and finite, and not all equal."""
    values = np.asarray(output)
    usable = values[~np.ma.getmaskarray(output) & np.isfinite(values)]
    return 5 * usable.size >= values.size and (values.size < 4 or bool((usable != usable[0]).any()))
