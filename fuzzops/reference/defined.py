"""References for the user-defined primitives that generated programs call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzops.core.dtypes import FLOAT32
from fuzzops.reference.builders import define
from fuzzops.reference.composition import Composition, Value
from fuzzops.reference.conversion import convert
from fuzzops.reference.shapes import require

# VirtualLoss's backward rule differs from its derivative, which shows whether the rule is used.
_VIRTUAL_LOSS = define(
    lambda x, slope: x.sum(), lambda dout, x, slope: (np.full_like(x, slope) * dout,)
)
# Probe's result shows which derived attribute the kernel got.
_PROBE = define(
    lambda first, second: first + first.dtype.type(sum(second.shape)),
    lambda dout, first, second: (dout,),
)
_CONVERTED = define(
    lambda *members: members,
    # A lone output's cotangent comes bare.
    lambda douts, *members: douts if len(members) > 1 else (douts,),
    convert=convert,
    exact=True,
)


def _receiver(
    composition: Composition, *inputs: Any, groups: str, writable: Sequence[int]
) -> list[Value]:
    """Return the inputs as converted. One that stays a Python number gives [type index, value]."""
    received = list(inputs)
    for group in set(groups):
        positions = [at for at, each in enumerate(groups) if each == group]
        if any(isinstance(inputs[at], Value) for at in positions):
            for at, value in zip(
                positions, composition.apply(_CONVERTED, *map(inputs.__getitem__, positions))
            ):
                received[at] = value
    require(all(received[at].dtype == inputs[at].dtype for at in writable), "it cannot be cast")
    return [
        each
        if isinstance(each, Value)
        else composition.given(
            np.array([(bool, int, float).index(type(each)), each], FLOAT32), FLOAT32
        )
        for each in received
    ]


DEFINED: dict[str, Any] = {
    "VirtualLoss": lambda composition, x, slope: composition.apply(_VIRTUAL_LOSS, x, slope=slope),
    "Probe": lambda composition, first, second: composition.apply(_PROBE, first, second),
    "Receiver": _receiver,
}
