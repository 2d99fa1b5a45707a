"""What random graphs are made of. Nothing here is compiled."""

import json

import numpy as np
import pytest

from fuzzops.core.array_encoding import ArrayReader
from fuzzops.core.dtypes import FLOAT, INT
from fuzzops.core.value_encoding import decode_case, encode_case
from fuzzops.engine.filling import any_case, filled
from fuzzops.oracle.expectation import Expectation
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.strategies.sampling import sample
from fuzzops.suites.graphs.target import graphs_of
from tests.suites.graphs.graph_tools import NODES, TARGET

pytestmark = pytest.mark.slow

DTYPES = (*FLOAT * 4, *INT)


@pytest.fixture(scope="module")
def signatures():
    return [sample(TARGET.space.strategy.signatures(DTYPES[n % len(DTYPES)]), n) for n in range(60)]


def test_nearly_every_operator_appears_and_in_the_middle_too():
    # With no core, since the graphs that are made of that alone would only add time.
    strategy = graphs_of(
        "graphs", TARGET.reference.operators.values(), TARGET.budget
    ).space.strategy
    seen, inside = set(), set()
    for number in range(300):
        graph = Graph.of(sample(strategy.signatures(DTYPES[number % len(DTYPES)]), number))
        givers, takers = map(set, zip(*graph.edges()))
        seen |= {node.call.target for node in graph.nodes}
        inside |= {graph.nodes[at].call.target for at in givers & takers}
    assert "Unique" not in seen
    assert len(NODES.keys() - seen) <= 4
    # Ones, Zeros and InvertPermutation take no tensor, so nothing can come before them.
    assert len(NODES.keys() - inside) <= 9


def test_graphs_share_values_and_hold_constants(signatures):
    graphs = list(map(Graph.of, signatures))
    assert all(2 <= len(each.nodes) <= 8 for each in graphs)

    def share(holds):
        return np.mean([bool(holds(each)) for each in graphs])

    def uses_a_value_twice(graph):
        taken = [x for node in graph.nodes for x in node.operands if x in graph.computed]
        return len(taken) > len(set(taken))

    def moves_and_computes(graph):
        names = {node.call.target for node in graph.nodes}
        return names & {"Reshape", "Transpose"} and names & {"Add", "Mul", "Sub"}

    assert share(uses_a_value_twice) > 0.3
    assert share(moves_and_computes) > 0.15
    assert share(lambda graph: graph.constants) > 0.15


def test_few_cases_leave_nothing_to_judge(signatures):
    judged = []
    with np.errstate(all="ignore"):
        for signature in signatures:
            for _, case in zip(range(3), filled(TARGET, signature)):
                model = TARGET.reference.bind(case)
                expected = Expectation.of(model.forward, case.arrays, model)
                pairs = zip(expected.values, expected.unspecified)
                judged.append(any((np.isfinite(x) & ~open_).any() for x, open_ in pairs))
    assert np.mean(judged) > 0.95


def test_a_graph_comes_back_from_the_corpus_as_it_was(signatures):
    for signature in signatures:
        case = any_case(TARGET, signature)
        read = decode_case("graphs", json.loads(json.dumps(encode_case(case))), ArrayReader())
        assert encode_case(Graph.of(read).to_case("graphs")) == encode_case(case)


def test_whatever_the_shrinker_is_given_is_valid_and_no_larger(signatures):
    admitted = 0
    for signature in signatures[:4]:
        case = any_case(TARGET, signature)
        with np.errstate(all="ignore"):
            offers = [*TARGET.space.simpler_programs(case), *TARGET.space.simpler_constants(case)]
        for smaller in filter(None, map(TARGET.space.admit, offers)):
            graph = Graph.of(smaller)
            assert len(graph.nodes) <= len(Graph.of(case).nodes)
            types = graph.inputs | graph.constants | graph.computed
            assert [x.shape for x in TARGET.subject.infer(smaller)] == [
                types[name].shape for name in graph.results
            ]
            admitted += 1
    assert admitted > 30
