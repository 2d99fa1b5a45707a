"""What the tests of networks share."""

import jax
import numpy as np
import pytest

from fuzzops import nn, ops

grad = nn.GradOperation()
grad_all = nn.GradOperation(get_all=True)
grad_with = nn.GradOperation(get_all=True, sens_param=True)


def eager(network):
    return network


modes = pytest.mark.parametrize("mode", [eager, nn.jit])


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def struct(*shape, dtype=np.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def types(tree):
    return jax.tree.map(lambda each: (each.shape, each.dtype.name), tree)


def run(network, *inputs):
    """The compiled result, whose shapes and dtypes must be the inferred ones."""
    inferred = nn.infer(network, *inputs)
    result = nn.jit(network)(*inputs)
    assert types(result) == types(inferred)
    return jax.device_get(result)


def assert_close(got, expected):
    scale = np.abs(expected).max()
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4 * scale)


class Sequence(nn.Cell):
    def __init__(self, *steps):
        self.steps = list(steps)

    def construct(self, x):
        for step in self.steps:
            x = step(x)
        return x


class Counter(nn.Cell):
    """Adds 1 to its count, and multiplies by the new count."""

    def __init__(self):
        self.count = nn.Parameter(np.float32(0), "count")

    def construct(self, x):
        self.count = self.count + 1
        ops.ScalarSummary()("count", self.count)
        return x * self.count


class Probe(nn.Primitive):
    def derive(self, first, second):
        return {"second_shape": second.shape}

    def compute(self, first, second, second_shape):
        return first
