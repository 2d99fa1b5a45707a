"""Moves the values of a case that made an accuracy note, to see whether the error gets serious."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from fuzzops.core.dtypes import FLOAT64, Array, is_float
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.strategies.structures import confined

_STEPS = 4
_FACTOR = 16  # by which one step changes the values' size, or their distance from each other
_PROGRESS = 1.5  # the least factor by which a step must raise the error over its allowance


def worsened(runner: CaseRunner, note: Failure) -> Failure:
    """Return a finding that lies uphill of the note, or else the worst note on the way."""
    for _ in range(_STEPS):
        found = list(_neighbours(runner, note))
        if serious := [each for each in found if not each.is_note]:
            return serious[0]
        worst = max(found, key=lambda each: each.severity, default=note)
        if not worst.severity > _PROGRESS * note.severity:
            break
        note = worst
    return note


def _neighbours(runner: CaseRunner, note: Failure) -> Iterator[Failure]:
    """Yield what fails with the values larger, smaller, or closer together, so that they cancel."""
    case = note.case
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
        with suppress(SetupError):  # The reference need not take such values.
            verdict = runner.examine(moved, list(dict.fromkeys(["output", note.check])))
            yield from filter(runner.triage.is_new, verdict.failures)
            yield from (each for each in verdict.notes if each.check == note.check)
