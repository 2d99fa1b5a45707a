"""The targets of the suite `programs`."""

from collections.abc import Iterator
from dataclasses import replace

from fuzzops.engine.budget import Budget
from fuzzops.engine.target import Target
from fuzzops.ops.sharding import mesh_devices
from fuzzops.oracle.reference import Reference
from fuzzops.strategies.programs import FAMILIES, SINGLES
from fuzzops.strategies.programs.family import FamilyStrategy
from fuzzops.strategies.programs.sharding import sharded
from fuzzops.strategies.programs.single import SingleStrategy
from fuzzops.suites.ops.budget import BUDGET
from fuzzops.suites.programs.base import ProgramSpace, ProgramSubject
from fuzzops.suites.programs.masks import DropoutReference, DropoutSpace, MaskReference, MaskSpace
from fuzzops.suites.programs.network import NetworkSpace, ShardedSubject
from fuzzops.suites.programs.network_reference import NetworkReference, UniqueReference

_NETWORK_CASES = 12  # A network's faults lie in its structure more than in its values.
# How many signatures a default run tries, if not 1. With 4, its invalid calls cover every rule.
_SIGNATURES = {
    "Assign": 4,
    "ApplyMomentum": 4,
    "ScalarSummary": 4,
    "HistogramSummary": 4,
    "DropoutGenMask": 2,
    "programs.signatures": 2,
    "programs.sensitivities": 2,
}


def _budget(name: str) -> Budget:
    return replace(BUDGET, signatures=_SIGNATURES.get(name, 1))


def _network(
    strategy: FamilyStrategy | SingleStrategy,
    whole: bool = False,
    subject: type[ProgramSubject] = ProgramSubject,
    reference: type[NetworkReference] = NetworkReference,
) -> Target:
    name, space = strategy.name, NetworkSpace(strategy, whole)
    # Validate only if there are invalid calls, or the search would trace many networks that it does
    # not run. Those that it does run check their own inference: see `support.rehearsed`.
    validates = bool(strategy.invalid())
    budget = replace(
        _budget(name), most_output_cases=_NETWORK_CASES, most_checked_cases=_NETWORK_CASES
    )
    return Target(name, space, subject(space, validates), reference(space.blueprint), budget)


def _random(space: ProgramSpace, reference: Reference) -> Target:
    return Target(space.name, space, ProgramSubject(space), reference, _budget(space.name))


def targets() -> Iterator[Target]:
    families = dict(FAMILIES)
    yield _network(families.pop("programs.unique-shape"), whole=True, reference=UniqueReference)
    on_every_device = FamilyStrategy(
        families.pop("programs.sharded").name, sharded(lambda: len(mesh_devices()))
    )
    yield _network(on_every_device, subject=ShardedSubject)
    yield from map(_network, families.values())
    yield from (_network(each, whole=True) for each in SINGLES.values())
    mask = MaskSpace("DropoutGenMask")
    yield _random(mask, MaskReference(mask))
    for dropout in map(DropoutSpace, ("nn.Dropout", "programs.dropout-grad")):
        yield _random(dropout, DropoutReference(dropout))
