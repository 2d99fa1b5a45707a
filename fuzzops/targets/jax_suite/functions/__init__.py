"""The declared functions. Each module here lists one family's in its `FUNCTIONS`."""

import importlib
import pkgutil

from fuzzops.targets.jax_suite.function import Function

FUNCTIONS: list[Function] = [
    function
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for function in importlib.import_module(module.name).FUNCTIONS
]
