"""Targets whose cases are blueprints."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import Any

import jax
import numpy as np

from fuzzops.core.blueprint import Blueprint, Slot
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, DType
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Listing
from fuzzops.engine.target import Model, calling_reference
from fuzzops.oracle.flow import Flow
from fuzzops.oracle.precision import Precision, precision_of
from fuzzops.reference.network import evaluate, ones
from fuzzops.reference.tape import Tape
from fuzzops.strategies.programs.family import FamilySpace
from fuzzops.strategies.programs.sharding import sharded
from fuzzops.strategies.programs.single import SingleSpace
from fuzzops.suites.programs import cuts
from fuzzops.suites.programs.base import MALFORMED, ProgramTarget
from fuzzops.suites.programs.refitting import mended
from fuzzops.suites.programs.steps_code import StepsCode

_NUDGES = 61  # A prime, so that they do not fall in step with an axis.
_ONES = Model(lambda _: [np.ones(_NUDGES)], None, (), precision_of(FLOAT64), exact=True)


@dataclass(frozen=True)
class _Outline:
    """What a signature settles about its results."""

    dtypes: list[DType]
    exact: bool
    precision: Precision


def _outline(blueprint: Blueprint) -> _Outline:
    with np.errstate(all="ignore"):
        results = evaluate(blueprint, ones, tape := Tape())
    is_wide = tape.wide and next(blueprint.named_tensors())[1].dtype == FLOAT64
    precision = precision_of(FLOAT64 if is_wide else FLOAT32)
    return _Outline([each.dtype for each in results], tape.exact, precision)


class _BySignature:
    """A case as a key that leaves out its values."""

    def __init__(self, case: Case) -> None:
        self.case = case

    def __hash__(self) -> int:
        return hash(self.case.signature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BySignature) and self.case.signature == other.case.signature


class NetworkTarget(ProgramTarget):
    space: FamilySpace | SingleSpace
    few_cases = True

    def __init__(self, space: FamilySpace | SingleSpace) -> None:
        self.name = space.name
        self.space = space
        # Otherwise the search would trace many networks that it does not run. A rehearsal checks
        # the inference of those that it does run.
        self.validates = bool(space.invalid())
        self._blueprints = lru_cache(32)(lambda key: space.blueprint(key.case))
        self._outlines = lru_cache(32)(lambda key: _outline(self._blueprints(key)))

    def blueprint(self, case: Case) -> Blueprint:
        with self.reading(case):
            return self._blueprints(_BySignature(case))

    def write(self, case: Case) -> Listing:
        return StepsCode(self.blueprint(case)).listing()

    def names_in_errors(self, case: Case) -> Sequence[str]:
        if isinstance(self.space, SingleSpace):
            return super().names_in_errors(case)
        blueprint = self.blueprint(case)
        differentiates = any(each.kind == "grad" for each in blueprint.steps)
        return ["GradOperation"] if differentiates else [x.kind for x in blueprint.operators]

    def name_tensors(self, case: Case) -> Layout:
        """Tensors that are shaped like the first share its dimensions, and so shrink with it."""
        named = list(self.blueprint(case).named_tensors())
        first = named[0][1].shape
        shared = tuple("nchw") if len(first) == 4 else tuple(f"d{at}" for at in range(len(first)))
        named.sort(key=lambda each: each[1].position)
        axes = [shared if x.shape == first else (None,) * x.ndim for _, x in named]
        return Layout([name for name, _ in named], list(axes))

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        with calling_reference(case):
            return self._outlines(_BySignature(case)).dtypes

    def model(self, case: Case) -> Model:
        """The program is one stage: bounds that pass through many would grow past all use.

        The stage gets a vector of ones besides the case's tensors. The checks move it as they
        move any input, and the tape moves each rounded value along.
        """
        blueprint = self.blueprint(case)
        with calling_reference(case):
            outline = self._outlines(_BySignature(case))
        precision = outline.precision

        def forward(arrays: Sequence[Array]) -> list[Array]:
            nudges = (arrays[-1] - 1) / precision.reach
            # Larger moves serve other ends than to stand for rounding.
            rounds = 0 < np.abs(nudges).max() < 2
            tape = Tape(arrays[-1].dtype, nudges if rounds else None)
            with calling_reference(case):
                results = evaluate(blueprint, lambda slot: arrays[slot.position], tape)
            return [each.observed() for each in results]

        flow = Flow(case.arrays)
        operands = [*flow.inputs, *flow.add(_ONES, [], [precision.dtype])]
        stage = Model(forward, None, (), precision, exact=outline.exact, authoritative=True)
        return flow.model(flow.add(stage, operands, outline.dtypes), differentiable=())

    def case_of(self, blueprint: Blueprint, source: Case) -> Case:
        """With the source's values in the blueprint's slots, cut or repeated to fit."""

        def values(slot: Slot) -> Array:
            return np.resize(source.arrays[slot.position], slot.shape).astype(slot.dtype)

        signature = self.space.case(blueprint)
        return replace(signature.with_arrays(map(values, signature.arrays)), probe=source.probe)

    def _cases(self, blueprints: Iterable[Blueprint], source: Case) -> Iterator[Case]:
        return (self.case_of(each, source) for each in blueprints)

    def admit(self, case: Case) -> Case | None:
        try:
            with np.errstate(all="ignore"):
                blueprint = mended(self.space.blueprint(case))
                return self.case_of(blueprint, case) if _outline(blueprint).dtypes else None
        except MALFORMED:
            return None

    def _is_whole(self) -> bool:
        """Whether the shrinker must leave all operators in."""
        return isinstance(self.space, SingleSpace)

    def simpler_programs(self, case: Case) -> Iterator[Case]:
        blueprint = self.blueprint(case)
        if self._is_whole():
            steps = cuts.shorter(blueprint.steps)
            return self._cases((replace(blueprint, steps=each) for each in steps), case)
        return self._cases([*cuts.fewer_steps(blueprint), *cuts.fewer_operators(blueprint)], case)

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return self._cases(cuts.plainer(self.blueprint(case)), case)


class UniqueTarget(NetworkTarget):
    """Each call gives the distinct values, their indices, and the shape of the first."""

    def _is_whole(self) -> bool:
        return True

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return [shape if at % 3 else (-1,) for at, shape in enumerate(shapes)]


class ShardedTarget(NetworkTarget):
    def __init__(self, space: FamilySpace | SingleSpace) -> None:
        super().__init__(FamilySpace(space.name, sharded(jax.device_count)))

    def notices(self) -> Sequence[str]:
        if jax.device_count() > 1:
            return ()
        return [
            f"{self.name} sees one device, so it cuts nothing into slices; "
            "on a CPU, set JAX_NUM_CPU_DEVICES=8"
        ]

    def ship(self, case: Case) -> Callable[..., Any]:
        strategies = (each.shard or () for each in self.blueprint(case).nodes)
        needed = max((prod(counts) for each in strategies for counts in each), default=1)
        if needed > jax.device_count():
            raise SetupError(f"this case needs {needed} devices, and JAX sees {jax.device_count()}")
        return super().ship(case)
