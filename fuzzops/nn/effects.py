"""Ordering, recording and seeding a network's side effects."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TypeVar

from fuzzops.ops import kinds
from fuzzops.ops.dropout import STREAM, Stream
from fuzzops.ops.state import RECORDINGS, Recording, setting
from fuzzops.ops.validation import describe

T = TypeVar("T")


def depend(value: T, effect: object) -> T:
    """Return `value`. Effects take place in program order, so `effect` has happened already."""
    return value


@contextmanager
def record() -> Iterator[Recording]:
    """Collects the block's call `sites` and `summaries`, whether it is eager or compiled."""
    recording = Recording()
    with setting(RECORDINGS, (*RECORDINGS.get(), recording)):
        yield recording


def seeded(seed: int) -> AbstractContextManager[object]:
    """Makes the block's Dropout masks and "normal" initial values a function of the seed."""
    if not kinds.is_int(seed):
        raise TypeError(f"seeded: seed must be an int, got {describe(seed)}")
    return setting(STREAM, Stream(int(seed)))
