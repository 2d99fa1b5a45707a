"""The cases of one signature, each under the checks that are due."""

import math
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.claim import RETRIES
from fuzzops.core.dtypes import is_inexact
from fuzzops.core.errors import Rejected
from fuzzops.core.failure import ECHOES, NOTE, SLIGHT, Failure
from fuzzops.core.large import are_large
from fuzzops.core.tally import Tally
from fuzzops.engine.budget import COSTLY
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.climb import worsened
from fuzzops.engine.plan import Plan, any_case, cases_per_signature
from fuzzops.engine.target import Target
from fuzzops.execution.applicability import own_rules, steps_of
from fuzzops.oracle.perturbation import attempt, widened

# The later checks take many calls of the reference, or a compile, for each case.
_MOST_CASES = {"jvp": 16, "grad2": 16, "vmap": 8, "jit": 1}
_TIMED_FACTOR = 8  # A timed run may try so many times the usual cases.
# In a timed run, cases go on for a multiple of their compile time: (factor, least s, most s).
# Faults that depend on values show on any light signature, so most time goes to those with `grad`.
_USUAL = (0.4, 0.04, 0.5)  # a signature that is not scheduled as light
_BRIEF = (0.1, 0.015, 0.1)  # a light one without the `grad` check
_FIRST = (0.5, 0.15, 0.25)  # in place of `_DEEP`, for the first signature
_DEEP = (4.0, 0.25, 0.7)  # a light one with `grad`, or any light one if `grad` is not selected
_CALLS_TO_JUDGE = 60  # calls of the reference that it takes to judge one doubtful case
_SLOW_REFERENCE = 0.12  # seconds for one call
_GAUGED_CASES = 6  # cases of each signature whose share of the allowance is measured
_OWED_CASES, _OWED_HEAVY_CASES = 8, 3  # the fewest cases of a signature that a pass needs
_SHARP_EVERY = 12  # Two cases in so many get a `sharp` trial, which costs several shadow runs.
_LARGE_ELEMENTS = 2**23  # in all the cases of one large signature
_RETRY_CASES = 12  # cases of each signature in `RETRIES`


def sweep(runner: CaseRunner, plan: Plan, index: int, tally: Tally, until: float) -> list[Failure]:
    """Run the cases of one signature, and return their failures and notes.

    Outputs alone come first, so that a wrong one shows before a derivative is compiled.
    """
    step = plan.step(index)
    if not step.check_set.checks:
        return []
    if step.check_set.light is False and not plan.is_owed(index) and _too_slow(plan, index, until):
        return []
    tally.cover(step.signature)
    run = _Sweep(runner, plan, index, tally, until)
    checks = list(step.check_set.checks)
    is_large = are_large(step.signature.arrays)
    if cases_per_signature(step.signature) == 1 or index in RETRIES or is_large:
        run.round("all", [*checks, *step.check_set.if_own_rule])
        return run.causes()
    if "output" in checks:
        run.round("outputs", ["output"])
    if step.check_set.if_own_rule and run.last_passed is not None:
        own = own_rules(plan.target.subject, run.last_passed)
        checks += [each for each in step.check_set.if_own_rule if each in own]
    if checks != ["output"]:
        run.round("all", checks)
    failures = run.causes()
    if step.check_set.light and not all(each.is_note for each in failures):
        _vet_reference(plan.target, step.spares)
    return failures


def _vet_reference(target: Target, signatures: Sequence[Case]) -> None:
    """Raise if the reference breaks on other shapes: equal sizes may have hidden its mistake."""
    for signature in signatures:
        case = any_case(target, signature)
        with (
            np.errstate(all="ignore"),
            warnings.catch_warnings(action="ignore"),
            suppress(Rejected),
        ):
            reference, point = target.reference.bind(case), widened(case.arrays)
            outputs = reference.forward(point)
            if reference.vjp is not None:
                reference.vjp(
                    point, [np.ones_like(x) if is_inexact(x.dtype) else None for x in outputs]
                )


def _too_slow(plan: Plan, index: int, until: float) -> bool:
    """Whether the reference is so slow on a heavy signature that it could take all the time."""
    if until == math.inf:
        return False
    case = any_case(plan.target, plan.step(index).signature)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        forward, started = plan.target.reference.bind(case).forward, time.time()
        attempt(forward, widened(case.arrays))
    now = time.time()
    limit = max(_SLOW_REFERENCE, (until - now) / _CALLS_TO_JUDGE)
    # A reference may be slow on all heavy signatures, so every third gets a longer limit.
    return now - started > (limit if index % 6 == 5 else limit / 5)


