"""Graphs written out by hand, and faults to plant in them."""

import jax
import numpy as np

from fuzzops import nn
from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.strategies.graphs.graph import Graph, Node, type_of
from fuzzops.suites.ops.graphs import graph_target

TARGET = graph_target()
NODES = {name: each.target for name, each in TARGET.reference.operators.items()}


class Written:
    """Each call adds a node, and gives the name of its first output."""

    def __init__(self, constants=None, **inputs):
        self._inputs, self._constants, self._nodes = inputs, constants or {}, []
        self._values = inputs | self._constants

    def __call__(self, operator, *args, **attrs):
        operands = tuple(each for each in args if isinstance(each, str))
        typed = trees.map_leaves(
            lambda x: type_of(self._values[x]) if isinstance(x, str) else x, args
        )
        call = Case(operator, typed, attrs)
        types, outputs = TARGET.reference.operators[operator].tried(
            call, [self._values[x] for x in operands]
        )
        names = [f"{operator}.{len(self._nodes)}.{at}" for at in range(len(types))]
        self._values |= dict(zip(names, map(np.asarray, outputs)))
        self._nodes.append(Node(call, operands, dict(zip(names, types))))
        return names[0]

    def case(self, *results):
        return Graph(self._inputs, self._constants, tuple(self._nodes), results).to_case("graphs")


def examine(case, *checks):
    return CaseRunner(TARGET, Settings()).examine(case, checks)


def plant(monkeypatch, first, second, spoil):
    """`second` goes wrong only on what `first` has just returned."""
    call, returned = nn.Primitive.__call__, []

    def faulty(self, *inputs):
        output = call(self, *inputs)
        if type(self).__name__ == second and any(x is y for x in inputs for y in returned):
            output = spoil(output)
        if type(self).__name__ == first:
            returned.extend(jax.tree.leaves(output))
        return output

    monkeypatch.setattr(nn.Primitive, "__call__", faulty)
