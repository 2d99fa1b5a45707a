"""Networks, layers and the operators with state or chance as targets. See docs/programs.md."""

from collections.abc import Iterator

from fuzzops.report.listings import register
from fuzzops.strategies.programs import FAMILIES, MASKS, SINGLES
from fuzzops.suites.programs.base import ProgramTarget
from fuzzops.suites.programs.masks import DropoutTarget, MaskTarget
from fuzzops.suites.programs.network import NetworkTarget, ShardedTarget, UniqueTarget

_SPECIAL = {"programs.unique-shape": UniqueTarget, "programs.sharded": ShardedTarget}


def _targets() -> Iterator[ProgramTarget]:
    for name, space in (SINGLES | FAMILIES).items():
        yield _SPECIAL.get(name, NetworkTarget)(space)
    for name in MASKS:
        yield MaskTarget(name) if name == "DropoutGenMask" else DropoutTarget(name)


TARGETS = {each.name: each for each in _targets()}
for _each in TARGETS.values():
    register(_each.name, _each.listing)
