"""The graphs over a set of operators, and the values of their inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hypothesis import strategies as st

from fuzzops.core.case import Case
from fuzzops.core.dtypes import DType
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.strategies.graphs.growth import NodeKind, draw_graph, moderate
from fuzzops.strategies.sizes import Draw, drawn_by, pick
from fuzzops.strategies.values import Recipe, expand

_EXTREME_ONE_IN = 8


class GraphStrategy(CaseStrategy):
    """Draws random graphs over a set of operators, and fills their inputs."""

    def __init__(
        self,
        name: str,
        kinds: Mapping[str, NodeKind],
        core: Sequence[str],
        dtypes: Sequence[DType],
        most_elements: int,
        narrower: Sequence[Sequence[str]] = (),
    ) -> None:
        self._name = name
        self._kinds = kinds
        self._core = core
        self._subsets = [each for each in (core, *narrower) if each]
        self._most_elements = most_elements
        self._last: tuple[Case, Sequence[Domain]] | None = None
        self.dtypes = [
            x for x in dtypes if any(x in each.strategy.dtypes for each in kinds.values())
        ]

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        return drawn_by(self._signature, dtype)

    def _signature(self, draw: Draw, dtype: DType | None) -> Case:
        leading = pick(draw, self.dtypes) if dtype is None else dtype
        every, core = list(self._kinds), self._core
        if self._subsets and (subset := pick(draw, (*self._subsets, ()))):
            firsts = others = subset
        else:
            firsts, others = every, [*every, *core, *core]
        kinds = ([self._kinds[name] for name in names] for names in (firsts, others))
        return draw_graph(draw, leading, self._most_elements, *kinds).to_case(self._name)

    def domains(self, case: Case) -> Sequence[Domain]:
        """Return each input's domain: that of the first operator that restricts its values."""
        if self._last is None or self._last[0] is not case:
            graph = Graph.of(case)
            narrowed: dict[str, Domain] = {}
            for node in reversed(graph.nodes):
                stated = self._kinds[node.call.target].strategy.domains(node.call)
                narrowed |= {name: x for name, x in zip(node.operands, stated) if x != EVERYTHING}
            self._last = (case, [narrowed.get(name, EVERYTHING) for name in graph.inputs])
        return self._last[1]

    def fill(self, signature: Case, recipe: Recipe) -> Case:
        domains = self.domains(signature)
        if recipe.seed % _EXTREME_ONE_IN != 1:
            domains = list(map(moderate, domains))
        drawn = expand(recipe, signature.arrays, domains)
        return replace(signature.with_arrays(drawn), probe=recipe.seed)

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return {}
