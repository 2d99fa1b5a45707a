"""Draws values from a strategy deterministically: each depends on a key and on nothing else.

`@given` would not do: what it draws depends on the examples before, and on constants in
whichever modules happen to be imported. Hypothesis's `fuzz_one_input` reads its choices from
bytes, which a hash of the key supplies.
"""

import hashlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from hypothesis import HealthCheck, Verbosity, currently_in_test_context, given, settings
from hypothesis import strategies as st

from fuzzops.core.errors import SetupError

T = TypeVar("T")

_BYTES = 8192
_ATTEMPTS = 200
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


def sample(strategy: st.SearchStrategy[T], *key: object) -> T:
    """Return the strategy's value for this key, or its simplest value if there is no key."""
    if currently_in_test_context():  # Hypothesis refuses to nest tests within one thread.
        return _OTHER_THREADS.submit(lambda: sample(strategy, *key)).result()
    for attempt in range(_ATTEMPTS):
        _request.strategy = strategy
        choices = hashlib.shake_128(repr((key, attempt)).encode()).digest(_BYTES)
        if not key and not attempt:
            choices = bytes(_BYTES)
        if _runner()(choices) is not None:
            value: T = _request.value
            return value
    raise SetupError(
        f"{strategy!r:.200} gave no value in {_ATTEMPTS} attempts: it filters too much"
    )
