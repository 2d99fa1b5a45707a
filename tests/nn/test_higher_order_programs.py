"""The contract's programs 14 to 30, but for the sharded one: conversion, shapes and call sites."""

from functools import partial

import jax
import numpy as np
import pytest

from fuzzops import nn, ops
from fuzzops.reference import REFERENCES
from tests.nn.network_tools import Probe, assert_close, modes, noise, ones, run, struct, types

A, H = ones(2, 2, dtype=np.int32), ones(1, 5, dtype=np.float16)
X, Y, Z = (noise(1, 16, 1, width) for width in (1918, 3840, 1234))


def receiver(*declared):
    """A primitive that notes what its kernel receives."""
    received = []

    class Receiver(nn.Primitive):
        inputs = declared

        def compute(self, *values):
            received.extend(types(x) if hasattr(x, "dtype") else x for x in values)
            return values[0]

    return Receiver(), received


def test_14_signature_groups():
    op, received = receiver(*(nn.Tensor(f"x{at}", group=x) for at, x in enumerate("aabbcccde")))
    run(op, A, A, 3, 5.1, 3, 5.1, H, A, 3)
    scalar = ((), "float16")
    assert received == [types(A), types(A), 3, 5.1, scalar, scalar, types(H), types(A), 3]


def test_15_signature_writable():
    op, received = receiver(*(nn.Tensor(x, group="a", writable=x == "x") for x in "xyz"))
    with pytest.raises(TypeError, match="Receiver: x must be a Parameter"):
        op(A, H, 3)
    with pytest.raises(TypeError, match=r"Receiver: the dtype of x, .* must be float16, got int32"):
        op(nn.Parameter(A, "a"), H, 3)
    run(op, nn.Parameter(H, "h"), A, 3)
    assert received == [types(H), ((2, 2), "float16"), ((), "float16")]


def test_16_scalar_arithmetic():
    got = run(lambda a: ops.Add()(a, 3) + ops.Mul()(a, 3) + ops.Maximum()(a, 3), A)
    np.testing.assert_array_equal(got, 10 * A, strict=True)


def test_17_scalar_logic():
    def program(a):
        either = ops.LogicalOr()
        left = ops.LogicalAnd()(ops.LessEqual()(a, 3), True)
        return either(left, either(ops.Greater()(a, 3), True))

    np.testing.assert_array_equal(run(program, A), ones(2, 2, dtype=bool), strict=True)


def test_18_comparison():
    class Compare(nn.Cell):
        def construct(self, x, y):
            return x <= y

    x = ones(6, 9, 10, dtype=np.int32)
    np.testing.assert_array_equal(run(Compare(), x, x), x.astype(bool), strict=True)


@modes
def test_19_unique_shape(mode):
    def program(x):
        y, indices = ops.Unique()(x)
        return ops.TensorShape()(y), y, indices

    network, x = mode(program), np.int32([1, 2, 3, 2])
    inferred = [((1,), "int64"), ((-1,), "int32"), ((4,), "int32")]
    assert list(types(nn.infer(network, x))) == inferred
    assert [each.tolist() for each in network(x)] == [[3], [1, 2, 3], [0, 1, 2, 1]]
    count, y, _ = network(np.int32([7, 7, 7, 7]))
    assert (count.tolist(), count.dtype, y.tolist()) == ([1], np.int64, [7])


class Apply(nn.Cell):
    def construct(self, op, *inputs):
        return op(*inputs)


class Wrapper(nn.Cell):
    def __init__(self, function):
        self.function = function

    def construct(self, *inputs):
        return self.function(*inputs)


def derived(network, name, *inputs):
    """The results, and each site's record, which inference and cached calls must agree on."""
    compiled, records = nn.jit(network), []
    for call in compiled.infer, compiled, compiled, network:
        with nn.record() as log:
            records.append((call(*inputs), [x.derived[name] for x in log.sites if x.derived]))
    assert all((types(x), y) == (types(records[0][0]), records[0][1]) for x, y in records)
    assert not any(hasattr(site.operator, name) for site in log.sites)
    return records[2]


def conv():
    with nn.seeded(0):
        return nn.Conv2d(16, 64, (1, 41), (1, 4), "same", 0, 1, has_bias=True)


@pytest.mark.parametrize("shared", [False, True], ids=["21-twin-convs", "22-layer-as-argument"])
def test_convolution_sites(shared):
    first, second, apply = conv(), conv(), Apply()

    def program(x, y):
        return (apply(first, x), apply(first, y)) if shared else (first(x), second(y))

    results, pads = derived(program, "pad_list", X, Y)
    assert pads == [(0, 0, 19, 20), (0, 0, 18, 19)]
    assert [each.shape for each in results] == [(1, 64, 1, 480), (1, 64, 1, 960)]
    attrs = {"out_channel": 64, "kernel_size": (1, 41), "stride": (1, 4), "pad_mode": "same"}
    for got, x in zip(results, (X, Y)):
        assert_close(got, REFERENCES["Conv2D"].forward(x, np.asarray(first.weight), **attrs))


PROBE, APPLY = Probe(), Apply()
NET = Wrapper(PROBE)


def shared_partial(x, y, z):
    p = partial(PROBE, x)
    return p(y), p(z)


def partial_in_subnetwork(x, y, z):
    first, second = Wrapper(shared_partial)(x, y, z)
    return first, second


def partial_as_argument(x, y, z):
    p = partial(PROBE, x)
    return APPLY(p, z), APPLY(p, y)


PROGRAMS = {
    "23-network-as-argument": (lambda x, y, z: (APPLY(NET, x, y), APPLY(NET, y, x)), "XY", "YX"),
    "24-same-second-input": (lambda x, y, z: (APPLY(NET, x, x), APPLY(NET, y, x)), "XY", "XX"),
    "25-primitive-as-argument": (
        lambda x, y, z: (APPLY(PROBE, x, z), APPLY(PROBE, x, y)),
        "XX",
        "ZY",
    ),
    "26-shared-partial": (shared_partial, "XX", "YZ"),
    "27-partial-in-subnetwork": (partial_in_subnetwork, "XX", "YZ"),
    "28-separate-partials": (
        lambda x, y, z: (partial(PROBE, x)(y), partial(PROBE, x)(z)),
        "XX",
        "YZ",
    ),
    "29-nested-partials": (
        lambda x, y, z: (partial(partial(PROBE), x)(y), partial(partial(PROBE), x)(z)),
        "XX",
        "YZ",
    ),
    "30-partial-as-argument": (partial_as_argument, "XX", "ZY"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_probe_sites(name):
    program, outputs, seconds = PROGRAMS[name]
    tensors = {"X": X, "Y": Y, "Z": Z}
    results, records = derived(Wrapper(program), "second_shape", X, Y, Z)
    assert records == [tensors[each].shape for each in seconds]
    for got, each in zip(results, outputs, strict=True):
        np.testing.assert_array_equal(got, tensors[each], strict=True)


def test_a_compiled_network_does_not_mix_the_sites_of_its_arguments():
    apply = nn.jit(Apply())
    with nn.record() as log:
        for op, *inputs in (PROBE, X, Z), (NET, X, Y), (partial(PROBE, Y), Z), (PROBE, X, Z):
            apply(op, *inputs)
    assert [x.derived["second_shape"] for x in log.sites] == [Z.shape, Y.shape, Z.shape, Z.shape]
    assert apply.infer(PROBE, struct(5), jax.numpy.ones(2)) == struct(5)
