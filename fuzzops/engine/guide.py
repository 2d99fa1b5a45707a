"""What a search has learnt from a user's program, and the values that it tries because of that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from fuzzops.engine.branches import Branches
from fuzzops.shadow import constants
from fuzzops.shadow.module import Operation
from fuzzops.strategies.values import Recipe

_TURN = 4  # So many drawn recipes come with one that aims at thresholds, and one favourite.


@dataclass
class Guide:
    """It lasts for one signature, or for the whole search if the plan adapts."""

    branches: Branches = field(default_factory=Branches)
    favourites: list[Recipe] = field(default_factory=list)
    """The recipes that were the first to take some branch. They fit any shapes."""

    _lowered: set[object] = field(default_factory=set)
    _thresholds: tuple[float, ...] = ()
    _turn: int = 0

    def read(self, operations: Sequence[Operation], tiles: Sequence[int], lines: int) -> bool:
        """Take thresholds from a program. Return whether it has a new operation or more lines."""
        numbers = {*constants.compared(operations), *constants.overflow_points(operations)}
        numbers |= {*constants.counting_limits(operations)}
        # An integer argument, such as a length, may matter at the edge of a tile.
        numbers |= {count * tile for tile in tiles for count in (1, 2)}
        self._thresholds = tuple(sorted(numbers - {0}))
        shown = {lines, *(op.name for op in operations)}
        is_new = not shown <= self._lowered
        self._lowered |= shown
        return is_new

    def steered(self, recipes: Iterator[Recipe]) -> Iterator[Recipe]:
        """Yield the drawn recipes, and between them some that the program suggests."""
        for recipe in recipes:
            self._turn += 1
            number, position = divmod(self._turn, _TURN)
            if position == 2 and self._thresholds:
                yield replace(
                    recipe, thresholds=self._thresholds, relation="one" if number % 2 else "free"
                )
            elif position == 0 and self.favourites:
                yield replace(self.favourites[number % len(self.favourites)], seed=recipe.seed)
            yield recipe
