"""What a check reports."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.diagnosis import Cause, Diagnosis
from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.harm import Harm, harms, is_slight

ECHOES = {"output": ("grad", "jvp", "grad2", "vmap", "jit"), "grad": ("jvp", "grad2")}
"""For each check, the later checks that its fault usually fails too, on the same signature."""

DIED = "process died:"
"""The prefix of the symptom of a crash that kills the process, as opposed to an exception."""

LOST_DEVICE = "a runtime error of the device"
"""The cause of a death that fuzzops chose, since every later call in the process might fail."""

SLIGHT = "slight"
"""The symptom of a failure in which every wrong element is slightly wrong."""

NOTE = "note"
"""The symptom of an accuracy note. Only a strict run treats it as a failure."""

TREE = "tree"
"""The symptom of a result whose structure or keys are wrong."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A computed array, its expected values, the error allowed, and a mask of wrong elements."""

    view: str
    """How `got` was computed, such as "output" or "eager". `report/script.py` can write each."""

    position: int
    """The position of the output, or of the tensor whose gradient this is."""

    got: Array
    expected: Array
    allowed: Array
    """The absolute error allowed in each element: infinite where an element was not judged."""

    bad: Array

    @cached_property
    def excess(self) -> Array:
        """Error over allowance: infinite for a wrong NaN, and 0 for an element that is not bad."""
        with np.errstate(all="ignore"):
            ratio = np.abs(self.got.astype(FLOAT64) - self.expected.astype(FLOAT64)) / self.allowed
        return np.asarray(np.where(self.bad, np.where(np.isnan(ratio), np.inf, ratio), 0.0))

    @property
    def worst(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(np.argmax(self.excess), self.bad.shape)))

    def only(self, kept: Array) -> "Evidence":
        """Return a copy in which the bad elements outside the mask `kept` count as not judged."""
        allowed = np.where(self.bad & ~kept, np.inf, self.allowed)
        return replace(self, allowed=allowed, bad=np.asarray(self.bad & kept))


@dataclass(frozen=True, eq=False)
class Failure:
    """One check's failure on one case."""

    check: str
    case: Case
    message: str
    evidence: Evidence | None = None

    symptom: str = ""
    """A label that tells one check's faults apart, where safe: an exception's class, say."""

    during: str = ""
    """The check that was running, if this is a crash or a hang."""

    outputs: tuple[tuple[tuple[int, ...], str], ...] = ()
    """The expected shape and dtype of each output, if one of those was wrong."""

    paths: tuple[str, ...] = ()
    """The expected pytree path of each output, if the result's structure was wrong."""

    diagnosis: Diagnosis | None = None
    """What the oracle found out about wrong numbers."""

    site: str = ""
    """Of a drawn program: the operators that it needs to fail, which tell its faults apart."""

    unexplained: Evidence | None = None
    """All that no known failure explains, if `evidence` marks only the worst of that."""

    def with_evidence(self, evidence: Evidence, diagnosis: Diagnosis) -> "Failure":
        return replace(self, evidence=evidence, diagnosis=diagnosis)

    @property
    def cause(self) -> Cause:
        """A wrong shape, dtype or exception is the program's own. A crash may be anyone's."""
        if self.diagnosis is not None:
            return self.diagnosis.cause
        return Cause.UNKNOWN if self.evidence or self.harm == Harm.ENDING else Cause.FORMULA

    @property
    def kind(self) -> str:
        """Of a failure without numbers. An exception's words vary more than its class does."""
        is_exception = self.check == "crash" and not self.fatal
        return self.symptom.partition(" ")[0] if is_exception else self.symptom

    @property
    def is_note(self) -> bool:
        return self.diagnosis is not None and self.diagnosis.is_note

    @property
    def stage(self) -> str:
        """The check to run to reproduce this failure."""
        return self.during or self.check

    @property
    def fatal(self) -> bool:
        """Whether the case kills or hangs the process that runs it."""
        return self.check == "hang" or self.symptom.startswith(DIED)

    @cached_property
    def harm(self) -> Harm:
        if (evidence := self.evidence) is None:
            return Harm.ENDING if self.check in ("crash", "hang") else Harm.VALUE
        return Harm(harms(evidence.got, evidence.expected)[evidence.bad].min())

    @cached_property
    def slight(self) -> bool:
        """Whether every wrong element is only slightly wrong.

        Such a failure neither stops the checks of its case, nor represents a worse failure.
        """
        evidence = self.evidence
        return evidence is not None and bool(
            self.is_note or is_slight(evidence.got, evidence.expected)[evidence.bad].all()
        )

    @property
    def severity(self) -> float:
        return np.inf if self.evidence is None else float(self.evidence.excess.max())
