"""What a foreman and its executor say to each other. All of it is plain data."""

import math
from dataclasses import dataclass, field

from fuzzops.core.claim import Claim


@dataclass(frozen=True)
class Profile:
    """What a process without JAX needs to know of a target."""

    name: str
    by_user: bool
    signatures: int
    """How many it gets in a run without a budget."""

    block: int
    """How many in a row are chosen to differ from one another, and so run best in order."""

    primitive: bool
    may_hang: bool
    """It has a known failure that is a hang."""

    absent: bool = False
    share: int = 1
    claim: Claim | None = None
    """None: the run selects none of its dtypes."""


@dataclass
class Job:
    kind: str
    """One of: written, signature, replay, shrink, autopsy (complete a finding), repeat."""

    target: str
    index: int = 0
    finding: str = ""
    """A Harvest of one finding, as JSON."""

    until: float = math.inf

    fates: dict[str, dict[str, str] | None] = field(default_factory=dict)
    """By the key of a record, the fields of its fatal failure, or None if the case passed."""

    note_passes: bool = False
    """Deaths are expected, so each passing case is reported, and never compiled again."""

    avoided: dict[str, str] = field(default_factory=dict)
    """By the reason of each known failure that has proved fatal, the check in which it did."""
