"""The two ways to draw the sizes of a Kernel's call: in a general style, or aimed at its tiles."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from fuzzops.strategies.choices import Choices
from fuzzops.strategies.sizes import Draw, large_size, one_in, pick, size

# Elements per argument. Blocks are up to 128 wide, and two axes should both reach past one.
_BUDGETS = (4200,) * 4 + (20_000,) * 5 + (70_000,) * 2
_EXACT_BUDGET = 300_000
# Most faults need sizes past a block, or one long axis, or two sizes that can be mixed up.
_STYLES = ("mixed",) * 3 + ("large",) * 3 + ("thin",) * 3 + ("long", "equal") * 2 + ("tiny",)
_THIN = (40, 70, 140, 300, 600)
_SMALL = (2, 3, 5, 1, 4, 6)
_DRAWS_FOR_A_SMALL_SIZE = 4
_LARGEST_ATTRIBUTE = 4096  # A larger integer is no size.


@dataclass(frozen=True)
class Aim:
    """The sizes that are worth trying, by dimension. The other dimensions stay small."""

    sizes: Mapping[str, Sequence[int]]

    beside_attributes: Sequence[str] = ()
    """The dimensions that also get sizes below and above the call's integer attributes."""

    is_exact: bool = False
    """Whether every call must have these sizes, and no other that is large."""


def around_tiles(tile: int) -> list[int]:
    """List the sizes below, at and past one, two and three tiles, and some ragged ones."""
    edges = [count * tile + step for count in (1, 2) for step in (-1, 0, 1)]
    return [*edges, 3 * tile, 3 * tile + 1, tile + tile // 2 + 1, 2 * tile + tile // 2 + 1]


def size_attributes(attrs: Mapping[str, Any]) -> dict[str, int]:
    """Keep the attributes that may be a window, a tile or another size."""
    return {k: x for k, x in attrs.items() if type(x) is int and 1 < x <= _LARGEST_ATTRIBUTE}


class Sizing(ABC):
    """Draws the sizes of one call. A dimension is a name, or a batch's token and an axis."""

    budget: int
    """The most elements of one argument."""

    @abstractmethod
    def rank(self, draw: Draw, alone: bool) -> int:
        """Draw the rank of a batch, which may stand `alone` in its term."""

    @abstractmethod
    def free(self, draw: Draw, dimension: str, most: int, earlier: Sequence[int]) -> int:
        """Draw a size that the user left open."""

    @abstractmethod
    def stated(self, draw: Draw, dimension: str, choices: Choices, sizes: Mapping[str, Any]) -> Any:
        """Draw one of the sizes that the user allows."""

    def reserved(self, is_batch: bool) -> int:
        """Return the room to keep for a size that is not drawn yet."""
        return 2


def _small(draw: Draw, earlier: Iterable[int], among: int = 4) -> int:
    return pick(draw, [each for each in _SMALL if each not in earlier][:among] or [2])


class Styled(Sizing):
    """Sizes in one of the styles at which kernels go wrong, whatever their tiles are."""

    def __init__(self, draw: Draw) -> None:
        self._style = pick(draw, _STYLES)
        self.budget = _BUDGETS[-1] if self._style in ("large", "long") else pick(draw, _BUDGETS)

    def rank(self, draw: Draw, alone: bool) -> int:
        return pick(draw, (0, 1, 1, 1, 2, 2, 3, 5) if alone else (0, 0, 1, 1, 1, 2, 3))

    def reserved(self, is_batch: bool) -> int:
        return 20 if self._style == "large" and not is_batch else 2  # All pass a small block.

    def stated(self, draw: Draw, dimension: str, choices: Choices, sizes: Mapping[str, Any]) -> Any:
        return choices.draw(draw, sizes, late=self._style == "large")

    def free(self, draw: Draw, dimension: str, most: int, earlier: Sequence[int]) -> int:
        match self._style:
            case "large":
                return large_size(draw, min(most, 300 if earlier else pick(draw, (300, 300, 600))))
            case "thin" if earlier:
                return min(_small(draw, earlier), most)
            case "thin":
                return large_size(draw, min(most, pick(draw, _THIN)))
            case "tiny":
                return min(most, pick(draw, (1, 2, 3)))
            case "long":
                return size(draw, min(most, 7)) if earlier else large_size(draw, min(most, 5000))
            case "equal" if earlier and earlier[0] <= most:
                return earlier[0]
            case "equal":
                return 1 + size(draw, min(most - 1, 33))
        chosen = size(draw, most)
        return size(draw, most) if chosen in earlier else chosen


class Aimed(Sizing):
    """Sizes from an `Aim`, and around the call's integer attributes."""

    def __init__(self, aim: Aim, attrs: Mapping[str, Any]) -> None:
        self._aim = aim
        self._near = [x for each in size_attributes(attrs).values() for x in around_tiles(each)]
        self.budget = _EXACT_BUDGET if aim.is_exact else _BUDGETS[-1]

    def rank(self, draw: Draw, alone: bool) -> int:
        return 1 if self._aim.is_exact else pick(draw, (1, 1, 1, 1, 2, 0))

    def free(self, draw: Draw, dimension: str, most: int, earlier: Sequence[int]) -> int:
        aimed = self._aim.sizes.get(name := dimension.removesuffix(" 0"), ())
        if self._aim.is_exact:
            return min(aimed[0] if aimed else _small(draw, earlier, among=1), most)
        if self._near and name in self._aim.beside_attributes and (not aimed or one_in(draw, 2)):
            aimed = self._near
        fitting = [each for each in aimed if each <= most]
        if fitting and not one_in(draw, 6):
            return pick(draw, fitting)
        return min(_small(draw, earlier), most)

    def stated(self, draw: Draw, dimension: str, choices: Choices, sizes: Mapping[str, Any]) -> Any:
        if (options := choices.many_sizes(sizes)) is None:
            # Tiles show just as well if the other sizes are small, and the shadow is faster.
            count = _DRAWS_FOR_A_SMALL_SIZE if self._aim.is_exact else 1
            drawn = [choices.draw(draw, sizes) for _ in range(count)]
            return min(drawn, key=lambda each: each if isinstance(each, int) and each > 1 else inf)
        wanted = self.free(draw, dimension, options[-1], ())
        return options[max(bisect_right(options, wanted) - 1, 0)]
