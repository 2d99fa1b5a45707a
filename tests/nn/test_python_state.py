"""The Python objects around a network: its arguments, what it holds, and its programs."""

import argparse
import gc
import pickle
import weakref
from collections import OrderedDict, deque
from dataclasses import dataclass
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzops import nn, ops
from tests.nn.network_tools import Counter, Sequence, grad, grad_all, grad_with, modes

X = np.float32([-1, 2])
FACTOR = 1.0


class Apply(nn.Cell):
    def __init__(self, function, held=None):
        self.function, self.held = function, held

    def construct(self, *inputs):
        return self.function(*inputs)


@dataclass(slots=True)
class Slotted:
    item: object


class Plain:
    def __init__(self, item):
        self.item = item


holders = pytest.mark.parametrize("holder", [SimpleNamespace, argparse.Namespace, Slotted, Plain])


@modes
def test_numpy_integers_are_constants_or_tensors(mode):
    for k in np.arange(1, 3):
        assert mode(Apply(ops.TopK()))(X, k)[0].tolist() == [2, -1][:k]
    assert mode(Apply(ops.Transpose()))(X[None], tuple(np.int64([1, 0]))).shape == (2, 1)
    dx, dn = mode(grad_all(ops.Mul()))(X, np.int32(3))
    assert (dx.tolist(), dn.tolist(), dn.dtype) == ([3, 3], 0, np.int32)


def test_a_weakly_typed_array_is_a_tensor():
    inputs = jnp.asarray(300), np.ones(2, np.int8)
    assert nn.jit(ops.Add())(*inputs).tolist() == [301, 301]
    assert nn.infer(ops.Add(), *inputs).dtype == np.int32
    assert grad(ops.Mul())(jnp.asarray(1.0), np.float16([6e4, 6e4])) == 12e4


@pytest.mark.parametrize("log", [[], [X]])
def test_an_eager_network_changes_the_callers_containers(log):
    def note(x, log, table):
        assert all(isinstance(each, jax.Array) for each in (x, *log, table["x"]))
        log.append("called")
        table["y"] = table.pop("x")

    given, table = [*log], {"x": X}
    Apply(note)(X, given, table)
    assert list(map(id, given)) == list(map(id, [*log, "called"]))
    assert list(table) == ["y"]
    assert table["y"] is X


@modes
def test_sensitivities_follow_their_outputs(mode):
    network = mode(grad_with(lambda x, y: OrderedDict(b=x, a=y)))
    dx, dy = network(X, X, {"a": X, "b": 3 * X})
    assert (dx.tolist(), dy.tolist()) == ([-3, 6], [-1, 2])


def test_sensitivities_of_a_registered_class():
    pair = jax.tree_util.register_dataclass(dataclass(type("Pair", (Slotted,), {})))
    network = grad_with(lambda x: pair(x))
    assert network(X, pair(3 * X))[0].tolist() == [-3, 6]
    with pytest.raises(TypeError, match="the sensitivity must be a Pair"):
        network(X, X)


@pytest.mark.parametrize("mode", [Apply, nn.jit, grad])
def test_a_wide_parameter_keeps_its_precision(mode):
    p = nn.Parameter(np.float64(1))

    def decay(x):
        ops.Assign()(p, p * 0.9 + 1e-12)
        return x

    mode(decay)(X)
    assert p.item() == p.sum().item() == p.reshape(1).item() == 0.9 + 1e-12


def test_an_attribute_that_a_trace_set_is_still_watched():
    class Lazy(nn.Cell):
        k = None

        def construct(self, x):
            if self.k is None:
                self.k = 2.0
            return x * self.k

    lazy = Lazy()
    network = nn.jit(lazy)
    for k, expected in (None, 4), (3.0, 6), (None, 4), (4.0, 8):
        lazy.k = k
        assert network(X)[1] == expected


@holders
def test_other_objects_are_watched(holder):
    options = holder(item=deque([1.0]))
    network = nn.jit(lambda x: x * options.item[0])
    assert network(X)[1] == 2
    options.item[0] = 3.0
    assert network(X)[1] == 6


def test_globals_of_properties_and_static_methods_are_watched(monkeypatch):
    for member in property(lambda _: lambda: FACTOR), staticmethod(lambda: FACTOR):
        members = {"factor": member, "construct": lambda self, x: x * self.factor()}
        network = nn.jit(type("Net", (nn.Cell,), members)())
        for factor in 1.0, 3.0:
            monkeypatch.setitem(globals(), "FACTOR", factor)
            assert network(X)[1] == 2 * factor


@holders
def test_parts_in_other_objects_are_reached(holder):
    counter = Counter()
    network = Apply(None, holder(item=deque([counter]))).set_train()
    assert counter.training
    assert list(map(id, network.parameters())) == [id(counter.count)]


def test_a_network_keeps_its_programs_and_frees_them():
    class Counted(nn.Cell):
        traces = 0

        def construct(self, x):
            self.traces += 1
            return x * 2

    network = Counted()
    network.unfollowed = iter([network])
    for _ in range(3):
        assert nn.jit(network)(X).tolist() == [-2, 4]
        assert grad(nn.jit(network))(X).tolist() == [2, 2]
    assert network.traces == 2
    alive = weakref.ref(network)
    del network
    gc.collect()
    assert alive() is None


def test_an_operator_keeps_its_programs_and_is_not_altered():
    checks = []
    op = type("Same", (nn.Primitive,), {"compute": lambda _, x: x})()
    type(op).check_types = lambda _, x: checks.append(x)
    before = dict(vars(op))
    nn.jit(op)(X), nn.jit(op)(X)
    assert (len(checks), vars(op)) == (1, before)


def test_a_network_that_was_compiled_can_be_pickled():
    network = Sequence(Counter())
    nn.jit(network)(X)
    assert nn.jit(pickle.loads(pickle.dumps(network)))(X).tolist() == [-2, 4]


@pytest.mark.parametrize("hook", ["__init__", "check_attributes"])
def test_a_primitive_that_sets_state_is_told_what_to_do(hook):
    mine = type("Mine", (nn.Primitive,), {hook: lambda self: setattr(self, "size", 1)})
    with pytest.raises(AttributeError, match=r"Mine: size is read-only.* declare an Attribute"):
        mine()
