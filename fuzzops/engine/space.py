"""The space of a target's cases: how they are drawn, named, read back and made smaller."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from fuzzops.core.case import Call, Case, Layout
from fuzzops.strategies.base import CaseStrategy


class CaseSpace(ABC):
    """The legal calls of a target. The methods from `admit` on are the shrinker's hooks."""

    name: str
    strategy: CaseStrategy

    examples: Sequence[Case] = ()
    """Cases that the user wrote out, which run before any is drawn."""

    resizable: bool = True
    """Whether the calls are described well enough for the shrinker to make new ones."""

    knows_related_sizes: bool = False
    """Whether the hooks keep related sizes consistent, so that the shrinker need not guess them."""

    inferred: str = ""
    """If the legal calls were inferred and not stated: what they were taken to be."""

    @abstractmethod
    def layout(self, case: Case) -> Layout:
        """Name the case's tensors and their axes."""

    def written(self, call: Call) -> Case:
        """Make a case of a call that someone wrote out."""
        return Case(self.name, call.args, call.attrs)

    def restored(self, case: Case) -> Case:
        """Make a case from a file or from another process ready to run."""
        return case

    def declares(self, case: Case) -> bool:
        """Whether a stored case is still a legal call."""
        return True

    def refusal(self, case: Case) -> str:
        """Say why a drawn case is not a legal call after all, or return "" if it is one."""
        return ""

    def admit(self, case: Case) -> Case | None:
        """Return a changed case, repaired if need be, or None if it cannot be made legal."""
        return case

    def simpler_programs(self, case: Case) -> Iterator[Case]:
        """Yield legal cases with fewer operators or steps, the boldest cut first."""
        return iter(())

    def site(self, case: Case) -> str:
        """Name the operators of a drawn program. Failures that need others are other faults."""
        return ""

    def cut_to(self, case: Case, site: str) -> Case | None:
        """Return the part of a program that has the operators of a site, if it has them all."""
        return None

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        """Yield the case with one attribute or constant made plainer."""
        return iter(())

    def legal_sizes(self, case: Case, dimension: str) -> Sequence[int] | None:
        """List a named dimension's sizes in ascending order, or return None if any may be tried."""
        return None

    def dependent_sizes(self, case: Case, sizes: dict[str, int]) -> dict[str, int]:
        """Add to these new sizes the ones that must change with them."""
        return sizes
