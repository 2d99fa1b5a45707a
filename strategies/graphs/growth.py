"""Grows a graph, one operator at a time.

Each call comes from the operator's own strategy, and is refitted to a value that the graph
already has. The graph is evaluated on ordinary values as it grows, which shows what is worth
building on. Growth favours what an optimiser looks for: an operator applied twice, two operands
that are made alike, a value that is used again, a return to an earlier type, and operands that
fold to a constant.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import INT8, INT16, INT32, UINT8, UINT32, Array, DType, is_float, needs_x64
from fuzzops.core.trees import Tensor
from fuzzops.strategies.graphs.control import COUNTER, Control, draw_wrappers
from fuzzops.strategies.graphs.graph import Graph, Node, type_of
from fuzzops.strategies.graphs.operands import (
    NodeKind,
    constant_values,
    is_informative,
    ordinary_values,
    with_legal_indices,
)
from fuzzops.strategies.graphs.refit import refits, with_result
from fuzzops.strategies.graphs.starts import MEDIUM, call_of, calls_on, first_calls
from fuzzops.strategies.graphs.vocabulary import Core, Vocabulary
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled

_LEAST_NODES = 2
_SHORT_ONE_IN = 3  # Compile time grows more slowly than the number of adjacent pairs.
_ATTEMPTS_PER_NODE = 5
_UNDOING_ONE_IN, _UNDOING_ATTEMPTS = 2, 8
_CONTROLLED_ONE_IN = 4
_DONATING_ONE_IN = 8
# Size picks the kernels of reductions, products and copies. Elsewhere it mostly costs time.
_UNFUSED_LARGE_ONE_IN = 3
_SHRUNK = 2  # Once a chain is so many times smaller than an input, another may start from that.
_COUNTER_DTYPES = (INT32, INT32, INT32, INT8, UINT8, INT16, UINT32)


def draw_graph(
    draw: Draw, dtype: DType, vocabulary: Vocabulary, firsts: Sequence[str], others: Core
) -> Graph:
    """Draw a graph around one of `firsts`, with `others`."""
    while True:
        growth = _Growth(draw, dtype, vocabulary, others)
        growth.start(vocabulary.kinds[pick(draw, firsts)])
        for _ in range(_ATTEMPTS_PER_NODE * vocabulary.most_nodes):
            if growth.live and growth.room > 0:
                is_added = growth.extend([growth.operand(), growth.operand()])
                if is_added and growth.room > 0 and one_in(draw, _UNDOING_ONE_IN):
                    growth.undo()
        if (graph := growth.graph()).edges():
            return graph
        # A few operators may all refuse the dtype.
        others = Core(max(others.operators, firsts, key=len))


class _Growth:
    def __init__(self, draw: Draw, dtype: DType, vocabulary: Vocabulary, core: Core) -> None:
        self._draw, self._dtype = draw, dtype
        self._vocabulary, self._core = vocabulary, core
        self._most_elements = vocabulary.most_elements
        lengths = range(_LEAST_NODES, vocabulary.most_nodes + 1)
        self._length = pick(draw, lengths) if one_in(draw, _SHORT_ONE_IN) else lengths[-1]
        self._values: dict[str, Array] = {}
        self._inputs: list[str] = []
        self._constants: list[str] = []
        self._nodes: list[Node] = []
        self.live: list[str] = []
        """The computed values that are worth building on."""

        self._control: Control | None = None
        self._enclosed = range(0)
        if vocabulary.cast and one_in(draw, _CONTROLLED_ONE_IN):
            self._plan_control_flow()

    @property
    def room(self) -> int:
        return self._length - len(self._nodes)

    def _plan_control_flow(self) -> None:
        draw, tensor = self._draw, Tensor((), pick(self._draw, _COUNTER_DTYPES))
        counter = self._given(constant_values(draw, tensor, COUNTER), baked=not one_in(draw, 2))
        first = pick(draw, range(self._length - 1))
        self._enclosed = range(first, first + pick(draw, (1, 2, 3, 3, 4)))
        self._control = Control(counter, draw_wrappers(draw))

    def graph(self) -> Graph:
        inputs = {name: type_of(self._values[name]) for name in self._inputs}
        constants = {name: self._values[name] for name in self._constants}
        nodes = (replace(x, enclosed=at in self._enclosed) for at, x in enumerate(self._nodes))
        graph = Graph(inputs, constants, tuple(nodes), control=self._control)
        # Intermediate values are seldom returned, since a returned value cannot be fused away.
        results = [x for x in graph.computed if x not in graph.used or one_in(self._draw, 10)]
        donates = self._vocabulary.may_donate and one_in(self._draw, _DONATING_ONE_IN)
        return replace(graph, results=tuple(results), donates=donates).pruned()

    def _accepts(self, kind: NodeKind, call: Case) -> bool:
        is_alike = kind.x64_setting(call) in (None, needs_x64(self._dtype))
        return is_alike and kind.accepts(call, self._most_elements)

    def start(self, kind: NodeKind) -> None:
        """Add the first operator, on tensors it chooses, after up to two that preserve the type.

        This puts even an operator that fits few values into the middle of graphs.
        """
        draw, most = self._draw, self._most_elements
        if not self._core.consumers and not one_in(draw, _UNFUSED_LARGE_ONE_IN):
            most = min(most, MEDIUM)
        tries = range(3 if self._dtype in kind.strategy.dtypes else 0)
        calls = (x for _ in tries for x in first_calls(draw, kind.strategy, self._dtype, most))
        if (call := next((each for each in calls if self._accepts(kind, each)), None)) is None:
            return
        counts = [each.size for each in call.arrays]
        self._most_elements = min(max(2 * max(counts, default=min(most, MEDIUM)), 600), most)
        slot = pick(draw, range(len(counts) or 1))
        lead = min(pick(draw, (0, 1, 1, 2, 2)), self._length - 1) if counts else 0
        if not lead:
            self._add(kind, call, {})
            return
        tensor, domain = call.arrays[slot], kind.strategy.domains(call)[slot]
        name = self._given(ordinary_values(tensor, domain, len(self._values)), baked=False)
        for _ in range(4 * lead):
            if len(self._nodes) < lead and self.extend([name], keep_type=True):
                name = self.live[-1]
        self._add(kind, call, {slot: name})

    def operand(self) -> str:
        """Pick a value to build on: usually the newest, so that chains grow long."""
        given = [x for x in (*self._inputs, *self._constants) if self._values[x].size > 1]
        if given and one_in(self._draw, 8):
            return pick(self._draw, given)
        newest = self.live[-1]
        bulky = [x for x in given if self._values[x].size >= _SHRUNK * self._values[newest].size]
        if bulky and self._core.consumers and one_in(self._draw, 2):
            return pick(self._draw, bulky)
        larger = [each for each in self.live if self._values[each].size > 1] or self.live
        # Few operators take a value that has left the graph's dtype.
        usual = newest in larger and is_float(self._values[newest].dtype) == is_float(self._dtype)
        return pick(self._draw, larger) if one_in(self._draw, 5 if usual else 2) else newest

    def _producer(self, name: str) -> Node | None:
        return next((node for node in self._nodes if name in node.outputs), None)

    def extend(self, names: Sequence[str], keep_type: bool = False) -> bool:
        """Try one more operator, on the first of these values that it fits."""
        producer = self._producer(names[0])
        operator = self._core.after(self._draw, producer.call.target if producer else None)
        if producer and one_in(self._draw, 10):
            operator = producer.call.target
        kind = self._vocabulary.kinds[operator]
        # A loop carries a value on only if its type stays.
        keep_type |= len(self._nodes) in self._enclosed and one_in(self._draw, 2)
        for name in dict.fromkeys(names):
            value = self._values[name]
            if fitted := self._fitted(kind, value):
                call, slot = fitted
                return self._add(kind, call, {slot: name}, type_of(value) if keep_type else None)
        return False

    def undo(self) -> None:
        """Try an operator that gives the newest value the type of one of its own operands."""
        draw, producer = self._draw, self._nodes[-1]
        name, tensor = next(iter(producer.outputs.items()))
        earlier = (x for x in producer.call.arrays if x != tensor and x.size > 1)
        if name not in self.live or (wanted := next(earlier, None)) is None:
            return
        others = (pick(draw, self._core.operators) for _ in range(_UNDOING_ATTEMPTS))
        for kind in (self._vocabulary.kinds[x] for x in (producer.call.target, *others)):
            calls = calls_on(draw, kind.strategy, tensor, most=1)
            for call in (x for each in calls for x in with_result(each, tensor, wanted)):
                if call.arrays[:1] == [tensor] and self._accepts(kind, call):
                    self._add(kind, call, {0: name}, wanted)
                    return

    def _fitted(self, kind: NodeKind, value: Array) -> tuple[Case, int] | None:
        """Return a call that takes the value and the value's position in it, or None."""
        draw, strategy = self._draw, kind.strategy
        if strategy.starts_from_tensors:
            for call in calls_on(draw, strategy, tensor := type_of(value)):
                slots = [at for at, each in enumerate(call.arrays) if each == tensor]
                if slots and self._accepts(kind, call):
                    return call, pick(draw, slots)
            return None
        dtypes = [each for each in (value.dtype, self._dtype) if each in strategy.dtypes]
        if not dtypes:
            return None
        call = call_of(draw, strategy, dtypes[-1] if one_in(draw, 4) else dtypes[0])
        slots = [at for at, each in enumerate(call.arrays) if each.dtype == value.dtype]
        for slot in shuffled(draw, slots)[:2]:
            for fitted in refits(call, slot, value.shape):
                if self._accepts(kind, fitted):
                    return fitted, slot
        return None

    def _add(
        self, kind: NodeKind, call: Case, bound: dict[int, str], wanted: Tensor | None = None
    ) -> bool:
        """Try to add a node for the call, and return whether it was added.

        `bound` names some operands. Each other one is a value of the graph, or a new one.
        """
        for at in (at for at in range(len(call.arrays)) if at not in bound):
            if (name := self._partner(call.arrays[at], [*bound.values()])) is None:
                continue
            tensors = [*call.arrays[:at], type_of(self._values[name]), *call.arrays[at + 1 :]]
            changed = call.with_arrays(tensors)
            if tensors == call.arrays or self._accepts(kind, changed):
                call, bound = changed, bound | {at: name}
        return self._append(kind, call, bound, wanted)

    def _partner(self, tensor: Tensor, others: Sequence[str]) -> str | None:
        """Choose a value of the graph for a free operand, or None if it is to be a new one."""
        draw, values = self._draw, self._values
        if self._control and len(self._nodes) in self._enclosed and one_in(draw, 2):
            return self._counter_as(self._control.counter, tensor.dtype)
        if others and values[others[0]].dtype == tensor.dtype and one_in(draw, 5):
            return self._twin(others[0])
        if tensor.size > 1 and one_in(draw, 6):
            return self._fresh(tensor)
        earlier = [x for x in (*self._inputs, *self.live) if values[x].dtype == tensor.dtype]
        if not earlier or one_in(draw, 2):
            return None
        used = {*others, *(name for node in self._nodes for name in node.operands)}
        loose = [each for each in earlier if each not in used]
        return pick(draw, loose if loose and not one_in(draw, 3) else earlier)

    def _counter_as(self, counter: str, dtype: DType) -> str | None:
        assert self._vocabulary.cast is not None
        if self._values[counter].dtype == dtype:
            return counter
        call = self._vocabulary.cast(type_of(self._values[counter]), dtype)
        kind = self._vocabulary.kinds[call.target]
        return self._aside(kind, call, {0: counter}) if self._accepts(kind, call) else None

    def _twin(self, name: str) -> str | None:
        """Make a value by the operator that made this one, from some of the same operands."""
        if (node := self._producer(name)) is None:
            return None
        draw, kind = self._draw, self._vocabulary.kinds[node.call.target]
        if node.operands and one_in(draw, 3):  # Another call on the same value, as two slices are.
            fitted = self._fitted(kind, self._values[node.operands[0]])
            return fitted and self._aside(kind, fitted[0], {fitted[1]: node.operands[0]})
        shared = shuffled(draw, list(enumerate(node.operands)))[1:]
        return self._aside(kind, node.call, dict(x for x in shared if not one_in(draw, 3)))

    def _fresh(self, tensor: Tensor) -> str | None:
        """Make a value of this type by one operator, from new operands."""
        kind = self._vocabulary.kinds[pick(self._draw, self._core.operators)]
        calls = (x for x in calls_on(self._draw, kind.strategy, tensor) if self._accepts(kind, x))
        call = next(calls, None)
        return self._aside(kind, call, {}, tensor) if call else None

    def _aside(
        self, kind: NodeKind, call: Case, bound: dict[int, str], wanted: Tensor | None = None
    ) -> str | None:
        """Add a node for an operand of the next one, and return its first output."""
        live = [*self.live]
        if self.room < 2 or not self._append(kind, call, bound, wanted):
            return None
        self.live = live
        return next(iter(self._nodes[-1].outputs))

    def _append(
        self, kind: NodeKind, call: Case, bound: dict[int, str], wanted: Tensor | None = None
    ) -> bool:
        """Add a node whose other operands are new, unless its outputs are of no interest."""
        if wanted and not kind.accepts(call, self._most_elements, wanted):
            return False
        draw, seed = self._draw, len(self._values)
        arrays, baked = [], []
        varying = None if bound else pick(draw, range(len(call.arrays) or 1))
        for at, (tensor, domain) in enumerate(zip(call.arrays, kind.strategy.domains(call))):
            may_bake = at not in bound and at != varying and tensor.size <= MEDIUM
            baked.append(may_bake and one_in(draw, 2))
            if at in bound:
                arrays.append(self._values[bound[at]])
            elif baked[at]:
                arrays.append(constant_values(draw, tensor, domain))
            else:
                arrays.append(ordinary_values(tensor, domain, seed + at))
        free = [at for at in range(len(arrays)) if at not in bound]
        arrays = with_legal_indices(kind.strategy, call, arrays, free, seed)
        outcome = kind.tried(call, arrays)
        if outcome is None or not outcome[0]:
            return False
        types, outputs = outcome
        lively = [not arrays or is_informative(each) for each in outputs]
        is_idle = any(np.array_equal(outputs[-1], arrays[at]) for at in bound)
        if (wanted and not lively[-1]) or not ((any(lively) and not is_idle) or one_in(draw, 8)):
            return False
        operands = [bound.get(at) or self._given(x, baked[at]) for at, x in enumerate(arrays)]
        names = [self._named(np.asarray(each)) for each in outputs]
        self.live += [name for name, keep in zip(names, lively) if keep]
        self._nodes.append(Node(call, tuple(operands), dict(zip(names, types))))
        return True

    def _given(self, value: Array, baked: bool) -> str:
        name = self._named(value)
        (self._constants if baked else self._inputs).append(name)
        return name

    def _named(self, value: Array) -> str:
        name = f"v{len(self._values)}"
        self._values[name] = value
        return name
