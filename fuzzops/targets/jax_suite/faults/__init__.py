"""The confirmed faults of JAX. Each module here lists one family's in its `FAULTS`."""

import importlib
import pkgutil

from fuzzops.targets.jax_suite.fault import Fault, Seen

TRIAGED = ("0.10.2", "0.12.1", "0.12.2")
"""The releases on which every pinned case has been run."""


def _gathered() -> list[Fault]:
    """A cause may show in several families, under one reason."""
    seen: dict[str, list[Seen]] = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        for fault in importlib.import_module(module.name).FAULTS:
            seen.setdefault(fault.reason, []).extend(fault.seen)
    return [Fault(reason, *each) for reason, each in seen.items()]


FAULTS = _gathered()
