"""Sound results of linear algebra, products, windows and ranges that once raised an alarm."""

import mpmath
import numpy as np
import pytest

from fuzzops import Call
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import Examiner
from fuzzops.suites import registry
from fuzzops.suites.jax.fault import c64, f32, f64
from fuzzops.suites.jax.linalg.references_solves import expm

_WITH_A_ROW_OF_ZEROS = f32(
    [
        [-0.967, 0.5699258, 1, -1.3426061, 1.1058637, -0.27013424, 0],
        [0] * 7,
        [0, 0.8243224, 0.29901305, -1.6079504, 0.54567254, 1.0243317, 1],
    ]
)

SOUND = [
    ("jax.numpy.linalg.matrix_norm", Call(_WITH_A_ROW_OF_ZEROS, ord=-2)),
    ("jax.numpy.linalg.norm", Call(_WITH_A_ROW_OF_ZEROS, ord=-2)),
    ("jax.numpy.linalg.det", Call(f32(1e-8 * (np.eye(5) + 0.1)))),
    ("jax.numpy.linalg.cond", Call(f32([[[3.3e-8]], [[7.7e-7]]]), p=1)),
    ("jax.numpy.geomspace", Call(c64(1e-6 + 2e-6j), c64(1 + 0.3j), 2)),
    ("jax.scipy.linalg.expm", Call(f64([[-0.01548, -1.00192], [0.5, 4.00000001]]))),
]


@pytest.mark.parametrize(("name", "call"), SOUND, ids=[name for name, _ in SOUND])
def test_a_sound_result_raises_no_alarm(name, call):
    target = registry.one(name)
    verdict = Examiner(target, Settings()).examine(target.written(call), ("output", "grad"), True)
    assert verdict.failure is None


@pytest.mark.parametrize("scale", [1e-9, 1, 4, 12])
@pytest.mark.parametrize("unit", [1, 0.6 + 0.8j])
def test_the_reference_of_expm_agrees_with_mpmath(scale, unit):
    stack = unit * np.random.default_rng(0).uniform(-scale, scale, (8, 3, 3))
    for matrix, got in zip(stack, expm(stack, limits=np.finfo(np.float64))):
        with mpmath.workdps(40):
            exact = np.array(mpmath.expm(mpmath.matrix(matrix.tolist())).tolist(), complex)
        rounding = np.finfo(np.float64).eps + 256 * np.finfo(np.longdouble).eps
        assert np.abs(got - exact).max() <= rounding * np.abs(exact).max()


@pytest.mark.parametrize("order", [2, 3])
def test_an_empty_operand_has_no_element_for_forward_mode_to_dispute(order):
    target = registry.one("jax.numpy.linalg.vector_norm")
    case = target.written(Call(np.zeros((0, 2), np.float32), ord=order))
    assert Examiner(target, Settings()).examine(case, ["output", "jvp"]).failure is None
