"""How a target's search spends its compiles and cases. Each suite states its own, as data."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzops.core.claim import RETRIES
from fuzzops.core.dtypes import FLOAT32, FLOAT64, DType
from fuzzops.core.settings import CHECKS
from fuzzops.engine.slots import Slot

COSTLY = ("jvp", "grad2", "vmap", "jit")
"""The checks that need a compile of their own, beyond those of `output` and `grad`."""

_NAMED_EVERY = 4  # A costly check that the user named runs on every fourth signature.


@dataclass(frozen=True)
class CheckSet:
    """One entry of a schedule: a signature's checks besides `output`, and how it is drawn."""

    checks: tuple[str, ...] = ()

    light: bool | None = None
    """Whether the tensors should be small, which allows hundreds of cases. None: either."""

    dtypes: tuple[DType, ...] = ()
    """The signature should have one of these dtypes, if the target takes any."""

    op_by_op: bool = True
    """Whether the `jit` check also runs the code without `jit`, besides baking in a constant."""

    case_time: float = 0.5
    """In a timed run, cases go on for this multiple of the time that their program took to make."""


@dataclass(frozen=True)
class Budget:
    """How many signatures and cases a target gets, and which checks run on each."""

    schedule: Sequence[CheckSet]
    """One entry for each compiled signature, in a cycle."""

    signatures: int
    """How many signatures a run tries that is given neither a time nor a count."""

    scouting: Sequence[CheckSet] = ()
    """A cycle for the signatures that the shadow judges with no compile. Empty: there are none."""

    candidates: int = 4
    """How many draws compete for each signature. The one with the most new features wins."""

    case_share: float = 1.0
    """The share that a signature gets of the usual number of cases for its size."""

    most_output_cases: int = sys.maxsize
    most_checked_cases: int = sys.maxsize
    """The most cases of a signature under `output` alone, and under other checks too."""

    most_shadow_work: int = sys.maxsize
    """The work of the shadow on one signature, after which each check gets only a few cases."""

    most_exact_cases: int | None = None
    """The most cases of a call that does no arithmetic, and so depends less on its values."""

    most_op_by_op_steps: int | None = None
    """The most primitives to run without `jit` in the first signatures, since each compiles."""

    failures_per_check: int = 1
    """How many wrong results on a signature drop a check for the rest of its cases."""

    time_share: int = 1
    """How many slices the target gets in each round of a timed run."""

    telling_signatures: int = 0
    """The fewest signatures at which mostly unjudged cases fail a run. Fewer may be bad luck."""

    @property
    def schedules_dtypes(self) -> bool:
        return bool(self.schedule[0].dtypes)

    def check_set(self, selected: tuple[str, ...], slot: Slot) -> CheckSet:
        """Return the entry for a signature, fitted to the checks that a run selects."""
        if slot.turn in RETRIES:
            return CheckSet(owed_checks(selected), self.schedule[0].light, (FLOAT32, FLOAT64))
        cycle = self.scouting if slot.scouted else self.schedule
        usual = cycle[slot.turn % len(cycle)]
        checks = tuple(each for each in ("output", "grad", *COSTLY) if each in selected)
        # The most basic of the selected checks runs on every signature.
        always = tuple(each for each in checks if each not in COSTLY)[:1] or COSTLY
        if not slot.scouted and slot.turn % _NAMED_EVERY == 0 and not set(COSTLY) <= set(checks):
            always += COSTLY
        due = tuple(each for each in checks if each in always or each in usual.checks)
        return replace(usual, checks=due)


def owed_checks(selected: tuple[str, ...]) -> tuple[str, ...]:
    """List the checks on values that must judge a case, with costly ones only if they are named."""
    on_values = ("output", "grad", *(() if selected == CHECKS else COSTLY))
    return tuple(each for each in on_values if each in selected)
