"""Where the failures behind one finding lay, and what they did. A baseline accepts no more."""

from collections import Counter
from dataclasses import dataclass, field

from fuzzops.core.case import Case
from fuzzops.core.dtypes import dtype_name
from fuzzops.core.failure import Failure

_TELLING = 16  # elements


@dataclass
class Footprint:
    """The union of some failures of one check on one target."""

    errors: dict[str, float] = field(default_factory=dict)
    """The largest relative error, by the call's dtypes and the kind of wrong element."""

    least_size: int | None = None
    """The fewest elements in a failing call."""

    elementwise: bool = False
    wrong_at: set[str] = field(default_factory=set)
    right_at: Counter[str] = field(default_factory=Counter)
    """If `elementwise`: the signs and magnitudes of operands that gave wrong and right results."""

    def __or__(self, other: "Footprint") -> "Footprint":
        keys = self.errors.keys() | other.errors.keys()
        sizes = (each for each in (self.least_size, other.least_size) if each is not None)
        return Footprint(
            {x: max(self.errors.get(x, 0), other.errors.get(x, 0)) for x in sorted(keys)},
            min(sizes, default=None),
            self.elementwise or other.elementwise,
            self.wrong_at | other.wrong_at,
            self.right_at + other.right_at,
        )

    @property
    def spared_values(self) -> list[str]:
        """The classes of operands that were right often enough to tell, and never wrong."""
        return sorted(
            x for x, n in self.right_at.items() if n >= _TELLING and x not in self.wrong_at
        )


def dtypes_of(case: Case) -> str:
    return "+".join(sorted({dtype_name(each.dtype) for each in case.arrays}))


def footprint_key(failure: Failure) -> str:
    """Name the failures that share a footprint."""
    if failure.evidence is not None or failure.diagnosis is not None:
        return failure.check
    return f"{failure.check}: {failure.kind}"
