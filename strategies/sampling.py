"""Draws values from a strategy deterministically: each depends on a key and on nothing else.

Hypothesis's `fuzz_one_input` reads its choices from bytes, which a hash of the key supplies.
That makes every choice uniform, which the strategies of fuzzops are written for. A user's strategy
is written for `@given`, so its values come from a pool that a seeded `@given` has filled.
"""

import hashlib
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from cachetools import LRUCache
from hypothesis import (
    HealthCheck,
    Phase,
    Verbosity,
    currently_in_test_context,
    given,
    reject,
    seed,
    settings,
)
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from fuzzops.core.errors import SetupError

T = TypeVar("T")

_BYTES = 8192
_ATTEMPTS = 200
_POOL, _DEPENDENT_POOL = 32, 12  # A strategy that depends on sizes needs a pool for each.
_pools = LRUCache[object, list[Any]](64)
_request = threading.local()
_OTHER_THREADS = ThreadPoolExecutor()  # Kept, since Hypothesis is slow to start in a new thread.


@cache
def _runner() -> Callable[[bytes], object]:
    @settings(database=None, verbosity=Verbosity.quiet, suppress_health_check=list(HealthCheck))
    @given(st.deferred(st.composite(lambda draw: draw(_request.strategy))))
    def keep(value: Any) -> None:
        _request.value = value

    run: Callable[[bytes], object] = keep.hypothesis.fuzz_one_input  # type: ignore[attr-defined]
    return run


def sample(strategy: st.SearchStrategy[T], *key: object, pool: object = None) -> T:
    """Return the strategy's value for this key, or its simplest value if there is no key.

    `pool` seeds the pools of users' strategies. Filling one is slow, so many keys should share it.
    """
    if currently_in_test_context():  # Hypothesis refuses to nest tests within one thread.
        return _OTHER_THREADS.submit(lambda: sample(strategy, *key, pool=pool)).result()
    for attempt in range(_ATTEMPTS):
        choices = hashlib.shake_128(repr((key, attempt)).encode()).digest(_BYTES)
        if not key and not attempt:
            choices = bytes(_BYTES)
        _request.strategy, _request.pool = strategy, (pool,)
        try:
            is_valid = _runner()(choices) is not None
        finally:
            _request.pool = None
        if is_valid:
            value: T = _request.value
            return value
    raise SetupError(
        f"{strategy!r:.200} gave no value in {_ATTEMPTS} attempts: it filters too much"
    )


def draw_as_given(
    draw: st.DrawFn, strategy: st.SearchStrategy[T], owner: Hashable, is_fixed: bool = True
) -> T:
    """Draw from a user's strategy as `@given` would. `owner` identifies the strategy."""
    if (pool := getattr(_request, "pool", None)) is None:  # This is a user's own `@given`.
        return draw(strategy)
    if (key := (owner, repr(pool))) not in _pools:
        count = _POOL if is_fixed else _DEPENDENT_POOL
        _pools[key] = _OTHER_THREADS.submit(_examples, strategy, repr(pool), count).result()
    if not (examples := _pools[key]):
        reject()
    example: T = examples[draw(st.integers(0, len(examples) - 1))]
    return example


def _examples(strategy: st.SearchStrategy[T], key: str, count: int) -> list[T]:
    """Return what a test with `@given` gets, the simplest value first."""
    examples: list[T] = []

    @seed(key)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def keep(value: T) -> None:
        examples.append(value)

    with suppress(Unsatisfiable):
        keep()
    return examples
