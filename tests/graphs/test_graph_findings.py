"""From a fault in one pair of adjacent operators to a stored case and a script."""

import faulthandler
from dataclasses import replace

import numpy as np
import pytest
from graph_tools import TARGET, Written, plant

from fuzzops.core.batch import Harvest
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings
from fuzzops.core.source import Source
from fuzzops.corpus import store
from fuzzops.engine.search import Search
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.suites.graphs import GraphsOf


def replayed(stored):
    harvest = Harvest("graphs")
    Search(TARGET, Settings()).replay(stored, harvest)
    return harvest.findings


def test_a_fault_in_one_pair_is_found_shrunk_stored_and_replayed(monkeypatch, project, capsys):
    few = GraphsOf("graphs", [TARGET.nodes[x] for x in ("Add", "Mul", "Tanh", "Transpose")])
    search, harvest = Search(few, Settings(checks=("output",), dtypes=("float32",))), Harvest("")
    with monkeypatch.context() as patch:
        plant(patch, "Transpose", "Tanh", lambda y: y * 1.01)
        search.run(range(40), harvest, first_only=True)
        (finding,) = harvest.findings
        assert Graph.of(finding.case).adjacent_pairs() == [("Transpose", "Tanh")]
        assert [each.size for each in finding.case.arrays] == [1]

        path = store.save(finding, project.path)
        (stored,) = store.read([project.path]).findings
        assert "def program" not in path.read_text()
        assert "t1 = ops.Tanh()(t0)" in str(stored)
        assert "Record" not in str(stored)
        assert [each.id for each in replayed(stored)] == [finding.id]

        script = project.fuzzops("show", path, "--script").stdout
        assert script == finding.script()
        with pytest.raises(AssertionError, match="1 of 1 elements are wrong"):
            exec(script, {})
    assert not replayed(stored)
    exec(script, {})
    assert capsys.readouterr().out.endswith("passed\n")


def as_stored(case, check, **details):
    source = Source(differentiated=(0,))
    return Finding(Failure(check, case, "", **details), TARGET.layout(case), source)


def example():
    node = Written({"c": np.array([2, -0.0], np.float32)}, x=np.ones((1, 2), np.float32))
    return node.case(node("Unstack", node("Mul", "x", "c")))


@pytest.mark.parametrize("during", ["infer", "output", "grad"])
def test_the_script_of_a_hang_sets_itself_a_deadline(monkeypatch, during):
    deadlines, names = [], {}
    monkeypatch.setattr(
        faulthandler, "dump_traceback_later", lambda _, exit: deadlines.append(exit)
    )
    exec(as_stored(example(), "hang", during=during).script(), names)
    assert deadlines == [True]
    assert names["results"][0].shape == ((1, 2) if during == "grad" else (2,))


@pytest.mark.parametrize(
    ("field", "text", "cause"),
    [
        ("operator", "Mul(); print(1)", "unknown operator"),
        ("attrs", {"axis=print(1), x": 0}, "no name of an attribute"),
        ("outputs", ["float32[2]\nprint(1)"], "is no type"),
        ("args", None, "no graph of operators"),
    ],
)
def test_text_in_a_damaged_graph_never_becomes_code(field, text, cause):
    case = example()
    case.args[0].fields["nodes"][0].fields[field] = text
    finding = as_stored(replace(case), "crash", during="output")
    with pytest.raises(SetupError, match=cause):
        finding.script()
    assert cause in str(finding)
