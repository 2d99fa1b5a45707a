"""Finds the operation, and so the line of source, that is to blame for a wrong element."""

import linecache
from dataclasses import replace
from pathlib import Path

import numpy as np

from fuzzops.core.diagnosis import Cause, Diagnosis
from fuzzops.core.dtypes import Array
from fuzzops.core.failure import Evidence
from fuzzops.oracle.miscompiles import miscompiled_operations
from fuzzops.oracle.shadowed import Shadowed
from fuzzops.shadow.arithmetic import Arithmetic, Fusing, Rounding
from fuzzops.shadow.module import Operation
from fuzzops.shadow.run import Trace

Element = tuple[int, tuple[int, ...]]
"""The index of a result, and an index into it."""

_SAMPLES = (0, 1, 3)  # the roundings that are tried: to nearest, and two at random
_PLUMBING = ("constant", "broadcast_in_dim", "call")


def explained(
    shadowed: Shadowed, index: int, evidence: Evidence, diagnosis: Diagnosis
) -> Diagnosis:
    """Complete a diagnosis with what happened, and where. `index` is that of the result."""
    cause, element = diagnosis.cause, (index, evidence.worst)
    if cause == Cause.UNKNOWN:
        why = shadowed.obstacle and f"the shadow cannot tell why, since {shadowed.obstacle}"
        return replace(diagnosis, event=why)
    assert shadowed.exact is not None
    got, expected = (each[element[1]] for each in (evidence.got, evidence.expected))
    op, event = None, ""
    if cause == Cause.COMPILER:
        ops = miscompiled_operations(shadowed)
        op = ops[-1] if ops else None
        named = dict.fromkeys(_named(x) for x in ops[:-1] if x.line and x.name not in _PLUMBING)
        event = f"is compiled wrongly{' after ' if named else ''}{', '.join(named)}"
    elif not np.isfinite(got) and np.isfinite(expected):
        tried = [Arithmetic()] if cause == Cause.FORMULA else [Rounding(), *map(Fusing, _SAMPLES)]
        op = next(filter(None, (_first_nonfinite(shadowed, each) for each in tried)), None)
        event = "gives an infinity or a NaN"
        if op and cause == Cause.ROUNDING and (origin := _origin(shadowed, element, op)):
            op, event = origin, f"rounds away what keeps a later `{op.name}` finite"
    if op is None and cause == Cause.ROUNDING:
        exact = shadowed.exact[element[0]][element[1]]
        if abs(float(exact) - float(expected)) > abs(float(got) - float(exact)):
            return replace(diagnosis, event="a constant is rounded, or a term is lost")
        op, event = _most_harmful(shadowed, element), "rounds away digits that matter"
    if op is None:
        return diagnosis
    if op.line is None:
        return replace(diagnosis, event=f"`{op.name}` {event}")
    where, *callers = map(_place, op.stack[:2])
    called = "".join(f" (called from {each})" for each in callers)
    event, code = f"{_named(op)}{called} {event}", linecache.getline(*op.line).strip()
    return replace(diagnosis, event=event, where=where, code=code)


def _place(frame: tuple[str, int]) -> str:
    return f"{Path(frame[0]).name}:{frame[1]}"


def _named(op: Operation) -> str:
    return f"`{op.name}` at {_place(op.stack[0])}"


def _first_nonfinite(shadowed: Shadowed, arithmetic: Arithmetic) -> Operation | None:
    """Return the first operation that makes a NaN or an infinity out of better operands."""
    culprits = []

    def observe(op: Operation, operands: list[Array], results: list[Array]) -> None:
        for is_bad in (lambda x: ~np.isfinite(x), np.isnan):
            spoils = any(is_bad(x).any() for x in results)
            if spoils and operands and not any(is_bad(x).any() for x in operands):
                culprits.append(op)

    shadowed.run(arithmetic, Trace(observer=observe))
    return next(iter(culprits), None)


def _origin(shadowed: Shadowed, element: Element, spoilt: Operation) -> Operation | None:
    """Return an earlier operation whose rounding alone leads to a pole, as an underflow may."""

    def spoils_alone(op: Operation) -> bool:
        results = shadowed.run(Rounding(only=lambda each: each is op))
        return bool(results and not np.isfinite(results[element[0]][element[1]]))

    origin = None if spoils_alone(spoilt) else _most_harmful(shadowed, element)
    return origin if origin and spoils_alone(origin) else None


def _most_harmful(shadowed: Shadowed, element: Element) -> Operation | None:
    """Return the operation whose rounding alone moves the element most, found by bisection."""
    assert shadowed.exact is not None
    (index, at), rounding = element, dict[Operation, None]()
    exact = float(shadowed.exact[index][at])
    shadowed.run(Rounding(only=lambda op: rounding.setdefault(op) or False))
    suspects = [op for op in rounding if op.line]
    samples = _SAMPLES if shadowed.is_cheap else _SAMPLES[:1]

    def harm(operations: list[Operation]) -> float:
        runs = (shadowed.run(Rounding(sample, set(operations).__contains__)) for sample in samples)
        moved = [abs(float(results[index][at]) - exact) for results in runs if results]
        return float(np.nan_to_num(moved, nan=np.inf).sum())

    while (half := len(suspects) // 2) > 0:
        suspects = max(suspects[:half], suspects[half:], key=harm)
    return next(iter(suspects), None)
