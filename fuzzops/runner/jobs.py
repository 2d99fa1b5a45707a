"""The messages between a supervisor and its executor."""

import math
from dataclasses import dataclass, field
from typing import Literal

from fuzzops.core.batch import ResultBatch
from fuzzops.core.claim import Claim
from fuzzops.core.finding import Finding
from fuzzops.core.platform import Platform

LOST_DEVICE_STATUS = 113
"""The exit status of an executor whose device has had a runtime error."""


@dataclass(frozen=True)
class Profile:
    """What a process without JAX needs to know of a target."""

    name: str
    signatures: int
    """How many signatures the target gets in a run with neither a time nor a count."""

    claim: Claim | None = None
    """What a pass requires of the target, or None if the run selects none of its dtypes."""

    time_share: int = 1
    by_user: bool = False
    absent: bool = False
    may_hang: bool = False
    """Whether one of the target's known failures is a hang."""


@dataclass
class Job:
    """A request from a supervisor to its executor."""

    kind: Literal[
        "describe", "missing", "written", "signature", "replay", "shrink", "complete", "repeat"
    ]
    """What to do. "complete" adds names and a source to a crash's finding; "repeat" reruns it."""

    target: str = ""
    index: int = 0
    finding: Finding | None = None
    names: list[str] | None = None
    """The targets to describe or to look for. None describes all."""

    until: float = math.inf

    outcomes: dict[str, dict[str, str] | None] = field(default_factory=dict)
    """Maps a case's record key to the fields of its fatal failure, or to None if it passed."""

    note_passes: bool = False
    """Whether to report each passing case, so that it is not compiled again after a crash."""

    avoided: dict[str, str] = field(default_factory=dict)
    """Maps the reason of each known failure that has proved fatal to the check in which it did."""


@dataclass
class Reply:
    """An executor's response to a job, interim or final."""

    batch: ResultBatch | None = None
    profiles: list[Profile] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    refusal: str = ""
    """Why the targets cannot be loaded."""

    platform: Platform | None = None
    """Where the process runs its cases. Its first reply says so."""

    compiles: int = 0
    """How many programs the process has compiled in all."""

    final: bool = True
    """Whether the job is over. If not, this holds its results so far, or a case that passed."""

    passed: str = ""
