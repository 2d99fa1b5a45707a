"""Moves the values of a case that came near failing, to see whether its error gets serious."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT64, Array, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.outcome import Verdict
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.strategies.structures import confined

_STEPS = 4
_FACTOR = 16  # by which one step changes the values' size, or their distance from each other
_PROGRESS = 1.5  # the least factor by which a step must raise the error over its allowance


def climbed(runner: CaseRunner, case: Case, start: Verdict) -> list[Failure]:
    """Return the findings that lie uphill of a case, or else the notes at the highest point."""
    checks = list(dict.fromkeys(["output", *(each.check for each in start.notes)]))
    best = start
    for _ in range(_STEPS):
        tried = []
        for moved in _neighbours(runner, case):
            with suppress(SetupError):  # The reference need not take such values.
                verdict = runner.examine(moved, checks, gauged=not best.notes)
                if found := list(filter(runner.triage.is_new, verdict.failures)):
                    return found
                tried.append((moved, verdict))
        case, highest = max(tried, key=lambda each: _height(each[1]), default=(case, best))
        if not _height(highest) > _PROGRESS * _height(best):
            break
        best = highest
    return best.notes


def _height(verdict: Verdict) -> float:
    """Return the error over its allowance, which is above 1 for a note."""
    return max((each.severity for each in verdict.notes), default=verdict.nearness)


def _neighbours(runner: CaseRunner, case: Case) -> Iterator[Case]:
    """Yield the case with its values larger, smaller, or closer together, so that they cancel."""
    floats = [x.astype(FLOAT64).ravel() for x in case.arrays if is_float(x.dtype)]
    centre = max(np.concatenate([[0.0], *(x[np.isfinite(x)] for x in floats)]), key=abs)
    moves: list[Callable[[Array], Array]] = [
        lambda x: centre + (x - centre) / _FACTOR,
        lambda x: x * _FACTOR,
        lambda x: x / _FACTOR,
    ]
    for move in moves:
        pairs = zip(case.arrays, runner.target.space.strategy.domains(case))
        with np.errstate(all="ignore"):
            moved = case.with_arrays(
                confined(np.asarray(move(x.astype(FLOAT64))).astype(x.dtype), domain)
                if is_float(x.dtype)
                else x
                for x, domain in pairs
            )
        yield moved
