"""Runs the jobs of a supervised search, inside the spawned process."""

import os
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NoReturn

from fuzzops.core.batch import ResultBatch
from fuzzops.core.case import Case
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import DIED, Failure
from fuzzops.core.finding import Finding
from fuzzops.core.outcome import Verdict, failed
from fuzzops.core.settings import Settings
from fuzzops.engine.search import Search
from fuzzops.engine.target import Target
from fuzzops.runner.jobs import LOST_DEVICE_STATUS, Job, Reply
from fuzzops.runner.journal import Journal
from fuzzops.runner.record import key_of, record_of
from fuzzops.runner.recorder import Recorder

_SECONDS_BETWEEN_INTERIMS = 0.5


class Executor(Recorder):
    """Runs the supervisor's jobs, and writes each case to the journal before it runs.

    After a crash, a new executor does the job again, and is told how the fatal cases end.
    """

    def __init__(
        self,
        journal: Journal,
        send: Callable[[Reply], None],
        targets: Mapping[str, Target],
        settings: Settings,
    ) -> None:
        super().__init__(journal)
        self._send, self._targets, self._settings = send, targets, settings
        self._searches: dict[str, Search] = {}
        self._job = Job("describe")
        self._found: dict[str, Finding] = {}  # the originals, with what JSON cannot carry

    def do(self, job: Job) -> ResultBatch:
        if job.target != self._job.target and self._job.target in self._searches:
            self._searches[self._job.target].runner.forget_programs()
        if job.target not in self._searches:
            self._searches[job.target] = Search(self._targets[job.target], self._settings, self)
        self._job, self._search = job, self._searches[job.target]
        self._search.batch, self._search.until = ResultBatch(job.target), job.until
        self._failures: dict[tuple[str, str], Failure] = {}
        self._interim_due = time.time() + _SECONDS_BETWEEN_INTERIMS
        try:
            self._work(job, self._search)
        except SetupError as error:
            self._search.batch.errors.append(str(error))
        except Exception:
            error_text = f"fuzzops failed on {job.target}: {traceback.format_exc()}"
            self._search.batch.errors.append(error_text)
        return self._search.batch

    def _work(self, job: Job, search: Search) -> None:
        if job.finding is None:
            if job.kind == "written":
                search.written_cases(self._keep)
            else:
                search.signature(job.index, self._keep)
        elif job.kind == "replay":
            search.replay(job.finding, lambda batch: [])
        else:
            case = search.target.space.restored(job.finding.case)
            failure = replace(job.finding.failure, case=case)
            if job.kind == "complete":
                search.batch.findings.append(search.finding(failure, job.index))
            elif job.kind == "repeat":
                search.runner.again(failure, case)
            else:
                finding = self._found.pop(job.finding.id, replace(job.finding, failure=failure))
                search.batch.findings.append(search.shrunk(finding, until=job.until))

    def _keep(self, batch: ResultBatch) -> list[Finding]:
        """Keep new findings for their shrink jobs. The supervisor has reported the fatal ones."""
        batch.findings = [each for each in batch.findings if not each.failure.fatal]
        self._found |= {each.id: each for each in batch.findings if not each.known}
        return []

    def run(self, case: Case, checks: Sequence[str], examine: Callable[[], Verdict]) -> Verdict:
        # What would explain a crash goes into the record, since a dead process cannot be asked.
        foreseen = self._search.runner.triage.foreseen_endings(case)
        job, record = self._job, record_of(case, checks, foreseen, self._settings.known)
        key = key_of(record) if job.outcomes or job.note_passes else ""
        verdict = self._settled_verdict(case, checks, key) if job.outcomes or job.avoided else None
        if verdict is not None:
            return verdict
        if time.time() >= self._interim_due:
            self._send_interim()
        verdict = self._recorded(record, examine)
        if job.note_passes and not verdict.failures:
            self._send(Reply(final=False, passed=key))
        for failure in verdict.failures if job.kind != "shrink" else ():
            if self._failures.setdefault((failure.check, failure.symptom), failure) is failure:
                self._interim_due = 0.0
        return verdict

    def lose_the_device(self, failure: Failure) -> NoReturn:
        """Die of the case, so that the supervisor keeps it and goes on in a new process."""
        print(" ".join(failure.message.partition(": ")[2].split()), file=sys.stderr, flush=True)
        os._exit(LOST_DEVICE_STATUS)

    def _settled_verdict(self, case: Case, checks: Sequence[str], key: str) -> Verdict | None:
        """Return the verdict on a case that an earlier process has settled, or else None."""
        job = self._job
        if key in job.outcomes:
            if (outcome := job.outcomes[key]) is None:
                return Verdict()
            self._interim_due = 0.0
            failure = Failure(case=case, evidence=None, **outcome)  # type: ignore[arg-type]
            return Verdict([failure], {failure.during: failed(failure)})
        if job.kind == "signature" and any(
            outcome
            and list(checks) == [outcome["during"]]
            and outcome["during"] in ("infer", "errors")
            for outcome in job.outcomes.values()
        ):
            return Verdict()  # Its other calls would die too, before any value is tried.
        for known in self._search.runner.triage.known:
            during = job.avoided.get(known.reason)
            reached = (*checks, "output", "infer") if case.raises is None else checks
            if during and during in reached and known._covers(known.check, case):
                return Verdict([Failure(known.check, case, "not run", symptom=DIED, during=during)])
        return None

    def _send_interim(self) -> None:
        """Send the results so far, which stand if the job never ends."""
        job, search = self._job, self._search
        failures = list(self._failures.values())
        if job.kind == "shrink":
            failures = [search.shrinker.confirmed] if search.shrinker else []
        findings = [search.finding(each, job.index) for each in failures]
        self._send(Reply(replace(search.batch, findings=findings), final=False))
        self._interim_due = time.time() + _SECONDS_BETWEEN_INTERIMS
