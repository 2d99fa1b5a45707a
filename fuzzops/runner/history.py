"""What a supervisor has learnt of one target's crashes and running times."""

from dataclasses import dataclass, field, replace

from fuzzops.core.finding import Finding
from fuzzops.runner.journal import Death, Limits

_SHORT_LIMITS = {"running": 2.0, "tracing": 4.0, "compiling": 10.0}  # seconds, by phase
_TIMES_THE_SLOWEST = 3  # A check this many times slower than any healthy one looks hung.
_LONG_WAIT = 10.0  # seconds in another phase, such as a call of the reference


@dataclass
class History:
    """The crashes, hangs and running times seen so far on one target."""

    avoided: dict[str, str] = field(default_factory=dict)
    hung: bool = False
    causes: set[str] = field(default_factory=set)
    """The signals and exit statuses of the crashes that were reported as new."""

    slowest: dict[str, float] = field(default_factory=dict)
    """The seconds of the slowest healthy check, by phase."""

    def note(self, death: Death, finding: Finding) -> None:
        if not finding.known:
            self.causes.add(death.cause)
            self.hung |= finding.check == "hang"

    def is_suspicious(self, wait: Death) -> bool:
        """Whether work that the end of the run cut short looks like a hang."""
        usual = _TIMES_THE_SLOWEST * self.slowest.get(wait.phase, 0.0)
        return (wait.hung_for or 0) > max(_SHORT_LIMITS.get(wait.phase, _LONG_WAIT), usual)

    def shortened(self, patient: Limits) -> Limits:
        """Return shorter limits, for a hang that will be confirmed or that repeats another."""
        limits = {}
        for phase, short in _SHORT_LIMITS.items():
            usual = round(_TIMES_THE_SLOWEST * self.slowest.get(phase, 0.0))
            limits[phase] = min(max(short, usual), getattr(patient, phase))
        return replace(patient, **limits)
