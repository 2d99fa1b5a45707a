"""The spawned process: it runs jobs on its targets until it is killed, or dies of one."""

import faulthandler
import gc
import json
import os
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

from fuzzops.core.batch import Harvest
from fuzzops.core.case import Case
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import DIED, Failure
from fuzzops.core.finding import Finding
from fuzzops.core.outcome import Verdict, failed
from fuzzops.core.settings import Settings
from fuzzops.engine.plan import claim_of, default_signatures
from fuzzops.engine.schedule import BLOCK
from fuzzops.engine.search import Search
from fuzzops.engine.target import Target
from fuzzops.execution.compile_cache import keep_compiles
from fuzzops.execution.devices import find_device
from fuzzops.runner.entry import Assignment
from fuzzops.runner.jobs import Job, Profile
from fuzzops.runner.journal import Journal
from fuzzops.runner.record import key_of, named
from fuzzops.runner.recorder import Recorder
from fuzzops.suites.ops.target import PrimitiveTarget

_SECONDS_BETWEEN_INTERIMS = 0.5


def profile_of(target: Target, settings: Settings) -> Profile:
    return Profile(
        target.name,
        by_user=not target.built_in,
        signatures=default_signatures(target),
        block=BLOCK,
        primitive=isinstance(target, PrimitiveTarget),
        may_hang=settings.known and any(each.check == "hang" for each in target.known),
        absent=target.absent,
        share=target.share,
        claim=claim_of(target, settings),
    )


