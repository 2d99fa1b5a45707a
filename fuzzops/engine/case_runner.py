"""Runs checks on one case. Every execution of the code under test passes through here."""

import re
import traceback
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import jax
import numpy as np

from fuzzops.checks import BY_NAME
from fuzzops.checks.jit import op_by_op
from fuzzops.core.case import Case
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import SLIGHT, Failure
from fuzzops.core.known import KnownFailure
from fuzzops.core.outcome import Outcome, Unjudged, Verdict, failed
from fuzzops.core.settings import ENDINGS, Settings
from fuzzops.engine.guard import Guard, GuardedTrial
from fuzzops.engine.target import Target
from fuzzops.execution.applicability import Inapplicable
from fuzzops.execution.devices import find_device, placed_on
from fuzzops.execution.program import Program
from fuzzops.oracle.arbitration import arbitrated
from fuzzops.oracle.in_parts import as_checked, as_drawn
from fuzzops.oracle.measured import MeasuredFailure
from fuzzops.oracle.nearness import nearness
from fuzzops.oracle.sifting import is_echo, is_explained, is_named, sifted
from fuzzops.oracle.trial import Trial

_STATIC = ("infer", "errors", "output")
_PROGRAMS_KEPT = 12
_NO_DEBUGGER = (
    "{name} entered a debugger that was quit or had no terminal, as in a spawned process. To "
    "debug it, call fuzzops.check in a script with corpus=False, or run what "
    "`fuzzops show ID --script` prints"
)
# Each executable holds memory maps until JAX's caches are cleared, and Linux limits those.
_PROGRAMS_BETWEEN_CLEARS = 150
_programs_made = 0


