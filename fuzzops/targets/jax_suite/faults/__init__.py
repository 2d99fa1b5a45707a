"""The confirmed faults of JAX. Each module here lists one family's in its `FAULTS`."""

import importlib
import pkgutil

from fuzzops.targets.jax_suite.fault import Fault

FAULTS: list[Fault] = [
    fault
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for fault in importlib.import_module(module.name).FAULTS
]
