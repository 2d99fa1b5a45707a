"""The contract's programs 1 to 13: gradients through networks, and state."""

import jax.numpy as jnp
import numpy as np
import pytest

from fuzzops import nn, ops
from tests.nn.layer_chains import Block, Bound, dense, expected, expected_block, stem
from tests.nn.network_tools import (
    Sequence,
    assert_close,
    grad,
    grad_all,
    grad_with,
    modes,
    noise,
    ones,
    run,
    struct,
)

HUGE = (128, 32, 32, 64)
CE = nn.SoftmaxCrossEntropyWithLogits()


@pytest.fixture(autouse=True)
def _seeded():
    with nn.seeded(0):
        yield


class VirtualLossGrad(nn.Primitive):
    inputs = (nn.Tensor("x"), nn.Tensor("out"), nn.Tensor("dout"))


class VirtualLoss(nn.Primitive):
    def infer_outputs(self, x):
        return nn.Spec((), x.dtype)

    def backward(self, x, out, dout):
        return (VirtualLossGrad()(x, out, dout),)


class RealLossGrad(VirtualLossGrad):
    def compute(self, x, out, dout):
        return jnp.broadcast_to(dout, x.shape)


class RealLoss(VirtualLoss):
    def compute(self, x):
        return jnp.sum(x)

    def backward(self, x, out, dout):
        return (RealLossGrad()(x, out, dout),)


def assert_gradient(network, x):
    network.set_train()
    wanted = expected(network, x)[1]
    got = run(grad(network), x)
    assert got.shape == x.shape
    assert_close(got, wanted)


def output_shapes(network, *inputs):
    with nn.record() as log:
        network.infer(*inputs)
    return [(x.outputs[0] if isinstance(x.outputs, tuple) else x.outputs).shape for x in log.sites]


def test_1_softmax_grad():
    virtual = grad(Sequence(ops.Softmax(), VirtualLoss()))
    with nn.record() as log:
        assert virtual.infer(struct(*HUGE)) == struct(*HUGE)
    assert [site.operator for site in log.sites] == [
        ops.Softmax(),
        VirtualLoss(),
        VirtualLossGrad(),
    ]
    for network in virtual, nn.jit(virtual):
        with pytest.raises(NotImplementedError, match="VirtualLoss has no implementation"):
            network(ones(2, 3))
    assert np.abs(run(grad(Sequence(ops.Softmax(), RealLoss())), noise(2, 3, 3, 4))).max() < 1e-6


def test_2_dropout_grad():
    dropout, x = nn.Dropout(), ones(2, 4, 4, 8)
    for mode in True, False:
        virtual = grad(Sequence(dropout, VirtualLoss())).set_train(mode)
        assert virtual.infer(struct(*HUGE)) == struct(*HUGE)
    real = grad(Sequence(dropout, RealLoss()))
    assert (run(real, x) == 1).all()
    real.set_train()
    with nn.seeded(1):
        forward = dropout(x)
    with nn.seeded(1):
        np.testing.assert_array_equal(run(real, x), forward)
    assert set(np.unique(forward)) == {0, 2}


@pytest.mark.parametrize("training", [False, True])
def test_3_batchnorm_sens(training):
    norm = nn.BatchNorm2d(512, eps=1e-5, momentum=0.1).set_train(training)
    stated = struct(64, 512, 7, 7)
    assert grad_with(norm).infer(stated, stated) == (stated,)
    x, sensitivity = noise(2, 2, 512, 2, 2)
    (got,) = run(grad_with(norm), x, sensitivity)
    wanted = sensitivity / np.sqrt(1 + 1e-5)
    if training:
        mean = lambda each: each.mean((0, 2, 3), np.float64, keepdims=True)  # noqa: E731
        spread = np.sqrt(mean((x - mean(x)) ** 2) + 1e-5)
        y = (x - mean(x)) / spread
        wanted = (sensitivity - mean(sensitivity) - y * mean(sensitivity * y)) / spread
    assert_close(got, wanted)


def test_4_conv_bn_dense():
    conv = nn.Conv2d(3, 4, 8, stride=2, pad_mode="pad", padding=3)
    loss = Bound(ops.SmoothL1Loss(), 0 * ones(1, 10))
    network = Sequence(conv, nn.BatchNorm2d(4), *dense(64), loss).set_train()
    x = noise(1, 3, 8, 8)
    assert output_shapes(network, x)[0] == (1, 4, 4, 4)
    assert output_shapes(network, x)[-4:] == [(1, 64), (1, 10), (1, 10), (1, 10)]
    # Under a weight of ones, the sum of a standardised channel is constant and the gradient is 0.
    compiled = nn.jit(grad(network))
    assert compiled.infer(x) == struct(1, 3, 8, 8)
    assert np.abs(compiled(x)).max() < 1e-4
    ops.Assign()(network.steps[3].others[0], noise(64, 10))
    assert_close(compiled(x), expected(network, x)[1])


def test_5_stem_grad():
    network = Sequence(stem(), Bound(CE, 0 * ones(1, 64, 4, 4)))
    network.unused = [nn.BatchNorm2d(64), nn.MaxPool2d(3, 2), Block(64, 256, 1, True), *dense(1024)]
    assert output_shapes(network, struct(1, 3, 8, 8)) == [(1, 64, 4, 4), (1,)]
    assert_gradient(network, noise(1, 3, 8, 8))
    assert not np.asarray(network.unused[0].moving_mean).any()


