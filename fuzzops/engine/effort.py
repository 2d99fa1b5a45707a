"""How many cases one signature gets, and for how long."""

import math
import time
from collections.abc import Sequence

from fuzzops.core.claim import RETRIES
from fuzzops.core.large import are_large
from fuzzops.engine.filling import any_case, cases_per_signature
from fuzzops.engine.plan import LIGHT, Plan
from fuzzops.engine.reference_probes import is_too_slow

_TIMED_FACTOR = 8  # A timed run may try so many times the usual cases.
_RAMP = 6  # It gets there by one for so many signatures: at first, variety finds more.
_PREPARING = (0.03, 0.5)  # the least and most seconds that making a program is counted as
_OWED_CASES, _OWED_HEAVY_CASES = 8, 3  # the fewest cases of a signature that a pass needs
_LARGE_ELEMENTS = 2**23  # in all the cases of one large signature
_RETRY_CASES = 12  # cases of each signature in `RETRIES`
_SCOUTED_CASES = 4
_DERIVATIVE_COST = 3  # in cases that judge outputs alone


class Effort:
    """The limits on the cases of the plan's signature at one index."""

    def __init__(self, plan: Plan, index: int, until: float) -> None:
        """`until` is when the run's time is up, by `time.time`."""
        self._plan, self._index, self.until = plan, index, until
        self._step = plan.step(index)
        self._signature = self._step.signature
        self.is_large = are_large(self._signature.arrays)
        self.has_one_case = cases_per_signature(self._signature) == 1

    def is_affordable(self) -> bool:
        """Whether to run the signature at all."""
        plan, index, step = self._plan, self._index, self._step
        if plan.is_owed(index) or self.until == math.inf:
            return True
        if index < plan.first + plan.owed and (self.is_large or time.time() >= self.until):
            return False  # The time belongs to the signatures that a pass needs.
        may_be_heavy = step.scouted or step.check_set.light is False
        is_heavy = may_be_heavy and plan.weight(self._signature) > LIGHT
        return not (is_heavy and is_too_slow(plan.target, self._signature, index, self.until))

    @property
    def _timed_factor(self) -> int:
        return min(1 + self._index // _RAMP, _TIMED_FACTOR) if self.until < math.inf else 1

    @property
    def scouted_cases(self) -> int:
        return 1 if self.has_one_case else _SCOUTED_CASES * self._timed_factor

    @property
    def owed_cases(self) -> int:
        """The cases that run on the device whatever the clock says."""
        if not self._plan.is_owed(self._index):
            return 0
        return _OWED_HEAVY_CASES if self._step.check_set.light is False else _OWED_CASES

    def most_cases(self, checks: Sequence[str]) -> int:
        """Return how many cases to try on the device, under these checks."""
        target, signature, outputs_only = self._plan.target, self._signature, checks == ["output"]
        if self.has_one_case:
            return 1
        if self.is_large:
            return max(1, _LARGE_ELEMENTS // sum(each.size for each in signature.arrays))
        if self._index in RETRIES:
            return _RETRY_CASES
        budget = target.budget
        weight = self._plan.weight(signature) * (1 if outputs_only else _DERIVATIVE_COST)
        most = budget.most_output_cases if outputs_only else budget.most_checked_cases
        cases = min(int(cases_per_signature(signature, weight) * budget.case_share), most)
        if budget.most_exact_cases and target.reference.bind(any_case(target, signature)).exact:
            cases = min(cases, budget.most_exact_cases)
        density = self._plan.density if self._step.check_set.light else 1
        return cases * self._timed_factor * density

    def end_of_cases(self, started: float, is_novel: bool) -> float:
        """Return until when cases go on, now that the first has had its programs made."""
        if self.until == math.inf:
            return math.inf
        now, (least, most) = time.time(), _PREPARING
        share = self._step.check_set.case_time * (2 if is_novel else 1)
        return min(self.until, now + share * min(max(now - started, least), most))
