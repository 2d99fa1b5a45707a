"""Shares a run out among its targets: how long each slice lasts, and where it starts."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field

from fuzzops.core.tally import Tally

# A target is given up when it breaks this often, since each death costs a new process.
_MOST_ERRORS = 3
_LEAST_DEATHS, _FATAL_SHARE = 8, 0.9
_MOST_WITHOUT_A_CASE = 24
GIVEN_UP = "was given up: it crashes or hangs on nearly every signature"


@dataclass
class _Account:
    fresh: bool = True
    """Its last slice covered something new."""

    share: int = 1
    """How many slices it has in each round."""

    nearest: float = 0.0
    covered: int = 0
    spent: float = 0.0
    debt: float = 0.0
    blocks: int = 0
    unfinished: list[int] = field(default_factory=list)
    tried: int = 0
    fatal: int = 0
    errors: int = 0
    empty: bool = False

    @property
    def interest(self) -> float:
        # A space that is worth several shares is not covered when its dtypes and ranks are.
        return 1 + 2 * (self.fresh or self.share > 1) + 2 * self.nearest**2

    @property
    def served(self) -> float:
        return self.spent / (self.interest * self.share)

    @property
    def deadly(self) -> bool:
        return self.fatal >= max(_LEAST_DEATHS, _FATAL_SHARE * self.tried)

    @property
    def live(self) -> bool:
        return not (self.deadly or self.empty or self.errors >= _MOST_ERRORS)


class Pacing:
    def __init__(self, shard: Sequence[int]) -> None:
        self._part, self._parts = shard
        self.accounts: defaultdict[str, _Account] = defaultdict(_Account)

    def enrol(self, shares: Mapping[str, int]) -> None:
        for name, share in shares.items():
            self.accounts[name].share = share

    def grant(self, target: str, share: float) -> float:
        """The seconds for a slice whose even share is this. What it overran before is held back."""
        account = self.accounts[target]
        if not account.live:
            return 0.0
        live = [each for each in self.accounts.values() if each.live]
        mean = sum(x.interest * x.share for x in live) / sum(x.share for x in live)
        seconds = share * account.interest / mean - account.debt
        account.debt = max(-seconds, 0.0)
        return max(seconds, 0.0)

    def neediest(self, targets: Sequence[str]) -> str | None:
        live = {name: self.accounts[name] for name in targets if self.accounts[name].live}
        return min(live, key=lambda name: live[name].served, default=None)

    def lease(self, target: str, block: int, done: int = 0) -> int:
        """An index, from which the rest of its block is the caller's.

        `done` is how many signatures of the first block have slices of their own.
        """
        account = self.accounts[target]
        if account.unfinished:
            return heapq.heappop(account.unfinished)
        account.blocks += 1
        start = ((account.blocks - 1) * self._parts + self._part - 1) * block
        return start + min(done, block - 1) if account.blocks == 1 else start

    def settle(
        self, target: str, tally: Tally, granted: float, used: float, resume: int | None
    ) -> None:
        """Ends a slice. `resume` is the first index of its lease that it did not try."""
        account = self.accounts[target]
        if resume is not None:
            heapq.heappush(account.unfinished, resume)
        kinds: list[Sized] = [tally.dtypes, tally.ranks, tally.rules, tally.ran]
        kinds += tally.attrs.values()
        # A handful of values covers an attribute that is drawn from a range.
        covered = sum(min(len(each), 16) for each in kinds)
        account.fresh, account.covered = covered > account.covered, covered
        account.nearest = tally.nearest
        account.spent += used
        account.debt += max(used - granted, 0.0)

    def count(self, target: str, tally: Tally, fatal: bool, broken: bool) -> None:
        """After each signature."""
        account = self.accounts[target]
        account.tried += 1
        account.fatal += fatal
        account.errors += broken
        # None of its dtypes or checks was asked for.
        account.empty = account.tried >= _MOST_WITHOUT_A_CASE and not tally.cases
