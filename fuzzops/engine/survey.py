"""Maps on which values a fault shows and what it does there, so that a baseline can fit it."""

from dataclasses import replace
from itertools import islice

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.failure import Failure
from fuzzops.core.footprint import Footprint
from fuzzops.core.large import are_large
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import filled
from fuzzops.engine.target import Target
from fuzzops.oracle.baseline import passing_footprint

_CASES = {"output": 16, "grad": 8}  # by check. The others cost too much for each case.
_ELEMENTS = 256


def _lengthened(target: Target, case: Case) -> Case | None:
    """Give an elementwise call enough elements to meet every class of values, if that is legal."""
    rank = max([1, *(each.ndim for each in case.arrays)])
    shape = (*(1,) * (rank - 1), _ELEMENTS)
    longer = case.unpinned().with_arrays(np.resize(x, shape) for x in case.arrays)
    is_whole = len({each.shape for each in case.arrays}) == 1  # Else some may have to be scalars.
    return (
        longer
        if is_whole and target.space.admit(longer) and target.space.declares(longer)
        else None
    )


def surveyed(runner: CaseRunner, failure: Failure) -> Footprint:
    """Try more values in a call like that of the failure."""
    target, check, found = runner.target, failure.check, Footprint()
    if failure.evidence is None or check not in _CASES or not target.space.resizable:
        return found
    if are_large(failure.case.arrays) or failure.site:  # A program's fault is told by its site.
        return found
    with np.errstate(all="ignore"):
        elementwise = target.reference.bind(failure.case).elementwise
        like = (elementwise and _lengthened(target, failure.case)) or failure.case
        blank = replace(like.unpinned(), args=trees.without_values(like.args))
        for drawn in islice(filled(target, blank, "survey"), _CASES[check]):
            case = runner.without_known_hangs(drawn)
            verdict = runner.examine(case, list(dict.fromkeys(("output", check))))
            if elementwise and verdict.judged.get(check) and not verdict.failures:
                found |= passing_footprint(case)
            found |= verdict.footprints.get(check, Footprint())
    return found
