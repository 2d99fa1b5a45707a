"""The hooks through which the case runner informs a watcher of crashes and hangs."""

from collections.abc import Callable, Sequence

from fuzzops.core.case import Case
from fuzzops.core.outcome import Verdict
from fuzzops.oracle.reference import BoundReference


class Guard:
    """Hooks around each case, check and call of the reference. This base class watches nothing."""

    def run(self, case: Case, checks: Sequence[str], examine: Callable[[], Verdict]) -> Verdict:
        """Return the verdict of `examine`, or that of an earlier process which died of the case."""
        return examine()

    def entering(self, check: str) -> None:
        """Note that from now on, a crash belongs to this check."""

    def watch_reference(self, bind: Callable[[], BoundReference]) -> BoundReference:
        """Bind the reference so that a crash inside it is not blamed on the code under test."""
        return bind()
