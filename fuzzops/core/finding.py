"""A fault that a run found, with all that a report says about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from fuzzops.core.case import Case, Layout
from fuzzops.core.failure import NOTE, SLIGHT, Failure
from fuzzops.core.identity import case_id
from fuzzops.core.platform import Platform
from fuzzops.core.source import Listing, Source

SHRINK_SECONDS = 60.0  # the time limit for shrinking one finding
OUT_OF_TIME = "shrinking ran out of time; `fuzzops shrink` takes it further"
FLAKY = "flaky: the same case did not fail every time that it was run again"
# A finding of the key's check duplicates (echoes) one of the value's check with the same symptom.
_ECHO_OF = {"infer": "output", "jvp": "grad", "grad2": "grad", "vmap": "output", "jit": "output"}


def fault_key(failure: Failure, reason: str | None) -> tuple[str, ...]:
    """Return a key that is equal for failures which are taken to be one fault."""
    if reason is not None:
        return (failure.case.target, "known", reason, "")
    return (failure.case.target, failure.check, failure.symptom, failure.site)


@dataclass(eq=False, repr=False)
class Finding:
    """A failure with the names, the source and the notes that a report shows."""

    failure: Failure
    layout: Layout
    source: Source
    notes: list[str] = field(default_factory=list)
    reason: str | None = None
    """The reason of the known failure that excuses this one, or None if it is new."""

    order: int = -1
    """The index of the signature that led to it, or -1 if it was replayed."""

    found_after: float | None = None
    """How many seconds into the run its fault first showed."""

    only_a_note: bool = False
    """Whether it is an accuracy note that fails nothing, since the run is not strict."""

    platform: Platform | None = None
    """Where it failed. Older stored cases do not say."""

    path: str | None = None
    unstorable: str = ""
    """Why the finding could not be stored, if storing it failed."""

    replay: str = ""
    """The command that runs it again."""

    @cached_property
    def id(self) -> str:
        return case_id(self.case, self.check)

    @property
    def case(self) -> Case:
        return self.failure.case

    @property
    def target(self) -> str:
        return self.case.target

    @property
    def check(self) -> str:
        return self.failure.check

    @property
    def message(self) -> str:
        return self.failure.message

    @property
    def cause(self) -> str:
        return self.failure.cause.value

    @property
    def where(self) -> str:
        return self.failure.diagnosis.where if self.failure.diagnosis else ""

    @property
    def known(self) -> bool:
        return self.reason is not None

    @property
    def flaky(self) -> bool:
        return FLAKY in self.notes

    def listing(self) -> Listing | None:
        """Return a whole-program case as Python, or None. Raises SetupError if it is malformed."""
        return self.source.listing(self.case) if self.source.listing else None

    def as_replay_of(self, stored: "Finding") -> "Finding":
        """Return this finding under a stored case's id and path, whichever check it fails now."""
        notes = [*stored.notes] if self.check == stored.check else []
        replayed = replace(self, order=-1, path=stored.path, notes=notes)
        replayed.id = stored.id
        return replayed

    def __repr__(self) -> str:
        return f"<Finding {self.id}: {self.target}, {self.check}>"


def as_bad_or_worse(symptom: str) -> tuple[str, ...]:
    """List the symptoms of the failures that can represent one with this symptom."""
    ranked = (NOTE, SLIGHT, "")
    return ranked[ranked.index(symptom) :] if symptom in ranked else (symptom,)


def stands_for(cause: Finding, effect: Finding) -> bool:
    """Whether `effect` is the same fault as `cause`, a slighter form of it, or its echo."""
    first, second = (fault_key(each.failure, each.reason) for each in (cause, effect))
    symptoms = as_bad_or_worse(second[2])
    checks = (second[1], _ECHO_OF.get(second[1]))
    is_same_code = (first[0], first[3]) == (second[0], second[3])
    return is_same_code and first[1] in checks and first[2] in symptoms
