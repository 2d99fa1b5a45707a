import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest

from fuzzops.core.case import Case, Rejection
from fuzzops.core.outcome import Unjudged, Verdict, unjudged
from fuzzops.core.source import Source
from fuzzops.core.tally import Tally
from fuzzops.report.heat_map import LEVELS, heat_map
from fuzzops.report.html_report import page
from fuzzops.runner import messages
from tests.report.made_up_runs import HOSTILE, batch, case, evidence, finding, hostile_run, run


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, dict(attrs))
        if tag == "meta":
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)


def opened(report):
    parser = Parser()
    parser.feed(page(report))
    return parser.builder.close()


def text(element):
    return " ".join("".join(element.itertext()).split())


def section(root, name):
    return root.find(f".//*[@id='{name}']")


def grid(root):
    """By target, in the page's order, the cells by heading."""
    verdicts = section(root, "verdicts")
    headings = [text(each) for each in verdicts.find(".//thead/tr")]
    return {text(row[0]): dict(zip(headings, row)) for row in verdicts.iterfind(".//tbody/tr")}


@pytest.mark.parametrize(
    ("batches", "headline"),
    [
        ([], "! No case ran"),
        ([batch()], "! No case ran"),
        ([batch(judged=["int8"], findings=[finding(reason="old")])], "✓ No new findings"),
        ([batch(judged=["int8"], errors=["broken"])], "! Incomplete: 1 error"),
        ([batch(findings=[finding()], errors=["broken"])], "✗ 1 new finding"),
    ],
)
def test_the_headline_says_whether_the_run_is_good(batches, headline):
    assert text(opened(run(*batches)).find(".//h1")) == headline


def test_each_dtype_gets_its_verdict():
    findings = [finding(), finding(dtype="int16", check="grad", reason="old")]
    mixed = batch(
        judged=["float32", "float16", "int8", "int8", "float64"],
        inconclusive=["float64", "float64", "int8"],
        declared=["float32", "int32"],
        findings=findings,
    )
    mixed.tally.count_failure(case(dtype="float16"), known=False)
    cells = grid(opened(run(mixed, batch("g", ["bool"]))))["f"]
    assert {name: text(cells[name]) for name in list(cells)[2:-2]} == {
        "float32": "✗ failed",
        "float16": "✗ failed",
        "float64": "?",
        "int32": "○",
        "int8": "✓ 2",
        "int16": "! known",
        "bool": "",
    }
    links = [cells[name].find("a").get("href") for name in ("float32", "float16", "int16")]
    assert links == ["#finding-1", "#finding-1", "#finding-2"]


def test_an_invalid_call_fails_its_target_and_no_dtype():
    found = finding(dtype="int8", check="errors")
    invalid = replace(found.case, raises=Rejection("TypeError", "call", "x is a float"))
    found.failure = replace(found.failure, case=invalid)
    cells = grid(opened(run(batch(judged=["float32"], findings=[found]))))["f"]
    assert text(cells["Verdict"]) == "✗ errors"
    assert "int8" not in cells


def test_failures_lead_among_500_targets_and_link_to_their_findings():
    batches = [batch(f"t{number:03}", ["float32"]) for number in range(500)]
    batches[100].findings.append(finding("t100", reason="old"))
    batches[499].findings.append(finding("t499"))
    root = opened(run(*batches))
    rows = grid(root)
    assert len(rows) == 500
    assert list(rows)[:3] == ["t499", "t100", "t000"]
    assert len(section(root, "verdicts").findall("details//tbody/tr")) == 498
    headings = [text(each) for each in root.iter("h3")]
    assert headings == ["✗ new t499: output · formula", "! known t100: output · formula"]
    assert "t499" in text(section(root, rows["t499"]["float32"].find("a").get("href")[1:]))


def test_a_finding_has_its_case_heat_map_script_and_replay_command():
    found = finding(got=[0.5, 30, np.nan], notes=["n=2 passes"], replay="fuzzops replay 1")
    card = opened(run(batch(findings=[found]))).find(".//article")
    assert "x: float32[3] = [1.0, 1.0, 1.0]" in text(card.find(".//pre"))
    assert "n=2 passes" in text(card.find(".//pre"))
    assert [text(each) for each in card.iter("td")] == ["0.5", "✗ 30", "✗ ∞"]
    assert card.find("details/pre").text == found.script()
    assert card.find(".//code").text == found.replay == "fuzzops replay 1"


def test_a_finding_without_evidence_or_script_is_still_shown():
    found = finding(check="crash", message="SIGSEGV", source=Source("m", attribute="<lambda>"))
    card = opened(run(batch(findings=[found]))).find(".//article")
    assert card.find(".//figure") is None
    assert "SIGSEGV" in text(card)
    assert "No script could be made. SetupError: '<lambda>' is not the name" in text(card)