def test_6_residual_block():
    block, x = Block(64, 256, 1, True), noise(1, 64, 3, 2)
    got = run(block, x)
    assert got.shape == (1, 256, 3, 2)
    assert Block(8, 8).infer(struct(1, 8, 3, 2)) == struct(1, 8, 3, 2)
    assert_close(got, expected_block(block, x))
    assert Block(64, 256, 2, True).infer(struct(1, 64, 56, 55)) == struct(1, 256, 28, 28)


def test_7_stem_and_block():
    def parts(pad_mode, features):
        head = Sequence(stem(), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, pad_mode))
        return head, Block(64, 256, 1, True), Sequence(*dense(features))

    x = noise(1, 3, 8, 8)
    with pytest.raises(ValueError, match=r"MatMul: .* got 256 in shape"):
        Sequence(*parts("valid", 1024)).infer(x)
    assert Sequence(*parts("valid", 256)).infer(x) == struct(1, 10)
    head, block, tail = parts("same", 1024)
    assert head.infer(x) == struct(1, 64, 2, 2)
    wanted = expected(tail, expected_block(block, expected(head, x)[0]))[0]
    assert_close(run(Sequence(head, block, tail), x) - 1, wanted - 1)


@pytest.mark.parametrize("has_bias", [False, True])
def test_8_pointwise_conv_grad(has_bias):
    conv = nn.Conv2d(3, 10, 1, has_bias=has_bias, bias_init="zeros")
    assert len(conv.parameters()) == 1 + has_bias
    assert_gradient(Sequence(conv, nn.Flatten(), Bound(CE, 0 * ones(1, 2560))), noise(1, 3, 16, 16))


@pytest.mark.parametrize("filters", [1, 3])
def test_9_depthwise_grad(filters):
    weight = nn.Parameter(ones(filters, 3, 3, 3), "w")
    conv, x = Bound(ops.DepthwiseConv2dNative(3, (3, 3)), weight), ones(1, 3, 16, 16)
    np.testing.assert_array_equal(run(conv, x), 9 * ones(1, 9, 14, 14), strict=True)
    assert_gradient(Sequence(conv, nn.Flatten(), Bound(CE, 0 * ones(1, 1764))), x)


def test_10_unfold_sens():
    unfold = ops.Unfold([1, 2, 2, 1], [1, 1, 1, 1], [1, 1, 1, 1], "VALID")
    (got,) = run(grad_with(unfold), ones(1, 1, 3, 3), ones(1, 4, 2, 2))
    assert got.tolist() == [[[[1, 2, 1], [2, 4, 2], [1, 2, 1]]]]


@pytest.mark.parametrize(
    ("op", "inputs", "sensitivity", "gradients"),
    [
        (ops.ReduceSum(), [ones(2, 3, 4)], 3 * ones(1), [3 * ones(2, 3, 4)]),
        (ops.ReduceSum(True), [ones(2, 3, 4)], 3 * ones(1, 1, 1), [3 * ones(2, 3, 4)]),
        (ops.Sign(), [noise(3)], ones(3), [[0, 0, 0]]),
        (ops.Round(), [noise(3)], ones(3), [[0, 0, 0]]),
        (ops.Atan2(), [np.float32([0, 1]), ones(2)], ones(2), [[1, 0.5], [0, -0.5]]),
        (ops.BiasAdd(), [ones(1, 3, 3, 3), ones(3)], ones(1, 3, 3, 3), [ones(1, 3, 3, 3), [9] * 3]),
    ],
)
def test_11_single_operator_sensitivities(op, inputs, sensitivity, gradients):
    for got, wanted in zip(run(grad_with(op), *inputs, sensitivity), gradients, strict=True):
        np.testing.assert_array_equal(got, np.float32(wanted), strict=True)


class State(nn.Cell):
    def __init__(self):
        initial = ones(2, 1, 2, 2)
        self.s1, self.s2 = nn.Parameter(initial, "s1"), nn.Parameter(initial, "s2")

    def construct(self, x):
        x = nn.depend(x, ops.Assign()(self.s1, x + self.s1))
        self.s1 = ops.Sub()(self.s1, x)
        self.s2 = ops.Sub()(self.s2, x)
        return x

    def values(self):
        return [np.unique(each).tolist() for each in (self.s1, self.s2)]


@modes
def test_12_state(mode):
    state, x = State(), ones(2, 1, 2, 2)
    network = mode(state)
    assert network.infer(x) == struct(*x.shape)
    for s2 in 0, -1:
        np.testing.assert_array_equal(network(x), x, strict=True)
        assert state.values() == [[1], [s2]]


@modes
def test_13_state_grad(mode):
    state, x = State(), ones(2, 1, 2, 2)
    network = mode(grad_all(Sequence(state, Bound(CE, x)).set_train()))
    assert network.infer(x) == (struct(*x.shape),)
    np.testing.assert_allclose(network(x)[0], -0.75 * x, strict=True)
    assert state.values() == [[1], [0]]
