"""A known fault of graphs excuses the elements that its cause reaches, and no others."""

import numpy as np
import pytest

from fuzzops.core.dtypes import COMPLEX64, FLOAT32, INT8
from fuzzops.engine.filling import any_case
from fuzzops.strategies.graphs.control import Wrapper
from fuzzops.strategies.sampling import sample
from fuzzops.suites import registry
from fuzzops.suites.jax.fault import f32, i8, i32, u8
from fuzzops.suites.jax.graphs.pinning import program, type_of, within

GRAPHS = registry.one("jax.graphs")
NAN, INF = np.nan, np.inf
FLAGS, FLOATS, BYTES = (type_of(np.zeros(2, each)) for each in (bool, np.float32, np.int8))


def region(words, pinned):
    named = [each for each in GRAPHS.known if words in each.reason]
    (known,) = [each for each in named if each.check == "output"] or named
    return known.seen.stated_region(GRAPHS.space.written(pinned)).tolist()


def excused(words, inputs, *steps, **constants):
    steps = [(f"numpy.{name}", operands, {}, result) for name, operands, result in steps]
    return region(words, program(inputs, *steps, **constants))


@pytest.mark.parametrize(
    ("words", "inputs", "steps"),
    [
        (
            "even a NaN",
            [f32([NAN, -1]), f32([0, NAN])],
            [("abs", "x0", FLOATS), ("greater_equal", "t0 x1", FLAGS)],
        ),
        (
            "even a NaN",
            [f32([NAN, -1]), f32([0, NAN])],
            [("exp", "x0", FLOATS), ("greater_equal", "t0 x1", FLAGS)],
        ),
        ("integer's square", [i8([13, -11])], [("multiply", "x0 x0", BYTES), ("abs", "t0", BYTES)]),
        (
            "integer's square",
            [i8([13, -11])],
            [("square", "x0", BYTES), ("bitwise_count", "t0", type_of(np.zeros(2, np.uint8)))],
        ),
        (
            "log(pow",
            [f32([-2, 2]), f32([0.5, -3])],
            [("power", "x0 x1", FLOATS), ("log", "t0", FLOATS)],
        ),
        (
            "pow(exp",
            [f32([INF, 3]), f32([0, 2])],
            [("exp", "x0", FLOATS), ("power", "t0 x1", FLOATS)],
        ),
        (
            "two divisions",
            [f32([1, 1e6]), f32([1e20, 1e-6])],
            [("divide", "x0 x1", FLOATS), ("divide", "t0 x1", FLOATS), ("sin", "t1", FLOATS)],
        ),
    ],
)
def test_only_the_element_with_the_cause_is_excused(words, inputs, steps):
    assert excused(words, inputs, *steps) == [True, False]


def test_a_product_of_two_different_integers_is_no_square():
    steps = ("multiply", "x0 x1", BYTES), ("abs", "t0", BYTES)
    assert excused("integer's square", [i8([13, 3]), i8([13, -4])], *steps) == [False, False]


def test_a_cause_that_is_computed_on_the_way_counts():
    steps = ("log", "x0", FLOATS), ("abs", "t0", FLOATS), ("less_equal", "c0 t1", FLAGS)
    assert excused("even a NaN", [f32([2, -1])], *steps, c0=f32(0)) == [False, True]


def test_a_function_that_mixes_elements_carries_a_cause_to_all():
    steps = ("multiply", "x0 x0", BYTES), ("abs", "t0", BYTES), ("flip", "t1", BYTES)
    assert excused("integer's square", [i8([13, 1])], *steps) == [True, True]
    assert excused("integer's square", [i8([11, 1])], *steps) == [False, False]


def test_a_large_sum_of_maxima_is_excused_only_with_a_nan():
    for first in (NAN, 1):
        x = f32([first] + [1] * 4095)
        steps = ("maximum", "x0 x1", type_of(x)), ("sum", "t0", type_of(f32(0)))
        assert excused("loses NaN", [x, f32(0)], *steps) == np.isnan(first)


