import base64
import json
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest

from fuzzops.core import trees
from fuzzops.core.case import Case, Layout, Rejection
from fuzzops.core.dtypes import ANY, BFLOAT16
from fuzzops.core.failure import Failure
from fuzzops.core.finding import Finding
from fuzzops.core.source import Source
from fuzzops.core.trees import Record
from fuzzops.corpus import store
from fuzzops.corpus.document import Unreadable

RELEASED = Path(__file__).parents[1] / "data" / "format_1"


def describe_crash(*args, target="kernel", raises=None, **attrs):
    case = Case(target, args, attrs, raises, constants=(0,))
    layout = Layout(["x"] * len(case.arrays), [(None,) * x.ndim for x in case.arrays])
    return Finding(Failure("output", case, "wrong"), layout, Source())


def every_kind_of_value():
    x = np.array([[1.5, -0.0], [np.nan, -np.inf]], BFLOAT16)
    graph = [Record("node", {"op": "Add", "inputs": (0, 1), "attrs": {}})]
    steps = [Record("step", {"call": (np.arange(300, dtype=np.int16),)})]
    return describe_crash(
        x,
        {"w": [np.array([1 + 2j, -0.0], np.complex64), None], "b": np.zeros((0, 3), np.float32)},
        Record("Parameter", {"name": "w", "value": np.array(2**63 - 1)}),
        raises=Rejection("TypeError", "call", "a rule"),
        graph=graph,
        steps=steps,
        kinds=(1, 1.0, True, "1", [1], 2**70, -0.0, 1j, np.int8(1), np.dtype(BFLOAT16)),
    )


def exactly(case):
    return case.signature, [each.tobytes() for each in case.arrays], case.raises, case.constants


@pytest.mark.parametrize("size", [1, 200, 3000])
@pytest.mark.parametrize(
    "dtype", [*ANY[:-1], np.dtype(np.uint64), np.dtype(np.complex128)], ids=str
)
def test_every_bit_pattern_survives(tmp_path, dtype, size):
    bits = np.random.default_rng(0).bytes(size * dtype.itemsize)
    bits = b"\xff" * dtype.itemsize + bits[dtype.itemsize :]  # a NaN with a payload
    saved = store.save(describe_crash(np.frombuffer(bits, dtype)), tmp_path)
    assert store.load(saved).case.args[0].tobytes() == bits


def test_pytrees_parameters_graphs_and_steps_survive(tmp_path):
    finding = every_kind_of_value()
    loaded = store.load(store.save(finding, tmp_path))
    assert exactly(loaded.case) == exactly(finding.case)
    assert trees.tensors(loaded.case.attrs["steps"])[0].tolist() == list(range(300))


def test_a_file_of_the_released_format_opens_whole():
    (loaded,) = store.read([RELEASED]).findings
    assert exactly(loaded.case) == exactly(every_kind_of_value().case)
    assert loaded.id in Path(loaded.path).name


def test_the_shipped_corpus_opens_whole():
    shipped = store.read([store.SHIPPED])
    assert shipped.problems == []
    assert len(shipped.findings) == len(list(store.SHIPPED.glob("*.json"))) > 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_is_the_same_case(tmp_path, encoding):
    finding = every_kind_of_value()
    path = store.save(finding, tmp_path)
    text = json.dumps(json.loads(path.read_text()), indent="\t", sort_keys=True)
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert exactly(store.load(path).case) == exactly(finding.case)


def edited(document, **array):
    document["case"]["args"][0]["array"] |= array
    return json.dumps(document)


BOMB = base64.b64encode(zlib.compress(bytes(50_000_000))).decode()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda d: json.dumps(d)[:-9], "damaged: not JSON"),
        (lambda d: "", "damaged: not JSON"),
        (lambda d: "[" * 100_000, "damaged: not JSON"),
        (lambda d: "[]", "not a fuzzops case"),
        (lambda d: json.dumps(d | {"format": 3}), "format 3 is newer"),
        (lambda d: json.dumps(d | {"case": {}}), "'args' is missing"),
        (lambda d: json.dumps(d | {"target": 3}), "target must be of type str"),
        (lambda d: edited(d, values=["1.0 7.0"]), "does not match its id"),
        (lambda d: edited(d, values=["1.0"]), "1 values do not fit"),
        (lambda d: edited(d, dtype="object"), "unknown dtype"),
        (lambda d: edited(d, shape=[-2]), "bad shape"),
        (lambda d: edited(d, shape=[10**6, 10**6]), "exceed the limit of 256 MiB"),
        (lambda d: edited(d, zlib=BOMB), "does not fit shape"),
        (lambda d: json.dumps(d) + " " * store.MAX_FILE_BYTES, "32 MiB at most"),
    ],
)
def test_a_bad_file_is_named_and_left_alone_and_stops_no_other(tmp_path, damage, cause):
    good = store.save(describe_crash(np.ones(3)), tmp_path)
    bad = store.save(describe_crash(np.ones(2)), tmp_path)
    text = damage(json.loads(bad.read_text()))
    bad.write_text(text)
    tracemalloc.start()
    contents = store.read([tmp_path])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (problem,) = contents.problems
    assert bad.name in problem
    assert cause in problem
    assert [each.path for each in contents.findings] == [str(good)]
    assert bad.read_text() == text
    assert peak < 5_000_000


def test_a_name_cannot_lead_out_of_the_folder(tmp_path):
    path = store.save(describe_crash(np.ones(1), target="../../a b/\n$(x)"), tmp_path / "corpus")
    assert path.parent == tmp_path / "corpus"
    assert store.load(path).target == "../../a b/\n$(x)"


def test_a_missing_file_is_unreadable(tmp_path):
    with pytest.raises(Unreadable, match="cannot be read"):
        store.load(tmp_path / "gone.json")
