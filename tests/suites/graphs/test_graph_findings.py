"""From a fault in one pair of adjacent operators to a stored case and a script."""

import faulthandler
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.searching import searched
from fuzzops.core.batch import HeldBack
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.engine.search import Search
from fuzzops.report.reported_finding import ReportedFinding
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.suites.graphs.target import graphs_of
from tests.suites.graphs.graph_tools import TARGET, Written, plant


def replayed(stored):
    Search(TARGET, Settings()).replay(stored, batches := HeldBack())
    return batches[0].findings


def test_a_fault_in_one_pair_is_found_shrunk_stored_and_replayed(monkeypatch, project, capsys):
    few = graphs_of(
        "graphs",
        [TARGET.reference.operators[x] for x in ("Add", "Mul", "Tanh", "Transpose")],
        TARGET.budget,
    )
    search = Search(few, Settings(checks=("output",), dtypes=("float32",)))
    with monkeypatch.context() as patch:
        plant(patch, "Transpose", "Tanh", lambda y: y * 1.01)
        (found,) = searched(search, range(40), enough=lambda report: report.findings).findings
        finding = ReportedFinding.of(search.shrunk(found))
        assert Graph.of(finding.case).adjacent_pairs() == [("Transpose", "Tanh")]
        assert [each.size for each in finding.case.arrays] == [1]

        path = store.save(finding, project.path)
        (stored,) = store.read([project.path]).findings
        assert "def program" not in path.read_text()
        shown = project.fuzzops("show", path).stdout
        assert "t1 = ops.Tanh()(t0)" in shown
        assert "Record" not in shown
        assert [each.id for each in replayed(stored)] == [finding.id]

        script = project.fuzzops("show", path, "--script").stdout
        assert script == finding.script()
        with pytest.raises(AssertionError, match="1 of 1 elements are wrong"):
            exec(script, {})
    assert not replayed(stored)
    exec(script, {})
    assert capsys.readouterr().out.endswith("passed\n")


def as_stored(case, check, **details):
    source = replace(TARGET.subject.source(), differentiated=(0,))
    return ReportedFinding(Failure(check, case, "", **details), TARGET.space.layout(case), source)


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
