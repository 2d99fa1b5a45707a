"""Failures that are understood and cannot be fixed here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from numbers import Real
from typing import ClassVar

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import Array
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.settings import CHECKS, ENDINGS


@dataclass(frozen=True)
class KnownFailure:
    """The failures of `check` on the cases for which `when` holds.

    `pinned` is one such call. It runs first, and the run says so if it no longer fails.
    `jax` (such as "<0.12") and `devices` (such as ["cuda"]) bound where the failure is expected.
    `fatal` marks a crash that kills the process, as opposed to an exception.

    It excuses only failures like that of `pinned`: the same exception, or errors of the same kind
    and about the same size. `up_to` states the largest relative error in place of that size.
    """

    reason: str
    check: str
    when: Callable[[Case], bool]
    pinned: Call
    jax: str = ""
    devices: Sequence[str] | None = None
    fatal: bool = False
    up_to: float | None = None

    _catalogued: ClassVar[bool] = False
    """Whether this is a record of the built-in catalogue of JAX's faults.

    Such a record marks single elements, and names its fault even in a run that counts it as new.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.pinned, Call):
            raise SetupError(f"KnownFailure: pinned must be a fuzzops.Call, got {self.pinned!r}")
        if self.fatal and self.check not in ENDINGS:
            raise SetupError(f"KnownFailure: only a crash can be fatal, got {self.check!r}")
        if self.up_to is not None and not (isinstance(self.up_to, Real) and self.up_to > 0):
            raise SetupError(f"KnownFailure: up_to must be a number above 0, got {self.up_to!r}")
        try:
            SpecifierSet(self.jax)
        except InvalidSpecifier:
            message = f"KnownFailure: jax must be a range such as '<0.12', got {self.jax!r}"
            raise SetupError(message) from None

    def _in_range(self, *platform: str, release: str = "") -> bool:
        """Whether the failure is expected on a platform of these names. With none, on any."""
        stated = [self.devices] if isinstance(self.devices, str) else self.devices
        is_there = stated is None or not platform or not {*stated}.isdisjoint(platform)
        return is_there and (release or version("jax")) in SpecifierSet(self.jax, prereleases=True)

    def _checks(self) -> list[str]:
        """List the checks to run on the pinned case."""
        stage = "grad" if self.check in ENDINGS else self.check
        return [each for each in CHECKS if each in ("output", stage)]

    def _explains(self, failure: Failure) -> Array | bool:
        """Return which elements of the failure's evidence this fault explains, or a bool for all.

        Until the pinned case has shown what the fault is like, it explains only a death or a hang.
        """
        return failure.fatal and self._covers(failure.check, failure.case)

    @property
    def _ends_the_process(self) -> bool:
        """Whether the failure is declared as a hang, or as a crash that is no exception."""
        return self.fatal or self.check == "hang"

    def _may_end_the_process(self) -> bool:
        return self.check in ENDINGS

    def _avoided(self, case: Case) -> Case:
        """Return an elementwise case with harmless values in place of those that hang."""
        return case

    def _is_unsafe(self, case: Case) -> bool:
        """Whether running the case may corrupt memory, for which a later case would be blamed."""
        return False

    def _covers(self, check: str, case: Case) -> bool:
        try:
            return check == self.check and bool(self.when(case))
        except Exception as error:
            message = f"known failure {self.reason!r}: `when` raised {error!r}"
            raise SetupError(message) from error
