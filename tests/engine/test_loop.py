"""The search loop, over a searcher that is played by a script."""

from dataclasses import replace

import pytest

from fuzzops.core.batch import ResultBatch
from fuzzops.core.failure import SLIGHT
from fuzzops.core.settings import BLOCK, Settings
from fuzzops.core.tally import Tally
from fuzzops.engine.loop import SearchLoop
from fuzzops.report.results import Report
from tests.report.made_up_runs import finding


class Scripted:
    """`fields` gives the batch of each signature. `log` holds all that was asked for."""

    def __init__(self, fields):
        self.fields, self.log, self.report = fields, [], Report(Settings())

    def written_cases(self, deliver):
        self.log.append("written")

    def signature(self, index, deliver):
        self.log.append(index)
        deliver(ResultBatch("f", index=index, **{"tally": Tally(cases=1)} | self.fields(index)))

    def shrunk(self, found, deliver):
        assert found in self.report.findings  # It was delivered first.
        self.log.append(f"shrink {found.message}")
        return replace(found, notes=["shrunk"])

    def deliver(self, batch):
        self.report.add(batch)
        return self.report.standing(batch)

    def run(self, count, **options):
        SearchLoop("f", self, True, lambda: False).run(range(count), self.deliver, **options)
        return self.log


def slight():
    found = finding(message="slight", got=[1e-8], order=0)
    evidence = replace(found.failure.evidence, bad=found.failure.evidence.got > 0)
    found.failure = replace(found.failure, evidence=evidence, symptom=SLIGHT)
    return found


def test_a_serious_finding_is_shrunk_at_once_and_a_slight_one_last():
    found = {0: [slight()], 1: [finding(check="crash", message="serious", order=1)]}
    searcher = Scripted(lambda index: {"findings": found.get(index, [])})
    assert searcher.run(3) == ["written", 0, 1, "shrink serious", 2, "shrink slight"]
    assert [each.notes for each in searcher.report.findings] == [["shrunk"]] * 2


def test_a_slight_finding_that_a_serious_one_has_replaced_is_not_shrunk():
    found = {0: [slight()], 1: [finding(message="serious", got=[9], order=1)]}
    log = Scripted(lambda index: {"findings": found[index]}).run(2)
    assert log == ["written", 0, 1, "shrink serious"]


@pytest.mark.parametrize(
    ("fields", "tried"),
    [
        (lambda index: {"crashed": True}, 8),
        (lambda index: {"crashed": index % 4 > 0}, 40),
        (lambda index: {"errors": ["the reference raised"]}, 3),
        (lambda index: {"tally": Tally()}, BLOCK),
    ],
    ids=["always crashes", "often crashes", "broken", "nothing selected"],
)
def test_a_target_is_given_up_only_if_nothing_comes_of_it(fields, tried):
    searcher = Scripted(fields)
    assert searcher.run(40)[1:] == list(range(tried))
    assert any("given up" in each for each in searcher.report.notices) == (tried == 8)


def test_no_signature_starts_after_the_time():
    assert Scripted(lambda index: {}).run(5, until=0) == []
