"""Networks, layers and the operators with state or chance as targets. See docs/programs.md."""

from collections.abc import Iterator

from fuzzops.report.listings import register
from fuzzops.strategies.programs import FAMILIES, SINGLES
from fuzzops.targets.base import Target
from fuzzops.targets.programs.masks import DropoutTarget, MaskTarget
from fuzzops.targets.programs.network import NetworkTarget, ShardedTarget, UniqueTarget

_ROUND = 4  # signatures, in which a run breaks every rule


def _targets() -> Iterator[Target]:
    yield from (NetworkTarget(space, _ROUND) for space in SINGLES.values())
    for name, space in FAMILIES.items():
        kind = UniqueTarget if name == "programs.unique-shape" else NetworkTarget
        yield (
            ShardedTarget(name)
            if name == "programs.sharded"
            else kind(space, space.family.signatures)
        )
    yield MaskTarget("DropoutGenMask")
    yield DropoutTarget("nn.Dropout")
    yield DropoutTarget("programs.dropout-grad", signatures=1)


TARGETS = {each.name: each for each in _targets()}
for _each in TARGETS.values():
    register(_each.name, _each.listing)
