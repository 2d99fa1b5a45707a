"""Sharding strategies, which give the number of slices on each input axis, and their meshes."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from fuzzops.ops import kinds
from fuzzops.ops.validation import Shape, WrongType, WrongValue, describe, exact_quotient

Strategy = tuple[Shape, ...]

_COUNTS = kinds.sizes(kinds.ints(tuple), minimum=1)


def parse(strategy: object) -> Strategy:
    if not isinstance(strategy, tuple):
        raise WrongType("the strategy", "a tuple of tuples of ints", describe(strategy))
    parsed = tuple(_COUNTS.parse(f"strategy[{at}]", each) for at, each in enumerate(strategy))
    for at, counts in enumerate(parsed):
        _COUNTS.check_value(f"strategy[{at}]", counts)
    return parsed


def check(strategy: Strategy, arguments: Mapping[str, Any]) -> None:
    """Check that a strategy has an entry for each input, whose counts divide that input's axes.

    An input that is not a tensor has rank 0. A sequence's entry applies to each of its tensors.
    """
    if len(strategy) != len(arguments):
        raise WrongValue("the strategy", f"of length {len(arguments)}, as the inputs are", strategy)
    for counts, (name, argument) in zip(strategy, arguments.items()):
        for leaf in jax.tree.leaves(argument) or [None]:
            shape = getattr(leaf, "shape", ())
            if len(counts) != len(shape):
                raise WrongValue(f"the strategy of {name}", f"of length {len(shape)}", counts)
            for axis, (size, count) in enumerate(zip(shape, counts)):
                exact_quotient(f"axis {axis} of {name}, for the strategy,", size, count)


def distribute(strategy: Strategy, operands: list[Any]) -> list[Any]:
    def place(counts: Shape, operand: Any) -> Any:
        layout = _layout(counts)
        # A constraint cannot move an array off the device that it is committed to.
        return jax.tree.map(
            lambda x: (
                lax.with_sharding_constraint(x, layout)
                if isinstance(x, jax.core.Tracer) and x.to_concrete_value() is None
                else jax.device_put(x, layout)
            ),
            operand,
        )

    return [*map(place, strategy, operands), *operands[len(strategy) :]]


def mesh_devices() -> list[Any]:
    """List the devices over which a program is sharded: all of the default device's platform."""
    default = jax.default_device.value
    return list(jax.devices(default.platform if isinstance(default, jax.Device) else default))


def on_mesh(tensor: Any) -> Any:
    """Move a tensor onto the mesh if it is committed elsewhere, which a sharded program rejects."""
    is_elsewhere = (
        isinstance(tensor, jax.Array) and tensor.committed and tensor.devices() != {*mesh_devices()}
    )
    return jax.device_put(tensor, _layout(())) if is_elsewhere else tensor


def _layout(counts: Shape) -> NamedSharding:
    """Return the sharding that cuts each axis into its count of slices.

    One program has one set of devices, so all strategies share a mesh of prime-sized axes.
    """
    devices = mesh_devices()
    if math.prod(counts) > len(devices):
        raise WrongValue(
            f"the number of devices, for the slices {counts},",
            f"at least {math.prod(counts)}",
            f"{len(devices)} (on a CPU, set JAX_NUM_CPU_DEVICES before JAX starts)",
        )
    free = {f"axis{at}": size for at, size in enumerate(_prime_factors(len(devices)))}
    grid = np.array(devices).reshape(tuple(free.values()))
    mesh = Mesh(grid, tuple(free), axis_types=(AxisType.Auto,) * len(free))
    partition = []
    for count in counts:
        taken = []
        for name, size in list(free.items()):
            if count % size == 0:
                count //= free.pop(name)
                taken.append(name)
        partition.append(tuple(taken) or None)
    return NamedSharding(mesh, PartitionSpec(*partition))


def _prime_factors(number: int) -> list[int]:
    factor = next((each for each in range(2, number) if number % each == 0), None)
    return [number] if factor is None else [factor, *_prime_factors(number // factor)]
