"""What a check reports."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT64, Array
from fuzzops.core.harm import Harm, harms, is_slight

ECHOES = {"output": ("grad", "jvp", "grad2", "vmap", "jit"), "grad": ("jvp", "grad2")}
"""By check, those in which its fault usually shows too on the same signature."""

DIED = "process died:"
"""Starts the symptom of a crash that is no exception."""

SLIGHT = "slight"
"""The symptom of a failure in which every wrong element is slightly wrong."""

TREE = "tree"
"""The symptom of a result whose structure or keys are wrong."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """One array as it was, as it should have been, and how far it was allowed to be off."""

    view: str
    """How it was computed: one of the observations that `report/script.py` can write."""

    position: int
    """Which output, or which tensor's gradient."""

    got: Array
    expected: Array
    allowed: Array
    """Infinite where an element was not judged."""

    bad: Array

    @cached_property
    def excess(self) -> Array:
        """Error over allowance: infinite for a wrong NaN, and 0 for an element that is not bad."""
        with np.errstate(all="ignore"):
            ratio = np.abs(self.got.astype(FLOAT64) - self.expected.astype(FLOAT64)) / self.allowed
        return np.where(self.bad, np.where(np.isnan(ratio), np.inf, ratio), 0.0)

    @property
    def worst(self) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(np.argmax(self.excess), self.bad.shape)))

    def only(self, kept: Array) -> "Evidence":
        """With the other bad elements not judged."""
        allowed = np.where(self.bad & ~kept, np.inf, self.allowed)
        return replace(self, allowed=allowed, bad=np.asarray(self.bad & kept))


@dataclass(frozen=True, eq=False)
class Failure:
    check: str
    case: Case
    message: str
    evidence: Evidence | None = None

    symptom: str = ""
    """Tells the faults of one check apart, where that is safe: an exception's class, say."""

    during: str = ""
    """For a crash or a hang, the check that was running."""

    outputs: tuple[tuple[tuple[int, ...], str], ...] = ()
    """For a wrong shape or dtype, the right ones."""

    paths: tuple[str, ...] = ()
    """For a wrong tree, the right path of each output."""

    @property
    def stage(self) -> str:
        """The check that shows this failure again."""
        return self.during or self.check

    @property
    def fatal(self) -> bool:
        """The process that runs the case does not get past it."""
        return self.check == "hang" or self.symptom.startswith(DIED)

    @cached_property
    def harm(self) -> Harm:
        if (evidence := self.evidence) is None:
            return Harm.ENDING if self.check in ("crash", "hang") else Harm.VALUE
        return Harm(harms(evidence.got, evidence.expected)[evidence.bad].min())

    @cached_property
    def slight(self) -> bool:
        """It neither ends the checks of its case, nor stands for a worse failure."""
        evidence = self.evidence
        return evidence is not None and bool(
            is_slight(evidence.got, evidence.expected)[evidence.bad].all()
        )

    @property
    def severity(self) -> float:
        return np.inf if self.evidence is None else float(self.evidence.excess.max())
