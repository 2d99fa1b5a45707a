"""Shrinks a failing case: dimensions first, then constants, then values.

Dimensions are shrunk in the shadow if the failure shows there, and the device confirms the result.
A new shape costs far more than new values, so it is given several before it counts as passing.
"""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.diagnosis import Cause
from fuzzops.core.dtypes import is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.finding import OUT_OF_TIME
from fuzzops.core.large import are_large
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import cases_per_signature, filled
from fuzzops.engine.resize import squeezed
from fuzzops.engine.simplify import simplify_values
from fuzzops.engine.size_search import SizeSearch
from fuzzops.engine.whole_calls import smaller_calls
from fuzzops.shadow.arithmetic import Arithmetic, Rounding
from fuzzops.strategies.domain import is_structured
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.structures import confined, is_legal

_SIGNATURES = 80  # the most that are tried for one finding
_VALUE_ATTEMPTS = 400  # the most simpler values that are tried for one finding
_BAKED_VALUE_ATTEMPTS = 10  # In the `jit` check, each costs a compile.
_SIMULATED_CASES = 20  # new values for each shape in the shadow, where a case is slower
_NEEDING_A_DEVICE = ("jit", "ensures")
_OBVIOUS = 100  # An error of this many times the allowance is obvious enough.


class _OutOfBudget(Exception):
    pass


