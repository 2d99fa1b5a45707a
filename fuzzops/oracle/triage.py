"""Tells the failures that a target's known failures explain from the new ones."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.known import KnownFailure
from fuzzops.oracle.sifting import is_explained, is_named, sifted


class Triage:
    def __init__(self, faults: Sequence[KnownFailure], excused: bool) -> None:
        """`faults` apply to this device and release. Unless `excused`, they count as new."""
        self.faults = faults
        self.known = faults if excused else []
        self._naming = [each for each in faults if excused or each._catalogued]

    def reason(self, failure: Failure) -> str | None:
        """Return the reason of the known failure that excuses this one, if any does."""
        named_first = sorted(self.known, key=lambda each: each.reason != failure.symptom)
        return next((each.reason for each in named_first if is_explained(failure, each)), None)

    def excused(self, failure: Failure) -> Array:
        """Mark the elements of a failure's evidence that some known failure excuses."""
        return np.asarray(reduce(operator.or_, (x._explains(failure) for x in self.known), False))

    def split(self, failures: Sequence[Failure]) -> list[Failure]:
        """Split each failure's wrong elements by the fault that explains them."""
        return [each for failure in failures for each in sifted(failure, self._naming)]

    def is_catalogued(self, failure: Failure) -> bool:
        """Whether the checks go on past the failure: most cases may hold a few such elements."""
        reasons = (each.reason for each in self.faults if each._catalogued)
        return is_named(failure) and failure.symptom in reasons

    def is_understood(self, failure: Failure) -> bool:
        return is_named(failure) or self.reason(failure) is not None

    def is_new(self, failure: Failure) -> bool:
        return self.reason(failure) is None and not self.is_catalogued(failure)

    def is_unsafe(self, case: Case) -> bool:
        """Whether the case is known to corrupt memory, so that it must not run at all."""
        return any(each._is_unsafe(case) for each in self.faults)

    def foreseen_endings(self, case: Case) -> dict[str, str]:
        """Map "crash" and "hang" to the reason of a fault that would explain it on this case."""
        reasons: dict[str, str] = {}
        for known in self._naming:
            with suppress(SetupError):  # `when` need only make sense of a case that fails.
                if known._may_end_the_process() and known._covers(known.check, case):
                    reasons.setdefault(known.check, known.reason)
        return reasons
