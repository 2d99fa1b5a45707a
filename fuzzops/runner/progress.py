"""Which signatures of one target have been tried, by any worker."""

import itertools
from collections.abc import Sequence

from fuzzops.core.settings import BLOCK


class Progress:
    """Tracks one target's tried signatures, and hands out blocks of untried ones."""

    def __init__(self, shard: Sequence[int]) -> None:
        part, parts = shard
        self.tried: set[int] = set()
        self.retries: set[int] = set()
        self.finished_slices: set[int] = set()
        self._new_blocks = itertools.count(part - 1, parts)  # The shards take turns.
        self._begun: list[int] = []

    def untried(self, start: int, stop: int) -> list[int]:
        return [index for index in range(start, stop) if index not in self.tried]

    def open_block(self, start: int, taken: Sequence[int]) -> list[int]:
        """Return the untried indices from `start` on of the first block that is not taken."""

        def rest(block: int) -> list[int]:
            return self.untried(max(block * BLOCK, start), (block + 1) * BLOCK)

        self._begun = list(filter(rest, self._begun))
        if free := [block for block in self._begun if block not in taken]:
            return rest(free[0])
        self._begun.append(next(filter(rest, self._new_blocks)))
        return rest(self._begun[-1])
