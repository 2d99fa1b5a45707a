"""What the examiner tells whoever watches for a death or a hang."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fuzzops.core.case import Case
from fuzzops.core.outcome import Verdict
from fuzzops.engine.target import Model
from fuzzops.oracle.trial import Trial


class Guard:
    """This one watches nothing."""

    def run(self, case: Case, checks: Sequence[str], examine: Callable[[], Verdict]) -> Verdict:
        """The verdict of `examine`, or of an earlier process that did not survive the case."""
        return examine()

    def entering(self, check: str) -> None:
        """From now on, a death is this check's."""

    def model(self, make: Callable[[], Model]) -> Model:
        """The model, such that a death inside it is the reference's."""
        return make()


@dataclass
class GuardedTrial(Trial):
    guard: Guard = field(default_factory=Guard)

    @cached_property
    def model(self) -> Model:
        return self.guard.model(lambda: self.target.model(self.case))