@pytest.mark.parametrize(("term", "wraps"), [(100, True), (27, False)])
def test_a_large_maximum_of_bytes_is_excused_only_if_a_sum_wraps(term, wraps):
    x = i8([100] * 4096)
    steps = ("add", "x0 x1", type_of(x)), ("max", "t0", type_of(i8(0)))
    assert excused("product in 8 bits", [x, i8(term)], *steps) == wraps


@pytest.mark.parametrize(("condition", "is_excused"), [(False, True), ([False, False], False)])
def test_an_exp_of_nans_is_excused_only_after_a_scalar_condition(condition, is_excused):
    steps = ("where", "x0 x1 c0", FLOATS), ("exp", "t0", FLOATS)
    inputs = [np.array(condition), f32([1, 1])]
    assert np.all(excused("unwritten", inputs, *steps, c0=f32(NAN))) == is_excused


@pytest.mark.parametrize(("base", "is_excused"), [("t0", True), ("x1", False)])
def test_a_whole_power_counts_only_for_the_scaling_before_it(base, is_excused):
    steps = [
        ("numpy.multiply", "x0 c0", {}, FLOATS),
        ("lax.integer_pow", f"{base} 4", {}, FLOATS),
        ("numpy.add", "t0 t1", {}, FLOATS),
    ]
    pinned = program([f32([1e12, 1]), f32([1, 1])], *steps, c0=f32(0.5))
    assert region("constant factor out of a square", pinned) == [is_excused, False]


@pytest.mark.parametrize(("start", "is_excused"), [(3, True), (1, False)])
def test_a_dynamic_slice_of_a_roll_is_excused_only_if_it_is_clamped(start, is_excused):
    x = f32([1, 2, 3])
    steps = ("numpy.roll", "x0 x1", {}, type_of(x)), ("lax.dynamic_slice", "t0 x2 (2,)", {}, FLOATS)
    assert region("two dynamic slices", program([x, i32(1), i32([start])], *steps)) == is_excused


@pytest.mark.parametrize(("start", "is_excused"), [(3, True), (1, False)])
def test_a_gather_from_a_dynamic_slice_is_excused_only_if_that_is_clamped(start, is_excused):
    slicing = ("lax.dynamic_slice", "x0 x1 (2,)", {}, FLOATS)
    taking = ("numpy.take", "t0 0", {}, type_of(f32(0)))
    pinned = program([f32([1, 2, 3]), i32([start])], slicing, taking)
    assert region("two dynamic slices", pinned) == is_excused


@pytest.mark.parametrize(("index", "is_excused"), [(7, True), (-3, True), (1, False)])
def test_an_index_into_a_dynamic_slice_is_excused_only_if_it_is_clamped(index, is_excused):
    slicing = ("lax.dynamic_slice", "x0 x1 (2,)", {}, FLOATS)
    taking = ("numpy.take", "t0 x2", {"mode": "clip"}, type_of(f32(0)))
    pinned = program([f32([1, 2, 3]), i32([0]), i32(index)], slicing, taking)
    assert region("two dynamic slices", pinned) == is_excused


@pytest.mark.parametrize(("padding", "is_excused"), [((1, -1), True), ((0, 0), False)])
def test_two_windows_are_excused_only_if_the_first_crops(padding, is_excused):
    first = ("lax.reduce_window", "x0 0.0 'add' (1,)", {"padding": (padding,)}, FLOATS)
    second = ("lax.reduce_window", "t0 0.0 'add' (2,)", {"padding": ((0, 1),)}, FLOATS)
    assert region("the next window", program([f32([1, 2])], first, second)) == [is_excused] * 2


