"""The findings of an earlier run as known failures, each no wider than that run saw it."""

import json
import operator
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cache, reduce
from typing import Any

import numpy as np

from fuzzops.core import parts
from fuzzops.core.array_encoding import ArrayReader
from fuzzops.core.baseline import REASON
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import DIED, ECHOES, Evidence, Failure
from fuzzops.core.footprint import Footprint, dtypes_of, footprint_key
from fuzzops.core.known import KnownFailure
from fuzzops.core.outcome import Verdict
from fuzzops.core.value_encoding import decode_case
from fuzzops.oracle.extent import NOTHING, Extent, Kind, kinds, relative_errors
from fuzzops.oracle.reference import Reference

_HEADROOM = 4  # Another run's errors may be so many times the largest that was seen.
_MAGNITUDES = np.array([2.0**-1074, 2.0**-20, 2.0**-4, 1, 16, 2.0**20, np.inf])
_CLASSES = ("0", "tiny", "small", "below 1", "above 1", "large", "huge", "inf", "nan")
_MOST_OPERANDS = 3  # that name an element's class


def _classes(case: Case, shape: tuple[int, ...]) -> tuple[list[str], Array]:
    """Name the signs and magnitudes of each element's operands. Return the names and indices."""
    codes, count = np.zeros(shape, int), 2 * len(_CLASSES)
    operands = [x.astype(FLOAT64) for x in parts.split(case.arrays)[:_MOST_OPERANDS]]
    for x in operands:
        code = np.where(np.isnan(x), len(_CLASSES) - 1, np.digitize(np.abs(x), _MAGNITUDES))
        codes = codes * count + np.broadcast_to(2 * code + (x < 0), shape)
    present, indices = np.unique(codes, return_inverse=True)
    digits = zip(*np.unravel_index(present, (count,) * len(operands)))
    names = [", ".join("+-"[x % 2] + _CLASSES[x // 2] for x in each) for each in digits]
    return names, indices.reshape(shape)


def _is_aligned(case: Case, evidence: Evidence) -> bool:
    with suppress(ValueError):
        return bool(case.arrays) and np.broadcast(0, *case.arrays).shape == evidence.bad.shape
    return False


def _size(case: Case) -> int:
    return sum(each.size for each in case.arrays)


def footprint_of(failure: Failure, elementwise: bool) -> Footprint:
    case, dtypes = failure.case, dtypes_of(failure.case)
    if (evidence := failure.unexplained or failure.evidence) is None:
        return Footprint({f"{dtypes} ": 0.0}, _size(case))
    seen, bad = kinds(evidence), evidence.bad
    sizes = np.where(seen == Kind.NUMBER, relative_errors(evidence, elementwise), 0)
    errors = {
        f"{dtypes} {Kind(kind).name}": float(np.nan_to_num(sizes[bad & (seen == kind)]).max())
        for kind in np.unique(seen[bad])
    }
    if not elementwise or not _is_aligned(case, evidence):
        return Footprint(errors, _size(case), elementwise)
    names, indices = _classes(case, bad.shape)
    right_at = _counted(names, indices[~bad & np.isfinite(evidence.allowed)])
    return Footprint(errors, 0, True, {names[at] for at in np.unique(indices[bad])}, right_at)


def footprints_of(failures: Iterable[Failure], reference: Reference) -> dict[str, Footprint]:
    """Return the footprints of one case's failures, by their `footprint_key`."""
    found: dict[str, Footprint] = {}
    for failure in failures:
        elementwise = failure.evidence is not None and reference.bind(failure.case).elementwise
        key = footprint_key(failure)
        found[key] = found.get(key, Footprint()) | footprint_of(failure, elementwise)
    return found


def passed_in(case: Case, verdict: Verdict) -> set[str]:
    """Name each check that has judged a case without a failure, with the case's dtypes."""
    judged = (check for check, x in verdict.judged.items() if x and not verdict.failures)
    return {f"{check} {dtypes_of(case)}" for check in judged}


def passing_footprint(case: Case) -> Footprint:
    """Return what a passing case of an elementwise function tells of a fault: where it is not."""
    return Footprint(right_at=_counted(*_classes(case, np.broadcast(0, *case.arrays).shape)))


def _counted(names: list[str], indices: Array) -> Counter[str]:
    return Counter(dict(zip(names, np.bincount(indices.ravel()).tolist())))


@dataclass(frozen=True)
class Accepted(KnownFailure):
    """A finding of the baseline."""

    _: KW_ONLY
    id: str
    case: Case | None
    """The finding's own case, unless that was too large for a report."""

    key: str
    stage: str
    footprint: Footprint
    spared_values: list[str]

    def _explains(self, failure: Failure) -> Array | bool:
        evidence, footprint = failure.evidence, self.footprint
        is_echo = evidence is not None and failure.check in ECHOES.get(self.key, ())
        if not (is_echo or footprint_key(failure) == self.key) or not self.when(failure.case):
            return False
        if evidence is None:
            return True
        held = self._extent(dtypes_of(failure.case)).holds(evidence, footprint.elementwise)
        if self.spared_values and _is_aligned(failure.case, evidence):
            names, indices = _classes(failure.case, held.shape)
            held = held & ~np.isin(names, self.spared_values)[indices]
        return held

    def _extent(self, dtypes: str) -> Extent:
        """Return the errors that were seen in these dtypes, or in any if these did not fail."""
        errors = self.footprint.errors
        own = [key for key in errors if key.split(" ")[0] == dtypes] or errors
        seen = ((Kind[key.split(" ")[1]], errors[key]) for key in own)
        return reduce(operator.or_, (Extent.like(*each, _HEADROOM) for each in seen), NOTHING)

    def _may_end_the_process(self) -> bool:
        return self._ends_the_process


@cache
def _by_target(baseline: str) -> dict[str, list[dict[str, Any]]]:
    return dict(json.loads(baseline))


def accepted(baseline: str, target: str, site: Callable[[Case], str]) -> list[Accepted]:
    """Make known failures of a target's findings. `site` names the operators of a program."""
    return [_accepted(target, each, site) for each in _by_target(baseline).get(target, ())]


def _accepted(target: str, finding: dict[str, Any], site: Callable[[Case], str]) -> Accepted:
    try:
        stated = finding["footprint"]
        case = stated["case"] and decode_case(target, stated["case"], ArrayReader())
        errors = {str(key): float(size) for key, size in stated["errors"].items()}
        values = list(map(str, stated["spared_values"]))
        footprint = Footprint(errors, int(stated["least_size"]), bool(stated["elementwise"]))
        spared, key, stage = set(stated["spared_dtypes"]), stated["key"], stated["stage"]
        operators = set(site(case).split()) if case else set()
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SetupError(f"--baseline: the finding {finding['id']} is damaged: {error!r}") from None
    is_fatal = DIED in key or finding["check"] == "hang"
    needs_nonfinite = is_fatal and case is not None and _has_nonfinite(case)

    def when(other: Case) -> bool:
        # Shrinking may have stopped short of the threshold.
        if 2 * _size(other) < (footprint.least_size or 0):
            return False
        if needs_nonfinite and not _has_nonfinite(other):
            return False
        return (
            operators <= set(site(other).split()) if operators else dtypes_of(other) not in spared
        )

    return Accepted(
        f"{REASON} {finding['id']}",
        finding["check"],
        when,
        Call(),
        fatal=is_fatal,
        id=finding["id"],
        case=case,
        key=key,
        stage=stage,
        footprint=footprint,
        spared_values=values,
    )


def _has_nonfinite(case: Case) -> bool:
    return not all(np.isfinite(each).all() for each in case.arrays)
