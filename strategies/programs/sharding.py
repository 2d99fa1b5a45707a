"""Programs of Atan2(MatMul(x, y), b), in which each operator has its own sharding strategy."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from math import prod

from fuzzops.core.blueprint import Blueprint, Node, Step
from fuzzops.core.dtypes import DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag
from fuzzops.strategies.programs.family import Breach, Family
from fuzzops.strategies.programs.sketch import Sketch
from fuzzops.strategies.sizes import Draw, one_in, pick

Counts = tuple[int, ...]
Strategy = tuple[Counts, ...]

_SLICES = (1, 2, 3, 4, 8)


def _cuts(draw: Draw, shape: Counts, fits: Callable[[Counts], bool]) -> Counts:
    options = product(*([count for count in _SLICES if size % count == 0] for size in shape))
    return pick(draw, list(filter(fits, options)))


def _sharded(draw: Draw, dtype: DType, devices: int) -> Blueprint:
    rows, inner, columns = (pick(draw, (4, 8, 2, 6, 12, 16)) for _ in range(3))
    m, k, n = _cuts(draw, (rows, inner, columns), lambda x: max(x[0], x[2]) * x[1] <= devices)
    net, flips = Sketch(), (flag(draw), flag(draw))
    left, right = (-1 if flip else 1 for flip in flips)
    inputs = (
        net.input("x", Tensor((rows, inner)[::left], dtype)),
        net.input("y", Tensor((inner, columns)[::right], dtype)),
    )
    attrs = {name: True for name, flip in zip(("transpose_a", "transpose_b"), flips) if flip}
    shard = ((m, k)[::left], (k, n)[::right])
    z = net.put(Node("MatMul", inputs=inputs, attrs=attrs, shard=shard))
    cuts = _cuts(draw, (rows, columns), lambda counts: prod(counts) <= devices)
    shape = pick(draw, [(rows, columns)] * 3 + [(columns,), (rows, 1)])
    aligned = tuple(count if size > 1 else 1 for count, size in zip(cuts[-len(shape) :], shape))
    strategy = None if one_in(draw, 6) else (cuts, aligned)
    angle = Node("Atan2", inputs=(z, net.input("b", Tensor(shape, dtype))), shard=strategy)
    return net.finish(draw, net.put(angle))


def _breach(rule: str, kind: str, *strategies: Strategy) -> Breach:
    def program(draw: Draw, dtype: DType) -> Blueprint:
        x = Node("input", "x", value=Tensor((4, 4), dtype))
        node = Node(kind, "z", ("x", "y"), shard=pick(draw, strategies))
        return Blueprint((x, replace(x, name="y"), node), ("z",), (Step("call", flag(draw)),))

    return Breach(rule, ValueError, program)


def sharded(devices: Callable[[], int]) -> Family:
    """Return the family of sharded programs. No input has more slices than there are devices."""
    breaches = [
        _breach("a strategy has one entry per input", "MatMul", ((1, 1),), ((1, 1),) * 3),
        _breach("an entry has one count per axis", "Atan2", ((1,), (1, 1)), ((1, 1), (1, 1, 1))),
        _breach("a count divides its dimension", "MatMul", ((3, 1), (1, 1)), ((1, 1), (1, 8))),
        _breach("contracted axes have one count", "MatMul", ((1, 2), (1, 1)), ((1, 1), (2, 1))),
        _breach("aligned axes have one count", "Atan2", ((2, 1), (1, 1)), ((1, 1), (1, 2))),
    ]
    return Family(lambda draw, dtype: _sharded(draw, dtype, devices()), breaches=breaches)
