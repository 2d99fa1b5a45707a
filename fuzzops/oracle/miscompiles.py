"""Cuts a wrongly compiled program down to the few operations that show it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from fuzzops.core import parts
from fuzzops.core.dtypes import Array
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.steps import Steps
from fuzzops.oracle.comparison import distance
from fuzzops.oracle.shadowed import Shadowed, on_device
from fuzzops.shadow.arithmetic import Arithmetic
from fuzzops.shadow.module import Opaque, Operation
from fuzzops.shadow.run import Trace

_MOST_STEPS = 6  # that are tried together, apart from the rest of the program
_PARTED = 16  # spreads by which the device must differ from the shadow
_SAMPLES = 4


def departures(
    program: Jitted, given: Sequence[Any], watch: Callable[[Any], Any] = lambda function: function
) -> list[tuple[Array, Array]] | None:
    """Pair each result on the device with the elements that its rounding cannot explain.

    A complex result comes as its two parts. An opaque program gives None.
    """
    whole = on_device(program, *given)
    run = Shadowed(lambda _, evaluate: parts.split(evaluate(program, *given)), (), watch)
    if run.exact is None:
        return None
    spread = run.rounding(parts.partners(whole))
    return [
        (got, distance(got, exact, got.dtype) > _PARTED * spread.radius(index, _SAMPLES))
        for index, (got, exact) in enumerate(zip(parts.split(whole), run.exact))
    ]


def miscompiled_operations(shadowed: Shadowed) -> list[Operation]:
    """List operations that go wrong on their own, up to the first whose value is wrong.

    If no few do, list only that last one. If it cannot be found, list none.
    """
    jitted, arguments = _last_call(shadowed)
    if not any(op.line for op in jitted.operations()):
        return []  # Each try costs a compile, and there is no line to find.
    steps = Steps(jitted)

    def is_wrong(program: Jitted, given: Sequence[Any]) -> bool:
        return any(wrong.any() for _, wrong in departures(program, given, shadowed.watch) or ())

    last = bisect_left(
        range(len(steps)), True, key=lambda at: is_wrong(steps.prefix(at + 1), arguments)
    )
    if last == len(steps):
        return []
    ancestors = steps.leading_to(last)
    for count in range(1, min(len(ancestors), _MOST_STEPS) + 1):
        if (cut := steps.part(ancestors[:count])) is None:
            break
        with suppress(Opaque):
            operands = cut[1].simulator(*arguments)(Arithmetic(), Trace())
            if is_wrong(cut[0], operands):
                return cut[0].operations()
    prefix = steps.prefix(last + 1)
    prefix.example = arguments
    return prefix.operations()[-1:]


def _last_call(shadowed: Shadowed) -> tuple[Jitted, Sequence[Any]]:
    calls: list[tuple[Jitted, Sequence[Any]]] = []

    def spy(jitted: Jitted, *arguments: Any) -> list[Array]:
        calls.append((jitted, arguments))
        return jitted.shadow(arguments, Arithmetic(), Trace())

    shadowed.computation(shadowed.arrays, spy)
    return calls[-1]
