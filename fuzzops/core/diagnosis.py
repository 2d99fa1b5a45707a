"""Why a result is wrong, and which line of source is to blame."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum


class Cause(StrEnum):
    FORMULA = "formula"
    """The program is wrong even in exact arithmetic."""

    ROUNDING = "rounding"
    """The program is right in exact arithmetic, and its own rounding explains the error."""

    COMPILER = "compiler"
    """The device's result is not that of the program."""

    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause = Cause.UNKNOWN

    is_note: bool = False
    """Whether the error is only worth an accuracy note, which fails no run unless it is strict."""

    event: str = ""
    """What happens, such as "`exponential` at softmax.py:9 gives an infinity or a NaN"."""

    where: str = ""
    code: str = ""
    """The source of the line that `where` names."""

    accuracy: float = 0.0
    """The error relative to the result's scale, if it could be an intended approximation."""

    complete: Callable[["Diagnosis"], "Diagnosis"] | None = field(default=None, compare=False)
    """Fills in `event`, `where` and `code`. That is costly, so it waits until a report needs it."""

    def completed(self) -> "Diagnosis":
        return self.complete(replace(self, complete=None)) if self.complete else self