class Shrinker:
    """Reduces a failure to a smaller case that fails in the same way. `best` is the latest."""

    def __init__(self, runner: CaseRunner, failure: Failure, until: float) -> None:
        self.best = failure
        self._runner = runner
        self._target = runner.target
        self._until = until
        self._passing: set[str] = set()
        self._tried: set[str] = set()
        self._value_attempts = 0
        self._simulated: type[Arithmetic] | None = None
        self._nearby_in: type[Arithmetic] | None = None
        """The arithmetic that has proved to fail as the device does, if one has."""

        self._confirmed = failure
        self._sizes = SizeSearch(self._target, lambda: self.best, self._legal, self._try_signature)

    def shrink(self) -> Failure:
        with np.errstate(all="ignore"):
            if self.best.case.raises is not None:
                self._shrink_invalid_call()
            elif not self._target.space.resizable:
                with suppress(_OutOfBudget):
                    smaller_calls(self._target, lambda: self.best.case, self._fails, self._adopt)
            else:
                with suppress(_OutOfBudget):
                    self._shrink_in_the_shadow()
                if self._simulated is None or not self._confirm():
                    with suppress(_OutOfBudget):
                        self._shrink_signature()
                with suppress(_OutOfBudget):
                    self._shrink_values()
        self.best = self._runner.again(self.best, self.best.case, thorough=True) or self.best
        return self.best

    def _fails(self, case: Case) -> Failure | None:
        if time.time() > self._until:
            raise _OutOfBudget
        try:
            return self._runner.again(self.best, case, simulated=self._simulated)
        except SetupError:
            return None  # The reference takes no such call.

    def _shrink_in_the_shadow(self) -> None:
        failure = self.best
        if failure.fatal or failure.stage in _NEEDING_A_DEVICE or failure.cause == Cause.COMPILER:
            return
        if are_large(failure.case.arrays):
            return
        for arithmetic in (
            (Rounding,) if failure.cause == Cause.ROUNDING else (Arithmetic, Rounding)
        ):
            if shown := self._runner.again(failure, failure.case, simulated=arithmetic):
                self._simulated, self.best = arithmetic, shown
                self._shrink_signature()
                return

    def _confirm(self) -> bool:
        """Run the shadow's result on the device. If it passes there, go back to the start."""
        shrunk, self.best = self.best.case, self._confirmed
        self._nearby_in, self._simulated = self._simulated, None
        if failure := self._runner.again(self.best, shrunk):
            self.best = failure
            return True
        self._nearby_in, self._passing, self._tried = None, set(), set()
        return self._try_signature([shrunk])

    @property
    def confirmed(self) -> Failure:
        """The smallest failure so far that the device has shown."""
        return self.best if self._simulated is None else self._confirmed

    def _adopt(self, failure: Failure) -> None:
        self.best = failure

    def _shrink_invalid_call(self) -> None:
        """Redraw the plainest call that breaks the same rule: a cut could make the call legal."""
        assert self.best.case.raises is not None
        strategy = self._target.space.strategy.invalid().get(self.best.case.raises.rule)
        drawn = (
            []
            if strategy is None
            else [sample(strategy), *(sample(strategy, n) for n in range(60))]
        )

        def bulk(case: Case) -> tuple[int, int]:
            return sum(each.size for each in case.arrays), len(case.signature)

        with suppress(_OutOfBudget):
            smaller = (
                each for each in sorted(drawn, key=bulk) if bulk(each) < bulk(self.best.case)
            )
            self.best = next(filter(None, map(self._fails, smaller)), self.best)

    def _try_one_element(self) -> bool:
        """Keep only the worst element of an elementwise failure, in the lowest legal rank."""
        case, evidence = self.best.case, self.best.evidence
        if evidence is None or not self._target.reference.bind(case).elementwise:
            return False
        shape = np.broadcast_shapes(*(each.shape for each in case.arrays))
        if evidence.bad.shape != shape:
            return False
        picked = [np.array(np.broadcast_to(x, shape)[evidence.worst]) for x in case.arrays]
        same_ranks = [x.reshape((1,) * like.ndim) for x, like in zip(picked, case.arrays)]
        return any(
            self._try_signature([case.unpinned().with_arrays(x)]) for x in (picked, same_ranks)
        )

    def _shrink_signature(self) -> None:
        self._try_one_element()
        for _ in range(4):
            before = self.best.case.signature
            while any(
                self._try_signature([each])
                for each in self._target.space.simpler_programs(self.best.case)
            ):
                pass
            self._sizes.shrink(is_simulated=self._simulated is not None)
            while any(self._try_signature([each]) for each in self._plainer_signatures()):
                pass
            if self.best.case.signature == before:
                return

    def _plainer_signatures(self) -> Iterator[Case]:
        case = self.best.case
        yield from self._target.space.simpler_constants(case.unpinned())
        yield from squeezed(self._target, case)
        usual = next(iter(self._target.space.strategy.dtypes), None)
        floats = [x.dtype for x in case.arrays if is_float(x.dtype)]
        if usual is not None and is_float(usual) and set(floats) - {usual}:
            yield case.unpinned().with_arrays(
                x.astype(usual) if x.dtype == floats[0] else x for x in case.arrays
            )

    def _legal(self, case: Case) -> Case | None:
        """Return the case as the target admits it, with values clipped into range, or None."""
        admitted = self._target.space.admit(case)
        if admitted is None:
            return None
        return admitted.with_arrays(
            map(confined, admitted.arrays, self._target.space.strategy.domains(admitted))
        )

    def _try_signature(self, cases: Sequence[Case], patient: bool = False) -> bool:
        """Try these cases, then new values of their signature. Return whether one was adopted."""
        legal = list(filter(None, map(self._legal, cases)))
        if (
            not legal
            or (signature := legal[0].signature) in self._passing
            or signature == self.best.case.signature
        ):
            return False
        self._tried.add(signature)
        if len(self._tried) > _SIGNATURES:
            raise _OutOfBudget
        blank = replace(legal[0], args=trees.without_values(legal[0].args))
        by_values = self.best.diagnosis is not None and self.best.check != "jit"
        usual = min(cases_per_signature(blank), self._target.budget.most_output_cases)
        count = 2 * usual if by_values else 0
        count = count if self._simulated is None or patient else min(count, _SIMULATED_CASES)
        fresh = itertools.islice(filled(self._target, blank, "shrink"), count)
        if self._adopt_most_obvious(itertools.chain(legal, fresh)):
            return True
        if self._simulated is None or patient or not by_values:
            self._passing.add(signature)
        return False

    def _adopt_most_obvious(self, cases: Iterable[Case]) -> bool:
        found: list[Failure] = []
        for failure in filter(None, map(self._fails, cases)):
            found.append(failure)
            if failure.severity >= min(self.best.severity, _OBVIOUS) or len(found) == 6:
                break
        if found:
            self.best = max(found, key=lambda each: each.severity)
        return bool(found)

    def _shrink_values(self) -> None:
        wanted = min(self.best.severity * 0.7, _OBVIOUS)
        domains = self._target.space.strategy.domains(self.best.case)

        def attempt(case: Case) -> bool:
            self._value_attempts += 1
            most = _BAKED_VALUE_ATTEMPTS if self.best.check == "jit" else _VALUE_ATTEMPTS
            if self._value_attempts > most:
                raise _OutOfBudget
            before = self.best.case.arrays
            case = case.with_arrays(
                x if x is old or not is_structured(domain) else confined(x, domain)
                for x, old, domain in zip(case.arrays, before, domains)
            )
            if not all(map(is_legal, case.arrays, domains)):
                return False
            failure = self._fails(case)
            if failure is None or failure.severity < wanted:
                return False
            self.best = failure
            return True

        simplify_values(lambda: self.best.case, attempt)

    def notes(self) -> list[str]:
        """Return the report's notes on the shrunk case, such as the nearest sizes that pass."""
        if time.time() > self._until:
            return [OUT_OF_TIME]
        if self.best.case.raises is not None:
            return []
        notes = [*self._nearest_passing()] if self._target.space.resizable else []
        # What the shadow shows too is no matter of the compiler's.
        may_be_jit = self._nearby_in is None and self.best.stage == "output"
        if may_be_jit and self._target.subject.traceable(self.best.case):
            passes = self._runner.passes_unjitted(self.best.case)
            notes.append(f"without jit it {'passes' if passes else 'fails too'}")
        return notes

    def _nearest_passing(self) -> Iterator[str]:
        for dimension, size, case in self._sizes.neighbours():
            with suppress(SetupError):
                verdict = self._runner.examine(
                    case, [self.best.stage], thorough=True, simulated=self._nearby_in
                )
                if verdict.outcomes and verdict.failure is None:
                    name = dimension.name
                    yield f"{name}={size} passes, {name}={dimension.size} fails"