class _Sweep:
    def __init__(
        self, runner: CaseRunner, plan: Plan, index: int, tally: Tally, until: float
    ) -> None:
        self._runner = runner
        self._plan = plan
        self._index = index
        self._tally = tally
        self._until = until
        self._signature = plan.step(index).signature
        self._failures: list[Failure] = []
        self._dropped: set[str] = set()
        self._new = 0
        self._seen: set[str] = set()
        self.last_passed: Case | None = None

    def _cases(self, checks: Sequence[str]) -> int:
        """Return how many cases to try. A derivative gets fewer: each is slow to judge."""
        target, signature = self._plan.target, self._signature
        weight = self._plan.weight(signature) * (1 if checks == ["output"] else 3)
        cases = cases_per_signature(signature, weight)
        if cases == 1:
            return 1
        if are_large(signature.arrays):
            return max(1, _LARGE_ELEMENTS // sum(each.size for each in signature.arrays))
        if self._index in RETRIES:
            return _RETRY_CASES
        budget = target.budget
        most = budget.most_output_cases if checks == ["output"] else budget.most_checked_cases
        cases = min(int(cases * budget.case_share), most)
        if budget.most_exact_cases and target.reference.bind(any_case(target, signature)).exact:
            cases = min(cases, budget.most_exact_cases)
        if self._until < math.inf:
            return cases * _TIMED_FACTOR
        return cases * (self._plan.density if self._plan.step(self._index).check_set.light else 1)

    def round(self, name: str, checks: Sequence[str]) -> None:
        cases = self._cases(checks)
        limits = {each: min(cases, _MOST_CASES.get(each, cases)) for each in checks}
        started, until = time.time(), self._until
        least = 1 if self.last_passed is None else 0
        if self._plan.is_owed(self._index):
            heavy = self._plan.step(self._index).check_set.light is False
            least = _OWED_HEAVY_CASES if heavy else _OWED_CASES
        drawn = self._plan.cases(self._signature, self._index, name)
        for number, case in enumerate(islice(drawn, cases)):
            due = [x for x in checks if number < limits[x] and x not in self._dropped]
            late = number >= least and time.time() >= until
            if late or not due or (due == ["output"] and len(checks) > 1):
                return
            if "jit" in due and case.arrays and self._too_long_for_op_by_op():
                case = replace(case, constants=(case.probe % len(case.arrays),))
            gauged = name == "outputs" and number < _GAUGED_CASES
            self._examine(case, due, gauged, sharp=number % _SHARP_EVERY < 2)
            if number == 0 and until < math.inf:
                now = time.time()
                until = min(until, now + self._seconds(checks, compiling=now - started))

    def _seconds(self, checks: Sequence[str], compiling: float) -> float:
        """Return for how long cases go on in a timed run, once their programs are compiled."""
        check_set = self._plan.step(self._index).check_set
        if not check_set.light:
            share, least, most = _USUAL
        elif "grad" in checks or "grad" not in self._runner.settings.checks:
            share, least, most = _DEEP if self._index else _FIRST
        else:
            share, least, most = _BRIEF
        return min(max(share * compiling, least), most)

    def _too_long_for_op_by_op(self) -> bool:
        """Whether running without `jit`, at one compile for each step, is beyond the budget."""
        if not self._plan.step(self._index).check_set.op_by_op:
            return True
        subject, case = self._plan.target.subject, self.last_passed
        most = self._plan.target.budget.most_op_by_op_steps
        if most is None or self._index >= len(COSTLY) or case is None or not case.arrays:
            return False
        return subject.traceable(case) and len(steps_of(subject, case)) > most

    def _examine(self, case: Case, checks: Sequence[str], gauged: bool, sharp: bool) -> None:
        case = self._runner.without_known_hangs(case)
        verdict = self._runner.examine(case, checks, gauged=gauged, sharp=sharp, seen=self._seen)
        self._tally.nearest = max(self._tally.nearest, verdict.nearness)
        self._tally.count(case, verdict)
        if self._plan.target.budget.pairwise:
            self._tally.count_inputs(self._plan.step(self._index).inputs, verdict)
        self._dropped |= set(verdict.inapplicable)
        if not verdict.rejected and all(each.slight for each in verdict.failures):
            self.last_passed = case
        notes = [worsened(self._runner, x) if self._climbs(x) else x for x in verdict.notes]
        self._failures += [*verdict.failures, *notes]
        if notes:
            self._seen.add(NOTE)
        for failure in filter(self._runner.triage.is_new, verdict.failures):
            if failure.slight:
                self._seen.add(NOTE if failure.is_note else SLIGHT)
                continue
            self._new += 1
            if not failure.evidence or self._new >= self._plan.target.budget.failures_per_check:
                self._dropped |= {failure.stage, *ECHOES.get(failure.stage, ())}

    def _climbs(self, note: Failure) -> bool:
        target, every = self._plan.target, self._plan.target.budget.climbs_every
        is_due = every and self._index % every == 0 and self._plan.step(self._index).check_set.light
        # Only a declared domain says which other values are legal.
        is_due = is_due and not are_large(note.case.arrays)
        return bool(is_due) and target.space.resizable and note.check in ("output", "grad")

    def causes(self) -> list[Failure]:
        """Return the failures that do not follow from another, with the slight ones last."""
        new = {(x.stage, _rank(x)) for x in self._failures if self._runner.triage.is_new(x)}

        def follows(failure: Failure) -> bool:
            return any(
                failure.stage in ECHOES.get(stage, ()) and _rank(failure) >= rank
                for stage, rank in new
            )

        return sorted((each for each in self._failures if not follows(each)), key=_rank)


def _rank(failure: Failure) -> int:
    return {SLIGHT: 1, NOTE: 2}.get(failure.symptom, 0)
