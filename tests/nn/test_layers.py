"""Layers, and the errors of everything in `nn`."""

import numpy as np
import pytest

from fuzzops import nn, ops
from tests.nn.network_tools import Counter, assert_close, grad, grad_with, modes, noise, ones

X, IMAGE = ones(2), ones(1, 2, 3, 3)
P = nn.Parameter(X, "p")
split = grad_with(ops.Unstack())


@modes
@pytest.mark.parametrize(("shape", "correction"), [((2, 2, 3, 1), 6 / 5), ((1, 2, 1, 1), 1)])
def test_batch_norm_moves_its_statistics_in_training_only(mode, shape, correction):
    norm, x = nn.BatchNorm2d(2, momentum=0.75, moving_mean_init="ones"), noise(*shape)
    network = mode(norm)
    assert_close(network(x), (x - 1) / np.sqrt(1 + 1e-5))
    network.set_train()(x)
    assert_close(norm.moving_mean, 0.75 + 0.25 * x.mean((0, 2, 3)))
    assert_close(norm.moving_variance, 0.75 + 0.25 * correction * x.var((0, 2, 3)))


@pytest.mark.parametrize(("affine", "gradient"), [(True, 9), (False, 0)])
def test_only_an_affine_batch_norm_has_gradients(affine, gradient):
    norm = nn.BatchNorm2d(2, affine=affine)
    assert grad(lambda beta: norm(IMAGE))(norm.beta).tolist() == [gradient] * 2


def test_normal_initial_values_follow_the_seed():
    def weights(seed):
        with nn.seeded(seed):
            return np.stack([nn.Conv2d(20, 20, 5).weight for _ in range(2)])

    first = weights(1)
    assert (first == weights(1)).all()
    assert (first != weights(2)).any()
    assert (first[0] != first[1]).any()
    assert (first.dtype, first.std()) == (np.float32, pytest.approx(0.01, rel=0.05))


def test_dropout_keeps_its_share():
    with nn.seeded(0):
        y = np.asarray(nn.Dropout(0.25).set_train()(ones(10_000, dtype=np.float16)))
    assert (y.dtype, set(y.tolist())) == (np.float16, {0, 4})
    assert y.mean(dtype=float) == pytest.approx(1, abs=0.1)


def test_a_refused_call_writes_nothing():
    norm, counter = nn.BatchNorm2d(2).set_train(), Counter()
    with pytest.raises(ValueError, match="BatchNorm2d: the rank of x must be 4"):
        norm(ones(3, 2))
    with pytest.raises(ValueError, match=r"GradOperation: the shape of the sensitivity"):
        grad_with(counter)(X, ones(3))
    assert (norm.moving_mean.tolist(), counter.count.item()) == ([0, 0], 0)


MISUSES = {
    TypeError: [
        (lambda: nn.Conv2d(2), "Conv2d: out_channels must be given"),
        (lambda: nn.Conv2d(0, 2, 1, has_bias=1), "Conv2d: has_bias must be a bool"),
        (lambda: nn.Conv2d(2, 2, 1, weight_init=0.0), "Conv2d: weight_init must be a string or"),
        (lambda: nn.Conv2d(2, 2, 1)(np.float16(IMAGE)), "Conv2d: .*dtype"),
        (lambda: nn.Conv2d(2, 2, 1)(), "Conv2d: .*missing 1"),
        (lambda: nn.BatchNorm2d(2, momentum=1), "BatchNorm2d: momentum must be a float"),
        (lambda: nn.BatchNorm2d(2)(np.int32([1])), "BatchNorm2d: .*dtype"),
        (lambda: nn.Dropout(1), "Dropout: keep_prob must be a float"),
        (lambda: nn.Dropout()(np.int32([1])), "Dropout: the dtype of x"),
        (lambda: nn.Dropout()(1.0), "Dropout: x must be a tensor"),
        (lambda: nn.ReLU()(np.array(["a"])), "ReLU: the dtype of x"),
        (lambda: nn.ReLU().set_train(1), "ReLU: mode must be a bool"),
        (lambda: nn.Parameter([1.0], "p"), "Parameter: tensor must be a tensor"),
        (lambda: nn.Parameter(X, 1), "Parameter: name must be a string"),
        (lambda: nn.jit(nn.ReLU), "jit: the argument must be a network"),
        (lambda: nn.seeded(1.0), "seeded: seed must be an int"),
        (lambda: nn.GradOperation(1), "GradOperation: get_all must be a bool"),
        (lambda: grad(None), "GradOperation: the argument must be"),
        (lambda: grad(ops.ReLU())(1.0), "GradOperation: the first input must be a tensor"),
        (lambda: split(X), "GradOperation: the number of inputs must be at least 2"),
        (lambda: split(X, X), "GradOperation: the sensitivity must be a tuple"),
        (lambda: split(X, (X[0], 1.0)), r"GradOperation: the sensitivity\[1\] must be a tensor"),
        (lambda: split(X, (X, np.float64(1))), r"GradOperation: the dtype of the sensitivity\[1\]"),
        (lambda: ops.Assign()(X, X), "Assign: variable must be a Parameter"),
        (lambda: ops.Assign()(P, np.float64(X)), "Assign: the dtype of variable, which is writ"),
        (lambda: ops.ApplyMomentum()(P, P, 1, X, 0.9), "ApplyMomentum: learning_rate must be a f"),
        (lambda: ops.ScalarSummary()("x", 1.0), "ScalarSummary: value must be a tensor"),
        (lambda: ops.DropoutGenMask()((2,), 0.5), "DropoutGenMask: keep_prob must be a tensor"),
    ],
    ValueError: [
        (lambda: nn.Conv2d(2, 2, 1, padding=1), "Conv2d: .*pad must be 0"),
        (lambda: nn.Conv2d(3, 2, 1, group=2), "Conv2d: in_channels, for group, must be divisible"),
        (lambda: nn.Conv2d(2, 2, 1, weight_init="he"), "Conv2d: weight_init must be 'zeros'"),
        (lambda: nn.Conv2d(2, 2, 1, weight_init=X), "Conv2d: the shape of weight_init"),
        (lambda: nn.Conv2d(3, 2, 1).infer(IMAGE), "Conv2d: .*shape"),
        (lambda: nn.BatchNorm2d(2, momentum=1.5), r"BatchNorm2d: momentum must be in \[0, 1\]"),
        (lambda: nn.Dropout(0.0), r"Dropout: keep_prob must be in \(0, 1\]"),
        (lambda: nn.Parameter(ones(0)), "Parameter: every dimension"),
        (lambda: split(X, (X[0],)), "GradOperation: the sensitivity must be of length 2"),
        (lambda: setattr(Counter(), "count", X), "Assign: the shape of value"),
        (lambda: ops.ApplyMomentum()(P, P, X, X, 0.9), "ApplyMomentum: learning_rate must be of"),
        (lambda: ops.ScalarSummary()("", X[0]), "ScalarSummary: name must be non-empty"),
        (lambda: ops.ScalarSummary()("x", X), "ScalarSummary: the shape of value"),
        (lambda: ops.HistogramSummary()("x", X[0]), "HistogramSummary: the rank of value"),
    ],
}


@pytest.mark.parametrize(
    ("error", "misuse", "message"), [(error, *each) for error in MISUSES for each in MISUSES[error]]
)
def test_misuse(error, misuse, message):
    with pytest.raises(error, match=f"^{message}") as caught:
        misuse()
    assert caught.type is error
