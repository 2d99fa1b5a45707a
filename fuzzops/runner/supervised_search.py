"""The steps of one target's search, in a process that may crash or hang at any of them."""

import math
import time
from contextlib import suppress
from dataclasses import replace

from fuzzops.core.batch import Deliver, ResultBatch
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import FLAKY, OUT_OF_TIME, SHRINK_SECONDS, Finding
from fuzzops.runner.child import Answer
from fuzzops.runner.history import History
from fuzzops.runner.jobs import Job, Profile
from fuzzops.runner.journal import Death, Limits, longest
from fuzzops.runner.record import describe_crash, key_of, setup_crash, unfinished
from fuzzops.runner.supervisor import Supervisor

_CRASHES_PER_JOB = 6
_FATAL_SHRINK_SECONDS = 120.0  # Each step that succeeds costs a new process.
_LAST_REPLY = 1.0  # seconds for a job to answer once its time is up
_GRACE = 3.0  # seconds past the deadline, to shrink a finding
_NOT_REPLAYED = "time ran out before every stored case was replayed; give the run more time"
_PASSED_OVER = "after its hang, unusually slow cases were taken for the same fault, and not judged"


class SupervisedSearch:
    """A `Searcher` that turns a crash or a hang into a finding, and goes on in a new process."""

    def __init__(self, supervisor: Supervisor, target: Profile, shrink_share: float = 1.0) -> None:
        """Set up the search. One finding's shrinking may take `shrink_share` of the time left."""
        self._supervisor, self._target, self._shrink_share = supervisor, target, shrink_share
        self._history = History()
        self.until = math.inf
        """When the search's time is up, as in `Search`. An earlier supervisor's deadline wins."""

    def written_cases(self, deliver: Deliver) -> None:
        self._search(Job("written"), ResultBatch(self._target.name), deliver)

    def signature(self, index: int, deliver: Deliver) -> None:
        job = Job("signature", index=index)
        self._search(job, ResultBatch(self._target.name, index=index), deliver)

    def _search(self, job: Job, batch: ResultBatch, deliver: Deliver) -> None:
        """Run a job, and repeat it after each crash with the fatal cases left out."""
        history, deadline = self._history, self._supervisor.deadline
        job.until, job.avoided = min(self.until, deadline), history.avoided
        expects_hang = history.hung or self._target.may_hang
        try:
            for _ in range(_CRASHES_PER_JOB):
                limits = history.shortened(self._supervisor.limits) if expects_hang else None
                answer, batch = self._attempt(job, batch, deliver, limits, deadline + _LAST_REPLY)
                if (death := answer.death) is None:
                    break
                if death.cause in history.causes and time.time() > deadline:
                    break  # Another crash of a reported kind is not worth running late for.
                finding = self._described(death)
                unsure = self._may_be_slow(death) and not finding.known
                if unsure and not history.hung:
                    expects_hang = False
                    continue
                _record_outcome(job, death, finding)
                if finding.reason is not None:
                    history.avoided[finding.reason] = death.check
                if unsure:
                    deliver(ResultBatch("", notices=[f"{job.target}: {_PASSED_OVER}"]))
                else:
                    history.note(death, finding)
                    self._report(replace(finding, order=job.index), deliver)
        finally:  # Also if no new process starts.
            if job.outcomes:
                batch.crashed = True
                batch.tally.cases = max(batch.tally.cases, 1)  # The fatal case may be uncounted.
            deliver(batch)

    def replay(self, stored: Finding, deliver: Deliver) -> None:
        job, batch = Job("replay", finding=stored), ResultBatch(self._target.name)
        cutoff = self._supervisor.deadline + _LAST_REPLY
        answer, batch = self._attempt(job, batch, deliver, None, cutoff)
        if death := answer.death:
            finding = self._completed(self._described(death)).as_replay_of(stored)
            batch.findings, batch.tally.replayed = [finding], 1
            batch.tally.count_failure(finding.case, finding.known)
            self._history.note(death, finding)
        elif not answer.reply:
            batch.errors = [f"{stored.path}: {each}" for each in batch.errors]
            if not (batch.errors or self._supervisor.stop.is_set()):
                deliver(ResultBatch("", errors=[_NOT_REPLAYED]))
        deliver(batch)

    def _attempt(
        self, job: Job, batch: ResultBatch, deliver: Deliver, limits: Limits | None, cutoff: float
    ) -> tuple[Answer, ResultBatch]:
        """Run a job, and return its answer and `batch` with the new results.

        A death in the answer is always a case's. Any other becomes a notice or an error.
        """
        job.target = self._target.name
        setup_crashes: list[str] = []
        while True:
            answer = self._supervisor.ask(job, limits, cutoff)
            job.outcomes |= dict.fromkeys(answer.passed)
            batch = batch.redone(answer.latest) if answer.latest else batch
            batch.platform = self._supervisor.platform
            self._history.slowest = longest(self._history.slowest, answer.slowest)
            if (death := answer.death) is None or death.in_a_case:
                break
            # The first may have come from outside, as when the system ran out of memory.
            if setup_crashes or death.hung_for:
                batch.errors.append(setup_crash(death, job.target))
                return Answer(), batch
            setup_crashes.append(setup_crash(death, job.target))
        notices = [f"{each}, but not a second time" for each in setup_crashes]
        if (wait := answer.unanswered) and job.kind != "shrink":
            hung = self._history.is_suspicious(wait) and not self._supervisor.stop.is_set()
            foreseen = wait.in_a_case and describe_crash(wait).known
            messages = batch.errors if hung and not foreseen else notices
            messages.append(unfinished(wait, job.target, self._supervisor.limits))
        if notices:
            deliver(ResultBatch("", notices=notices))
        return answer, batch

    def _described(self, death: Death) -> Finding:
        return replace(describe_crash(death), platform=self._supervisor.platform)

    def _may_be_slow(self, death: Death) -> bool:
        """Whether the case was taken for hung under a shortened limit."""
        full_limit = getattr(self._supervisor.limits, death.phase)
        return death.hung_for is not None and death.hung_for < full_limit

    def _report(self, bare: Finding, deliver: Deliver) -> None:
        """Store a crash first: only a new process can complete it, and that may never start."""
        if deliver(ResultBatch(bare.target, findings=[bare])):
            deliver(ResultBatch(bare.target, findings=[self._completed(bare)], replaces=bare.id))

    def _completed(self, bare: Finding) -> Finding:
        """Have the target add names and a source to a crash's finding, past the deadline too."""
        if not bare.unstorable:
            with suppress(SetupError):  # The next job will say why no process starts.
                answer = self._supervisor.ask(Job("complete", self._target.name, bare.order, bare))
                if answer.latest and answer.latest.findings:
                    return answer.latest.findings[0]
        return bare

    def _shrinking_ends(self, finding: Finding) -> float:
        now, deadline, limits = time.time(), self._supervisor.deadline, self._supervisor.limits
        share = (deadline - now) * self._shrink_share
        if not finding.failure.fatal:
            return now + min(SHRINK_SECONDS, share + _GRACE)
        until = now + min(_FATAL_SHRINK_SECONDS, share)
        if finding.check == "hang" and limits.running > self._history.shortened(limits).running:
            return min(until, deadline - limits.running - _GRACE)  # It has to be confirmed.
        return until

    def shrunk(self, finding: Finding, deliver: Deliver) -> Finding:
        fatal, until = finding.failure.fatal, self._shrinking_ends(finding)
        if fatal and finding.unstorable:
            return finding  # No new process can be given the case.
        job = Job("shrink", index=finding.order, finding=finding, note_passes=fatal)
        if fatal:  # A job that is done again must take the same path, so it gets no clock.
            limits, cutoff = self._history.shortened(self._supervisor.limits), until
        else:
            limits, cutoff, job.until = None, until + _LAST_REPLY, until
        batch = ResultBatch(finding.target)
        deaths: dict[str, Death] = {}
        while fatal or len(deaths) < _CRASHES_PER_JOB:
            answer, batch = self._attempt(job, batch, deliver, limits, cutoff)
            if (death := answer.death) is None:
                break
            if fatal and key_of(death.record) in job.outcomes:
                return replace(finding, notes=[FLAKY], path=None)  # The case has passed before.
            met = self._described(death)
            _record_outcome(job, death, met)
            deaths[met.id] = death
            alike = (met.check, met.failure.symptom) == (finding.check, finding.failure.symptom)
            if not alike and not self._may_be_slow(death):
                self._report(replace(met, order=job.index), deliver)
        if batch.errors:
            deliver(ResultBatch("", errors=batch.errors))
        best = next(iter(batch.findings), finding)
        notes = best.notes if answer.reply else [OUT_OF_TIME]
        if fatal and best.id in deaths and best.id != finding.id:
            return self._confirmed(replace(best, notes=notes), deaths[best.id], finding)
        return replace(finding if fatal else best, notes=notes, path=None)

    def _confirmed(self, smaller: Finding, death: Death, original: Finding) -> Finding:
        """Keep a smaller hang only if it outlasts the full time limit too."""
        if not self._may_be_slow(death):
            return smaller
        job = Job("repeat", self._target.name, finding=smaller)
        answer = self._supervisor.ask(job, cutoff=self._supervisor.deadline + _GRACE)
        if answer.death and answer.death.in_a_case and answer.death.hung_for:
            message = describe_crash(answer.death).message
            return replace(smaller, failure=replace(smaller.failure, message=message))
        note = "smaller cases are slow, but end in time" if answer.reply else OUT_OF_TIME
        return replace(original, notes=[note], path=None)


def _record_outcome(job: Job, death: Death, finding: Finding) -> None:
    """Tell the job's next process how this case ends, so that it does not run it."""
    names = ("check", "message", "symptom", "during")
    job.outcomes[key_of(death.record)] = {name: getattr(finding.failure, name) for name in names}
