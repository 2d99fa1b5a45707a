"""Faults that need several functions in one program."""

from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT32, INT8, Array
from fuzzops.oracle.extent import ANY, OUT_OF_RANGE
from fuzzops.strategies.graphs.control import Wrapper
from fuzzops.strategies.graphs.graph import type_of
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, f32, i8, i16, i32, u8, u32
from fuzzops.suites.jax.graphs import regions, regions_slicing
from fuzzops.suites.jax.graphs.pinning import Step, program, within
from fuzzops.suites.jax.graphs.values import GraphValues


def _counting(shape: Any, start: Array, span: int, step: int) -> Call:
    x = np.zeros(shape, FLOAT32)
    adding = program([x], ("numpy.add", "x0 c1", {}, type_of(x)), c0=start, c1=f32(1))
    return within([Wrapper("while_loop", {"span": span, "step": step})], "c0", adding)


def _shuffling(times: int) -> Call:
    """Pin a sum after so many pairs of reshapes, the second of each in Fortran order."""
    x = np.ones((9, 2, 1, 3, 4, 2, 1), FLOAT32)
    steps: list[Step] = []
    for at in range(0, 2 * times, 2):
        last = f"t{at - 1}" if at else "x0"
        steps += [
            ("numpy.reshape", f"{last} (2,2,9,6,2)", {}, type_of(x.reshape(2, 2, 9, 6, 2))),
            ("numpy.reshape", f"t{at} (9,2,1,3,4,2,1)", {"order": "F"}, type_of(x)),
        ]
    total = ("numpy.sum", f"t{len(steps) - 1}", {"axis": (3, 0)}, type_of(x.sum((3, 0))))
    return program([x], *steps, total)


def _summed_product(x: Array, axis: int) -> Call:
    product: Step = ("numpy.multiply", "x0 x1", {}, type_of(x))
    return program([x, x], product, ("numpy.sum", "t0", {"axis": axis}, type_of(x.sum(axis))))


def _window_after_a_crop() -> Call:
    x = f32([[1]])
    crop = ("lax.reduce_window", "x0 0.0 'add' (1,1)", {"padding": ((1, -1), (0, 0))}, type_of(x))
    window = ("lax.reduce_window", "t0 0.0 'add' (2,1)", {"padding": ((0, 1), (0, 0))}, type_of(x))
    return program([x], crop, window)


_MANY, _ZERO = f32([np.nan] + [1] * 4095), i8([0])
SUM_OF_MAXIMA = program(
    [_MANY, f32(0)],
    ("numpy.maximum", "x0 x1", {}, type_of(_MANY)),
    ("numpy.sum", "t0", {}, type_of(f32(0))),
)
_FEW_BYTES = 256  # XLA compiles a loop that touches under 1,024, copies included, in another way.
_LARGE_FACTORS, _SOME = f32([500] * 15), f32([1] * 40)

_PIXELS, _BYTES = f32([147.7] * 4096), u8([200] * 4096)

