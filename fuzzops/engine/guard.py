"""The hooks through which the case runner informs a watcher of crashes and hangs."""

from collections.abc import Callable, Sequence
from typing import NoReturn, TypeVar

from fuzzops.core.case import Case
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Verdict

T = TypeVar("T")


class DeviceLost(BaseException):
    """This process can run no more cases. No handler of the subject's errors may catch this."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Guard:
    """Hooks around each case, check and call of the reference. This base class watches nothing."""

    def run(self, case: Case, checks: Sequence[str], examine: Callable[[], Verdict]) -> Verdict:
        """Return the verdict of `examine`, or that of an earlier process which died of the case."""
        return examine()

    def entering(self, check: str) -> None:
        """Note that from now on, a crash belongs to this check."""

    def lose_the_device(self, failure: Failure) -> NoReturn:
        """End this process's work after a crash that leaves the device unusable."""
        raise DeviceLost(failure)

    def watch(self, function: Callable[..., T]) -> Callable[..., T]:
        """Wrap a function of the oracle, so that a crash in it is not blamed on the subject."""
        return function
