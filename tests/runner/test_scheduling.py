import threading
from collections import Counter
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from fuzzops.core.batch import ResultBatch
from fuzzops.core.settings import BLOCK, Settings
from fuzzops.report.results import Report
from fuzzops.runner.controller import Controller
from fuzzops.runner.jobs import Profile
from fuzzops.runner.link import Link, WorkerLink
from fuzzops.runner.run import Run
from fuzzops.runner.slicing import in_shard, slices
from fuzzops.runner.worker import Worker


def profile(name, signatures=4):
    return Profile(name, signatures)


def controller_of(**settings):
    return Controller(Report(Settings(**settings)), [], replay=False)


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
    controllers = [controller_of(shard=(part, 3)) for part in (1, 2, 3)]
    leased = [x for each in controllers for worker in "vw" for x in each.lease(worker, "a", 0)]
    assert sorted(leased) == list(range(6 * BLOCK))


def test_a_later_slice_goes_on_where_an_earlier_one_stopped():
    controller = controller_of()
    assert [controller.lease(worker, "a", 2)[0] for worker in "vw"] == [2, BLOCK]
    for index in (2, BLOCK, BLOCK + 1):
        controller.add(ResultBatch("a", index=index))
    for worker in "vw":
        controller.lease(worker, "b", 0)
    assert [controller.lease(worker, "a", 2)[0] for worker in "wvu"] == [3, BLOCK + 2, 2 * BLOCK]


def test_a_slice_that_is_run_again_leaves_out_what_its_lost_worker_tried():
    controller = controller_of()
    controller.add(ResultBatch("a", index=4))
    assert controller.begin("a", None, 4, 7) == [5, 6]


def test_each_of_many_targets_gets_one_signature_before_any_gets_more():
    targets = [profile(str(x), 1 + x % 30) for x in range(300)]
    cut = slices(targets, Settings(), workers=2)
    assert {(x.target.name, *x.indices) for x in cut[:300]} == {(x.name, 0) for x in targets}
    tried = Counter((x.target.name, index) for x in cut for index in x.indices)
    assert tried == Counter((x.name, index) for x in targets for index in range(x.signatures))


def test_the_longest_slices_come_first():
    cut = slices([profile("short"), profile("long", 10)], Settings(), 1)
    assert [each.target.name for each in cut] == ["long", "short"]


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


def test_a_call_that_fails_in_the_controller_raises_in_the_worker_and_the_link_goes_on():
    near, far = SimpleNamespace(), SimpleNamespace()
    near.setcallback = lambda callback, endmarker: setattr(far, "send", callback)
    far.setcallback = lambda callback: setattr(near, "send", callback)
    controller = SimpleNamespace(invert=lambda x: 1 / x)
    Link(lambda: controller).open(SimpleNamespace(newchannel=lambda: far))
    link = WorkerLink(near, threading.Event())
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        link.call("invert", 0)
    assert link.call("invert", 4) == 0.25
