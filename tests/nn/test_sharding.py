"""Strategies: their rules on any machine, and their results on eight virtual devices."""

from pathlib import Path

import jax
import numpy as np
import pytest

from fuzzops import nn, ops
from tests.nn.network_tools import modes, ones, struct

A, B = ones(4, 6), ones(6, 4)


def test_20_sharded(project):
    project.env |= {"JAX_NUM_CPU_DEVICES": "8", "JAX_PLATFORMS": "cpu"}
    project.env["PYTHONPATH"] = str(Path(__file__).parents[2])
    result = project.python("-m", "tests.nn.on_eight_devices")
    assert result.returncode == 0, result.stderr


@modes
def test_too_few_devices_stop_a_call_but_not_inference(mode):
    count = 2 * len(jax.devices())
    op = ops.ReLU().shard(((count,),))
    assert op.infer(ones(count)) == nn.infer(op, ones(count)) == struct(count)
    with pytest.raises(ValueError, match=rf"ReLU: the number of devices.* at least {count}, got"):
        mode(op)(ones(count))


@pytest.mark.parametrize(
    ("strategy", "error"),
    [
        ([(1,)], TypeError),
        (([1],), TypeError),
        ((1,), TypeError),
        (((0,), (True,)), TypeError),
        (((0,),), ValueError),
    ],
)
def test_shard_checks_types_and_positivity(strategy, error):
    with pytest.raises(error, match=r"ReLU: .*strategy"):
        ops.ReLU().shard(strategy)


@pytest.mark.parametrize(
    ("op", "strategy", "inputs", "rule"),
    [
        (ops.MatMul(), ((1, 1),), (A, B), "of length 2, as the inputs are"),
        (ops.MatMul(), ((1, 1), (1,)), (A, B), "strategy of b must be of length 2"),
        (ops.MatMul(), ((3, 1), (1, 1)), (A, B), "axis 0 of a.* divisible by 3"),
        (ops.MatMul(), ((1, 2), (3, 2)), (A, B), "contracted axes"),
        (ops.MatMul(True, True), ((2, 1), (2, 1)), (A, B), "contracted axes"),
        (ops.Atan2(), ((2, 2), (3,)), (A, A[0]), "aligned axes"),
    ],
)
def test_the_call_checks_the_strategy(op, strategy, inputs, rule):
    for call in op.shard(strategy), op.infer:
        with pytest.raises(ValueError, match=f"{type(op).__name__}: .*{rule}"):
            call(*inputs)


def test_axes_of_size_one_and_constants_need_no_slices():
    assert ops.Atan2().shard(((2, 2), (1, 2))).infer(A, A[:1]) == struct(4, 6)
    assert ops.Cast().shard(((1, 1), ()))(A, np.int32).dtype == np.int32
