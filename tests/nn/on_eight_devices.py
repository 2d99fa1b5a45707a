"""Sharded programs, as a script, since the number of devices is fixed when JAX starts."""

import jax
import numpy as np

from fuzzops import nn, ops
from tests.nn.network_tools import assert_close, eager, grad_all, grad_with, noise, ones, run


def slices(array):
    return tuple(size // part for size, part in zip(array.shape, array.addressable_data(0).shape))


class Angle(nn.Cell):
    """The contract's program 20."""

    def __init__(self):
        self.product, self.angle = ops.MatMul(), ops.Atan2()

    def construct(self, x, y, b):
        return self.angle(self.product(x, y), b)


def check_program_20():
    # Whole numbers, so that no order of summation rounds the product.
    x, y, b = np.round(3 * noise(64, 32)), np.round(3 * noise(32, 64)), noise(64, 64)
    network = Angle()
    compiled = nn.jit(network)
    assert slices(compiled(x, y, b)) == (1, 1)
    product = np.float64(x) @ y
    slope = b / (product**2 + b**2)
    gradients = slope @ y.T, x.T @ slope, -product / (product**2 + b**2)
    assert_close(run(network.angle, x @ y, b), np.arctan2(product, b))

    network.product.shard(((2, 2), (2, 2)))
    network.angle.shard(((4, 2), (4, 2)))
    assert network.infer(x, y, b).shape == (64, 64)
    for call in network, compiled:
        assert slices(call(x, y, b)) == (4, 2)
        assert_close(call(x, y, b), np.arctan2(product, b))
    for got, wanted in zip(grad_all(compiled)(x, y, b), gradients, strict=True):
        assert_close(got, wanted)


def check_state_and_placement():
    for mode in eager, nn.jit:
        p = nn.Parameter(ones(4, 6, dtype=np.float64))
        add, assign = ops.Add().shard(((2, 3), ())), ops.Assign().shard(((4, 2), (4, 2)))
        step = mode(lambda p, add=add, assign=assign: assign(p, add(p, 2.0**-40)))
        step(p), step(p)
        assert set(np.asarray(p).flat) == {1 + 2.0**-39}
        unique = mode(ops.Unique().shard(((4,),)))
        assert unique(np.int32([5, 1, 5, 2]))[0].tolist() == [5, 1, 2]
        relu = ops.ReLU().shard(((8,),))
        assert mode(grad_all(relu))(ones(8))[0].tolist() == [1] * 8
        committed = jax.device_put(ones(8), jax.devices()[3])
        assert slices(mode(relu)(committed)) == (8,)
        assert mode(grad_all(relu))(committed)[0].tolist() == [1] * 8
        assert mode(grad_with(relu))(committed, 2 * committed)[0].tolist() == [2] * 8


assert len(jax.devices()) == 8
check_program_20()
check_state_and_placement()
