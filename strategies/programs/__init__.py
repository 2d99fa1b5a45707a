"""Strategies of networks, layers, and stateful or random operators, with the steps using them."""

from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import EVERYTHING, MODERATE
from fuzzops.strategies.programs import conversion, effects, gradients, layers, masks, sites, state
from fuzzops.strategies.programs.family import FamilyStrategy
from fuzzops.strategies.programs.sharding import sharded
from fuzzops.strategies.programs.single import SingleStrategy

_COMPUTING = ("ApplyMomentum", "nn.Conv2d", "nn.BatchNorm2d", "nn.SoftmaxCrossEntropyWithLogits")
_FAMILIES = {
    **gradients.FAMILIES,
    **state.FAMILIES,
    **conversion.FAMILIES,
    **sites.FAMILIES,
    # Strategies cannot import JAX, so these cases assume one device. The target counts the devices.
    "sharded": sharded(lambda: 1),
}

SINGLES = {
    name: SingleStrategy(name, operator, MODERATE if name in _COMPUTING else EVERYTHING)
    for name, operator in (effects.OPERATORS | layers.OPERATORS).items()
}
FAMILIES = {
    f"programs.{name}": FamilyStrategy(f"programs.{name}", each) for name, each in _FAMILIES.items()
}
MASKS = {
    "DropoutGenMask": masks.MaskStrategy("DropoutGenMask", masks.MASK),
    "nn.Dropout": masks.DropoutStrategy("nn.Dropout", with_loss=False),
    "programs.dropout-grad": masks.DropoutStrategy("programs.dropout-grad", with_loss=True),
}
STRATEGIES: dict[str, CaseStrategy] = {**SINGLES, **FAMILIES, **MASKS}
