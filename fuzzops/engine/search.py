"""The steps of one target's search, in this process. `SearchLoop` decides which come when."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from fuzzops.core.baseline import is_for_a_baseline
from fuzzops.core.batch import Deliver, ResultBatch
from fuzzops.core.case import Case
from fuzzops.core.claim import RETRIES
from fuzzops.core.dtypes import needs_x64
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import NOTE, Failure
from fuzzops.core.finding import FLAKY, SHRINK_SECONDS, Finding, fault_key
from fuzzops.core.footprint import footprint_key
from fuzzops.core.known import KnownFailure
from fuzzops.core.large import are_large
from fuzzops.core.outcome import Verdict
from fuzzops.core.settings import CHECKS, Settings
from fuzzops.corpus import homes
from fuzzops.corpus.store import is_shipped
from fuzzops.engine.budget import COSTLY
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import any_case
from fuzzops.engine.guard import Guard
from fuzzops.engine.guide import Guide
from fuzzops.engine.isolation import isolated
from fuzzops.engine.plan import Plan, Step
from fuzzops.engine.shrink import Shrinker
from fuzzops.engine.survey import surveyed
from fuzzops.engine.sweep import sweep
from fuzzops.engine.target import Target
from fuzzops.execution.devices import lacked_dtypes, placed_on, platform_of
from fuzzops.oracle.baseline import Accepted
from fuzzops.oracle.in_parts import as_checked
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.module import Operation

_REPEATS = 4  # runs of a failing case, to tell whether it is flaky
_UNDECLARED = "the Kernel no longer declares this call; if it is illegal now, delete the file"


def _cheapest_order(pin: tuple[KnownFailure, Case]) -> tuple[bool, bool, str]:
    """Sort key that puts fatal pinned cases first, and groups the rest by x64 and signature.

    A crash repeats all that came before it, and a change of signature compiles.
    """
    known, case = pin
    survived = not known._ends_the_process
    return survived, any(needs_x64(each.dtype) for each in case.arrays), case.signature


class Search:
    """A `Searcher` that runs cases itself. It reports each fault once."""

    def __init__(self, target: Target, settings: Settings, guard: Guard | None = None) -> None:
        self.target = target
        self.settings = settings
        self.runner = CaseRunner(target, settings, guard)
        self.platform = platform_of(self.runner.device)
        self.plan = Plan(target, settings, self._lowered, lacked_dtypes(self.runner.device))
        self.until = math.inf
        """When the run's time is up, by `time.time`. Signatures that a pass needs run past it."""

        self.batch = ResultBatch(target.name)
        """The results so far of the step in progress."""

        self.shrinker: Shrinker | None = None
        """The shrinker at work, whose best case so far may have to be saved."""

        self._rules = list(target.space.strategy.invalid()) if "errors" in settings.checks else []
        self._guide = Guide()
        self._reported: set[tuple[str, ...]] = set()

    @contextmanager
    def _step(self, deliver: Deliver, index: int | None = None) -> Iterator[ResultBatch]:
        """Gather the results of one step, and deliver them even if the step raises."""
        self.batch = ResultBatch(self.target.name, platform=self.platform, index=index)
        dtypes = [each.name for each in self.plan.dtypes]
        has_invariant = self.target.reference.has_invariant
        checks = [each for each in self.settings.checks if each != "ensures" or has_invariant]
        self.batch.tally.declare(dtypes, self._rules, checks)
        self.batch.tally.inputs_tried.update(self.plan.left_out)  # No pass claims those.
        started = time.monotonic()
        try:
            with placed_on(self.runner.device):
                yield self.batch
        finally:
            self.batch.tally.seconds = time.monotonic() - started
            deliver(self.batch)

    def replay(self, stored: Finding, deliver: Deliver) -> None:
        with self._step(deliver) as batch:
            try:
                obstacle = self._replay(stored)
            except SetupError as error:
                advice = "If that call is illegal now, delete the file"
                raise SetupError(f"{stored.path}: {error}. {advice}") from error
            if obstacle:
                batch.notices.append(f"{stored.path} was not replayed: {obstacle}")

    def _replay(self, stored: Finding) -> str | None:
        """Run a stored case, or return why it cannot be run."""
        if absent := self.target.subject.absent_from(stored.case):
            return f"the installed JAX lacks {', '.join(absent)}"
        case = self.target.space.restored(stored.case)
        stages = {"infer", "output", "grad", stored.failure.stage}
        checks = [each for each in CHECKS if each in stages]
        declared = case.raises is not None or self.target.space.declares(case)
        if not declared and homes.is_anonymous(case.target):
            return "it does not fit this lambda, and may be another's. Give each a name="
        try:
            verdict = self.runner.examine(case, checks, thorough=True)
            if verdict.rejected:
                return f"it is not a legal call now: {verdict.rejected}"
            failure = verdict.failure
            # The kernel may refuse a call that is no longer declared, but may not get it wrong.
            if not declared and failure and failure.check == "crash" and not failure.fatal:
                raise SetupError(failure.message.partition("\n")[0])
        except SetupError as error:
            if declared:
                raise
            return (
                f"{case.target} no longer declares that call, and it cannot be run ({error}). "
                "Edit the case, or delete the file"
            )
        self.batch.tally.replayed += 1
        self.batch.tally.add_footprints(verdict.footprints)
        if failure:
            failure = replace(failure, site=self.target.space.site(case))
            finding = self.finding(self.runner.explained(failure), -1).as_replay_of(stored)
            if not declared:
                finding.notes.append(_UNDECLARED)
            self.batch.tally.count_failure(case, finding.known)
            self._reported.add(fault_key(failure, finding.reason))
            self.batch.findings.append(finding)
        elif (
            stored.platform
            and stored.platform.kind != self.platform.kind
            and not is_shipped(stored)
        ):
            self.batch.notices.append(
                f"{stored.path} passes on {self.platform}, but it failed on {stored.platform}"
            )
        return None

    def written_cases(self, deliver: Deliver) -> None:
        space = self.target.space
        with self._step(deliver) as batch:
            batch.notices += filter(None, [*self._limits(), space.inferred])
            excused = self.settings.known
            pins = [
                (x, space.written(x.pinned))
                for x in self.runner.declared
                if excused and x._checks()
            ]
            for known, case in sorted(pins, key=_cheapest_order):
                rejected = batch.tally.rejected
                fails = self._fails(case, known._checks(), 0, thorough=True)
                if not fails and batch.tally.rejected == rejected:
                    batch.notices.append(
                        f"{self.target.name}: the pinned case of the known failure "
                        f"{known.reason!r} passes now"
                    )
            for each in self.runner.accepted if excused else ():
                self._try_again(each)
            # A call that only shows the shapes is not worth a compile for every check.
            checks = [x for x in self.settings.checks if x not in COSTLY or not space.inferred]
            for number, case in enumerate(space.examples):
                batch.tally.why_rejected = ""
                self._fails(case, checks, 0, thorough=True)
                if why := batch.tally.why_rejected:
                    raise SetupError(f"examples[{number}] of {space.name} is no legal call: {why}")

    def _limits(self) -> Iterator[str]:
        """Yield what a run should say about the limits of its search on this machine."""
        yield from (*self.target.subject.notices(), *self.target.reference.notices())
        if self.plan.left_out:
            yield f"the device lacks {', '.join(self.plan.left_out)}, so no case has them"

    def _try_again(self, finding: Accepted) -> None:
        """Run the case of a finding in the baseline, and count it as mended if that passes."""
        if finding.case is None or self.target.subject.absent_from(finding.case):
            return
        case = self.target.space.restored(finding.case)
        if case.raises is None and not self.target.space.declares(case):
            return
        checks = [each for each in CHECKS if each in ("output", finding.stage)]
        verdict = self.runner.examine(case, checks, thorough=True)
        self._take(case, verdict, 0)
        if verdict.judged.get(finding.stage) and not verdict.failures:
            self.batch.tally.mended.add(finding.id)

    def signature(self, index: int, deliver: Deliver) -> None:
        with self._step(deliver, index) as batch:
            if self.plan.empty:
                return
            step = self.plan.step(index)
            if "errors" in self.settings.checks:
                for case in self.plan.invalid_cases(index):
                    self._fails(case, ["errors"], index)
            # A primitive builds on its inference, so running it would show that fault again.
            if self._fails_inference(step, index):
                batch.tally.preempted.update(step.check_set.checks)
            else:
                self._sweep(step, index)
            batch.tally.inputs_tried.update(step.inputs)

    def _lowered(self, signature: Case) -> list[Operation]:
        """List a signature's operations. A case runs first, so that a guard sees them traced."""
        case = any_case(self.target, signature)
        checks = [each for each in ("output", "grad") if each in self.settings.checks]
        verdict = self.runner.examine(case, checks, seen=[NOTE], simulated=Arithmetic)
        return self.runner.operations(case, verdict)

    def _sweep(self, step: Step, index: int) -> None:
        tally = self.batch.tally
        guide = self._guide if self.plan.adapts else Guide()
        failures = sweep(self.runner, self.plan, index, tally, self.until, guide)
        for failure in failures:
            self._report(failure, index)
        first = self.plan.is_first_compiled(index) or index in RETRIES
        if first and "infer" in self.settings.checks and not tally.ran["infer"]:
            if all(each.diagnosis for each in failures):
                self._fails(any_case(self.target, step.signature), ["infer"], index)
            else:  # Inference would show the same exception or wrong type again.
                tally.preempted.add("infer")

    def _fails_inference(self, step: Step, index: int) -> bool:
        """Run `infer` on the step's signatures, spares too. Return whether the chosen one fails."""
        checks = self.settings.checks
        if "infer" not in checks:
            return False

        def fails(signature: Case) -> bool:
            return self._fails(any_case(self.target, signature), ["infer"], index)

        # Tracing a user's kernel is slow, and the `output` check sees the same shapes.
        if not (self.target.subject.validates or checks == ("infer",)):
            return False
        failed = fails(step.signature)
        for spare in step.spares:
            fails(spare)
        return failed

    def _fails(self, case: Case, checks: Sequence[str], index: int, thorough: bool = False) -> bool:
        """Run one case, record its results, and return whether it failed."""
        verdict = self.runner.examine(case, checks, thorough)
        self._take(case, verdict, index)
        return bool(verdict.failures)

    def _take(self, case: Case, verdict: Verdict, index: int) -> None:
        self.batch.tally.count(case, verdict)
        for failure in (*verdict.failures, *verdict.notes):
            self._report(failure, index)

    def _report(self, failure: Failure, index: int) -> None:
        reason = self.runner.triage.reason(failure)
        is_note = self.runner.is_only_a_note(failure)
        if not is_note:
            self.batch.tally.count_failure(failure.case, reason is not None)
        is_worth_cutting = reason is None and self.settings.shrink and not failure.fatal
        if is_worth_cutting and self.target.space.site(failure.case):
            # With a count, a finding may not depend on what this process has seen before.
            sites = {key[-1] for key in self._reported if key[-1] and self.plan.adapts}
            failure = isolated(self.runner, failure, sorted(sites))
        if (key := fault_key(failure, reason)) not in self._reported:
            self._reported.add(key)
            if self.settings.surveys and not is_note and is_for_a_baseline(reason):
                seen = surveyed(self.runner, failure)
                self.batch.tally.add_footprints({footprint_key(failure): seen})
            is_final = reason is None and (is_note or not self.settings.shrink)
            finding = self.finding(self.runner.explained(failure) if is_final else failure, index)
            (self.batch.notes if is_note else self.batch.findings).append(finding)

    def shrunk(
        self, finding: Finding, deliver: Deliver | None = None, until: float = math.inf
    ) -> Finding:
        if not finding.failure.fatal:  # Otherwise a supervisor keeps the time.
            until = min(until, time.time() + SHRINK_SECONDS)
        if not self._reproduces(finding.failure):
            return replace(finding, notes=[FLAKY], path=None)
        self.shrinker = shrinker = Shrinker(self.runner, finding.failure, until)
        try:
            failure = replace(self.runner.explained(shrinker.shrink()), site=finding.failure.site)
            return replace(self.finding(failure, finding.order), notes=shrinker.notes())
        finally:
            self.shrinker = None

    def _reproduces(self, failure: Failure) -> bool:
        """Whether the case fails on every rerun, in quick mode or else in thorough mode."""
        # The `jit` check compiles every time.
        repeats = 1 if failure.stage == "jit" or are_large(failure.case.arrays) else _REPEATS
        for thorough in (False, True):
            seen = [self.runner.again(failure, failure.case, thorough) for _ in range(repeats)]
            if any(seen):
                return all(seen)
        return False

    def finding(self, failure: Failure, order: int) -> Finding:
        """Complete a failure with the names and the source that a report needs."""
        target, case = self.target, failure.case
        source = target.subject.source()
        if case.raises is None:
            with np.errstate(all="ignore"):
                reference, checked = target.reference, case
                # Merely tracing a user's kernel may be what ends the process.
                if not failure.fatal or source.listing is not None:
                    _, reference, checked = as_checked(target.subject, reference, case)
                bound = reference.bind(checked)
                x64 = target.subject.needs_x64(case)
            source = replace(
                source,
                needs_x64=x64,
                differentiated=bound.differentiable,
                tangent_spaces=tuple(bound.tangent_spaces.items()),
                is_complex=checked is not case and source.listing is None,
                outputs=tuple(bound.output_names),
            )
        source = source if failure.stage == "ensures" else replace(source, invariant=None)
        reason = self.runner.triage.reason(failure)
        layout = target.space.layout(case)
        return Finding(failure, layout, source, reason=reason, order=order, platform=self.platform)
