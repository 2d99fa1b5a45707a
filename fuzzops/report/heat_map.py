"""A heat map of error / allowance, in which one wrong element among millions still shows."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.failure import Evidence

_ROWS, _COLUMNS = 32, 48
_LABELLED = 6  # rows and columns up to which each cell has room for its number
_NOT_JUDGED = -1.0

LEVELS = {
    "not judged": _NOT_JUDGED,
    "up to 0.1": 0.1,
    "up to 1": 1.0,
    "up to 10": 10.0,
    "up to 1,000": 1000.0,
    "over 1,000": float(np.finfo(FLOAT64).max),
    "NaN, infinite or no allowance": math.inf,
}
"""Maps each level's label to its highest ratio. The style sheet has a class for each position."""


@dataclass(frozen=True, eq=False)
class HeatMap:
    """The ratios of error to allowance in one output, reduced to a small grid."""

    ratios: Array
    """A matrix of the highest ratio in each block of elements."""

    caption: str

    @property
    def levels(self) -> Array:
        return np.searchsorted(list(LEVELS.values()), self.ratios)

    def runs(self) -> Iterator[tuple[int, int, int, int]]:
        """Yield the level, row, first column and length of each run of cells of one level."""
        for row, levels in enumerate(self.levels.tolist()):
            column = 0
            for level, alike in itertools.groupby(levels):
                length = len(list(alike))
                yield level, row, column, length
                column += length

    def outlines(self) -> dict[int, str]:
        """Map each level to an SVG path of its cells, in which a cell is a unit square."""
        paths: dict[int, str] = {}
        for level, row, column, length in self.runs():
            paths[level] = f"{paths.get(level, '')}M{column} {row}h{length}v1h-{length}z"
        return paths

    def labels(self) -> list[list[tuple[int, str]]]:
        """Return each cell's level and number, or nothing if there is no room for numbers."""
        if max(self.ratios.shape) > _LABELLED:
            return []
        return [
            [(level, _label(ratio)) for level, ratio in zip(levels, ratios)]
            for levels, ratios in zip(self.levels.tolist(), self.ratios.tolist())
        ]


def heat_map(evidence: Evidence | None) -> HeatMap | None:
    if evidence is None or not evidence.bad.size:
        return None
    shape = evidence.bad.shape
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    ratios = _ratios(evidence).reshape(-1, shape[axes[-1]] if axes else 1)
    block = []
    for axis, most in enumerate((_ROWS, _COLUMNS)):
        block.append(math.ceil(ratios.shape[axis] / most))
        ratios = np.maximum.reduceat(ratios, np.arange(0, ratios.shape[axis], block[-1]), axis)
    return HeatMap(ratios, " ".join(_caption(shape, axes, block)))


def _ratios(evidence: Evidence) -> Array:
    """Return error / allowance per element. It exceeds 1 exactly where the check failed."""
    with np.errstate(all="ignore"):
        error = np.abs(evidence.got.astype(FLOAT64) - evidence.expected.astype(FLOAT64))
        passing = np.nan_to_num(error / evidence.allowed, nan=0, posinf=0).clip(0, 1)
    passing = np.where(np.isinf(evidence.allowed), _NOT_JUDGED, passing)
    return np.where(evidence.bad, np.maximum(evidence.excess, np.nextafter(1, 2)), passing)


def _label(ratio: float) -> str:
    if ratio == _NOT_JUDGED:
        return "-"
    return "∞" if math.isinf(ratio) else f"{ratio:.0f}" if 10 <= ratio < 1e4 else f"{ratio:.2g}"


def _caption(shape: tuple[int, ...], axes: list[int], block: list[int]) -> Iterator[str]:
    yield f"Shape {list(shape)}." if shape else "A single number."
    if axes:
        yield f"Across: axis {axes[-1]}."
    if len(axes) == 2:
        yield f"Down: axis {axes[0]}."
    elif len(axes) > 2:
        yield f"Down: axes {', '.join(map(str, axes[:-1]))}, flattened."
    if block != [1, 1]:
        yield f"A cell shows the worst of up to {block[0]:,} by {block[1]:,} elements."
