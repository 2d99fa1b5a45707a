"""Searches for the smallest sizes at which a case still fails."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.failure import Failure
from fuzzops.engine.resize import Cut, Dimension, apply_cut, cuts, dimensions
from fuzzops.engine.target import Target
from fuzzops.oracle.perturbation import widened

_NEIGHBOURS = 3  # the largest dimensions, whose next smaller size a report tells of


@dataclass(frozen=True)
class SizeSearch:
    """The part of the shrinker that proposes sizes."""

    _target: Target

    _best: Callable[[], Failure]
    """Gives the smallest failure so far."""

    _legal: Callable[[Case], Case | None]

    _try_signature: Callable[[Sequence[Case], bool], bool]
    """Tries cases of one signature, with many more values if told to, and adopts a failure."""

    def shrink(self, is_simulated: bool) -> None:
        wanted = {x: self._sizes_below(x)[0] for x in self._dimensions() if self._sizes_below(x)}
        if len(wanted) > 1:
            self._try_sizes(wanted)
        self._shrink_equal_sizes()
        # Minima first: each that holds makes all later attempts cheaper and likelier.
        for search in (self._try_minimum, partial(self._search_size, is_simulated=is_simulated)):
            for name in [each.name for each in self._dimensions()]:
                if dimension := self._dimension(name):
                    search(dimension)

    def neighbours(self) -> Iterator[tuple[Dimension, int, Case]]:
        """Yield the best case with one dimension at its next smaller size."""
        for dimension in self._dimensions()[:_NEIGHBOURS]:
            for size in self._sizes_below(dimension)[-1:]:
                for cut in itertools.islice(self._admitted({dimension: size}), 1):
                    case = self._legal(apply_cut(self._best().case, cut))
                    assert case is not None
                    yield dimension, size, case

    def _shrink_equal_sizes(self) -> None:
        """Shrink dimensions of one size together: axes that are mixed up fail only while equal."""
        for size, group in itertools.groupby(self._dimensions(), lambda each: each.size):
            if len(equal := list(group)) > 1 and size > 2:
                common = set.intersection(*({*self._sizes_below(each)} for each in equal))
                small = sorted(each for each in common if each > 1)[:2]
                if any(self._try_sizes(dict.fromkeys(equal, each)) for each in small):
                    return

    def _dimensions(self) -> list[Dimension]:
        return sorted(dimensions(self._target, self._best().case), key=lambda each: -each.size)

    def _dimension(self, name: str) -> Dimension | None:
        return next(
            (x for x in self._dimensions() if x.name == name and self._sizes_below(x)), None
        )

    def _sizes_below(self, dimension: Dimension) -> list[int]:
        legal = self._target.space.legal_sizes(self._best().case, dimension.name)
        return [size for size in legal or range(1, dimension.size) if size < dimension.size]

    def _try_minimum(self, dimension: Dimension) -> None:
        self._try_sizes({dimension: self._sizes_below(dimension)[0]})

    def _search_size(self, dimension: Dimension, is_simulated: bool) -> None:
        """Search for the smallest size of a dimension that still fails.

        Faults often begin just past a block, so try those sizes upwards, and then bisect.
        """
        sizes, name = self._sizes_below(dimension), dimension.name
        just_past = {next((x for x in sizes if x > 2**power), None) for power in range(13)}
        passing = sizes[0]
        for size in sorted(filter(None, just_past)):
            if self._try_sizes({dimension: size}):
                break
            passing = size
        else:
            # Other faults need whole blocks, so try the powers of two.
            blocks = (
                [x for x in sizes if x >= 8 and not x & (x - 1)] if dimension.size % 8 == 0 else []
            )
            any(self._try_sizes({dimension: size}) for size in blocks)
        if is_simulated:
            passing -= 1  # Few values were tried there, so it gets another chance as the last step.
        first = True
        while (current := self._dimension(name)) and (
            between := [size for size in self._sizes_below(current) if size > passing]
        ):
            size = between[-1] if first else between[len(between) // 2]
            if not self._try_sizes({current: size}):
                passing = size
            first = False

    def _admitted(self, wanted: dict[Dimension, int]) -> Iterator[Cut]:
        case = self._best().case
        return (x for x in cuts(self._target, case, wanted) if self._legal(apply_cut(case, x)))

    def _try_sizes(self, wanted: dict[Dimension, int]) -> bool:
        case, evidence = self._best().case, self._best().evidence
        centres = dict(zip(evidence.bad.shape, evidence.worst)) if evidence else {}
        largest = widened([max(case.arrays, key=np.size)])[0]
        extreme = (
            np.unravel_index(np.argmax(np.abs(largest)), largest.shape) if largest.size else ()
        )
        around = [centres, dict(zip(largest.shape, map(int, extreme))) | centres, None]
        for cut in itertools.islice(self._admitted(wanted), 2):
            kept = [
                *(apply_cut(case, cut, each) for each in around),
                apply_cut(case, cut, tail=True),
            ]
            is_last_step = all(size == each.size - 1 for each, size in wanted.items())
            if self._try_signature(kept, is_last_step):
                return True
        return False
