"""A user's known failure, narrowed to what its pinned case shows."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.core.failure import Evidence, Failure
from fuzzops.core.harm import Harm
from fuzzops.core.known import KnownFailure
from fuzzops.oracle.extent import Extent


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
            return any(each.kind == failure.kind for each in self.shown if not each.evidence)
        extents = [self._extent(each, each.evidence) for each in self.shown if each.evidence]
        if self.up_to is not None:
            extents = [replace(each, up_to=self.up_to) for each in extents or [Extent()]]
        held = [each.holds(failure.evidence, self.elementwise) for each in extents]
        return np.asarray(np.any(held, axis=0))

    def _extent(self, shown: Failure, evidence: Evidence) -> Extent:
        extent = Extent.around(evidence, self.elementwise)
        # A wrong value has no size of its own, as lost accuracy has: it follows the inputs.
        wrong_value = shown.harm == Harm.VALUE and not shown.slight
        return replace(extent, up_to=math.inf) if wrong_value else extent
