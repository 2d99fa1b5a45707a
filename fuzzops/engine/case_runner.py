"""Runs checks on one case. Every execution of the code under test passes through here."""

import itertools
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from fuzzops.checks import BY_NAME
from fuzzops.checks.jit import op_by_op
from fuzzops.checks.output import nearness
from fuzzops.core import parts
from fuzzops.core.baseline import is_for_a_baseline
from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array
from fuzzops.core.errors import Rejected, SetupError
from fuzzops.core.failure import DIED, LOST_DEVICE, NOTE, SLIGHT, Failure
from fuzzops.core.finding import as_bad_or_worse
from fuzzops.core.footprint import Footprint
from fuzzops.core.known import KnownFailure
from fuzzops.core.outcome import Outcome, Unjudged, Verdict, failed
from fuzzops.core.settings import ENDINGS, Settings
from fuzzops.engine.dtype_choice import lacked_in
from fuzzops.engine.filling import ordinary_values
from fuzzops.engine.guard import DeviceLost, Guard
from fuzzops.engine.programs import program_of, recent_programs
from fuzzops.engine.target import Target
from fuzzops.execution.applicability import Inapplicable
from fuzzops.execution.devices import (
    find_device,
    lacked_dtypes,
    loses_the_device,
    names_of,
    placed_on,
)
from fuzzops.oracle import blame
from fuzzops.oracle.arbitration import arbitrated
from fuzzops.oracle.baseline import Accepted, accepted, footprints_of, passed_in
from fuzzops.oracle.in_parts import as_checked, as_drawn
from fuzzops.oracle.measured import MeasuredFailure
from fuzzops.oracle.sifting import is_echo
from fuzzops.oracle.triage import Triage
from fuzzops.oracle.trial import Trial
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.module import Opaque, Operation
from fuzzops.shadow.run import Observer, Trace

_BASIC = ("infer", "errors", "output")  # Every other check builds on the outputs.
_NO_DEBUGGER = (
    "{name} entered a debugger that was quit or had no terminal, as in a spawned process. To "
    "debug it, call fuzzops.check in a script with corpus=False, or run what "
    "`fuzzops show ID --script` prints"
)


def _as_drawn(failure: Failure, checked: Case, case: Case) -> Failure:
    return failure if checked is case else replace(failure, case=as_drawn(failure.case, case))


