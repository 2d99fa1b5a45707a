"""The code of a finding whose case is a whole program. It is derived, and never stored."""

from collections.abc import Callable
from typing import TypeAlias

from fuzzops.core.case import Case
from fuzzops.core.finding import Finding
from fuzzops.core.source import Listing

Writer: TypeAlias = Callable[[Case], Listing | None]

_WRITERS: dict[str, Writer] = {}


def register(target: str, writer: Writer) -> None:
    """For findings that come from a file or a worker, and so know their target by name alone.

    A target's module calls this when it is imported.
    """
    _WRITERS[target] = writer


def listing_of(finding: Finding) -> Listing | None:
    """None if the case is one call. Raises SetupError if it is no program of its target."""
    source = finding.source
    by_user = source.module or source.file or source.definition  # A Kernel may take such a name.
    writer = source.listing or (None if by_user else _WRITERS.get(finding.target))
    return writer(finding.case) if writer else None
