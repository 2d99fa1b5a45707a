"""Compiled code is reused when it can be, is never stale, and keeps the full contract."""

import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzops import nn, ops
from tests.nn.network_tools import (
    Counter,
    Sequence,
    eager,
    grad,
    grad_all,
    grad_with,
    modes,
    ones,
    struct,
)

X = np.float32([-1, 2])
GLOBAL_FACTOR = 1.0


class Scale(nn.Cell):
    def __init__(self, factor):
        self.factor = factor
        self.traces = 0

    def construct(self, x):
        self.traces += 1
        return x * self.factor * (-1 if self.training else 1)


def test_new_values_and_earlier_modes_are_not_traced_again():
    scale = Scale(nn.Parameter(np.float32(1)))
    network = nn.jit(scale)
    for factor in 2.0, 3.0, 4.0, 5.0:
        scale.factor = factor
        network.set_train(factor % 2 == 1)
        assert network(X)[1] == 2 * factor * (-1) ** factor
    assert scale.traces == 2


def test_networks_of_one_structure_share_a_program():
    traces = []

    @nn.jit
    def apply(network, x):
        traces.append(x.shape)
        return network(x)

    for weight in 2, 3:
        conv = nn.Conv2d(1, 1, 1, weight_init=weight * ones(1, 1, 1, 1))
        assert apply(Sequence(conv, Counter()), ones(1, 1, 1, 1)).item() == weight
    assert len(traces) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda net: net.set_train(),
        lambda net: net.steps[0].set_train(),
        lambda net: net.steps.append(nn.ReLU()),
        lambda net: net.steps.__setitem__(0, Scale(np.float32([3, 3]))),
        lambda net: net.steps.__setitem__(1, ops.Range(9.0, delta=3.0)),
        lambda net: setattr(net.steps[0], "factor", 5),
        lambda net: net.steps[0].factor.fill(7),
    ],
)
def test_a_changed_network_is_compiled_anew(change):
    network = Sequence(Scale(np.float32([2, 2])), ops.Range(9.0, delta=2.0))
    compiled = nn.jit(network)
    before = compiled(X).tolist()
    change(network)
    assert before != compiled(X).tolist() == network(X).tolist()


def test_closures_and_globals_are_watched(monkeypatch):
    step = Scale(1.0)
    network = nn.jit(lambda x: step(x) * GLOBAL_FACTOR)
    assert network(X)[1] == 2
    step = Scale(2.0)
    assert network(X)[1] == 4
    monkeypatch.setitem(globals(), "GLOBAL_FACTOR", 3.0)
    assert network(X)[1] == 12


def test_a_network_out_of_sight_is_watched_too():
    holder = threading.local()
    holder.cell = Scale(1.0)
    network = nn.jit(lambda x: holder.cell(x))
    assert network(X)[1] == 2
    holder.cell.set_train()
    assert network(X)[1] == -2


def test_a_new_strategy_is_checked():
    relu = ops.ReLU()
    network = nn.jit(Sequence(relu))
    network(X)
    relu.shard(((3,),))
    with pytest.raises(ValueError, match=r"ReLU: axis 0 of x.* divisible by 3"):
        network(X)


@pytest.mark.parametrize("mode", [eager, nn.jit, lambda f: nn.jit(Sequence(grad(f), f))])
def test_a_parameter_may_be_made_by_the_first_call(mode):
    class Lazy(nn.Cell):
        total = None

        def construct(self, x):
            if self.total is None:
                self.total = nn.Parameter(x * 0)
            self.total += 1
            return x

    lazy = Lazy()
    network = mode(lazy)
    totals = [(network(X), lazy.total.tolist()[0])[1] for _ in range(3)]
    assert totals == [totals[0] * calls for calls in (1, 2, 3)] != [0] * 3


def test_a_method_may_be_compiled():
    class Twice(Counter):
        @nn.jit
        def construct(self, x):
            return Counter.construct(self, x) * 2

    first, second = Twice(), Twice()
    assert [first(X)[1], first(X)[1], second(X)[1]] == [4, 8, 4]


@modes
def test_64_bits_and_python_scalars_are_kept(mode):
    add = mode(ops.Add())
    assert add(np.int64(2**62), 1).item() == 2**62 + 1
    assert [add(ones(dtype=bool), x).dtype for x in (1, 1.0)] == [np.int64, np.float32]
    with pytest.raises(ValueError, match=r"Add: y must be in \[-128, 127\]"):
        add(np.int8(1), 128)

    def widened(x):
        wide = ops.Add()(ops.Cast()(x, np.float64), 2.0**-40)
        return ops.Mul()(wide, wide), x * jnp.ones(2), ops.Argmin(output_type=np.int64)(x)

    assert [each.dtype for each in mode(widened)(X)] == [np.float64, np.float32, np.int64]
    assert mode(grad(widened))(X).tolist() == [-1, 5]
    gradient = mode(grad(lambda x: x * x))(np.float64(1 + 2**-40))
    assert gradient.item() == 2 + 2**-39
    assert not jax.config.jax_enable_x64


@modes
def test_unique_under_a_gradient(mode):
    def program(x):
        y, _ = ops.Unique()(x)
        return ops.Mul()(x, ops.TensorShape()(y)), y

    network = mode(grad(program))
    assert [network(np.float32(x)).tolist() for x in ([1, 1], [1, 2])] == [[1, 1], [2, 2]]


def test_compiled_operators_refuse_an_unknown_length():
    with pytest.raises(ValueError, match=r"ReLU: .* a length that only an eager call knows"):
        nn.jit(lambda x: ops.ReLU()(ops.Unique()(x)[0]))(X)


def test_inference_runs_nothing():
    class Loud(nn.Primitive):
        def compute(self, x):
            jax.debug.callback(pytest.fail, "it ran")
            return x

    stated = struct(2**20, 2**20, dtype=np.float64)
    assert grad(Sequence(Loud(), Counter())).infer(stated) == stated


@modes
def test_gradients_of_every_kind_of_input(mode):
    def program(pair, index, factor):
        return {"b": pair[0] * factor, "a": (pair[1] * index, index)}

    inputs = (X, X), np.int32([3, 4]), 2.0
    listed = lambda tree: jax.tree.map(np.ndarray.tolist, jax.device_get(tree))  # noqa: E731
    assert listed(mode(grad_all(program))(*inputs)) == (([2, 2], [3, 4]), [0, 0], None)
    sensitivity = {"a": (X, inputs[1]), "b": 3 * X}
    assert listed(mode(grad_with(program))(*inputs, sensitivity))[0] == ([-6, 12], [-3, 8])
