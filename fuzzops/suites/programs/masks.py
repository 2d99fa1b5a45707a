"""Programs of the random operators. Each reduces its random draws to predictable results."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core.blueprint import STEPS, Step, with_slots
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import FLOAT32, FLOAT64, INT32, UINT8, Array, DType
from fuzzops.core.precision import precision_of
from fuzzops.core.source import Listing
from fuzzops.core.trees import Tensor
from fuzzops.oracle.reference import BoundReference, Reference
from fuzzops.strategies.programs import MASKS
from fuzzops.strategies.programs.single import is_a
from fuzzops.suites.programs import spelling
from fuzzops.suites.programs.base import ProgramSpace
from fuzzops.suites.programs.cuts import shorter
from fuzzops.suites.programs.definitions import VIRTUAL_LOSS
from fuzzops.suites.programs.steps_code import COMPILED, invocation

_IMPORTS = [
    "from fuzzops import nn, ops",
    "from fuzzops.reference.chance import bias, dependence",
    "from fuzzops.suites.programs.support import {}",
]
_COUNT = Tensor((), INT32)
_STATISTICS = {
    "bias(masks, keep_prob)": Tensor((11,), INT32),
    "dependence(masks, keep_prob)": Tensor((3,), INT32),
}


def _struct(tensor: Tensor) -> str:
    return f"jax.ShapeDtypeStruct({tensor.shape}, {tensor.dtype.name!r})"


def _zeros(tensors: Sequence[Tensor]) -> list[Array]:
    return [np.zeros(each.shape, each.dtype) for each in tensors]


def _steps(args: Sequence[Any]) -> list[Step]:
    return [Step.of(each) for each in args if is_a(STEPS, each)]


class _RandomSpace(ProgramSpace):
    def __init__(self, name: str) -> None:
        self.name = name
        self.strategy = MASKS[name]

    def simpler_programs(self, case: Case) -> Iterator[Case]:
        return (replace(case, args=(*case.args[:2], *each)) for each in shorter(case.args[2:]))

    def _listing(
        self, case: Case, helpers: str, parts: Sequence[str], *bodies: list[str]
    ) -> Listing:
        tensors = self.name_tensors(case).tensors
        program, inferred = map(spelling.function, ("program", "inferred"), [tensors] * 2, bodies)
        compiled = COMPILED if any(each.compiled for each in _steps(case.args)) else ""
        imports = [each.format(helpers) for each in _IMPORTS]
        code = spelling.module(imports, *parts, compiled, f"@rehearsed_only\n{program}")
        return Listing(code, eager=True, inference=inferred)


class MaskSpace(_RandomSpace):
    """Programs of DropoutGenMask. A case is (shape, keep_prob, *steps)."""

    def name_tensors(self, case: Case) -> Layout:
        return Layout(["probability"], [()])

    def write(self, case: Case) -> Listing:
        size, shape = math.prod(map(int, case.args[0])), spelling.spelled(case.args[0], {})
        built = spelling.call("ops.DropoutGenMask", spelling.keywords(case.attrs, {}))
        start = [f"shape = {shape}", f"generate = {built}"]
        calls = (invocation("draw", ["probability"], x.compiled) for x in _steps(case.args))
        unpacked = f"np.unpackbits(np.asarray(x), count={size}, bitorder='little')"
        differing = "count([not np.array_equal(x, twin(shape, probability)) for x in packed])"
        program = [
            *start,
            f"twin = {built}",
            "draw, packed = lambda probability: generate(shape, probability), []",
            *(f"packed.append({each})" for each in calls),
            f"masks, keep_prob = [{unpacked} == 1 for x in packed], float(probability)",
            spelling.returned(["packed[0]", differing, *_STATISTICS]),
        ]
        others = ", ".join(map(_struct, (_COUNT, *_STATISTICS.values())))
        inferred = [*start, f"return [generate.infer(shape, probability), {others}]"]
        return self._listing(case, "count, rehearsed_only", [], program, inferred)

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        yield from super().simpler_constants(case)
        count = math.prod(map(int, case.args[0]))
        for size in (1, count // 16, count // 2, count):
            yield replace(case, args=((max(size, 1),), *case.args[1:]))


class MaskReference(Reference):
    """Expects no failed statistical test from a DropoutGenMask program, and allows any mask."""

    left_open = ("output 0",)  # The mask itself. The other outputs are tests of its statistics.

    def __init__(self, space: MaskSpace) -> None:
        self._space = space

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return [UINT8, INT32, INT32, INT32]

    def bind(self, case: Case) -> BoundReference:
        with self._space.reading(case):
            size = 16 * math.ceil(math.prod(map(int, case.args[0])) / 128)
        results = [np.ma.masked_all((size,), UINT8), *_zeros([_COUNT, *_STATISTICS.values()])]
        return BoundReference(
            lambda _: results, None, (), precision_of(FLOAT32), exact=True, authoritative=True
        )


class DropoutSpace(_RandomSpace):
    """Programs of nn.Dropout. A case is (x, a record of the seed and the loss's slope, *steps)."""

    def name_tensors(self, case: Case) -> Layout:
        x, steps = case.arrays[0], enumerate(_steps(case.args), 1)
        given = [f"sens{number}" for number, step in steps if step.tensors]
        axes = tuple(f"d{at}" for at in range(x.ndim))
        return Layout(["x", "seed", *given], [axes, (), *[axes] * len(given)])

    def uses(self, case: Case) -> Iterator[tuple[int, Step, bool]]:
        """Yield each step's number, the step, and whether the network is in training mode."""
        training = False
        for number, step in enumerate(_steps(with_slots(case)), 1):
            training = step.mode if step.kind == "set_train" else training
            yield number, step, training

    def _network(self, case: Case) -> list[str]:
        slope = case.args[1].fields.get("slope")
        layer = spelling.call("self.dropout = nn.Dropout", spelling.keywords(case.attrs, {}))
        members = [layer, "self.dropped = nn.Parameter(x, 'dropped')"]
        result = "y" if slope is None else f"VirtualLoss({float(slope)!r})(y)"
        body = ["self.dropped = y = self.dropout(x)", f"return {result}"]
        methods = [
            spelling.function("__init__", ["self", "x"], members),
            spelling.function("construct", ["self", "x"], body),
        ]
        network = spelling.block("class Net(nn.Cell)", ["\n\n".join(methods)])
        return ["" if slope is None else VIRTUAL_LOSS, network]

    def write(self, case: Case) -> Listing:
        lines, results, types, masks = [], [], [], []
        slope = float(case.args[1].fields.get("slope", 1))
        for number, step, training in self.uses(case):
            if step.kind == "set_train":
                lines.append(f"net.set_train({bool(step.mode)})")
                continue
            y, dx, given = f"y{number}", f"dx{number}", [f"sens{number}"] * len(step.tensors)
            if step.kind == "grad":
                function = f"nn.GradOperation({'sens_param=True' * len(given)})(net)"
                lines.append(f"{dx} = {invocation(function, ['x', *given], step.compiled)}")
            else:
                lines.append(invocation("net", ["x"], step.compiled))
            lines.append(f"{y} = np.asarray(net.dropped)")
            results.append(f"undropped({y}, x, keep_prob)" if training else y)
            types.append("net.dropout.infer(x)")
            if training:
                masks.append(f"{y}[shows_mask(x)] != 0")
            if step.kind == "grad":
                source, shown = next(iter(given), slope), ", ".join(["x", *given])
                results.append(f"undropped({dx}, {source}, keep_prob)" if training else dx)
                other = f"(np.asarray({dx}) == 0) != ({y} == 0)"
                results.append(f"count(shows_mask({shown}) & ({other}))")
                types += [f"nn.infer({', '.join([function, 'x', *given])})", _struct(_COUNT)]
        keep_prob = float(case.attrs.get("keep_prob", 0.5))
        program = [
            f"net, keep_prob = Net(x), {spelling.spelled(keep_prob, {})}",
            spelling.block("with nn.seeded(int(seed))", lines),
            f"masks = [{', '.join(masks)}]",
            spelling.returned([*results, *_STATISTICS]),
        ]
        types += map(_struct, _STATISTICS.values())
        inferred = ["net = Net(x).set_train()", f"return [{', '.join(types)}]"]
        helpers = "count, rehearsed_only, shows_mask, undropped"
        return self._listing(case, helpers, self._network(case), program, inferred)


class DropoutReference(Reference):
    """The expected results of an nn.Dropout program, which fills in the dropped elements."""

    def __init__(self, space: DropoutSpace) -> None:
        self._space = space

    def _expected(self, case: Case, arrays: Sequence[Array]) -> Iterator[Array]:
        x, slope = arrays[0], case.args[1].fields.get("slope", 1)
        for _, step, training in self._space.uses(case):
            keep_prob = float(case.attrs.get("keep_prob", 0.5)) if training else 1.0
            if step.kind != "set_train":
                yield np.asarray(x / keep_prob)
            if step.kind == "grad":
                given = arrays[step.tensors[0].position] if step.tensors else np.full_like(x, slope)
                yield from (np.asarray(given / keep_prob), *_zeros([_COUNT]))
        yield from _zeros(list(_STATISTICS.values()))

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        dtype = case.arrays[0].dtype
        return [INT32 if x.dtype == INT32 else dtype for x in self._expected(case, case.arrays)]

    def bind(self, case: Case) -> BoundReference:
        precision = precision_of(FLOAT64 if case.arrays[0].dtype == FLOAT64 else FLOAT32)

        def forward(arrays: Sequence[Array]) -> list[Array]:
            with self._space.reading(case):
                return list(self._expected(case, arrays))

        return BoundReference(forward, None, (), precision, elementwise=True, authoritative=True)
