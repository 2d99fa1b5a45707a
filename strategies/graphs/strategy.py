"""The graphs over a set of operators, and the values of their inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from fuzzops.core.case import Case
from fuzzops.core.dtypes import DType
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.graphs.control import COUNTER
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.strategies.graphs.growth import draw_graph
from fuzzops.strategies.graphs.operands import moderate, with_legal_indices
from fuzzops.strategies.graphs.vocabulary import Core, Vocabulary
from fuzzops.strategies.sizes import Draw, drawn_by, one_in, pick
from fuzzops.strategies.values import Recipe, expand

_EXTREME_ONE_IN = 8
_COMMONER = 12  # times as often as another is a common operator drawn, beside a rare first one
_SWARM = 7  # Of so few operators, a graph holds repeats and triples that are otherwise rare.


class GraphStrategy(CaseStrategy):
    """Draws random graphs over a set of operators, and fills their inputs."""

    def __init__(
        self,
        name: str,
        vocabulary: Vocabulary,
        cores: Sequence[Core],
        dtypes: Sequence[DType],
    ) -> None:
        self._name = name
        self._vocabulary, self._kinds = vocabulary, vocabulary.kinds
        self._cores = [each.among(self._kinds) for each in cores]
        self._last: tuple[Case, Graph] | None = None
        self.dtypes = [
            x for x in dtypes if any(x in each.strategy.dtypes for each in self._kinds.values())
        ]

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        return drawn_by(self._signature, dtype)

    def _signature(self, draw: Draw, dtype: DType | None) -> Case:
        leading = pick(draw, self.dtypes) if dtype is None else dtype
        if core := pick(draw, [*(x for x in self._cores if leading in x.dtypes), None]):
            firsts, others = [*core.operators, *core.consumers], core
            if one_in(draw, 3):
                others = replace(
                    core, operators=[pick(draw, core.operators) for _ in range(_SWARM)]
                )
        else:
            firsts = list(self._kinds)
            commonest = [x for each in self._cores[:1] for x in each.operators]
            others = Core([*firsts, *commonest * _COMMONER])
        return draw_graph(draw, leading, self._vocabulary, firsts, others).to_case(self._name)

    def _graph(self, case: Case) -> Graph:
        if self._last is None or self._last[0] is not case:
            self._last = (case, Graph.of(case))
        return self._last[1]

    def domains(self, case: Case) -> Sequence[Domain]:
        """Return each input's domain: that of the first operator that restricts its values."""
        graph, narrowed = self._graph(case), dict[str, Domain]()
        for node in reversed(graph.nodes):
            stated = self._kinds[node.call.target].strategy.domains(node.call)
            narrowed |= {name: x for name, x in zip(node.operands, stated) if x != EVERYTHING}
        if graph.control:
            narrowed[graph.control.counter] = COUNTER
        return [narrowed.get(name, EVERYTHING) for name in graph.inputs]

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        graph, domains = self._graph(signature), self.domains(signature)
        if recipe.seed % _EXTREME_ONE_IN != 1:
            domains = list(map(moderate, domains))
        values = dict(zip(graph.inputs, expand(recipe, signature.arrays, domains)))
        unshaped = values.keys() - {graph.control and graph.control.counter}
        for node in graph.nodes:
            if free := [at for at, name in enumerate(node.operands) if name in unshaped]:
                operands = zip(node.operands, node.call.arrays)
                arrays = [values.get(name, np.ones(x.shape, x.dtype)) for name, x in operands]
                strategy = self._kinds[node.call.target].strategy
                arrays = with_legal_indices(strategy, node.call, arrays, free, recipe.seed)
                values |= {node.operands[at]: arrays[at] for at in free}
                unshaped -= {*node.operands}
        return replace(signature.with_arrays(values.values()), probe=recipe.seed)

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return {}
