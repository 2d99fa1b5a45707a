"""Every confirmed fault of JAX, gathered from the `faults*.py` of each family."""

from fuzzops.suites.jax.families import modules_named
from fuzzops.suites.jax.fault import Fault, Seen

TRIAGED = ("0.10.2", "0.12.1", "0.12.2")
"""The releases on which every pinned case has been run."""


def _gathered() -> list[Fault]:
    """Collect the faults of all families, and merge those that have the same reason."""
    seen: dict[str, list[Seen]] = {}
    for module in modules_named("faults"):
        for fault in module.FAULTS:
            seen.setdefault(fault.reason, []).extend(fault.seen)
    return [Fault(reason, *each) for reason, each in seen.items()]


FAULTS = _gathered()
