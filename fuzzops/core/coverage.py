"""The lines and branches of a user's code that a run could have reached, and those that it did."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Goal(NamedTuple):
    """A line to run, or one way for an expression to go."""

    file: str
    line: int
    code: str
    way: str = ""
    """For a branch, a phrase such as "true"."""


@dataclass
class Coverage:
    goals: set[Goal] = field(default_factory=set)
    reached: set[Goal] = field(default_factory=set)

    def add(self, other: "Coverage") -> None:
        self.goals |= other.goals
        self.reached |= other.reached

    @property
    def unreached_lines(self) -> list[Goal]:
        return sorted(each for each in self.goals - self.reached if not each.way)

    @property
    def untaken_branches(self) -> list[Goal]:
        return sorted(each for each in self.goals - self.reached if each.way)
