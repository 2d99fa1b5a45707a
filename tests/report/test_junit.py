from xml.etree import ElementTree

import pytest

from fuzzops.report.junit import document
from tests.report.made_up_runs import HOSTILE, batch, finding, hostile_run, run


def parsed(report):
    return ElementTree.fromstring(document(report).encode("ascii"))


def outcomes(root):
    return {
        (case.get("classname"), case.get("name")): [x.tag for x in case if x.tag != "system-out"]
        for case in root.iter("testcase")
    }


def test_targets_findings_and_errors_are_test_cases():
    new = finding("bad", got=[0, 9], replay="fuzzops replay 1")
    known = finding("bad", check="crash", reason="a fault upstream")
    root = parsed(
        run(
            batch("good", ["float32"]),
            batch("bad", ["float32"], findings=[known, new]),
            batch("idle"),
            batch("", errors=["the reference raised"]),
        )
    )
    assert outcomes(root) == {
        ("good", "search"): [],
        ("bad", "search"): [],
        ("bad", f"output [{new.id}]"): ["failure"],
        ("bad", f"crash [{known.id}]"): ["skipped"],
        ("idle", "search"): ["skipped"],
        ("fuzzops", "error 1"): ["error"],
    }
    totals = {"tests": "6", "failures": "1", "errors": "1"}
    assert root.attrib.items() >= totals.items()
    assert root.find("testsuite").attrib.items() >= (totals | {"skipped": "2"}).items()
    assert root.find(".//failure").text == str(new)
    assert root.find(".//skipped").get("message") == "known: a fault upstream"
    assert root.find(".//error").get("message") == "the reference raised"


@pytest.mark.parametrize(
    ("batches", "status"),
    [
        ([], 2),
        ([batch("idle")], 2),
        ([batch(judged=["float32"], errors=["no case had float16"])], 2),
        ([batch(judged=["float32"])], 0),
        ([batch(judged=["float32"], findings=[finding(reason="known")])], 0),
        ([batch(findings=[finding(check="hang")])], 1),
    ],
)
def test_it_is_red_exactly_when_the_exit_status_is(batches, status):
    report = run(*batches)
    root = parsed(report)
    assert report.exit_status == status
    assert (int(root.get("failures")), int(root.get("errors"))) == (status == 1, status == 2)


def test_markup_and_characters_that_xml_forbids_stay_text():
    root = parsed(hostile_run())
    assert root.find(".//script") is None
    message = root.find(".//failure").get("message")
    assert message == HOSTILE.partition("\0")[0] + r"\x00\x1b[31m\ud800\uffff\u202eé"
    assert root.find(".//error").text == message


def test_a_huge_message_is_cut_and_keeps_its_replay_command():
    huge = finding(message="x" * 300_000, replay="fuzzops replay 1")
    failure = parsed(run(batch(findings=[huge]))).find(".//failure")
    assert len(failure.get("message")) < 2000
    assert len(failure.text) < 250_000
    assert "fuzzops replay 1" in failure.text
