"""Sound results of statistics, sorts and indexing that were once taken for faults."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzops import Call
from fuzzops.core.dtypes import FLOAT16
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import Examiner
from fuzzops.oracle.allowance import Expectation
from fuzzops.oracle.comparison import compare
from fuzzops.suites import registry
from fuzzops.suites.jax.fault import bf16, f16, f32, i32
from fuzzops.suites.jax.reductions.references import multiplier
from fuzzops.suites.jax.statistics.references_binning import interp

_SPIKE = f32([1e-3, 900.3, 2e-3, 700.7, 4e-3])
_STALLING = f16([-90] * 46 + [-2] * 197).reshape(3, 9, 9)

SOUND = {
    "length by a rounded quotient": (
        "arange",
        Call(0, 2**63 - 1, step=(2**63 - 1) // 5, dtype=np.dtype(np.int64)),
    ),
    "flushed level": ("percentile", Call(f32([1, 2]), f32(2e-38), method="higher")),
    "level rounded off an infinity": (
        "quantile",
        Call(bf16([0] * 70 + [np.inf] * 30), bf16(0.7), method="higher"),
    ),
    "trapezoids that cancel": ("trapezoid", Call(_SPIKE, _SPIKE)),
    "a stated dtype accumulates": ("sum", Call(_STALLING, dtype=FLOAT16)),
    "edges that are rounded in two ways": (
        "histogramdd",
        Call(f32([[-157.89075, 0], [-156.83409, 0]]), 7, density=True),
    ),
    "knot rounded onto the point": (
        "interp",
        Call(bf16(660), bf16([-67, -59.25, -32]), bf16([-np.inf, 1.6, 2]), period=360),
    ),
}


@pytest.mark.parametrize(("name", "call"), SOUND.values(), ids=list(SOUND))
def test_a_sound_result_raises_no_alarm(name, call):
    target = registry.one(f"jax.numpy.{name}")
    examiner = Examiner(target, Settings())
    assert examiner.examine(target.written(call), ("output",)).failure is None


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("numpy.subtract.reduce", {}),
        ("numpy.add.reduceat", {}),
        ("lax.reduce_sum", {"axes": (0,)}),
        ("lax.reduce", {"operations": ("add", "max"), "axes": (0,)}),
    ],
)
def test_equal_terms_may_round_the_same_way_in_16_bits(name, options):
    target, terms = registry.one(f"jax.{name}"), f16([1.5] + [0.00346] * 60)
    call = Call(terms, *[i32([0])] * name.endswith("reduceat"), **options)
    verdict = Examiner(target, Settings()).examine(target.written(call), ("output",))
    assert (verdict.failure, verdict.judged) == (None, {"output": True})


def test_a_product_is_unspecified_only_where_some_order_of_its_factors_underflows():
    rows = [[1e-30, 1e-30, 1e30], [1e-30, 1e-30, 0.5], [1e-30, 1e-30, 0], [2.0**-90, 0.5, 2.0**90]]
    products = multiplier(np.prod)(np.array(rows), axis=1, limits=np.finfo(np.float32))
    assert np.ma.getmaskarray(products).tolist() == [True, False, False, False]
    assert products[3] == 0.5


@pytest.mark.parametrize(("error_of_mean", "passes"), [(400, True), (1200, False)])
def test_a_variance_may_hold_the_square_of_its_means_rounding(error_of_mean, passes):
    """Errors are in roundings. A mean of 1,792 terms is allowed about 1,000."""
    target, x = registry.one("jax.numpy.var"), f32([1e14] * 1792)
    expectation = Expectation((model := target.model(target.written(Call(x)))).forward, [x], model)
    got = f32((error_of_mean * 2.0**-24 * 1e14) ** 2)
    assert compare(got, expectation, 0).bad.any() != passes


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_an_unused_fill_value_may_get_what_is_left_of_two_totals(dtype):
    target, cropping = registry.one("jax.lax.pad"), ((0, 0, 0), (-1, -1, 0), (0, 0, 0))
    case = target.written(Call(np.zeros((8, 3, 2), dtype), np.zeros((), dtype), cropping))
    examiner = Examiner(target, Settings())
    for probe in range(60):
        assert examiner.examine(replace(case, probe=probe), ("output", "grad")).failure is None


def test_a_line_from_an_infinity_is_infinite_right_up_to_the_next_knot():
    knots, values = np.array([-1.0, 0.0]), np.array([np.inf, 0.0])
    with np.errstate(invalid="ignore"):
        line = interp(np.array([-1.2e-38]), knots, values, limits=np.finfo(np.float32))
    assert line.tolist() == [np.inf]
