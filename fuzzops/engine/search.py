"""The search of one target, or of a slice of it, and the replay that comes before."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fuzzops.core.batch import Harvest
from fuzzops.core.case import Case
from fuzzops.core.claim import RETRIES
from fuzzops.core.dtypes import is_wide
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.finding import FLAKY, SHRINK_SECONDS, Finding, fault_key
from fuzzops.core.known import KnownFailure
from fuzzops.core.settings import CHECKS, Settings
from fuzzops.corpus import homes
from fuzzops.engine.case_runner import Examiner
from fuzzops.engine.guard import Guard
from fuzzops.engine.plan import Plan, Step, any_case
from fuzzops.engine.shrink import Shrinker
from fuzzops.engine.sweep import sweep
from fuzzops.engine.target import Target
from fuzzops.oracle.in_parts import as_checked

_REPEATS = 4
_UNDECLARED = "the Kernel no longer declares this call; if it is illegal now, delete the file"


def _cheapest_order(pin: tuple[KnownFailure, Case]) -> tuple[bool, bool, str]:
    """A death repeats all that came before it, and a change of width or signature compiles."""
    known, case = pin
    survived = not known.fatal and known.check != "hang"
    return survived, any(is_wide(each.dtype) for each in case.arrays), case.signature


class Search:
    """Remembers the faults that it has reported, so that each is shrunk once."""

    def __init__(self, target: Target, settings: Settings, guard: Guard | None = None) -> None:
        self.target = target
        self.settings = settings
        self.examiner = Examiner(target, settings, guard)
        self.plan = Plan(target, settings)
        self._rules = list(target.space.invalid()) if "errors" in settings.checks else []
        self.shrink_until = math.inf
        self.shrinker: Shrinker | None = None
        """The one at work, whose best case so far may have to be saved."""

        self._reported: set[tuple[str, ...]] = set()

    def replay(self, stored: Finding, harvest: Harvest) -> None:
        if absent := self.target.absent_from(stored.case):
            harvest.notices.append(
                f"{stored.path} was not replayed: the installed JAX lacks {', '.join(absent)}"
            )
            return
        self._declare(harvest)
        case = self.target.restored(stored.case)
        stages = {"infer", "output", "grad", stored.failure.stage}
        checks = [each for each in CHECKS if each in stages]
        declared = case.raises is not None or self.target.declares(case)
        if declared:
            failure = self.examiner.examine(case, checks, thorough=True).failure
        elif homes.is_anonymous(case.target):
            harvest.notices.append(
                f"{stored.path} was not replayed: it does not fit this lambda, and may be "
                "another's. Give each a name="
            )
            return
        else:
            try:
                failure = self._undeclared_failure(case, checks)
            except SetupError as error:
                harvest.notices.append(
                    f"{stored.path} was not replayed: {case.target} no longer declares that call, "
                    f"and it cannot be run ({error}). Edit the case, or delete the file"
                )
                return
        harvest.tally.replayed += 1
        if failure:
            finding = self.finding(failure, -1)
            harvest.tally.count_failure(case, finding.known)
            # It keeps its name, whatever it fails by now.
            finding.id, finding.path = stored.id, stored.path
            finding.notes = [*stored.notes] if failure.check == stored.check else []
            if not declared:
                finding.notes.append(_UNDECLARED)
            self._reported.add(fault_key(failure, finding.reason))
            harvest.findings.append(finding)

    def _undeclared_failure(self, case: Case, checks: Sequence[str]) -> Failure | None:
        """The kernel may refuse such a call, but may not get it wrong."""
        failure = self.examiner.examine(case, checks, thorough=True).failure
        if failure is not None and failure.check == "crash" and not failure.fatal:
            raise SetupError(failure.message.partition("\n")[0])
        return failure

    def _declare(self, harvest: Harvest) -> None:
        dtypes = [each.name for each in self.plan.dtypes]
        harvest.tally.declare(dtypes, self._rules, self.settings.checks)

    def run_written_cases(self, harvest: Harvest) -> None:
        """The pinned case of each known failure, and the user's examples."""
        self._declare(harvest)
        harvest.notices += self.target.notices()
        pins = [(each, self.target.written(each.pinned)) for each in self.examiner.known_failures]
        for known, case in sorted(pins, key=_cheapest_order):
            if not self._try(case, known._checks(), -1, harvest, thorough=True):
                harvest.notices.append(
                    f"{self.target.name}: the pinned case of the known failure "
                    f"{known.reason!r} passes now"
                )
        for case in self.target.examples:
            self._try(case, self.settings.checks, -1, harvest, thorough=True)

    def run(
        self,
        indices: Iterable[int],
        harvest: Harvest,
        until: float = math.inf,
        first_only: bool = False,
    ) -> None:
        """`until` is on the clock of `time.time`, which workers share."""
        if self.plan.empty:
            return
        self._declare(harvest)
        for index in indices:
            late = time.time() >= until and not self.plan.is_owed(index)
            if late or (first_only and not all(x.known for x in harvest.findings)):
                return
            step = self.plan.step(index)
            if "errors" in self.settings.checks:
                for case in self.plan.invalid_cases(index):
                    self._try(case, ["errors"], index, harvest)
            # A primitive builds on its inference, so running it would show that fault again.
            if self._fails_inference(step, index, harvest):
                harvest.tally.preempted.update(step.duty.checks)
            else:
                self._sweep(step, index, harvest, until)
            harvest.tally.inputs_tried.update(step.inputs)

    def _sweep(self, step: Step, index: int, harvest: Harvest, until: float) -> None:
        failures = sweep(self.examiner, self.plan, index, harvest.tally, until)
        for failure in failures:
            self._report(failure, index, harvest)
        first = index == self.plan.first or index in RETRIES
        if first and "infer" in self.settings.checks and not harvest.tally.ran["infer"]:
            if all(each.evidence for each in failures):
                self._try(any_case(self.target, step.signature), ["infer"], index, harvest)
            else:  # It would show the same exception or wrong type again.
                harvest.tally.preempted.add("infer")

    def _fails_inference(self, step: Step, index: int, harvest: Harvest) -> bool:
        """Checks the spare signatures too, but answers for the chosen one."""
        checks = self.settings.checks
        if "infer" not in checks:
            return False

        def fails(signature: Case) -> bool:
            return self._try(any_case(self.target, signature), ["infer"], index, harvest)

        # Tracing a user's kernel is dear, and its compile checks the same shapes.
        cheap = self.target.validates or checks == ("infer",)
        failed = cheap and fails(step.signature)
        for spare in step.spares if cheap else step.spares[: index % 4 == 3]:
            fails(spare)
        return failed

    def _try(
        self,
        case: Case,
        checks: Sequence[str],
        index: int,
        harvest: Harvest,
        thorough: bool = False,
    ) -> bool:
        verdict = self.examiner.examine(case, checks, thorough)
        harvest.tally.count(case, verdict)
        for failure in verdict.failures:
            self._report(failure, index, harvest)
        return bool(verdict.failures)

    def _report(self, failure: Failure, index: int, harvest: Harvest) -> None:
        reason = self.examiner.known_reason(failure)
        harvest.tally.count_failure(failure.case, reason is not None)
        key = fault_key(failure, reason)
        if key in self._reported:
            return
        self._reported.add(key)
        finding = self.finding(failure, max(index, 0))
        harvest.findings.append(finding)  # First, so that an interrupt while shrinking keeps it.
        if reason is None and self.settings.shrink:
            harvest.findings[-1] = self.shrunk(finding)

    def shrunk(self, finding: Finding) -> Finding:
        budget = math.inf if finding.failure.fatal else SHRINK_SECONDS  # A foreman cuts it short.
        until = min(time.time() + budget, self.shrink_until)
        if not self._reproduces(finding.failure):
            return replace(finding, notes=[FLAKY], path=None)
        self.shrinker = shrinker = Shrinker(self.examiner, finding.failure, until)
        try:
            failure = shrinker.shrink()
            return replace(self.finding(failure, finding.order), notes=shrinker.notes())
        finally:
            self.shrinker = None

    def _reproduces(self, failure: Failure) -> bool:
        """It may have been found by a quick look or by a thorough one."""
        repeats = 1 if failure.stage == "jit" else _REPEATS  # That check compiles every time.
        for thorough in (False, True):
            seen = [self.examiner.again(failure, failure.case, thorough) for _ in range(repeats)]
            if any(seen):
                return all(seen)
        return False

    def finding(self, failure: Failure, order: int) -> Finding:
        target, case = self.target, failure.case
        source = target.source()
        if case.raises is None:
            with np.errstate(all="ignore"):
                checked, in_parts = as_checked(target, case)
                source = replace(
                    source,
                    wide=target.is_wide(case),
                    differentiated=checked.model(in_parts).differentiable,
                )
        reason = self.examiner.known_reason(failure)
        return Finding(failure, target.layout(case), source, reason=reason, order=order)
