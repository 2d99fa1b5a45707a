"""Programs whose cases are blueprints of networks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from fuzzops.core.blueprint import Blueprint, Slot
from fuzzops.core.caching import by_signature
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import Array
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Listing
from fuzzops.ops.sharding import mesh_devices
from fuzzops.strategies.programs.family import FamilyStrategy
from fuzzops.strategies.programs.single import SingleStrategy
from fuzzops.suites.programs import cuts
from fuzzops.suites.programs.base import MALFORMED, ProgramSpace, ProgramSubject
from fuzzops.suites.programs.network_reference import SIGNATURES_KEPT, outline_of
from fuzzops.suites.programs.refitting import refitted
from fuzzops.suites.programs.steps_code import StepsCode


class NetworkSpace(ProgramSpace):
    """The blueprints that one strategy draws, and the ways to shrink one."""

    strategy: FamilyStrategy | SingleStrategy

    def __init__(self, strategy: FamilyStrategy | SingleStrategy, whole: bool = False) -> None:
        """With `whole`, the shrinker drops steps but leaves every operator in."""
        self.name, self.strategy, self._whole = strategy.name, strategy, whole
        self.knows_related_sizes = not strategy.invalid()
        self._blueprint = by_signature(strategy.blueprint, SIGNATURES_KEPT)

    def blueprint(self, case: Case) -> Blueprint:
        with self.reading(case):
            return self._blueprint(case)

    def write(self, case: Case) -> Listing:
        return StepsCode(self.blueprint(case)).listing()

    def names_in_errors(self, case: Case) -> Sequence[str]:
        if isinstance(self.strategy, SingleStrategy):
            return super().names_in_errors(case)
        blueprint = self.blueprint(case)
        differentiates = any(each.kind == "grad" for each in blueprint.steps)
        return ["GradOperation"] if differentiates else [x.kind for x in blueprint.operators]

    def name_tensors(self, case: Case) -> Layout:
        """Name the tensors. Those shaped like the first share its axis names and shrink with it."""
        named = list(self.blueprint(case).named_tensors())
        first = named[0][1].shape
        shared = tuple("nchw") if len(first) == 4 else tuple(f"d{at}" for at in range(len(first)))
        named.sort(key=lambda each: each[1].position)
        axes = [shared if x.shape == first else (None,) * x.ndim for _, x in named]
        return Layout([name for name, _ in named], list(axes))

    def case_of(self, blueprint: Blueprint, source: Case) -> Case:
        """Make a case of the blueprint, with the source's values truncated or repeated to fit."""

        def values(slot: Slot) -> Array:
            return np.resize(source.arrays[slot.position], slot.shape).astype(slot.dtype)

        signature = self.strategy.case(blueprint)
        return replace(signature.with_arrays(map(values, signature.arrays)), probe=source.probe)

    def _cases(self, blueprints: Iterable[Blueprint], source: Case) -> Iterator[Case]:
        return (self.case_of(each, source) for each in blueprints)

    def admit(self, case: Case) -> Case | None:
        try:
            with np.errstate(all="ignore"):
                blueprint = refitted(self.strategy.blueprint(case))
                return self.case_of(blueprint, case) if outline_of(blueprint).dtypes else None
        except MALFORMED:
            return None

    def simpler_programs(self, case: Case) -> Iterator[Case]:
        blueprint = self.blueprint(case)
        if self._whole:
            steps = cuts.shorter(blueprint.steps)
            return self._cases((replace(blueprint, steps=each) for each in steps), case)
        return self._cases([*cuts.fewer_steps(blueprint), *cuts.fewer_operators(blueprint)], case)

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return self._cases(cuts.plainer(self.blueprint(case)), case)


class ShardedSubject(ProgramSubject):
    """Runs a program with sharded operators, and refuses one that needs more devices than exist."""

    space: NetworkSpace

    def notices(self) -> Sequence[str]:
        if len(mesh_devices()) > 1:
            return ()
        return [
            f"{self.name} sees one device, so it cuts nothing into slices; "
            "on a CPU, set JAX_NUM_CPU_DEVICES=8"
        ]

    def ship(self, case: Case) -> Callable[..., Any]:
        strategies = (each.shard or () for each in self.space.blueprint(case).nodes)
        needed = max((prod(counts) for each in strategies for counts in each), default=1)
        if needed > (count := len(mesh_devices())):
            raise SetupError(f"this case needs {needed} devices, and JAX sees {count}")
        return super().ship(case)
