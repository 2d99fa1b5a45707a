"""The allowance follows rounding through a graph, and no further than it must."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzops.core.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, INT32
from tests.suites.graphs.graph_tools import TARGET, Written, examine, plant


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape).astype(FLOAT32)


@pytest.mark.parametrize("dtype", [FLOAT16, BFLOAT16, FLOAT32], ids=str)
def test_decisions_after_arithmetic_raise_no_alarm(dtype):
    # Every product lies within a rounding or two of the multiple of a half in `edge`.
    edge = np.repeat(np.arange(1, 9)[:, None] / 2, 64, 1)
    x = (1 + np.abs(normal(0, 8, 64))).astype(dtype)
    node = Written(x=x, y=(edge / x.astype(float)).astype(dtype), edge=edge.astype(dtype))
    product = node("Mul", "x", "y")
    gap = node("Sub", product, "edge")
    case = node.case(
        node("Round", product),
        node("Greater", product, "edge"),
        node("Cast", product, INT32),
        node("Argmin", product),
        node("Cast", gap, BOOL),
        node("ReLU", gap),
    )
    got, unrounded = (
        TARGET.subject.ship(case)(*case.arrays),
        TARGET.reference.bind(case).forward(case.arrays),
    )
    assert all((np.asarray(x) != y).any() for x, y in zip(got[:4], unrounded))
    # Without jit no fusion keeps excess precision, which matters most in bfloat16.
    verdict = examine(case, "output", "grad", *["jit"] * (dtype == BFLOAT16))
    assert verdict.failure is None
    assert verdict.judged["output"]


def layer(dtype):
    node = Written(x=normal(1, 5, 9).astype(dtype), w=normal(2, 9, 4).astype(dtype))
    squashed = node("Tanh", node("Mul", node("MatMul", "x", "w"), 0.25))
    return node.case(node("ReduceSum", node("Mul", squashed, node("Sigmoid", squashed)), 0))


@pytest.mark.parametrize(("dtype", "error"), [(FLOAT32, 1e-3), (FLOAT16, 0.02), (BFLOAT16, 0.1)])
def test_a_small_error_inside_a_graph_is_caught(monkeypatch, dtype, error):
    assert examine(layer(dtype), "output").failure is None
    plant(monkeypatch, "Tanh", "Sigmoid", lambda y: y * (1 + error))
    assert examine(layer(dtype), "output").failure.check == "output"


def test_a_small_error_in_a_gradient_alone_is_caught(monkeypatch):
    assert examine(layer(FLOAT32), "grad").judged == {"grad": True}
    plant(monkeypatch, "Tanh", "Sigmoid", lambda y: y + 0.01 * (y - jax.lax.stop_gradient(y)))
    assert examine(layer(FLOAT32), "output", "grad").failure.check == "grad"


@pytest.mark.parametrize(
    ("x", "spoil"),
    [
        (normal(3, 4, 6).astype(FLOAT16), lambda y: jnp.nextafter(y, jnp.inf)),
        (np.arange(2**30, 2**30 + 24, dtype=INT32).reshape(4, 6), lambda y: y + 1),
    ],
    ids=["float16", "int32"],
)
def test_data_movement_is_exact_to_the_last_bit(monkeypatch, x, spoil):
    node = Written(x=x)
    case = node.case(node("Reshape", node("Transpose", node("ReLU", "x"), (1, 0)), (-1,)))
    plant(monkeypatch, "ReLU", "Transpose", spoil)
    assert not examine(case, "output").failure.evidence.allowed.any()


def test_an_unspecified_element_excuses_only_what_it_reaches(monkeypatch):
    node = Written(x=np.array([[1e20, 1], [2, 3]], FLOAT32))
    case = node.case(node("Add", node("Cast", "x", INT32), 1))
    assert examine(case, "output").judged == {"output": True}
    plant(monkeypatch, "Cast", "Add", lambda y: y + 1)
    assert examine(case, "output").failure.evidence.bad.tolist() == [[False, True], [True, True]]


def test_a_nan_cotangent_may_spoil_a_gradient_that_would_be_zero():
    node = Written(x=np.array([0, np.nan], FLOAT32), y=np.array(1, FLOAT32))
    case = node.case(node("Elu", node("ReduceSum", node("Maximum", "x", "y"))))
    assert examine(case, "grad").failure is None


def test_a_tangent_may_underflow_where_a_cotangent_does_not():
    node = Written(x=np.array([-20], FLOAT32))
    assert examine(node.case(node("Cast", node("Tanh", "x"), FLOAT16)), "jvp").failure is None
