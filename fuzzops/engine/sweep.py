"""The cases of one signature, each under the checks that are due."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from fuzzops.core.case import Case
from fuzzops.core.claim import RETRIES
from fuzzops.core.failure import ECHOES, NOTE, SLIGHT, Failure
from fuzzops.core.outcome import Verdict
from fuzzops.core.tally import Tally
from fuzzops.engine.branches import line_coverage
from fuzzops.engine.budget import COSTLY
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.climb import climbed
from fuzzops.engine.effort import Effort
from fuzzops.engine.filling import ordinary_recipe
from fuzzops.engine.guide import Guide
from fuzzops.engine.plan import LIGHT, Plan
from fuzzops.engine.reference_probes import vet_reference
from fuzzops.execution.applicability import steps_of
from fuzzops.shadow.arithmetic import Arithmetic, Rounding
from fuzzops.shadow.module import source_lines
from fuzzops.strategies.values import Recipe

# The later checks take many calls of the reference, or a compile, for each case.
_MOST_CASES = {"jvp": 16, "grad2": 16, "vmap": 8, "jit": 1}
_GAUGED_CASES = 6  # cases of each signature whose share of the allowance is measured
_NEAR = 0.5  # the share of its allowance from which an error is worth climbing
_SHARP_EVERY = 12  # Two cases in so many get a `sharp` trial, which costs several shadow runs.
_SHADOW_WORK = 15_000  # operations in the shadow, after which a signature gets no more of it
_DEAR_CASES = 2  # of a round, once the signature has used up its work in the shadow
_RECORDED_EVERY = 4  # One scout in so many has its lines recorded exactly.
_OBSERVED_CASES = 24  # of a compiled signature, which also run in the shadow to show their branches


def sweep(
    runner: CaseRunner, plan: Plan, index: int, tally: Tally, until: float, guide: Guide
) -> list[Failure]:
    """Run the cases of one signature, and return their failures and notes."""
    step, target, effort = plan.step(index), plan.target, Effort(plan, index, until)
    if not step.check_set.checks or not effort.is_affordable():
        return []
    tally.cover(step.signature)
    run = _Sweep(runner, plan, index, tally, effort, guide)
    if (lines := target.subject.lines) is not None:
        lines.is_on = not step.scouted or index % _RECORDED_EVERY == 0
    try:
        if not step.scouted or run.scout():
            run.on_the_device()
    finally:
        tally.coverage.add(guide.branches.coverage)
        if lines is not None:
            tally.coverage.add(line_coverage(lines))
            lines.is_on = False
    failures = run.causes()
    if lines is not None and not all(each.is_note for each in failures):
        vet_reference(target, [x for x in step.spares if plan.weight(x) <= LIGHT])
    return failures


class _Sweep:
    def __init__(
        self, runner: CaseRunner, plan: Plan, index: int, tally: Tally, effort: Effort, guide: Guide
    ) -> None:
        self._runner, self._plan, self._index = runner, plan, index
        self._tally, self._effort, self._guide = tally, effort, guide
        self._target, self._step = plan.target, plan.step(index)
        self._signature = self._step.signature
        self._is_guided = bool(self._target.budget.scouting) and not self._effort.is_large
        self._most_operations = guide.branches.operations + _SHADOW_WORK
        self._failures: list[Failure] = []
        self._dropped: set[str] = set()
        self._new = 0
        self._seen: set[str] = set()
        self._last_passed: Case | None = None
        self._is_compiled = self._has_climbed = self._is_novel = False

    def scout(self) -> bool:
        """Judge some cases in the shadow. Return whether the device must take over."""
        checks, started, until = self._step.check_set.checks, time.time(), self._effort.until
        recipes = islice(self._recipes("scouted", ordinary=True), self._effort.scouted_cases)
        # A note is no reason to compile, unless it fails the run.
        seen = () if self._runner.settings.strict else (NOTE,)
        for number, recipe in enumerate(recipes):
            if number and (time.time() >= until or not self._affords_the_shadow):
                break
            case = self._target.space.strategy.fill(self._signature, recipe)
            # Exact arithmetic is the faster, and ordinary values show nothing else.
            simulated = Rounding if number % 2 else Arithmetic
            care = {"simulated": simulated, "seen": seen, "sharp": not number}
            verdict = self._observed(case, recipe, checks, care)
            if verdict.opaque:
                return True
            if any(map(self._runner.triage.is_new, verdict.failures)):
                self._examine(case, recipe, checks, {})
                return not self._new
            self._tally.count(case, verdict)
            if number == 0:
                self._read(case, verdict)
                until = self._effort.end_of_cases(started, self._is_novel)
        if self._is_novel and self._plan.adapts:
            self._plan.promising.append(self._signature)
        return False

    @property
    def _affords_the_shadow(self) -> bool:
        return self._guide.branches.operations < self._most_operations

    def on_the_device(self) -> None:
        """Outputs alone come first, so that a wrong one shows before a derivative is compiled."""
        checks = list(self._step.check_set.checks)
        is_single = self._effort.has_one_case or self._effort.is_large or self._index in RETRIES
        if "output" in checks and not is_single:
            self._round("outputs", ["output"])
        if is_single or checks != ["output"]:
            self._round("all", checks)

    def _recipes(self, name: str, ordinary: bool) -> Iterator[Recipe]:
        recipes = self._plan.recipes(self._signature, self._index, name)
        recipes = self._guide.steered(recipes) if self._is_guided else recipes
        seed = (self._runner.settings.seed + self._index) % 2**32
        return chain([ordinary_recipe(self._signature, seed)] if ordinary else [], recipes)

    def _round(self, name: str, checks: Sequence[str]) -> None:
        cases, is_light = self._effort.most_cases(checks), self._step.check_set.light
        limits = {each: min(cases, _MOST_CASES.get(each, cases)) for each in checks}
        started, until = time.time(), self._effort.until
        least = max(self._effort.owed_cases, 1 if self._last_passed is None else 0)
        # A large signature may have time for only one case.
        ordinary = self._effort.is_large and self._plan.is_first_compiled(self._index)
        for number, recipe in enumerate(islice(self._recipes(name, ordinary), cases)):
            due = [x for x in checks if number < limits[x] and x not in self._dropped]
            late = number >= least and time.time() >= until
            if late or not due or (due == ["output"] and len(checks) > 1):
                return
            case = self._target.space.strategy.fill(self._signature, recipe)
            if "jit" in due and case.arrays and self._too_long_for_op_by_op():
                case = replace(case, constants=(case.probe % len(case.arrays),))
            # On a heavy signature the shadow is slow, and a timed run has scouts to do its part.
            left_to_scouts = is_light is False and self._is_guided and self._plan.adapts
            care = {
                "gauged": name == "outputs" and number < _GAUGED_CASES and not left_to_scouts,
                "sharp": number % _SHARP_EVERY < 2 and not left_to_scouts,
            }
            watched = is_light and number < _OBSERVED_CASES and self._affords_the_shadow
            watched = watched and (number == 0 or not self._guide.branches.are_all_taken)
            verdict = self._examine(case, recipe if watched else None, due, care)
            if number == 0:
                self._read(case, verdict)
                until = self._effort.end_of_cases(started, self._is_novel)
            is_dear = verdict.shadow_work > self._target.budget.most_shadow_work
            if is_dear and number + 1 >= _DEAR_CASES:
                return

    def _read(self, case: Case, verdict: Verdict) -> None:
        if not self._is_guided or (lines := self._target.subject.lines) is None:
            return
        operations = self._runner.operations(case, verdict)
        if not lines.is_on and not lines.lines <= lines.reached:
            lines.infer_from(source_lines(operations))
        tiles = self._plan.tile_sizes(self._index)
        self._is_novel |= self._guide.read(operations, tiles, len(lines.reached))

    def _too_long_for_op_by_op(self) -> bool:
        """Whether running without `jit`, at one compile for each step, is beyond the budget."""
        if not self._step.check_set.op_by_op:
            return True
        subject, case = self._target.subject, self._last_passed
        most = self._target.budget.most_op_by_op_steps
        if most is None or self._index >= len(COSTLY) or case is None or not case.arrays:
            return False
        return subject.traceable(case) and len(steps_of(subject, case)) > most

    def _observed(
        self, case: Case, recipe: Recipe | None, checks: Sequence[str], care: dict[str, Any]
    ) -> Verdict:
        """Examine a case. Given its recipe, watch its branches, and keep a recipe that is first."""
        if recipe is None or not self._is_guided:
            return self._runner.examine(case, checks, **care)
        branches = self._guide.branches
        before = branches.coverage.goals - branches.coverage.reached
        verdict = self._runner.examine(case, checks, observer=branches, **care)
        if before & branches.coverage.reached:
            self._guide.favourites.append(recipe)
        return verdict

    def _examine(
        self, case: Case, recipe: Recipe | None, checks: Sequence[str], care: dict[str, Any]
    ) -> Verdict:
        """Run a case on the device, and record what came of it."""
        case = self._runner.without_known_hangs(case)
        verdict = self._observed(case, recipe, checks, care | {"seen": self._seen})
        self._count(case, verdict)
        self._dropped |= set(verdict.inapplicable)
        if not verdict.rejected and all(each.slight for each in verdict.failures):
            self._last_passed = case
        found = [*verdict.failures, *verdict.notes]
        if self._climbs(verdict):
            self._has_climbed = True
            found = climbed(self._runner, case, verdict)
        self._failures += found
        for failure in found:
            if self._runner.is_only_a_note(failure):
                self._seen.add(NOTE)
            elif self._runner.triage.is_new(failure):
                self._take_note_of(failure)
        return verdict

    def _take_note_of(self, failure: Failure) -> None:
        if failure.slight:
            self._seen.add(NOTE if failure.is_note else SLIGHT)
            return
        self._new += 1
        if not failure.evidence or self._new >= self._target.budget.failures_per_check:
            self._dropped |= {failure.stage, *ECHOES.get(failure.stage, ())}

    def _count(self, case: Case, verdict: Verdict) -> None:
        tally = self._tally
        tally.nearest = max(tally.nearest, verdict.nearness)
        tally.count(case, verdict)
        if self._target.budget.scouting:
            tally.count_inputs(self._step.inputs, verdict)
        if verdict.outcomes and not self._is_compiled:
            self._is_compiled = True
            tally.compiled += 1

    def _climbs(self, verdict: Verdict) -> bool:
        # Only a declared domain says which other values are legal.
        may_move = self._is_guided and self._target.space.resizable and self._step.check_set.light
        if not may_move or verdict.failures:
            return False
        if verdict.notes:
            return all(each.check in ("output", "grad") for each in verdict.notes)
        return verdict.nearness > _NEAR and not self._has_climbed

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
