"""Which of a search's signatures are compiled, and which are only scouted in the shadow."""

from dataclasses import dataclass
from typing import NamedTuple

from fuzzops.core.claim import RETRIES

# One signature in so many is compiled. In a timed run, those take about half of the time.
_TIMED_PERIOD, _COUNTED_PERIOD = 8, 3
_TIMED_PHASE = 3  # Scouts come first, since they find most faults sooner than one compile ends.


class Slot(NamedTuple):
    scouted: bool
    turn: int
    """How many signatures of the same kind come before this one."""


@dataclass(frozen=True)
class Slots:
    """After `lead` compiled signatures, one of each `period` is compiled. By default, all are."""

    lead: int = 0
    period: int = 1
    phase: int = 0

    @classmethod
    def timed(cls) -> "Slots":
        return cls(0, _TIMED_PERIOD, _TIMED_PHASE)

    @classmethod
    def counted(cls, lead: int) -> "Slots":
        """A count may be small, so it is spent first on the device."""
        return cls(lead, _COUNTED_PERIOD, _COUNTED_PERIOD - 1)

    def at(self, index: int) -> Slot:
        if index < self.lead or index in RETRIES:
            return Slot(False, index)
        periods, position = divmod(index - self.lead, self.period)
        if position == self.phase:
            return Slot(False, self.lead + periods)
        earlier = position - 1 if position > self.phase else position
        return Slot(True, periods * (self.period - 1) + earlier)

    def compiled_before(self, index: int) -> int:
        return min(index, self.lead) + len(range(self.lead + self.phase, index, self.period))

    def index_of(self, slot: Slot) -> int:
        if not slot.scouted:
            later = slot.turn - self.lead
            return slot.turn if later < 0 else self.lead + later * self.period + self.phase
        periods, position = divmod(slot.turn, self.period - 1)
        position = position + 1 if position >= self.phase else position
        return self.lead + periods * self.period + position