@pytest.mark.parametrize("shape", [(), (1, 1), (100_003,), (9000, 1), (301, 997), (3,) * 8])
@pytest.mark.parametrize(("wrong", "ratio"), [(1.5, 1.5), (np.nan, np.inf)])
def test_one_wrong_element_shows_in_any_shape(shape, wrong, ratio):
    got = np.full(shape, 0.5)
    got.flat[-1] = wrong
    ratios = heat_map(evidence(got)).ratios
    assert ratios.size <= 2000
    assert ratios.ravel().tolist() == [0.5] * (ratios.size - 1) + [ratio]


def test_the_heat_map_follows_the_verdict_on_each_element():
    seen = evidence([0, 1, np.nan, 1, 0.5, 2000], [0, 1, np.inf, 0, 1, 1])
    seen.bad[4] = True
    assert [list(LEVELS)[each] for each in heat_map(seen).levels[0]] == [
        "up to 0.1",
        "up to 1",
        "not judged",
        "NaN, infinite or no allowance",
        "up to 10",
        "over 1,000",
    ]
    assert heat_map(evidence([])) is None


def test_a_large_heat_map_marks_the_wrong_cells():
    got = np.zeros((10, 20))
    got[3, 16:] = 5
    root = opened(run(batch(findings=[finding(got=got)])))
    assert [x.get("d") for x in root.iterfind(".//*[@fill='url(#wrong)']")] == ["M16 3h4v1h-4z"]


def test_targets_are_ranked_by_how_near_they_came():
    batches = [batch(name, ["float32"]) for name in "abcb"]
    for each, nearest in zip(batches, (0.25, 0.75, 0, 0.5)):
        each.tally.nearest = nearest
    root = opened(run(*batches))
    assert [text(row) for row in section(root, "nearest").iter("tr")] == ["b 0.75", "a 0.25"]
    assert text(grid(root)["a"]["Nearest"]) == "0.25"


def test_what_was_never_covered_is_listed_with_reasons():
    partial = batch(judged=["float32"], declared=["float32", "int8"])
    partial.tally.declare([], ["kept", "broken"], ["output", "grad", "jvp", "vmap"])
    partial.tally.rules.add("broken")
    verdict = Verdict(outcomes={"jvp": unjudged(Unjudged.NO_SLOPE)})
    verdict.inapplicable["grad"] = "no float input"
    partial.tally.count(case(), verdict)
    whole = batch("whole", ["int8"], declared=["int8"])
    report = run(partial, whole, batch("starved"), checks=("output", "grad", "jvp", "vmap"))
    gaps = section(opened(report), "gaps")
    assert [[text(cell) for cell in row] for row in gaps.iter("tr")][1:] == [
        [
            "f",
            "int8",
            "1 of 2 kept",
            "grad: did not apply: no float input jvp: inconclusive on every case "
            "vmap: no case reached it",
        ]
    ]
    assert "1 target with no case starved" in text(gaps)
    assert "left out of this run: infer, errors, ensures, grad2, jit." in text(gaps)


def test_users_text_stays_text():
    hostile, plain = opened(hostile_run()), opened(hostile_run("a b"))
    assert sorted(x.tag for x in hostile.iter()) == sorted(x.tag for x in plain.iter())
    assert all(each.isprintable() for each in "".join(hostile.itertext()).splitlines())
    spelt_out = HOSTILE.partition("\0")[0] + r"\x00\x1b[31m\ud800\uffff\u202eé"
    for name in ("errors", "notices", "findings", "gaps"):
        assert spelt_out in text(section(hostile, name))


def test_the_page_refers_only_to_itself():
    html = page(hostile_run("a b"))
    assert html.isascii()
    assert not re.search(r"<script|<link|src=|@import|https?:|url\((?!#)", html)
    addresses = set(re.findall(r'href="(.*?)"', html))
    assert "#finding-1" in addresses
    assert addresses <= {f"#{each}" for each in re.findall(r'id="(.*?)"', html)}


@pytest.mark.parametrize(
    ("args", "declared", "leading"),
    [
        ((np.ones(1, "int32"), np.ones(1, "float16")), ["float16"], "float16"),
        ((np.ones(1, "int32"), np.ones(1, "float16")), ["float16", "int32"], "int32"),
        ((np.ones(1, "bool"), np.ones(1, "int8")), ["bool", "int8"], "int8"),
        (((2, 3), np.float16), ["float16", "int8"], "float16"),
        (((1, 0),), ["int64"], "int64"),
        ((3,), [], ""),
    ],
)
def test_the_leading_dtype_is_the_one_that_was_drawn(args, declared, leading):
    assert batch(declared=declared).tally.leading_dtype(Case("f", args, {})) == leading


def test_what_the_page_needs_crosses_between_workers():
    sent = batch(judged=["int8"], inconclusive=["float32"]).tally
    sent.declare(["int8"], ["a rule"], ["output"])
    sent.count_failure(case(), known=False)
    sent.count_failure(case(), known=True)
    sent.nearest = np.float32(0.5)
    total = Tally()
    total.add(messages.loads(messages.dumps(sent), Tally))
    assert total == sent
