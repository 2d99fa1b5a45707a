"""This package seeds compiler faults, as almost-right rewrites of a StableHLO module.

A rewrite fires only where the precondition that it forgets is not known to hold, so that its
sound uses cost no compilation. Whether the result is then wrong can depend on the values.
"""

import logging
from collections.abc import Callable, Collection, Sequence

import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from benchmarks.rewrites import algebra, control, fusion, movement, sizes
from benchmarks.rewrites.execution import runner
from benchmarks.rewrites.inlining import flattened, operations
from benchmarks.rewrites.rewrite import Rewrite

__all__ = ["REWRITES", "Rewrite", "miscompiled"]

REWRITES: list[Rewrite] = [
    value
    for theme in (movement, algebra, fusion, control, sizes)
    for value in vars(theme).values()
    if isinstance(value, Rewrite)
]

# The text of a module does not carry the Python functions that such a call refers to.
HOST_CALLBACK = "python_cpu_callback"

_log = logging.getLogger(__name__)


def miscompiled(
    mlir_text: str, only: Collection[str] | None = None
) -> tuple[Callable[..., list[np.ndarray]] | None, list[str]]:
    """The module is rewritten, and returned as a function with the names of what fired.

    The function takes and returns flat NumPy arrays, and compiles on its first call. The result
    is `(None, [])` if nothing fired, and also, with a logged warning, if rewriting failed.
    """
    chosen = [rewrite for rewrite in REWRITES if only is None or rewrite.name in only]
    if not chosen or HOST_CALLBACK in mlir_text:
        return None, []
    try:
        with make_ir_context(), ir.Location.unknown():
            module = ir.Module.parse(mlir_text)
            fired = _apply(chosen, flattened(module))
            if not fired:
                return None, []
            module.operation.verify()
            return runner(str(module)), fired
    except Exception:  # One odd program must not end a run of thousands.
        _log.warning("The module could not be rewritten.", exc_info=True)
        return None, []


def _apply(rewrites: Sequence[Rewrite], function: ir.Operation) -> list[str]:
    """Each operation is offered to the rewrites in turn, until one takes it."""
    fired = set()
    for op in operations(function):
        name = op.name.removeprefix("stablehlo.")
        for rewrite in rewrites:
            if name not in rewrite.roots:
                continue
            with ir.InsertionPoint(op):
                outcome = rewrite.apply(op)
            if outcome is None:
                continue
            if isinstance(outcome, ir.Value):
                op.result.replace_all_uses_with(outcome)
            fired.add(rewrite.name)
            break
    return [rewrite.name for rewrite in rewrites if rewrite.name in fired]