FAULTS = [
    Fault(
        "A cast from a float to 8 bits rounds to nearest, and does not truncate, if XLA's CPU "
        "backend fuses it into a reduction of 4,096 elements",
        Seen(
            "jax.graphs",
            "output",
            program(
                [_PIXELS],
                ("numpy.astype", "x0 uint8", {}, type_of(u8(_PIXELS))),
                ("numpy.max", "t0", {}, type_of(u8(0))),
            ),
            regions.reduces_a_cast_to_bytes,
            extent=ANY,
            devices=("cpu",),
        ),
    ),
    Fault(
        "A cast from a float to 8 bits and back is dropped if XLA's CPU backend fuses it into a "
        "reduction of 4,096 elements",
        Seen(
            "jax.graphs",
            "output",
            program(
                [2 * _PIXELS],
                ("numpy.astype", "x0 uint8", {}, type_of(_BYTES)),
                ("numpy.astype", "t0 float32", {}, type_of(_PIXELS)),
                ("numpy.sum", "t1", {}, type_of(f32(0))),
            ),
            regions.reduces_a_round_trip_through_bytes,
            extent=ANY,
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "A cast between int8 and uint8 saturates, and does not wrap, if XLA's CPU backend fuses it "
        "into a maximum, a minimum or a float sum of 4,096 elements",
        Seen(
            "jax.graphs",
            "output",
            program(
                [_BYTES],
                ("numpy.astype", "x0 int8", {}, type_of(_BYTES.view(INT8))),
                ("numpy.max", "t0", {}, type_of(i8(0))),
            ),
            regions.reduces_wrapped_bytes,
            extent=ANY,
            devices=("cpu",),
        ),
    ),
    Fault(
        "A sum, difference or product in 8 bits does not wrap if XLA's CPU backend fuses it into a "
        "maximum, a minimum or a float sum of 4,096 elements",
        Seen(
            "jax.graphs",
            "output",
            program(
                [_BYTES, _BYTES],
                ("numpy.add", "x0 x1", {}, type_of(_BYTES)),
                ("numpy.max", "t0", {}, type_of(u8(0))),
            ),
            regions.reduces_wrapped_arithmetic,
            extent=ANY,
            jax="<0.12.2",
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA merges two dynamic slices by adding their starts, without clamping each",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(range(18)), i32([3]), i32([8])],
                ("lax.dynamic_slice", "x0 x1 (2,)", {}, type_of(f32([0, 0]))),
                ("lax.dynamic_slice", "t0 x2 (1,)", {}, type_of(f32([0]))),
            ),
            regions_slicing.slices_a_clamped_slice,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA merges a window of one element into the next window, which then reads what the "
        "first one's negative padding cut off",
        Seen(
            "jax.graphs",
            "output",
            _window_after_a_crop(),
            regions_slicing.slides_over_a_crop,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "pad has no gradient in its padding value alone: the rule sums an operand's that is None",
        Seen(
            "jax.graphs",
            "crash",
            program([f32(0)], ("lax.pad", "c0 x0 ()", {}, type_of(f32(0))), c0=f32(1)),
            lambda record: any(GraphValues(record).nodes("pad")),
            saying="was passed to reduce_sum",
            during="grad",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA takes a common factor out of a product, so that the rest leaves the range",
        Seen(
            "jax.graphs",
            "output",
            program(
                [_LARGE_FACTORS],
                ("numpy.multiply", "x0 c0", {}, type_of(_LARGE_FACTORS)),
                ("numpy.prod", "t0", {}, type_of(f32(0))),
                c0=f32(0.25),
            ),
            regions.multiplies_scaled_values,
            extent=OUT_OF_RANGE,
        ),
    ),
    Fault(
        "A while_loop whose unsigned counter goes down from a constant runs its body only once. "
        "Before 0.12, a loop over a few elements was spared",
        Seen(
            "jax.graphs",
            "output",
            _counting((), u32(0), span=3, step=-1),
            regions.counts_down_unsigned,
            extent=ANY,
            jax=">=0.12.1",
        ),
        Seen(
            "jax.graphs",
            "output",
            _counting(1024, u32(0), span=3, step=-1),
            lambda record, baked: regions.counts_down_unsigned(record, baked, _FEW_BYTES),
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "A while_loop from a constant 0 to a bound of 1 never runs if its step exceeds 1",
        Seen(
            "jax.graphs",
            "output",
            _counting((), i32(0), span=1, step=2),
            regions.strides_from_zero_to_one,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA takes an integer's square for non-negative although it may wrap, and drops its abs "
        "or a test of its sign",
        Seen(
            "jax.graphs",
            "output",
            program(
                [i8([13])],
                ("numpy.multiply", "x0 x0", {}, type_of(i8([0]))),
                ("numpy.abs", "t0", {}, type_of(i8([0]))),
            ),
            lambda record: regions.asks_sign_of(regions.is_square, record),
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA takes the abs of the least integer for non-negative, and drops a test of its sign",
        Seen(
            "jax.graphs",
            "output",
            program(
                [i8([-128]), i8([1])],
                ("numpy.abs", "x0", {}, type_of(i8([0]))),
                ("numpy.remainder", "x1 t0", {}, type_of(i8([0]))),
            ),
            lambda record: regions.asks_sign_of(regions.is_abs, record),
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA takes an absolute value, a square, an exp or a maximum with 0 for non-negative in a "
        "comparison, even a NaN",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(np.nan)],
                ("numpy.abs", "x0", {}, type_of(f32(0))),
                ("numpy.greater_equal", "t0 c0", {}, type_of(np.array(True))),
                c0=f32(0),
            ),
            regions.compares_a_magnitude,
            extent=ANY,
        ),
    ),
    Fault(
        "XLA takes a constant factor out of a square or a whole power, though the power of either "
        "factor may leave the range",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32([3e19, 3e19])],
                ("numpy.multiply", "x0 c0", {}, type_of(f32([0, 0]))),
                ("numpy.asinh", "t0", {}, type_of(f32([0, 0]))),
                c0=f32([0.25, 0.125]),
            ),
            regions.scales_a_huge_value,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA rewrites log(pow(x, y)) as y log |x|, which is a number where that should be NaN",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(-2), f32(0.5)],
                ("numpy.power", "x0 x1", {}, type_of(f32(0))),
                ("numpy.log", "t0", {}, type_of(f32(0))),
            ),
            regions.takes_log_of_a_power,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA rewrites pow(exp(x), y) as exp(x y), which is NaN for an infinite x and a y of 0, and "
        "hides that exp leaves the range",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(np.inf), f32(0)],
                ("numpy.exp", "x0", {}, type_of(f32(0))),
                ("numpy.power", "t0 x1", {}, type_of(f32(0))),
            ),
            regions.raises_an_exponential,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA's CPU backend leaves the result of exp unwritten if a scalar condition selects a "
        "constant NaN for its operand",
        Seen(
            "jax.graphs",
            "output",
            program(
                [np.array(False), _SOME],
                ("numpy.where", "x0 x1 c0", {}, type_of(_SOME)),
                ("numpy.exp", "t0", {}, type_of(_SOME)),
                c0=f32(np.nan),
            ),
            regions.exponentiates_only_nans,
            extent=ANY,
            jax="<0.12.2",
            devices=("cpu",),
        ),
    ),
    Fault(
        shared_causes.CHAINED_DIVISIONS,
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(1e30), f32(1e20), f32(1e20)],
                ("numpy.divide", "x0 x1", {}, type_of(f32(0))),
                ("numpy.divide", "t0 x2", {}, type_of(f32(0))),
            ),
            regions.divides_twice,
            extent=ANY,
            jax="<0.12.2",
        ),
    ),
    Fault(
        shared_causes.BOOLEAN_PRODUCT,
        Seen(
            "jax.graphs",
            "output",
            program(
                [np.array(False), f32(np.nan)],
                ("numpy.astype", "x0 float32", {}, type_of(f32(0))),
                ("numpy.multiply", "x1 t0", {}, type_of(f32(0))),
            ),
            regions.multiplies_by_a_cast_false,
            extent=ANY,
        ),
    ),
    Fault(
        "XLA adds two constants to each other first, so that values which are equal as written "
        "differ, and their remainder is not 0",
        Seen(
            "jax.graphs",
            "output",
            program(
                [f32(0.284), i8(1)],
                ("numpy.add", "x0 -1", {}, type_of(f32(0))),
                ("numpy.add", "t0 1.0", {}, type_of(f32(0))),
                ("numpy.add", "x1 t0", {}, type_of(f32(0))),
                ("numpy.remainder", "t1 t2", {}, type_of(f32(0))),
            ),
            regions.divides_after_two_shifts,
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "XLA's CPU backend takes exponential time to compile a sum after reshapes that transpose",
        Seen(
            "jax.graphs",
            "hang",
            _shuffling(5),
            regions.shuffles_before_a_reduction,
            devices=("cpu",),
        ),
    ),
    Fault(
        shared_causes.REDUCTION_OF_HIGH_RANK,
        Seen(
            "jax.graphs",
            "crash",
            _summed_product(np.ones((2, 1, 3, 2, 8, 8, 8), FLOAT32), axis=3),
            regions.reduces_at_high_rank,
            fatal=True,
            jax="<0.12.1",
            devices=("cpu",),
        ),
        Seen(
            "jax.graphs",
            "output",
            _summed_product(f32(np.arange(4200) % 11).reshape(1, 6, 1, 5, 2, 1, 10, 7), axis=1),
            regions.sums_a_product_at_high_rank,
            extent=ANY,
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA's CPU backend segfaults on an `and` or an `or` of a vector of narrowed integers",
        Seen(
            "jax.graphs",
            "crash",
            program(
                [i32([1, 1]), i32([1, 1])],
                ("numpy.astype", "x0 int16", {}, type_of(i16([0, 0]))),
                ("numpy.astype", "x1 int16", {}, type_of(i16([0, 0]))),
                ("numpy.bitwise_and", "t0 t1", {}, type_of(i16([0, 0]))),
            ),
            regions.masks_narrowed_integers,
            fatal=True,
            jax="<0.12.1",
            devices=("cpu",),
        ),
    ),
    Fault(
        "XLA dies of SIGFPE when it folds an integer constant's division by zero",
        Seen(
            "jax.graphs",
            "crash",
            program([_ZERO], ("lax.div", "x0 x0", {}, type_of(_ZERO))),
            regions.divides_by_a_constant,
            during="jit",
            fatal=True,
            jax="<0.12.1",
        ),
    ),
]