class Executor(Recorder):
    """It does a job again after each death, and then knows how the fatal cases end."""

    def __init__(
        self, journal: Journal, send: Callable[..., None], targets: Mapping[str, Target]
    ) -> None:
        super().__init__(journal)
        self._send = send
        self._targets = targets
        self._searches: dict[str, Search] = {}
        self._job = Job("", "")
        self._found: dict[str, Finding] = {}  # as they are here, with what JSON cannot carry

    def do(self, job: Job, settings: Settings) -> Harvest:
        if job.target != self._job.target and self._job.target in self._searches:
            self._searches[self._job.target].examiner.forget_programs()
        target = self._targets[job.target]
        if job.target not in self._searches:
            self._searches[job.target] = Search(target, replace(settings, shrink=False), self)
        self._job, self._search = job, self._searches[job.target]
        self._harvest = harvest = Harvest(target.name, not target.built_in)
        self._failures: dict[tuple[str, str], Failure] = {}
        self._interim_due = time.time() + _SECONDS_BETWEEN_INTERIMS
        try:
            self._work(job, self._search, harvest)
        except SetupError as error:
            harvest.errors.append(str(error))
        except Exception:
            harvest.errors.append(f"fuzzops failed on {job.target}: {traceback.format_exc()}")
        if job.kind in ("written", "signature"):
            # The foreman has reported these already.
            harvest.findings = [each for each in harvest.findings if not each.failure.fatal]
            self._found |= {each.id: each for each in harvest.findings if not each.known}
        return harvest

    def _work(self, job: Job, search: Search, harvest: Harvest) -> None:
        if job.kind == "written":
            return search.run_written_cases(harvest)
        if job.kind == "signature":
            return search.run([job.index], harvest, job.until)
        (finding,) = Harvest.from_json(job.finding).findings
        if job.kind == "replay":
            return search.replay(finding, harvest)
        as_sent = finding.id
        finding.failure = replace(finding.failure, case=search.target.restored(finding.case))
        if job.kind == "autopsy":
            harvest.findings.append(search.finding(finding.failure, finding.order))
        elif job.kind == "repeat":
            search.examiner.again(finding.failure, finding.case)
        else:
            search.shrink_until = job.until
            harvest.findings.append(search.shrunk(self._found.pop(as_sent, finding)))
        return None

    def run(self, case: Case, checks: Sequence[str], examine: Callable[[], Verdict]) -> Verdict:
        job, record = self._job, self._records.of(case, checks, self._excuses(case))
        key = key_of(record) if job.fates or job.note_passes else ""
        verdict = self._foregone(case, checks, key) if job.fates or job.avoided else None
        if verdict is not None:
            return verdict
        if time.time() >= self._interim_due:
            self._send_interim()
        verdict = self._recorded(record, examine)
        if job.note_passes and not verdict.failures:
            self._send(passed=key)
        for failure in verdict.failures if job.kind != "shrink" else ():
            if self._failures.setdefault((failure.check, failure.symptom), failure) is failure:
                self._interim_due = 0.0
        return verdict

    def _excuses(self, case: Case) -> dict[str, str]:
        """What would explain a crash or a hang of this case: a dead process cannot be asked."""
        examiner = self._search.examiner
        reasons: dict[str, str] = {}
        for known in examiner.faults if examiner.target.in_library else examiner.known_failures:
            with suppress(SetupError):  # `when` need only make sense of a case that fails.
                if known._may_end_the_process() and known._covers(known.check, case):
                    key = known.check if examiner.settings.known else named(known.check)
                    reasons.setdefault(key, known.reason)
        return reasons

    def _foregone(self, case: Case, checks: Sequence[str], key: str) -> Verdict | None:
        job = self._job
        if key in job.fates:
            if (fate := job.fates[key]) is None:
                return Verdict()
            self._interim_due = 0.0
            failure = Failure(case=case, evidence=None, **fate)  # type: ignore[arg-type]
            return Verdict([failure], {failure.during: failed(failure)})
        if job.kind == "signature" and any(
            fate and list(checks) == [fate["during"]] and fate["during"] in ("infer", "errors")
            for fate in job.fates.values()
        ):
            return Verdict()  # Its other calls would die too, before any value is tried.
        for known in self._search.examiner.known_failures:
            during = job.avoided.get(known.reason)
            reached = (*checks, "output", "infer") if case.raises is None else checks
            if during and during in reached and known._covers(known.check, case):
                return Verdict([Failure(known.check, case, "not run", symptom=DIED, during=during)])
        return None

    def _send_interim(self) -> None:
        """What stands if the job never ends."""
        job, search = self._job, self._search
        failures = list(self._failures.values())
        if job.kind == "shrink":
            failures = [search.shrinker.best] if search.shrinker else []
        findings = [search.finding(each, job.index) for each in failures]
        self._send(interim=replace(self._harvest, findings=findings).to_json())
        self._interim_due = time.time() + _SECONDS_BETWEEN_INTERIMS


def serve(assignment: Assignment, load: Callable[[], Mapping[str, Target]]) -> NoReturn:
    connection = assignment.connection

    def send(**message: Any) -> None:
        connection.send_bytes(json.dumps(message).encode())

    try:
        faulthandler.disable()  # pytest's would bury the last words under a traceback.
        settings = Settings.from_data(json.loads(connection.recv_bytes()))
        try:
            targets = load()
            if assignment.origin.replay:
                keep_compiles()
            find_device(settings.device)  # The backend starts now, on no case's clock.
        except SetupError as error:
            send(refused=str(error))
            os._exit(0)
        executor = Executor(Journal(assignment.journal), send, targets)
        gc.freeze()  # JAX's modules need not be scanned again.
        send(ready=True)
        with executor.listening():
            while True:
                request = json.loads(connection.recv_bytes())
                if "missing" in request:
                    send(missing=assignment.origin.missing(request["missing"]))
                elif "describe" in request:
                    names = targets if request["describe"] is None else request["describe"]
                    found = [vars(profile_of(targets[x], settings)) for x in names if x in targets]
                    send(profiles=found)
                else:
                    harvest = executor.do(Job(**request), settings)
                    send(done=harvest.to_json(), compiles=executor.compiles)
    except EOFError:
        pass
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)  # Python's own exit would wait for threads, or go back into pytest.
