"""Runs a lowered program. It holds the rules of control flow, and imports all the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import Array, widen
from fuzzops.core.platform import CPU
from fuzzops.shadow import elementwise, indexing, lapack, products, reductions  # noqa: F401
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.module import Module, Opaque, Operation
from fuzzops.shadow.run import RULES, Run, Trace, rule


def read(mlir: Any, platform: str = CPU) -> Module:
    """Prepare an MLIR module for `evaluate`, or raise Opaque."""
    return Module(mlir, RULES, platform)


def evaluate(
    module: Module, arguments: Sequence[Array], arithmetic: Arithmetic, trace: Trace
) -> list[Array]:
    """Return a module's results, with floats in float64, or raise Opaque."""
    try:
        with np.errstate(all="call", call=lambda trouble, _: trace.troubles.add(trouble)):
            given = [widen(np.asarray(each)) for each in arguments]
            return list(map(np.asarray, Run(module, arithmetic, trace).block(module.main, given)))
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        # A form of an operation that its rule did not foresee must never become a finding.
        raise Opaque(f"a rule failed with {error!r}") from error


@rule("call composite")
def call(run: Run, op: Operation, *arguments: Array) -> list[Array]:
    return run.block(op.regions[0], arguments)


@rule("case")
def case(run: Run, op: Operation, index: Array) -> list[Array]:
    return run.block(op.regions[int(index) if 0 <= index < len(op.regions) else -1], ())


@rule("while")
def while_loop(run: Run, op: Operation, *initial: Array) -> list[Array]:
    condition, body = op.regions
    state, trips = list(initial), 0
    while run.block(condition, state)[0]:
        state, trips = run.block(body, state), trips + 1
    for carried in op.types:
        run.trace.count_terms(carried.dtype, trips)
    return state


@rule("optimization_barrier sharding_constraint reshard Sharding")
def identity(run: Run, op: Operation, *operands: Array) -> list[Array]:
    return list(operands)
