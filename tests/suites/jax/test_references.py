"""The suite's references at the edges of what they specify."""

import mpmath
import numpy as np
import pytest

from fuzzops.suites.jax.elementwise.references import fmuladd
from fuzzops.suites.jax.linalg.references_solves import expm
from fuzzops.suites.jax.reductions.references import multiplier
from fuzzops.suites.jax.special.references import hyp1f1
from fuzzops.suites.jax.statistics.references_binning import interp

TINY = np.finfo(np.float64).tiny


def test_a_product_is_unspecified_only_where_some_order_of_its_factors_underflows():
    rows = [[1e-30, 1e-30, 1e30], [1e-30, 1e-30, 0.5], [1e-30, 1e-30, 0], [2.0**-90, 0.5, 2.0**90]]
    products = multiplier(np.prod)(np.array(rows), axis=1, limits=np.finfo(np.float32))
    assert np.ma.getmaskarray(products).tolist() == [True, False, False, False]
    assert products[3] == 0.5


def test_a_line_from_an_infinity_is_infinite_right_up_to_the_next_knot():
    knots, values = np.array([-1.0, 0.0]), np.array([np.inf, 0.0])
    with np.errstate(invalid="ignore"):
        line = interp(np.array([-1.2e-38]), knots, values, limits=np.finfo(np.float32))
    assert line.tolist() == [np.inf]


@pytest.mark.parametrize("scale", [1e-9, 1, 4, 12])
@pytest.mark.parametrize("unit", [1, 0.6 + 0.8j])
def test_the_reference_of_expm_agrees_with_mpmath(scale, unit):
    stack = unit * np.random.default_rng(0).uniform(-scale, scale, (8, 3, 3))
    for matrix, got in zip(stack, expm(stack, limits=np.finfo(np.float64))):
        with mpmath.workdps(40):
            exact = np.array(mpmath.expm(mpmath.matrix(matrix.tolist())).tolist(), complex)
        rounding = np.finfo(np.float64).eps + 256 * np.finfo(np.longdouble).eps
        assert np.abs(got - exact).max() <= rounding * np.abs(exact).max()


def test_only_a_zero_whose_sign_depends_on_fusing_is_unspecified():
    sums = fmuladd(np.array([1e-17, 1e-17, 0, 2]), np.array(-TINY), np.array([0.0, 1, 0, 0]))
    assert sums.tolist() == [None, 1, 0, -2 * TINY]


def test_a_series_is_masked_where_scipy_would_take_minutes_on_either_side_of_zero():
    values = hyp1f1(np.array([1.0, 1, 1, -1e9]), np.full(4, 2.0), np.array([1.0, 1e12, -1e12, 1]))
    assert np.ma.getmaskarray(values).tolist() == [False, True, True, True]
