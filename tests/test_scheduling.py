import threading
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from fuzzops.core.settings import Settings
from fuzzops.core.tally import Tally
from fuzzops.report.results import Report
from fuzzops.runner.controller import Controller
from fuzzops.runner.jobs import Profile
from fuzzops.runner.link import Link, WorkerLink
from fuzzops.runner.pacing import Pacing
from fuzzops.runner.run import Run
from fuzzops.runner.slicing import in_shard, slices
from fuzzops.runner.worker import Worker


def profile(name, signatures=4, primitive=True):
    return Profile(name, False, signatures, 24, primitive, False)


def pacing_of(*targets, shard=(1, 1)):
    pacing = Pacing(shard)
    pacing.enrol(dict.fromkeys(targets, 1))
    return pacing


@pytest.mark.parametrize("parts", [1, 2, 7])
def test_shards_together_hold_each_signature_and_stored_case_once(parts):
    targets = [profile("a", 1), profile("b", 5), profile("c", 100)]
    shards = [Settings(shard=(part, parts)) for part in range(1, parts + 1)]
    tried = Counter(
        (each.target.name, index)
        for workers, settings in enumerate(shards, 1)
        for each in slices(targets, settings, workers)
        for index in each.indices
    )
    assert tried == Counter((x.name, index) for x in targets for index in range(x.signatures))
    for case_id in ("000000000000", "d57fb2052fab"):
        assert sum(in_shard(case_id, settings) for settings in shards) == 1


def test_timed_shards_lease_different_blocks():
    pacings = [pacing_of("a", shard=(part, 3)) for part in (1, 2, 3)]
    leases = [each.lease("a", 24) for each in pacings for _ in range(2)]
    assert sorted(leases) == list(range(0, 6 * 24, 24))


def test_a_later_slice_goes_on_where_an_earlier_one_stopped():
    pacing = pacing_of("a")
    assert [pacing.lease("a", 24), pacing.lease("a", 24)] == [0, 24]
    pacing.settle("a", Tally(), 1, 1, resume=26)
    pacing.settle("a", Tally(), 1, 1, resume=3)
    assert [pacing.lease("a", 24) for _ in range(3)] == [3, 26, 48]


def test_time_goes_to_new_coverage_and_near_misses():
    pacing = pacing_of("dull", "growing", "near")
    for dtypes in ({"float32"}, {"float32", "int8"}):
        pacing.settle("dull", Tally(dtypes={"float32"}), 1, 1, None)
        pacing.settle("growing", Tally(dtypes=dtypes), 1, 1, None)
        pacing.settle("near", Tally(dtypes={"float32"}, nearest=0.9), 1, 1, None)
    dull, growing, near = (pacing.grant(name, 10) for name in ("dull", "growing", "near"))
    assert min(growing, near) > 2 * dull
    assert dull + growing + near == pytest.approx(30)


def test_a_slice_that_overran_pays_it_back():
    pacing = pacing_of("a", "b")
    pacing.settle("a", Tally(ranks={1}), granted=1, used=3.5, resume=None)
    assert [pacing.grant("a", 1) for _ in range(4)] == [0, 0, 0.5, 1]
    assert pacing.neediest(["a", "b"]) == "b"


def test_only_a_target_that_nearly_always_dies_is_given_up():
    pacing = pacing_of("always", "often")
    for number in range(40):
        pacing.count("always", Tally(cases=1), fatal=True, broken=False)
        pacing.count("often", Tally(cases=1), fatal=number % 4 > 0, broken=False)
    assert (pacing.grant("always", 1), pacing.grant("often", 1)) == (0, 1)
    assert pacing.neediest(["always"]) is None


def test_each_of_many_targets_gets_one_signature_before_any_gets_more():
    targets = [profile(str(x), 1 + x % 30) for x in range(300)]
    cut = slices(targets, Settings(), workers=2)
    assert {(x.target.name, *x.indices) for x in cut[:300]} == {(x.name, 0) for x in targets}
    tried = Counter((x.target.name, index) for x in cut for index in x.indices)
    assert tried == Counter((x.name, index) for x in targets for index in range(x.signatures))


def test_the_dearest_targets_come_first():
    targets = [profile("cheap"), profile("longer", 10), profile("program", primitive=False)]
    order = [each.target.name for each in slices(targets, Settings(), 1)]
    assert order == ["program", "longer", "cheap"]


@pytest.mark.parametrize(("targets", "seconds"), [(1, 5), (450, 60), (450, 8 * 3600)])
def test_a_timed_run_has_a_slice_for_every_target_and_every_worker(targets, seconds):
    cut = slices([profile(str(x)) for x in range(targets)], Settings(time=seconds), workers=16)
    assert len({each.target.name for each in cut[:targets]}) == targets
    assert 16 <= len(cut) <= 20_000


def test_a_host_without_the_users_file_gets_a_copy(tmp_path):
    file = tmp_path / "kernels.py"
    file.write_text("the controller's")
    files = Controller(Report(Settings()), [str(file)], replay=False).files()
    file.write_text("another of the same name")
    link = Link(lambda: SimpleNamespace(files=lambda: files))
    with closing(Worker(Settings(), link, threading.Event(), 1, None)) as worker:
        copy, name = worker.local_words([str(file), "Softmax"])
        assert (Path(copy).read_text(), name) == ("the controller's", "Softmax")
    assert not Path(copy).exists()


@pytest.mark.parametrize(
    ("stated", "timeout"),
    [({"time": 40}, 10), ({"time": 4}, 5), ({"time": 40, "case_timeout": 99}, 99), ({}, 30)],
)
def test_the_default_timeout_follows_the_time_under_pytest(stated, timeout):
    run = Run(stated, [])
    run.config = SimpleNamespace(add_cleanup=lambda cleanup: None)
    assert run.worker.settings.timeout == timeout


def test_a_failed_message_does_not_shift_the_answers_to_later_calls():
    near, far = SimpleNamespace(), SimpleNamespace()
    near.setcallback = lambda callback, endmarker: setattr(far, "send", callback)
    far.setcallback = lambda callback: setattr(near, "send", callback)
    controller = SimpleNamespace(invert=lambda x: 1 / x)
    Link(lambda: controller).open(SimpleNamespace(newchannel=lambda: far))
    link = WorkerLink(near, threading.Event())
    link.tell("invert", 0)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        link.call("invert", 2)
    assert link.call("invert", 4) == 0.25
