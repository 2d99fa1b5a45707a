"""Caches of work that depends on a case's signature, and not on its values."""

from collections.abc import Callable
from operator import attrgetter
from typing import TypeVar

from cachetools import LRUCache, cached

from fuzzops.core.case import Case

T = TypeVar("T")


def by_signature(compute: Callable[[Case], T], kept: int) -> Callable[[Case], T]:
    """Wrap `compute` so that it keeps its results for the last `kept` signatures."""
    return cached(LRUCache(kept), key=attrgetter("signature"))(compute)