class Examiner:
    def __init__(self, target: Target, settings: Settings, guard: Guard | None = None) -> None:
        self.target = target
        self.settings = settings
        self._guard = guard or Guard()
        self._nearest = 0.0
        self._programs: OrderedDict[str, Program] = OrderedDict()
        self._measured = False

    @cached_property
    def faults(self) -> list[KnownFailure]:
        """Even where they count as new, they tell one fault of a library from another."""
        platform = find_device(self.settings.device).platform
        return [each for each in self.target.known if each._in_range(platform)]

    @property
    def known_failures(self) -> list[KnownFailure]:
        return self.faults if self.settings.known else []

    def known_reason(self, failure: Failure) -> str | None:
        named_first = sorted(self.known_failures, key=lambda each: each.reason != failure.symptom)
        return next((each.reason for each in named_first if is_explained(failure, each)), None)

    def short_of_hangs(self, case: Case) -> Case:
        """A case that is known to hang is skipped, and one element would waste all the others."""
        for known in self.known_failures:
            if known.check == "hang" and self.target.model(case).elementwise:
                case = known._avoided(case)
        return case

    def _trial(self, case: Case, thorough: bool = False, compiles: bool = True) -> Trial:
        target, checked = as_checked(self.target, case)
        program = self._program(case) if compiles else Program(target, checked)
        return GuardedTrial(target, checked, program, thorough, guard=self._guard)

    def _program(self, case: Case) -> Program:
        global _programs_made
        if case.signature not in self._programs:
            _programs_made += 1
            if _programs_made % _PROGRAMS_BETWEEN_CLEARS == 0:
                jax.clear_caches()
            self._programs[case.signature] = Program(*as_checked(self.target, case))
            if len(self._programs) > _PROGRAMS_KEPT:
                self._programs.popitem(last=False)
        self._programs.move_to_end(case.signature)
        return self._programs[case.signature]

    def forget_programs(self) -> None:
        self._programs.clear()

    @contextmanager
    def _quiet_and_placed(self) -> Iterator[None]:
        with (
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
            placed_on(self.settings.device),
            jax.transfer_guard("allow"),  # Arguments and results are NumPy arrays.
        ):
            yield

    def examine(
        self,
        case: Case,
        checks: Sequence[str],
        thorough: bool = False,
        gauged: bool = False,
        lenient: bool = False,
    ) -> Verdict:
        """Stops at the first serious failure. A broken reference raises SetupError."""
        if not self._measured:
            self._measured = True
            self.faults = [self._with_extent(each) for each in self.faults]
        if any(each._is_unsafe(case) for each in self.faults):
            return Verdict()
        due = ["errors"] if case.raises else [each for each in checks if each != "errors"]
        verdict = self._guard.run(
            case, due, lambda: self._examine(case, due, thorough, gauged, lenient)
        )
        if verdict.failures and all(map(self._is_understood, verdict.failures)):
            reached = verdict.outcomes.keys() | verdict.inapplicable.keys()
            verdict.preempted = [each for each in due if each not in reached]
        return verdict

    def _with_extent(self, known: KnownFailure) -> KnownFailure:
        """A user states where a fault shows, and its pinned case shows what it does there."""
        endless = known.fatal or known.check == "hang"
        if type(known) is not KnownFailure or endless or not self.settings.known:
            return known
        case = self.target.written(known.pinned)
        stages = known._checks() if known.check in ENDINGS else [known.check]
        verdict = self.examine(case, stages, thorough=True)
        # The verdict's failures are only the worst elements of each array.
        raw = [x for outcome in verdict.outcomes.values() for x in outcome.failures]
        shown = [each for each in raw or verdict.failures if each.check == known.check]
        elementwise = any(x.evidence for x in shown) and self.target.model(case).elementwise
        return MeasuredFailure(**vars(known), shown=shown, elementwise=elementwise)

    def _examine(
        self, case: Case, checks: list[str], thorough: bool, gauged: bool, lenient: bool
    ) -> Verdict:
        verdict, masked = Verdict(), False
        with self._quiet_and_placed():
            self._guard.entering(checks[0] if checks and checks[0] in _STATIC else "output")
            trial = self._trial(case, thorough, checks not in (["errors"], ["infer"]))
            trial.lenient = lenient
            for check in checks:
                try:
                    outcome = self._run(check, trial)
                    found = self._settled(outcome.failures, check, trial, case)
                except Inapplicable as reason:
                    verdict.inapplicable[check] = str(reason)
                    continue
                verdict.outcomes[check] = outcome.blaming(Unjudged.KNOWN) if masked else outcome
                verdict.failures[:0] = [x for x in found if not is_echo(x, verdict.failures)]
                serious = [each for each in found if not each.slight]
                if not all(map(self.is_old, serious)):
                    break
                if serious and check == "output":
                    masked = True
                    _mask(trial, serious)
            if gauged and not verdict.failures and verdict.judged.get("output"):
                verdict.nearness = nearness(trial, self._nearest)
                self._nearest = max(self._nearest, verdict.nearness)
        verdict.failures.sort(key=lambda x: (self._is_understood(x), x.symptom == SLIGHT))
        return verdict

    def is_old(self, failure: Failure) -> bool:
        """Nearly every case of a function may hold such elements, so the checks go on past them."""
        return self.target.in_library and is_named(failure)

    def _is_understood(self, failure: Failure) -> bool:
        return is_named(failure) or self.known_reason(failure) is not None

    def _settled(
        self, failures: Sequence[Failure], check: str, trial: Trial, case: Case
    ) -> list[Failure]:
        """The failures by fault, less those that an exact reference overrules."""
        faults = self.faults if self.target.in_library else self.known_failures

        def sorted_out(failures: Sequence[Failure]) -> list[Failure]:
            if trial.case is not case:
                failures = [replace(x, case=as_drawn(x.case, case)) for x in failures]
            return [each for failure in failures for each in sifted(failure, faults)]

        settled = []
        for failure in sorted_out(failures):
            disputable = failure.evidence is not None and trial.model.arbiter is not None
            if disputable and (trial.thorough or not self.known_reason(failure)):
                settled += sorted_out(arbitrated(trial, failure, partial(self._run, check)))
            else:
                settled.append(failure)
        return settled

    def _run(self, check: str, trial: Trial) -> Outcome:
        outcome = self._run_once(check, trial)
        raised = any(each.check == "crash" for each in outcome.failures)
        return self._run_once(check, trial) if raised and trial.target.recover() else outcome

    def _run_once(self, check: str, trial: Trial) -> Outcome:
        running = "output" if check not in _STATIC else check
        self._guard.entering(running)
        try:
            if check in _STATIC:
                return BY_NAME[check](trial)
            # Every other check builds on outputs of the right shapes, computed as they ship.
            if [x.shape for x in trial.expectation.values] != [x.shape for x in trial.outputs]:
                return BY_NAME["output"](trial)
            running = check
            self._guard.entering(running)
            with trial.target.scope(trial.case):
                return BY_NAME[check](trial)
        except (SetupError, Inapplicable):
            raise
        except (Exception, SystemExit) as error:
            if _raised_by_a_check(error):
                raise
            if "BdbQuit" in f"{type(error)} {error}":  # From a callback, JAX passes on only text.
                raise SetupError(_NO_DEBUGGER.format(name=self.target.name)) from error
            return failed(_crash(trial.case, running, error))

    def again(self, failure: Failure, case: Case, thorough: bool = False) -> Failure | None:
        """The same kind of failure on another case, if it fails in that way or in a worse one."""
        selected = "output" in self.settings.checks and failure.stage not in _STATIC
        checks = ("output", failure.stage) if selected else (failure.stage,)
        symptoms = (SLIGHT, "") if failure.symptom == SLIGHT else (failure.symptom,)
        for found in self.examine(case, checks, thorough).failures:
            alike = found.check == failure.check and found.symptom in symptoms
            if alike and self.known_reason(found) == self.known_reason(failure):
                return found
        return None

    def passes_unjitted(self, case: Case) -> bool:
        def unjitted() -> Verdict:
            self._guard.entering("jit")
            trial = self._trial(case)
            with self._quiet_and_placed(), self.target.scope(case):
                try:
                    return Verdict(list(op_by_op(trial).failures))
                except Exception as error:
                    return Verdict([_crash(case, "jit", error)])

        return self._guard.run(case, ["unjitted"], unjitted).failure is None


