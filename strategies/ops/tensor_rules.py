"""Rules on the kinds, dtypes, ranks and shapes of tensor inputs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import ANY, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.ops.operator import Rule
from fuzzops.strategies.ops.slots import Input, kind_rule, value_rule, with_element
from fuzzops.strategies.sizes import Draw, pick

FOREIGN_DTYPES: tuple[DType, ...] = tuple(map(np.dtype, ("uint16", "uint32", "complex64")))


def illegal_dtypes(legal: Sequence[DType]) -> list[DType]:
    return [each for each in (*ANY, *FOREIGN_DTYPES) if each not in legal]


def other_sizes(size: int) -> list[int]:
    """Return wrong sizes: those off by one, and 1, which broadcasting would let through."""
    return [each for each in (size + 1, size - 1, 1) if each not in (0, size)]


def other_ranks(shape: Shape) -> list[Shape]:
    return [(*shape, 1), (1, *shape), *([shape[1:], shape[:-1], ()] if shape else [])]


def other_shapes(shape: Shape) -> list[Shape]:
    resized = [
        with_element(shape, at, size) for at, old in enumerate(shape) for size in other_sizes(old)
    ]
    return [*resized, *other_ranks(shape)]


def is_tensor(slot: Input, *, or_number: bool = False) -> Rule:
    numbers = [] if or_number else [1.0, 1, True]
    claim = "is a tensor or a number" if or_number else "is a tensor"
    return kind_rule(slot, claim, lambda call: [*numbers, None, (slot.get(call),), (1.0,), "1"])


def legal_dtype(legal: Sequence[DType], *slots: Input) -> Rule:
    """Return the rule that the dtype is legal. The slots change together, so they still agree."""

    def breaks(draw: Draw, call: Call) -> Call:
        dtype = pick(draw, illegal_dtypes(legal))
        for slot in slots:
            call = slot.put(call, replace(slot.get(call), dtype=dtype))
        return call

    return Rule(f"dtype of {_names(slots)} is legal", TypeError, "call", breaks)


def typed(legal: Sequence[DType], first: Input, *others: Input) -> list[Rule]:
    """Return the rules that the inputs are tensors, and share one of the legal dtypes."""

    def agrees(slot: Input) -> Rule:
        def recast(call: Call) -> list[Tensor]:
            tensor = slot.get(call)
            return [replace(tensor, dtype=each) for each in legal if each != tensor.dtype]

        return kind_rule(slot, f"has the dtype of {first.name}", recast)

    slots = (first, *others)
    return [*map(is_tensor, slots), legal_dtype(legal, *slots), *map(agrees, others)]


def reshaping(name: str, wrong: Callable[[Shape], Sequence[Shape]], *slots: Input) -> Rule:
    """Return a rule broken by giving all the slots one wrong shape, made from the first's."""

    def breaks(draw: Draw, call: Call) -> Call:
        shape = pick(draw, wrong(slots[0].get(call).shape))
        for slot in slots:
            call = slot.put(call, replace(slot.get(call), shape=shape))
        return call

    return Rule(name, ValueError, "call", breaks)


def has_rank(rank: int, *slots: Input) -> Rule:
    return reshaping(f"rank of {_names(slots)} is {rank}", other_ranks, *slots)


def has_rank_from(least: int, *slots: Input) -> Rule:
    name = f"rank of {_names(slots)} is at least {least}"
    return reshaping(name, lambda shape: [shape[:rank] for rank in reversed(range(least))], *slots)


def same_shape(slot: Input, model: Input) -> Rule:
    return reshaping(f"{slot.name} has the shape of {model.name}", other_shapes, slot)


def size_fits(
    slot: Input,
    claim: str,
    axes: Sequence[int],
    wrong: Callable[[Call, int], Sequence[int]] = lambda call, size: other_sizes(size),
) -> Rule:
    """Return a rule that is broken by giving one of `axes` a wrong size."""

    def resized(call: Call) -> list[Tensor]:
        tensor = slot.get(call)
        return [
            replace(tensor, shape=with_element(tensor.shape, at, size))
            for at in axes
            for size in wrong(call, tensor.shape[at])
        ]

    return value_rule(slot, claim, resized)


def not_empty(*slots: Input, axes: Sequence[int] | None = None) -> Rule:
    """Return a rule broken by emptying the same axis of each slot: any, or one of `axes`."""

    def breaks(draw: Draw, call: Call) -> Call:
        at = pick(draw, axes or range(slots[0].get(call).ndim or 1))
        for slot in slots:
            tensor = slot.get(call)
            call = slot.put(call, replace(tensor, shape=with_element(tensor.shape or (1,), at, 0)))
        return call

    return Rule(f"no dimension of {_names(slots)} is 0", ValueError, "call", breaks)


def broadcasts(left: Input, right: Input) -> list[Rule]:
    """Return the shape rules of two tensors that broadcast together."""

    def with_sizes(draw: Draw, call: Call, sizes: tuple[int, int]) -> Call:
        shapes = [slot.get(call).shape or (1,) for slot in (left, right)]
        at = -1 - pick(draw, range(min(map(len, shapes))))
        for slot, shape, size in zip((left, right), shapes, sizes):
            call = slot.put(call, replace(slot.get(call), shape=with_element(shape, at, size)))
        return call

    def rule(name: str, options: Sequence[tuple[int, int]]) -> Rule:
        return Rule(
            name, ValueError, "call", lambda draw, call: with_sizes(draw, call, pick(draw, options))
        )

    return [
        rule("shapes broadcast", [(2, 3), (3, 2), (2, 4), (4, 2)]),
        rule("no dimension is 0", [(0, 1), (1, 0), (0, 0)]),
    ]


def _names(slots: Sequence[Input]) -> str:
    return ", ".join(slot.name for slot in slots)
