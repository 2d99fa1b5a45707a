"""Gets jobs done whatever happens to the process that runs them. It imports no JAX."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from fuzzops.core.batch import Harvest
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import FLAKY, OUT_OF_TIME, SHRINK_SECONDS, Finding
from fuzzops.core.settings import Settings
from fuzzops.core.source import Source
from fuzzops.runner.child import Answer, Child
from fuzzops.runner.entry import Origin
from fuzzops.runner.history import History
from fuzzops.runner.jobs import Job, Profile
from fuzzops.runner.journal import Death, Limits, longest
from fuzzops.runner.record import finding_of, key_of, mishap, unfinished

_DEATHS_PER_JOB = 6
_FATAL_SHRINK_SECONDS = 120.0  # Each step that succeeds costs a new process.
_GRACE = 3.0  # past the deadline, to shrink or to complete a finding
_NOT_REPLAYED = "time ran out before every stored case was replayed; give the run more time"
_PASSED_OVER = "after its hang, unusually slow cases were taken for the same fault, and not judged"

Deliver = Callable[[Harvest], list[Finding]]
"""Takes results at once, and returns those findings that now stand for their fault."""


class Outcome(NamedTuple):
    fatal: bool
    """A case of the job ended its process."""

    broken: bool
    """The job met a set-up error."""


class Foreman:
    def __init__(
        self,
        origin: Origin,
        settings: Settings,
        stop: threading.Event | None = None,
        echo: Callable[[str], object] | None = None,
    ) -> None:
        self.origin = origin
        self.until = math.inf
        """When the search ends."""

        self.deadline = math.inf
        """When all work ends, shrinking too."""

        self.shrink_share = 1.0
        """How much of the time that is left one finding may take."""

        self.stop = stop or threading.Event()
        self._settings, self._echo = settings, echo
        self._child: Child | None = None
        self._histories: defaultdict[str, History] = defaultdict(History)
        self._unshrunk: list[Finding] = []
        self._patient = Limits.of(settings.timeout)

    def _ask(self, request: dict[str, object], limits: Limits, cutoff: float) -> Answer:
        if self.stop.is_set() or time.time() > cutoff:
            return Answer()
        if self._child is None or not self._child.alive:
            self._child = Child(self.origin, self._settings, self.stop, self._echo)
        return self._child.ask(request, limits, cutoff)

    def close(self) -> None:
        if self._child is not None:
            self._child.close()

    def describe(self, names: Iterable[str] | None = None) -> list[Profile]:
        """Those of these targets that exist, or all."""
        request: dict[str, object] = {"describe": None if names is None else list(names)}
        reply = self._ask(request, self._patient, math.inf).reply or {"profiles": []}
        return [Profile(**each) for each in reply["profiles"]]

    def missing(self, names: Iterable[str]) -> set[str]:
        """The names that stand for no target, whether or not the run selects it."""
        reply = self._ask({"missing": list(names)}, self._patient, math.inf).reply
        return set(reply["missing"] if reply else ())

    def search(self, target: Profile, index: int | None, deliver: Deliver) -> Outcome:
        """One signature, or with None the written cases.

        Findings are delivered unshrunk, so that they are stored whatever happens next.
        """
        history = self._histories[target.name]
        until = min(self.until, self.deadline)
        kind = "written" if index is None else "signature"
        job = Job(kind, target.name, index or 0, until=until, avoided=history.avoided)
        expected = history.hung or target.may_hang
        harvest = Harvest(target.name, target.by_user)
        try:
            for _ in range(_DEATHS_PER_JOB):
                limits = history.hasty(self._patient) if expected else self._patient
                answer, harvest = self._attempt(job, limits, self.deadline + 1, harvest, deliver)
                if (death := answer.death) is None:
                    break
                if death.cause in history.causes and time.time() > self.deadline:
                    break  # One more of its kind is not worth running late for.
                finding = finding_of(death, Source())
                unsure = self._doubtful(death) and not finding.known
                if unsure and not history.hung:
                    expected = False
                    continue
                _foretell(job, death, finding)
                if finding.reason is not None:
                    history.avoided[finding.reason] = death.check
                if unsure:
                    deliver(Harvest("", notices=[f"{target.name}: {_PASSED_OVER}"]))
                else:
                    history.note(death, finding)
                    self._report(replace(finding, order=job.index), deliver)
        finally:  # Also if no new process starts.
            if job.fates and not harvest.tally.cases:
                harvest.tally.cases = 1  # No process was left to count the fatal one.
            self._deliver(harvest, deliver)
        return Outcome(bool(job.fates), bool(harvest.errors))

    def replay(self, target: Profile, stored: Finding, deliver: Deliver) -> None:
        job = replace(_about("replay", stored), target=target.name)
        harvest = Harvest(target.name, target.by_user)
        answer, harvest = self._attempt(job, self._patient, self.deadline + 1, harvest, deliver)
        if death := answer.death:
            finding = self._autopsy(replace(finding_of(death, Source()), order=-1))
            finding.id, finding.path = stored.id, stored.path
            finding.notes = stored.notes if finding.check == stored.check else []
            harvest.findings, harvest.tally.replayed = [finding], 1
            harvest.tally.count_failure(finding.case, finding.known)
            self._histories[target.name].note(death, finding)
        harvest.errors = [f"{stored.path}: {each}" for each in harvest.errors]
        if not (answer.reply or death or harvest.errors or self.stop.is_set()):
            deliver(Harvest("", errors=[_NOT_REPLAYED]))
        deliver(harvest)

    def _attempt(
        self, job: Job, limits: Limits, cutoff: float, harvest: Harvest, deliver: Deliver
    ) -> tuple[Answer, Harvest]:
        """The answer, whose death is a case's, and `harvest` with the latest results."""
        mishaps, history = [], self._histories[job.target]
        while True:
            answer = self._ask(vars(job), limits, cutoff)
            job.fates |= dict.fromkeys(answer.passed)
            if latest := answer.reply["done"] if answer.reply else answer.interim:
                harvest = harvest.redone(Harvest.from_json(latest))
            history.slowest = longest(history.slowest, answer.slowest)
            if (death := answer.death) is None or death.in_a_case:
                break
            mishaps.append(mishap(death, job.target))
            # The first may have come from outside, as when the system ran out of memory.
            if len(mishaps) == 2 or death.hung_for:
                answer.death = None
                harvest.errors.append(mishaps[-1])
                return answer, harvest
        notices = [f"{each}, but not a second time" for each in mishaps]
        if (wait := answer.unanswered) and job.kind != "shrink":
            hung = history.is_suspicious(wait) and not self.stop.is_set()
            foreseen = wait.in_a_case and finding_of(wait, Source()).known
            messages = harvest.errors if hung and not foreseen else notices
            messages.append(unfinished(wait, job.target, self._patient))
        if notices:
            deliver(Harvest("", notices=notices))
        return answer, harvest

    def _doubtful(self, death: Death) -> bool:
        """It may have been merely slow."""
        return death.hung_for is not None and death.hung_for < getattr(self._patient, death.phase)

    def _report(self, bare: Finding, deliver: Deliver) -> None:
        """It is stored first: only a new process can complete it, and that may never start."""
        if deliver(Harvest(bare.target, findings=[replace(bare)])):  # A copy: storing marks it.
            whole = self._autopsy(bare)
            self._deliver(Harvest(bare.target, findings=[whole], replaces=bare.id), deliver)

    def _autopsy(self, bare: Finding) -> Finding:
        """With the names and the source that the target gives it, past the deadline too."""
        reply = None
        if not bare.unstorable:
            with suppress(SetupError):  # The next job will say why no process starts.
                reply = self._ask(vars(_about("autopsy", bare)), self._patient, math.inf).reply
        return next(iter(Harvest.from_json(reply["done"]).findings), bare) if reply else bare

    def _deliver(self, harvest: Harvest, deliver: Deliver) -> None:
        standing = deliver(harvest)
        self._unshrunk += [each for each in standing if self._settings.shrink and not each.known]

    def shrink_all(self, deliver: Deliver) -> None:
        while self._unshrunk:
            finding = self._unshrunk.pop(0)
            smaller = self.shrunk(finding, deliver)
            deliver(Harvest(finding.target, findings=[smaller], replaces=finding.id))

    def shrunk(self, finding: Finding, deliver: Deliver) -> Finding:
        """Other faults that it meets on the way are delivered."""
        fatal, now = finding.failure.fatal, time.time()
        if fatal and finding.unstorable:
            return finding  # No new process can be given the case.
        budget = _FATAL_SHRINK_SECONDS if fatal else SHRINK_SECONDS
        until = now + min(budget, (self.deadline - now) * self.shrink_share + _GRACE * (not fatal))
        hasty = self._histories[finding.target].hasty(self._patient)
        if finding.check == "hang" and self._patient.running > hasty.running:
            until = min(until, self.deadline - self._patient.running - _GRACE)
        job = _about("shrink", finding)
        # A job that is done again must take the same path, so the clock stays out of it.
        job.until, job.note_passes = math.inf if fatal else until, fatal
        limits, cutoff = (hasty, until) if fatal else (self._patient, until + 1)
        harvest, deaths = Harvest(finding.target), {}
        while True:
            answer, harvest = self._attempt(job, limits, cutoff, harvest, deliver)
            if (death := answer.death) is None:
                break
            if fatal and key_of(death.record) in job.fates:
                return replace(finding, notes=[FLAKY], path=None)  # It has passed before.
            met = finding_of(death, Source())
            _foretell(job, death, met)
            deaths[met.id] = death
            alike = (met.check, met.failure.symptom) == (finding.check, finding.failure.symptom)
            if not alike and not self._doubtful(death):
                self._report(replace(met, order=job.index), deliver)
            if not fatal and len(deaths) == _DEATHS_PER_JOB:
                break
        if harvest.errors:
            deliver(Harvest("", errors=harvest.errors))
        best = next(iter(harvest.findings), finding)
        notes = best.notes if answer.reply else [OUT_OF_TIME]
        if fatal and best.id in deaths and best.id != finding.id:
            return self._confirmed(replace(best, notes=notes), deaths[best.id], finding)
        return replace(finding if fatal else best, notes=notes, path=None)

    def _confirmed(self, smaller: Finding, death: Death, original: Finding) -> Finding:
        if not self._doubtful(death):
            return smaller
        answer = self._ask(vars(_about("repeat", smaller)), self._patient, self.deadline + _GRACE)
        if answer.death and answer.death.in_a_case and answer.death.hung_for:
            message = finding_of(answer.death, Source()).message
            return replace(smaller, failure=replace(smaller.failure, message=message))
        note = "smaller cases are slow, but end in time" if answer.reply else OUT_OF_TIME
        return replace(original, notes=[note], path=None)


def _about(kind: str, finding: Finding) -> Job:
    sent = Harvest(finding.target, findings=[finding]).to_json()
    return Job(kind, finding.target, finding.order, sent)


def _foretell(job: Job, death: Death, finding: Finding) -> None:
    names = ("check", "message", "symptom", "during")
    job.fates[key_of(death.record)] = {name: getattr(finding.failure, name) for name in names}