def _mask(trial: Trial, failures: Sequence[Failure]) -> None:
    """Have later checks pass over the outputs that these failures spoil."""
    expectation, spoilt = trial.expectation, np.zeros((), bool)
    for evidence in (each.evidence for each in failures if each.evidence):
        elements = evidence.bad | np.isinf(evidence.allowed)
        spoilt = np.asarray(spoilt | (elements if trial.model.elementwise else True))
    expectation.unspecified = [each | spoilt for each in expectation.unspecified]


def _raised_by_a_check(error: BaseException) -> bool:
    """An error in fuzzops's own arithmetic must not be blamed on the kernel."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    files = [Path(code.co_filename) for code in codes]
    deepest = [file for file in files if not file.is_relative_to(Path(np.__file__).parent)][-1]
    # XLA's errors have no frame of their own, and surface wherever a result is read.
    in_checks = deepest.parent in [Path(__file__).parents[1] / x for x in ("checks", "oracle")]
    # JAX strips its own frames, so the error of a derivative's rule ends in the transforming call.
    in_checks &= Trial.transformed.__code__ not in codes
    return in_checks and not isinstance(error, jax.errors.JaxRuntimeError)


def _crash(case: Case, check: str, error: BaseException) -> Failure:
    name, text = type(error).__name__, str(error).strip()
    first = text.partition("\n")[0]
    # The words of the message tell one crash from another; its shapes and numbers do not.
    words = re.findall(r"\b[A-Za-z_]{3,}\b", re.sub(r"\(.*\)|\[.*\]", "", first))[:6]
    message = f"{name} during the {check} check: {text:.600}"
    return Failure("crash", case, message, symptom=" ".join([name, *words]), during=check)
