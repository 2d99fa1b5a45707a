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

from fuzzops.case import Case
from fuzzops.checks import BY_NAME
from fuzzops.checks.applicability import Inapplicable
from fuzzops.checks.arbitration import arbitrated
from fuzzops.checks.jit import op_by_op
from fuzzops.checks.nearness import nearness
from fuzzops.checks.program import Program
from fuzzops.checks.trial import Trial
from fuzzops.engine.devices import find_device, placed_on
from fuzzops.engine.guard import Guard, GuardedTrial, Verdict
from fuzzops.engine.sifting import is_explained, is_named, sifted
from fuzzops.errors import SetupError
from fuzzops.failure import Failure
from fuzzops.known import KnownFailure
from fuzzops.settings import Settings
from fuzzops.targets.base import Target
from fuzzops.targets.in_parts import as_checked, as_drawn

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

    @cached_property
    def faults(self) -> list[KnownFailure]:
        """Even where they count as new, they tell one fault from another."""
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
        return GuardedTrial(target, checked, program, thorough, self._guard)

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
        ):
            yield

    def examine(
        self, case: Case, checks: Sequence[str], thorough: bool = False, gauged: bool = False
    ) -> Verdict:
        """Stops at the first failure. A broken reference raises SetupError."""
        if any(each._is_unsafe(case) for each in self.faults):
            return Verdict()
        due = ["errors"] if case.raises else [each for each in checks if each != "errors"]
        return self._guard.run(case, due, lambda: self._examine(case, due, thorough, gauged))

    def _examine(self, case: Case, checks: list[str], thorough: bool, gauged: bool) -> Verdict:
        verdict = Verdict()
        with self._quiet_and_placed():
            self._guard.entering(checks[0] if checks and checks[0] in _STATIC else "output")
            trial = self._trial(case, thorough, checks not in (["errors"], ["infer"]))
            for check in checks:
                try:
                    result = self._settled(check, trial, case)
                except Inapplicable as reason:
                    verdict.inapplicable[check] = str(reason)
                    continue
                verdict.judged[check] = bool(result)
                if not isinstance(result, Failure):
                    continue
                verdict.failure = result
                if check == "output" and self.is_old(result):
                    verdict.failure = self._beyond(result, trial, case)
                if not self.is_old(verdict.failure):
                    break
            if gauged and verdict.failure is None and verdict.judged.get("output"):
                verdict.nearness = nearness(trial, self._nearest)
                self._nearest = max(self._nearest, verdict.nearness)
        return verdict

    def is_old(self, failure: Failure) -> bool:
        """Nearly every case of a function may hold such elements, so the checks go on past them."""
        return self.target.in_library and is_named(failure)

    def _beyond(self, old: Failure, trial: Trial, case: Case) -> Failure:
        """A new failure of another output, or else the old one, which later checks pass over."""
        expectation, spoilt = trial.expectation, np.zeros((), bool)
        result: Failure | bool = old
        while isinstance(result, Failure) and (evidence := result.evidence) and self.is_old(result):
            elements, at = evidence.bad | np.isinf(evidence.allowed), evidence.position
            expectation.unspecified[at] = expectation.unspecified[at] | elements
            spoilt = np.asarray(spoilt | (elements if trial.model.elementwise else True))
            result = len(trial.outputs) > at + 1 and self._settled("output", trial, case)
        expectation.unspecified = [each | spoilt for each in expectation.unspecified]
        return result if isinstance(result, Failure) else old

    def _settled(self, check: str, trial: Trial, case: Case) -> Failure | bool:
        def sorted_out(result: Failure | bool) -> Failure | bool:
            if not isinstance(result, Failure):
                return result
            if trial.case is not case:
                result = replace(result, case=as_drawn(result.case, case))
            return sifted(result, self.faults) if self.target.in_library else result

        result = sorted_out(self._run(check, trial))
        if not isinstance(result, Failure) or result.evidence is None or not trial.model.arbiter:
            return result
        if not trial.thorough and self.known_reason(result):
            return result
        return sorted_out(arbitrated(trial, result, partial(self._run, check)))

    def _run(self, check: str, trial: Trial) -> Failure | bool:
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
            return _crash(trial.case, running, error)

    def again(self, failure: Failure, case: Case, thorough: bool = False) -> Failure | None:
        """The same kind of failure on another case, if it fails in that way."""
        selected = "output" in self.settings.checks and failure.stage not in _STATIC
        checks = ("output", failure.stage) if selected else (failure.stage,)
        found = self.examine(case, checks, thorough).failure
        if found is None or (found.check, found.symptom) != (failure.check, failure.symptom):
            return None
        return found if self.known_reason(found) == self.known_reason(failure) else None

    def passes_unjitted(self, case: Case) -> bool:
        def unjitted() -> Verdict:
            self._guard.entering("jit")
            trial = self._trial(case)
            with self._quiet_and_placed(), self.target.scope(case):
                try:
                    result = op_by_op(trial)
                except Exception as error:
                    result = _crash(case, "jit", error)
            return Verdict(result if isinstance(result, Failure) else None)

        return self._guard.run(case, ["unjitted"], unjitted).failure is None


def _raised_by_a_check(error: BaseException) -> bool:
    """An error in fuzzops's own arithmetic must not be blamed on the kernel."""
    codes = [frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)]
    files = [Path(code.co_filename) for code in codes]
    deepest = [file for file in files if not file.is_relative_to(Path(np.__file__).parent)][-1]
    # XLA's errors have no frame of their own, and surface wherever a result is read.
    in_checks = deepest.parent == Path(__file__).parent.parent / "checks"
    # JAX strips its own frames, so the error of a derivative's rule ends in the transforming call.
    in_checks &= deepest.name != "program.py" and Trial.transformed.__code__ not in codes
    return in_checks and not isinstance(error, jax.errors.JaxRuntimeError)


def _crash(case: Case, check: str, error: BaseException) -> Failure:
    name, text = type(error).__name__, str(error).strip()
    first = text.partition("\n")[0]
    # The words of the message tell one crash from another; its shapes and numbers do not.
    words = re.findall(r"\b[A-Za-z_]{3,}\b", re.sub(r"\(.*\)|\[.*\]", "", first))[:6]
    message = f"{name} during the {check} check: {text:.600}"
    return Failure("crash", case, message, symptom=" ".join([name, *words]), during=check)
