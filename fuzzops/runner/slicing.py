"""Cuts the search of each target into slices, and puts those in order."""

import math
import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from fuzzops.core.settings import Settings
from fuzzops.runner.jobs import Profile

_SLICE_SECONDS = 10  # of a timed run, so that progress shows and workers end together
_ROUNDS = 4  # if slices of a second allow it, so that time can move to where it is needed
_MOST_SLICES = 20_000
_OWED_SLICES = 2  # of each target: its first signature, and the others that a pass needs
_MANY_TARGETS = 200  # from which each gets one signature first, as in any timed run


@dataclass(frozen=True)
class Slice:
    target: Profile
    number: int
    indices: range | None
    """None: the controller leases them, for as long as there is time."""


def in_shard(case_id: str, settings: Settings) -> bool:
    part, parts = settings.shard
    return int(case_id, 16) % parts == part - 1


def owed_indices(target: Profile, settings: Settings) -> range:
    """The signatures that a target gets before any other gets more, whatever its share of time."""
    first = settings.first_index(target.block)
    return range(first, first + (target.claim["signatures"] if target.claim else 1))


def _cut(whole: range, number: int, of: int) -> range:
    return whole[len(whole) * number // of : len(whole) * (number + 1) // of]


def _counted(target: Profile, settings: Settings, workers: int, targets: int) -> list[Slice]:
    part, parts = settings.shard
    # Rotated, since a target may have fewer signatures than there are shards.
    turn = (part + zlib.crc32(target.name.encode())) % parts
    indices = _cut(range(settings.max_examples or target.signatures), turn, parts)
    pieces = [indices[:1]] if indices and (settings.time or targets >= _MANY_TARGETS) else []
    rest = indices[len(pieces) :]
    count = math.ceil(len(rest) / target.block)
    if workers > 1:
        count = max(count, min(math.ceil(2 * workers / targets), math.ceil(len(rest) / 3)))
    pieces += [_cut(rest, number, count) for number in range(count)]
    return [Slice(target, number, each) for number, each in enumerate(pieces)]


def _rounds(seconds: float, workers: int, targets: int) -> int:
    each = seconds * workers / targets
    rounds = min(
        max(math.ceil(each / _SLICE_SECONDS), min(_ROUNDS, int(each))),
        _MOST_SLICES // targets - _OWED_SLICES,
    )
    return max(rounds, math.ceil(2 * workers / targets) if workers > 1 else 1)


def share_of(target: Profile, targets: Sequence[Profile]) -> int:
    """At most half of a round."""
    return min(target.share, max(len(targets) - 1, 1))


def slices(targets: Sequence[Profile], settings: Settings, workers: int) -> list[Slice]:
    if not targets:
        return []
    if settings.time and not settings.max_examples:
        turns = [(target, turn) for target in targets for turn in range(share_of(target, targets))]
        # If time runs out within a round, it is not the same targets that go without every night.
        shuffled = random.Random(repr((settings.seed, settings.shard))).sample(turns, len(turns))
        owed = {x.name: owed_indices(x, settings) for x in targets}
        first = [Slice(x, 0, owed[x.name][:1]) for x, turn in shuffled if not turn]
        second = [Slice(x, 1, owed[x.name][1:]) for x, turn in shuffled if not turn]
        leased = [
            Slice(target, _OWED_SLICES + number * share_of(target, targets) + turn, None)
            for number in range(_rounds(settings.time, workers, len(turns)))
            for target, turn in shuffled
        ]
        return [*first, *(each for each in second if each.indices), *leased]
    cut = [x for target in targets for x in _counted(target, settings, workers, len(targets))]
    # The dearest come first, so that the workers end together.
    return sorted(cut, key=lambda x: (x.number, x.target.primitive, -len(x.indices or ())))