@pytest.mark.parametrize(("name", "is_excused"), [("multiply", True), ("add", False)])
def test_a_wrong_sum_of_high_rank_is_excused_only_after_a_product(name, is_excused):
    x = np.ones((1, 6, 1, 5, 2, 1, 10, 7), FLOAT32)
    terms = (f"numpy.{name}", "x0 x1", {}, type_of(x))
    pinned = program([x, x], terms, ("numpy.sum", "t0", {"axis": 1}, type_of(x.sum(1))))
    assert np.any(region("reduction of high rank", pinned)) == is_excused


def test_a_function_that_is_made_of_an_exp_counts_as_one():
    steps = (
        ("scipy.stats.gumbel_l.cdf", "x0", {}, FLOATS),
        ("numpy.greater_equal", "t0 0", {}, FLAGS),
    )
    assert region("even a NaN", program([f32([NAN, 1])], *steps)) == [True, False]


@pytest.mark.parametrize(("rows", "is_excused"), [(2048, True), (2, False)])
def test_a_cast_to_bytes_is_excused_only_after_a_large_reduction(rows, is_excused):
    x = f32([[1.5, 1]] * rows)
    steps = ("numpy.mean", "x0", {"axis": 0}, FLOATS), ("numpy.astype", "t0 int8", {}, BYTES)
    assert region("rounds to nearest", program([x], *steps)) == [is_excused, False]


def test_a_product_with_a_cast_boolean_is_excused_only_for_false_and_no_number():
    floats = type_of(f32([0] * 3))
    steps = ("astype", "x0 float32", floats), ("multiply", "x1 t0", floats)
    inputs = [np.array([False, True, False]), f32([NAN, NAN, 1])]
    assert excused("product with a boolean", inputs, *steps) == [True, False, False]


@pytest.mark.parametrize(("last", "is_excused"), [("remainder", True), ("divide", False)])
def test_two_added_constants_are_excused_only_before_a_remainder(last, is_excused):
    steps = ("add", "x0 -1", FLOATS), ("add", "t0 1", FLOATS), (last, "t1 x0", FLOATS)
    assert excused("adds two constants", [f32([1, 2])], *steps) == [is_excused] * 2


@pytest.mark.parametrize(("reshapes", "is_skipped"), [(4, True), (3, False)])
def test_only_a_long_chain_of_reshapes_is_taken_for_a_hang(reshapes, is_skipped):
    x = np.ones((2, 1, 3, 1, 2), np.float32)
    names = ["x0", *(f"t{at}" for at in range(reshapes))]
    steps = [("numpy.reshape", f"{y} (2,1,3,1,2)", {"order": "F"}, type_of(x)) for y in names[:-1]]
    pinned = program([x], *steps, ("numpy.sum", names[-1], {}, type_of(f32(0))))
    assert region("exponential time", pinned) == is_skipped


@pytest.mark.parametrize(("step", "is_excused"), [(-2, True), (2, False)])
def test_a_scan_inside_a_while_loop_does_not_hide_that_it_counts_down(step, is_excused):
    body = program([], ("numpy.astype", "c0 float32", {}, type_of(f32(0))), c0=u8(1))
    loop = Wrapper("while_loop", {"span": 4, "step": step})
    scan = Wrapper("scan", {"trips": 1, "step": 1, "reverse": 0, "unroll": 1, "kept": 0})
    case = GRAPHS.space.written(within([loop, scan], "c0", body))
    loops = (each for each in GRAPHS.known if "unsigned counter" in each.reason)
    assert any(each.seen.stated_region(case) for each in loops) == is_excused


@pytest.mark.slow
@pytest.mark.filterwarnings("error::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("dtype", [FLOAT32, INT8, COMPLEX64], ids=str)
def test_every_region_takes_any_drawn_graph(dtype):
    # In a run, a region that raises excuses nothing, and so a known fault is reported as new.
    for number in range(25):
        with np.errstate(all="ignore"):
            case = any_case(GRAPHS, sample(GRAPHS.space.strategy.signatures(dtype), number))
        for known in GRAPHS.known:
            if not known.seen.needs_evidence:
                assert known.seen.stated_region(case).dtype == bool
