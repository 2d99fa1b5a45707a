"""The hooks through which the case runner informs a watcher of crashes and hangs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from fuzzops.core.case import Case
from fuzzops.core.outcome import Verdict

T = TypeVar("T")


class Guard:
    """Hooks around each case, check and call of the reference. This base class watches nothing."""

    def run(self, case: Case, checks: Sequence[str], examine: Callable[[], Verdict]) -> Verdict:
        """Return the verdict of `examine`, or that of an earlier process which died of the case."""
        return examine()

    def entering(self, check: str) -> None:
        """Note that from now on, a crash belongs to this check."""

    def watch(self, function: Callable[..., T]) -> Callable[..., T]:
        """Wrap a function of the oracle, so that a crash in it is not blamed on the subject."""
        return function
