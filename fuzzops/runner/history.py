"""What a foreman has learnt of one target."""

from dataclasses import dataclass, field, replace

from fuzzops.core.finding import Finding
from fuzzops.runner.journal import Death, Limits

_SHORT_LIMITS = {"running": 2.0, "tracing": 4.0}
_TIMES_THE_SLOWEST = 3
_LONG_WAIT = 10.0  # seconds in another phase, such as a compile


@dataclass
class History:
    avoided: dict[str, str] = field(default_factory=dict)
    hung: bool = False
    causes: set[str] = field(default_factory=set)
    """Of the deaths that have been reported as new."""

    slowest: dict[str, float] = field(default_factory=dict)
    """The seconds of its slowest healthy check, by phase."""

    def note(self, death: Death, finding: Finding) -> None:
        if not finding.known:
            self.causes.add(death.cause)
            self.hung |= finding.check == "hang"

    def is_suspicious(self, wait: Death) -> bool:
        """Whether work that the end of the run cut short looks like a hang."""
        usual = _TIMES_THE_SLOWEST * self.slowest.get(wait.phase, 0.0)
        return (wait.hung_for or 0) > max(_SHORT_LIMITS.get(wait.phase, _LONG_WAIT), usual)

    def hasty(self, patient: Limits) -> Limits:
        """For a hang that is expected and will be confirmed, or is only one more of its kind."""
        limits = {}
        for phase, short in _SHORT_LIMITS.items():
            usual = round(_TIMES_THE_SLOWEST * self.slowest.get(phase, 0.0))
            limits[phase] = min(max(short, usual), getattr(patient, phase))
        return replace(patient, **limits)
