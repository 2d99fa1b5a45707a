"""A user's known failure, narrowed to what its pinned case shows."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from fuzzops.dtypes import Array
from fuzzops.extent import Extent
from fuzzops.failure import Failure
from fuzzops.known import KnownFailure


@dataclass(frozen=True)
class MeasuredFailure(KnownFailure):
    _: KW_ONLY
    shown: Sequence[Failure]
    """By the pinned case, in the check that the known failure names."""

    elementwise: bool

    def _may_end_the_process(self) -> bool:
        return super()._may_end_the_process() and all(each.fatal for each in self.shown)

    def _explains(self, failure: Failure) -> Array | bool:
        if not self._covers(failure.check, failure.case):
            return False
        if failure.fatal:
            return self._may_end_the_process()
        if failure.evidence is None:
            return any(_kind(each) == _kind(failure) for each in self.shown if not each.evidence)
        extents = [Extent.around(x.evidence, self.elementwise) for x in self.shown if x.evidence]
        if self.up_to is not None:
            extents = [replace(each, up_to=self.up_to) for each in extents or [Extent()]]
        held = [each.holds(failure.evidence, self.elementwise) for each in extents]
        return np.asarray(np.any(held, axis=0))


def _kind(failure: Failure) -> str:
    """Of a failure without numbers. An exception's words vary more than its class does."""
    return failure.symptom.partition(" ")[0] if failure.check == "crash" else failure.symptom