class CaseRunner:
    """Runs checks on one target's cases, and caches the programs of recent signatures."""

    def __init__(self, target: Target, settings: Settings, guard: Guard | None = None) -> None:
        self.target = target
        self.settings = settings
        self._guard = guard or Guard()
        self._measured = False
        self._suspect: tuple[Case, Trial] | None = None
        """The last case that failed. It is about to be confirmed on the device, or repeated."""

        self._ensures = "ensures" in settings.checks
        self.forget_programs()

    @cached_property
    def device(self) -> Any:
        return find_device(self.settings.device)

    @cached_property
    def declared(self) -> list[KnownFailure]:
        """The target's known failures that apply to this device and release."""
        return [each for each in self.target.known if each._in_range(*names_of(self.device))]

    @cached_property
    def accepted(self) -> list[Accepted]:
        """The target's findings in the baseline."""
        return accepted(self.settings.baseline, self.target.name, self.target.space.site)

    @cached_property
    def triage(self) -> Triage:
        return Triage([*self.declared, *self.accepted], self.settings.known)

    def forget_programs(self) -> None:
        self._program = recent_programs(self.target)

    def _trial(self, case: Case, compiles: bool = True) -> Trial:
        target = self.target
        _, reference, checked = as_checked(target.subject, target.reference, case)
        program = self._program(case) if compiles else program_of(target, case)

        def ordinary(seed: int) -> list[Array]:
            drawn = ordinary_values(target.space.strategy, case, seed)
            return parts.split(x.astype(own.dtype) for x, own in zip(drawn, case.arrays))

        def excused(failure: Failure) -> Array:
            return self.triage.excused(_as_drawn(failure, checked, case))

        trial = Trial(program, reference, checked, ordinary, known=target.known)
        return replace(
            trial, excused=excused if self.triage.known else None, watch=self._guard.watch
        )

    def without_known_hangs(self, case: Case) -> Case:
        """Replace the elements on which an elementwise function is known to hang."""
        for known in self.triage.known:
            if known.check == "hang" and self.target.reference.bind(case).elementwise:
                case = known._avoided(case)
        return case

    @contextmanager
    def _quiet_and_placed(self) -> Iterator[None]:
        with (
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
            placed_on(self.device),
            jax.transfer_guard("allow"),  # Arguments and results are NumPy arrays.
        ):
            yield

    def examine(
        self,
        case: Case,
        checks: Sequence[str],
        thorough: bool = False,
        gauged: bool = False,
        sharp: bool = True,
        seen: Collection[str] = (),
        simulated: type[Arithmetic] | None = None,
        observer: Observer | None = None,
    ) -> Verdict:
        """Run the checks in order, up to the first serious failure.

        With `gauged`, the verdict also says how much of their allowance the outputs used. The
        other options are as in Trial, and an observer is shown one run of the shadow even if the
        device is judged. A broken reference raises SetupError.
        """
        if not self._measured:
            self._measured = True
            measured = map(self._with_extent, self.declared)
            self.triage = Triage([*measured, *self.accepted], self.settings.known)
        if self.triage.is_unsafe(case):
            return Verdict()
        due = ["errors"] if case.raises else [each for each in checks if each != "errors"]
        if self._ensures and "output" in due and "ensures" not in due:
            due.insert(due.index("output") + 1, "ensures")
        if not self.target.reference.has_invariant:
            due = [each for each in due if each != "ensures"]
        care = {"thorough": thorough, "sharp": sharp, "seen": seen, "strict": self.settings.strict}
        care |= {"simulated": simulated, "observer": observer}
        verdict = self._guard.run(case, due, lambda: self._unless_rejected(case, due, gauged, care))
        if self.settings.surveys:
            verdict.footprints = self._footprints(verdict.failures)
            verdict.passed_in = passed_in(case, verdict)
        if verdict.failures and all(map(self.triage.is_understood, verdict.failures)):
            reached = verdict.outcomes.keys() | verdict.inapplicable.keys()
            verdict.preempted = [each for each in due if each not in reached]
        return verdict

    def _footprints(self, failures: Sequence[Failure]) -> dict[str, Footprint]:
        new = [each for each in failures if is_for_a_baseline(self.triage.reason(each))]
        with self._quiet_and_placed():
            return footprints_of(new, self.target.reference)

    def _with_extent(self, known: KnownFailure) -> KnownFailure:
        """Narrow a user's known failure to the kind and size of error of its pinned case."""
        if known._catalogued or known._ends_the_process or not self.settings.known:
            return known
        case = self.target.space.written(known.pinned)
        stages = known._checks() if known.check in ENDINGS else [known.check]
        verdict = self.examine(case, stages, thorough=True)
        # The verdict's failures are only the worst elements of each array.
        raw = [x for outcome in verdict.outcomes.values() for x in outcome.failures]
        shown = [each for each in raw or verdict.failures if each.check == known.check]
        numeric = any(each.evidence for each in shown)
        elementwise = numeric and self.target.reference.bind(case).elementwise
        return MeasuredFailure(**vars(known), shown=shown, elementwise=elementwise)

    def _unless_rejected(
        self, case: Case, checks: list[str], gauged: bool, care: dict[str, Any]
    ) -> Verdict:
        with self._quiet_and_placed():
            self._guard.entering(checks[0] if checks and checks[0] in _BASIC else "output")
            if case.raises is None and (refusal := self._refusal(case)):
                return Verdict(rejected=refusal)
            try:
                return self._examine(case, checks, gauged, care)
            except Rejected as reason:
                return Verdict(rejected=str(reason))
            except Opaque:
                return Verdict(opaque=True)
            except DeviceLost as lost:
                raise DeviceLost(replace(lost.failure, case=case)) from None

    def _refusal(self, case: Case) -> str:
        lacked = lacked_in(self.target, case, lacked_dtypes(self.device))
        return f"the device lacks {lacked}" if lacked else self.target.space.refusal(case)

    def _examine(
        self, case: Case, checks: list[str], gauged: bool, care: dict[str, Any]
    ) -> Verdict:
        verdict, masked = Verdict(), False
        trial = replace(self._trial(case, checks not in (["errors"], ["infer"])), **care)
        if self._suspect and self._suspect[0] is case:
            trial = trial.taking_over(self._suspect[1])
        self._suspect = None  # Its arrays may be large.
        for check in checks:
            try:
                outcome = self._run(check, trial)
                found = self._confirmed(outcome.failures, check, trial, case)
            except Inapplicable as reason:
                verdict.inapplicable[check] = str(reason)
                continue
            verdict.outcomes[check] = outcome.blaming(Unjudged.KNOWN) if masked else outcome
            verdict.failures[:0] = [x for x in found if not is_echo(x, verdict.failures)]
            serious = [each for each in found if not each.slight]
            if not all(map(self.triage.is_catalogued, serious)):
                break
            if serious and check == "output":
                masked = True
                trial.pass_over(serious)
        # A drawn program is not held to its conditioning, which is dear to measure.
        is_gauged = gauged and not verdict.failures and verdict.judged.get("output")
        if is_gauged and not trial.reference.prescribed:
            verdict.nearness = nearness(trial)
        if trial.observer and not trial.simulated and not verdict.failures:
            observed = trial.shadowed_gradients if "grad" in verdict.outcomes else trial.shadowed
            observed.run(Arithmetic(), Trace(observer=trial.observer))
        self._suspect = (case, trial) if verdict.failures and not masked else None
        verdict.shadow_work = trial.program.shadow_work
        verdict.notes = list(filter(self.is_only_a_note, verdict.failures))
        verdict.failures = sorted(
            itertools.filterfalse(self.is_only_a_note, verdict.failures),
            key=lambda x: (self.triage.is_understood(x), x.symptom == NOTE, x.symptom == SLIGHT),
        )
        return verdict

    def is_only_a_note(self, failure: Failure) -> bool:
        return failure.is_note and not self.settings.strict and not self.triage.reason(failure)

    def explained(self, failure: Failure) -> Failure:
        """Return the failure with the event and the line of source that are to blame."""
        if (diagnosis := failure.diagnosis) is None or diagnosis.complete is None:
            return failure

        def explain() -> Verdict:
            self._guard.entering(failure.stage)
            with self._quiet_and_placed():
                return Verdict(notes=[replace(failure, diagnosis=diagnosis.completed())])

        return next(iter(self._guard.run(failure.case, ["explain"], explain).notes), failure)

    def _confirmed(
        self, failures: Sequence[Failure], check: str, trial: Trial, case: Case
    ) -> list[Failure]:
        """Split the failures by fault, and drop those that an exact reference overrules."""

        def by_fault(failures: Sequence[Failure]) -> list[Failure]:
            return self.triage.split([_as_drawn(each, trial.case, case) for each in failures])

        confirmed = []
        for failure in by_fault(failures):
            disputable = failure.evidence is not None and trial.reference.arbiter is not None
            if disputable and (trial.thorough or not self.triage.reason(failure)):
                upheld = by_fault(arbitrated(trial, failure, partial(self._run, check)))
                confirmed += [replace(x, unexplained=failure.unexplained) for x in upheld]
            else:
                confirmed.append(failure)
        return confirmed

    def _run(self, check: str, trial: Trial) -> Outcome:
        outcome = self._run_once(check, trial)
        if any(x.check == "crash" for x in outcome.failures) and self.target.reference.recover():
            return self._run_once(check, trial)
        return outcome

    def _run_once(self, check: str, trial: Trial) -> Outcome:
        running = check if check in _BASIC else "output"
        self._guard.entering(running)
        try:
            if trial.unbound.is_borrowed and check != "errors":
                _ = trial.outputs  # An exception is the subject's, and must be met there first.
            if check in _BASIC:
                return BY_NAME[check](trial)
            if [x.shape for x in trial.expectation.values] != [x.shape for x in trial.outputs]:
                return BY_NAME["output"](trial)
            running = check
            self._guard.entering(running)
            with trial.subject.scope(trial.case):
                return BY_NAME[check](trial)
        except (SetupError, Inapplicable, Opaque):
            raise
        except (Exception, SystemExit) as error:
            if blame.is_our_own(error):
                raise
            if "BdbQuit" in f"{type(error)} {error}":  # From a callback, JAX passes on only text.
                raise SetupError(_NO_DEBUGGER.format(name=self.target.name)) from error
            return failed(self._crash(trial.case, running, error))

    def _crash(self, case: Case, check: str, error: BaseException) -> Failure:
        failure = blame.crash(case, check, error)
        if loses_the_device(error):
            self._guard.lose_the_device(replace(failure, symptom=f"{DIED} {LOST_DEVICE}"))
        return failure

    def operations(self, case: Case, verdict: Verdict) -> list[Operation]:
        """List the operations of the programs that a case with this verdict has run."""
        if not verdict.outcomes or any(each.diagnosis is None for each in verdict.failures):
            return []  # Tracing it again could raise, or end the process.
        with self._quiet_and_placed():
            return self._program(case).operations(backward="grad" in verdict.outcomes)

    def again(
        self,
        failure: Failure,
        case: Case,
        thorough: bool = False,
        simulated: type[Arithmetic] | None = None,
    ) -> Failure | None:
        """Return the failure of another case, if that fails in the same way or in a worse one."""
        selected = "output" in self.settings.checks and failure.stage not in _BASIC
        checks = ("output", failure.stage) if selected else (failure.stage,)
        symptoms = as_bad_or_worse(failure.symptom)
        for found in self.examine(case, checks, thorough, simulated=simulated).failures:
            alike = found.check == failure.check and found.symptom in symptoms
            if found.symptom == failure.symptom and failure.diagnosis is not None:
                alike &= found.cause == failure.cause
            if alike and self.triage.reason(found) == self.triage.reason(failure):
                return found
        return None

    def passes_unjitted(self, case: Case) -> bool:
        def unjitted() -> Verdict:
            self._guard.entering("jit")
            trial = self._trial(case)
            with self._quiet_and_placed(), self.target.subject.scope(case):
                try:
                    return Verdict([x for x in op_by_op(trial).failures if not x.is_note])
                except Exception as error:
                    return Verdict([self._crash(case, "jit", error)])

        return self._guard.run(case, ["unjitted"], unjitted).failure is None
