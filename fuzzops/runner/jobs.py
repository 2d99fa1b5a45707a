"""The messages between a supervisor and its executor."""

import math
from dataclasses import dataclass, field
from typing import Literal

from fuzzops.core.batch import ResultBatch
from fuzzops.core.claim import Claim
from fuzzops.core.finding import Finding


@dataclass(frozen=True)
class Profile:
    """What a process without JAX needs to know of a target."""

    name: str
    signatures: int
    """How many the target gets in a run with neither a time nor a count."""

    claim: Claim | None = None
    """None if the run selects none of the target's dtypes."""

    time_share: int = 1
    by_user: bool = False
    absent: bool = False
    may_hang: bool = False
    """One of the target's known failures is a hang."""


@dataclass
class Job:
    kind: Literal[
        "describe", "missing", "written", "signature", "replay", "shrink", "complete", "repeat"
    ]
    """"complete" adds names and a source to a crash's finding, and "repeat" runs its case."""

    target: str = ""
    index: int = 0
    finding: Finding | None = None
    names: list[str] | None = None
    """The targets to describe or to look for. None describes all."""

    until: float = math.inf

    outcomes: dict[str, dict[str, str] | None] = field(default_factory=dict)
    """By a record's key: the fields of the fatal failure that it had, or None if it passed."""

    note_passes: bool = False
    """Crashes are expected, so each passing case is reported, and never compiled again."""

    avoided: dict[str, str] = field(default_factory=dict)
    """By the reason of each known failure that has proved fatal: the check in which it did."""


@dataclass
class Reply:
    batch: ResultBatch | None = None
    profiles: list[Profile] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    refusal: str = ""
    """Why the targets cannot be loaded."""

    compiles: int = 0
    """How many the process has made in all."""

    final: bool = True
    """Otherwise the job goes on, and this holds its results so far, or a case that passed."""

    passed: str = ""
