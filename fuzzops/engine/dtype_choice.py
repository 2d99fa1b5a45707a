"""Chooses the dtype of each signature, so that a search soon has tried them all."""

from collections import Counter
from collections.abc import Collection, Sequence

from hypothesis import strategies as st

from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT64, DType, is_float
from fuzzops.core.precision import unit_roundoff
from fuzzops.core.settings import BLOCK
from fuzzops.engine.budget import CheckSet
from fuzzops.engine.target import Target
from fuzzops.strategies.sampling import sample

_LAST_OTHERS = 2  # signatures at the end of each block that go to dtypes other than floats


def scheduled_dtype(
    dtypes: Sequence[DType], check_set: CheckSet, owed: bool, seen: Counter[object], *key: object
) -> DType:
    """Choose among the dtypes that the schedule names. An `owed` signature takes an unseen one."""
    wanted = [each for each in dtypes if each in check_set.dtypes] or dtypes
    if owed:
        unseen = [each for each in dtypes if not seen[each]]
        wanted = [each for each in wanted if each in unseen] or unseen or wanted
    dtype = min(sample(st.permutations(wanted), *key), key=seen.__getitem__)
    seen[dtype] += 1
    return dtype


def rotating_dtype(
    dtypes: Sequence[DType], light: bool | None, turn: int, seen: Counter[object], *key: object
) -> DType:
    """Begin each block with each float, then each other dtype, and then take mostly floats."""
    floats = [each for each in dtypes if is_float(each)] or dtypes
    others = [each for each in dtypes if not is_float(each)] or dtypes
    position = turn % BLOCK
    if position >= BLOCK - _LAST_OTHERS:
        return sample(st.sampled_from(others), *key)
    group = others if len(floats) <= position < len(dtypes) else floats
    if position < len(dtypes):
        group = [each for each in group if not seen[each]] or group
    if light is None:
        group = sample(st.permutations(group), *key)
    else:  # Light signatures want the tightest allowance, and heavy ones the most fragile sums.
        group = by_precision(group)[:: 1 if light else -1]
    dtype = min(group, key=lambda each: seen[each, light])
    seen.update([dtype, (dtype, light)])
    return dtype


def scouted_dtype(dtypes: Sequence[DType], turn: int) -> DType:
    """Take the finest dtype, in which a formula's errors show best, and in turn each other one."""
    ordered = by_precision(dtypes)
    return ordered[0] if turn % 2 == 0 else ordered[(turn // 2 + 1) % len(ordered)]


def fragile_dtype(dtypes: Sequence[DType]) -> DType:
    """Take the coarsest float, in which a long axis goes wrong first."""
    return by_precision([each for each in dtypes if is_float(each)] or dtypes)[-1]


def by_precision(dtypes: Sequence[DType]) -> list[DType]:
    """Sort the floats from fine to coarse, ahead of the other dtypes."""
    return sorted(dtypes, key=lambda each: unit_roundoff(each) if is_float(each) else 1)


def lacked_in(target: Target, case: Case, lacked: Collection[DType]) -> str:
    """Name a dtype that the case needs and that the device lacks, or return ""."""
    if not lacked:
        return ""
    needed = [*(each.dtype for each in case.arrays), *case.stated_dtypes]
    needed += [FLOAT64] if FLOAT64 in lacked and target.subject.needs_x64(case) else []
    return next((each.name for each in needed if each in lacked), "")
