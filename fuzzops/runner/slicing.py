"""Cuts the search of each target into slices, and puts those in order."""

import itertools
import math
import random
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from fuzzops.core.settings import BLOCK, Settings
from fuzzops.runner.jobs import Profile

_SLICE_SECONDS = 10  # in a timed run; short, so that progress shows and workers end together
_LEAST_SLICES_PER_WORKER = 2  # xdist deals them out in pairs.
_MOST_SLICES = 20_000
OWED_SLICES = 2
"""The slices each target is owed in a timed run: its first signature, and the rest a pass needs."""

_MANY_TARGETS = 200  # With this many, each gets one signature first, as in any timed run.


@dataclass(frozen=True)
class Slice:
    """A part of one target's search, which runs as one pytest item."""

    target: Profile
    number: int
    indices: range | None
    """The slice's signatures. None: the controller leases them, for as long as there is time."""


def in_shard(case_id: str, settings: Settings) -> bool:
    part, parts = settings.shard
    return int(case_id, 16) % parts == part - 1


def owed_indices(target: Profile, settings: Settings) -> range:
    """Return the signatures that a pass needs, which run before any target gets more.

    The target gets them whatever its share of the time.
    """
    first = settings.first_index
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
    count = math.ceil(len(rest) / BLOCK)
    if workers > 1:
        count = max(count, min(math.ceil(2 * workers / targets), math.ceil(len(rest) / 3)))
    pieces += [_cut(rest, number, count) for number in range(count)]
    return [Slice(target, number, each) for number, each in enumerate(pieces)]


def _timed(targets: Sequence[Profile], settings: Settings, workers: int) -> list[Slice]:
    """First give each target what it is owed, and then rounds of equal slices."""
    # No target gets more than half of a round.
    turns = [x for x in targets for _ in range(min(x.time_share, max(len(targets) - 1, 1)))]
    # Shuffled, so that different targets miss out each time a run ends within a round.
    random.Random(repr((settings.seed, settings.shard))).shuffle(turns)
    owed = [(x, owed_indices(x, settings)) for x in {x.name: x for x in turns}.values()]
    cut = [Slice(target, 0, indices[:1]) for target, indices in owed]
    cut += [Slice(target, 1, indices[1:]) for target, indices in owed if indices[1:]]
    wanted = max((settings.time or 0) / _SLICE_SECONDS, _LEAST_SLICES_PER_WORKER) * workers
    rounds = min(math.ceil(wanted / len(turns)), max((_MOST_SLICES - len(cut)) // len(turns), 1))
    numbers = {target.name: itertools.count(OWED_SLICES) for target in targets}
    return cut + [Slice(x, next(numbers[x.name]), None) for x in turns * rounds]


def slices(targets: Sequence[Profile], settings: Settings, workers: int) -> list[Slice]:
    if targets and settings.time and not settings.max_examples:
        return _timed(targets, settings, workers)
    cut = [x for target in targets for x in _counted(target, settings, workers, len(targets))]
    # The longest come first, so that the workers end together.
    return sorted(cut, key=lambda each: (each.number, -len(each.indices or ())))
