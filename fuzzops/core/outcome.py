"""The results of the checks on one case, for each output and differentiated argument."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from fuzzops.core.case import Case
from fuzzops.core.failure import Failure
from fuzzops.core.footprint import Footprint

WHOLE = ""
"""The part name used by a check that gives one verdict for the whole call."""


class Unjudged(StrEnum):
    """Why a check that ran was inconclusive: it could not have failed."""

    UNDEFINED = "undefined"
    ILL_CONDITIONED = "ill-conditioned"
    NO_SLOPE = "no slope"
    COARSE = "coarse reference"
    TOO_LARGE = "too large"
    KNOWN = "known failure"


@dataclass(frozen=True)
class Outcome:
    """The result of one check on one case: which parts it judged, and its failures.

    A part is an output or a differentiated argument, by its name. An empty tensor is left out.
    """

    parts: dict[str, Unjudged | None] = field(default_factory=dict)
    """Maps each part to the reason that it was not judged, or to None if it was."""

    failures: tuple[Failure, ...] = ()

    @property
    def conclusive(self) -> bool:
        """Whether any part was judged. True without parts: the shapes of empty tensors are."""
        return not self.parts or None in self.parts.values()

    def blaming(self, reason: Unjudged) -> "Outcome":
        """Return a copy that gives this reason for each part that was not judged."""
        return replace(self, parts={part: why and reason for part, why in self.parts.items()})

    def shown_by(self, case: Case) -> "Outcome":
        """Return a copy whose failures carry this case, which reproduces them."""
        return replace(self, failures=tuple(replace(each, case=case) for each in self.failures))


def passed(part: str = WHOLE) -> Outcome:
    return Outcome({part: None})


def failed(failure: Failure, part: str = WHOLE) -> Outcome:
    return Outcome({part: None}, (failure,))


def unjudged(reason: Unjudged, parts: Iterable[str] = (WHOLE,)) -> Outcome:
    return Outcome(dict.fromkeys(parts, reason))


def combined(outcomes: Iterable[Outcome]) -> Outcome:
    """Merge outcomes into one. A part counts as judged if any of them judged it."""
    parts: dict[str, Unjudged | None] = {}
    failures: list[Failure] = []
    for outcome in outcomes:
        parts |= {part: parts.get(part, why) and why for part, why in outcome.parts.items()}
        failures += outcome.failures
    return Outcome(parts, tuple(failures))


@dataclass
class Verdict:
    """The results of all the checks that were due on one case."""

    failures: list[Failure] = field(default_factory=list)
    """The failures, the new before the known, and the serious before the slight."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """The outcome of each check that ran, by the check's name."""

    preempted: list[str] = field(default_factory=list)
    """The checks that did not run, since a known failure ended the case."""

    inapplicable: dict[str, str] = field(default_factory=dict)
    notes: list[Failure] = field(default_factory=list)
    """The accuracy notes. In a strict run they are failures instead."""

    footprints: dict[str, Footprint] = field(default_factory=dict)
    """Of the failures that only a baseline would excuse, by their `footprint_key`."""

    passed_in: set[str] = field(default_factory=set)
    """As in `Tally`. Like the footprints, it is kept only for a report that may be a baseline."""

    rejected: str = ""
    """Why the case is not a legal call after all, if it is not. No check then counts."""

    opaque: bool = False
    """Whether the shadow was to stand in for the device, and cannot. No check then counts."""

    shadow_work: int = 0
    """Done on the case's signature so far, for this case and for earlier ones."""

    nearness: float = 0.0
    """The share of their allowance that the outputs' errors used, if that was measured."""

    @property
    def failure(self) -> Failure | None:
        """The worst failure, or None if there is none."""
        return next(iter(self.failures), None)

    @property
    def judged(self) -> dict[str, bool]:
        """Whether each check that ran judged any part, by the check's name."""
        return {check: outcome.conclusive for check, outcome in self.outcomes.items()}
