"""These rewrites simplify loops and conditionals."""

import numpy as np
from jax import lax
from jax.extend.mlir import ir

from benchmarks.rewrites.building import filled
from benchmarks.rewrites.matching import (
    ARITHMETIC,
    element,
    integer_bits,
    kind,
    producer,
    scalar,
    shape,
    terminator,
)
from benchmarks.rewrites.rewrite import Outcome, ramp, rewrite


@rewrite(
    "while",
    lambda x, y: lax.fori_loop(0, 4, lambda _, c: (c[1], c[0] + c[1]), (x, y)),
    ramp(3),
    ramp(3, start=5),
)
def hoist_passed_carry(op: ir.Operation) -> Outcome:
    """A carry that the body only passes on is taken as invariant, though it changes places."""
    condition, body = (region.blocks[0] for region in op.regions)
    carries, end = list(body.arguments), terminator(op.regions[1])
    for place, value in enumerate(end.operands):
        # What the condition reads is left alone, so that a counted loop still ends.
        if any(True for _ in condition.arguments[place].uses):
            continue
        # Every call of jax.random rotates unsigned keys in a loop, which is too easy to find.
        if integer_bits(value) and element(value).is_unsigned:
            continue
        if value != carries[place] and value in carries and _is_counted(op):
            end.operands[place] = carries[place]
            return op
    return None


def _is_counted(loop: ir.Operation) -> bool:
    """A loop is counted if its condition reads only invariants and carries with a fixed step."""
    condition, body = (region.blocks[0] for region in loop.regions)
    nexts = terminator(loop.regions[1]).operands
    for read, carry, following in zip(condition.arguments, body.arguments, nexts):
        if following == carry or not any(True for _ in read.uses):
            continue
        step = producer(following, "add", "subtract")
        if step is None or step.operands[0] != carry or scalar(step.operands[1]) is None:
            return False
    return True


@rewrite("case", lambda p, x: lax.cond(p, lambda: x * 2, lambda: x * 3), np.array(True), ramp(3))
def merge_similar_branches(op: ir.Operation) -> Outcome:
    """Branches that end in the same operation share it, without a look at its constant."""
    ends = [terminator(region) for region in op.regions]
    for place in range(len(op.results)):
        first, *others = (producer(end.operands[place], *ARITHMETIC) for end in ends)
        for end, other in zip(ends[1:], others):
            if first is None or other is None or kind(first) != kind(other):
                continue
            for side in (0, 1):
                kept, lost = scalar(first.operands[side]), scalar(other.operands[side])
                if kept is None or lost is None or kept == lost:
                    continue
                with ir.InsertionPoint(end):
                    shared = other.clone(ir.InsertionPoint.current)
                with ir.InsertionPoint(shared):
                    shared.operands[side] = filled(kept, shape(first.result), first.result)
                end.operands[place] = shared.results[0]
                return op
    return None
