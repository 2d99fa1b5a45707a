"""Reductions, and the methods of ufuncs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import BOOL, EVERY, FLOAT, INEXACT, INT8, INT32, INTEGER, NUMBER, ORDERED
from fuzzops.strategies.calls import (
    DEFAULT,
    FLAG,
    alike,
    an_axis,
    an_axis_or_none,
    broadcasting,
    one,
)
from fuzzops.strategies.jax.reductions import (
    accumulator,
    any_axes,
    bounded_products,
    locating,
    nearly_equal,
    of_something,
    outer_pair,
    plain_axes,
    reducing,
    rising_starts,
    same_kind,
    segment_domains,
    segments,
    trace_call,
    two_starts,
)
from fuzzops.strategies.jax.statistics import SAMPLES, SQUARABLE
from fuzzops.suites.jax.differences import Difference
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.reductions import references as reference
from fuzzops.suites.jax.reductions.references import (
    locator,
    multiplier,
    nan_locator,
    precisely,
    reducer,
    segmenter,
)

NO_NUMBER = Difference(
    "`nanargmax` and `nanargmin` give -1 where every element is NaN.",
    "Compiled code cannot raise a ValueError.",
)


def reduce(x: Any, operations: tuple[str, ...], axes: tuple[int, ...]) -> Any:
    """Run several reductions in one lax.reduce, with a combiner that JAX cannot recognise."""
    integer = jnp.issubdtype(x.dtype, jnp.integer)
    least, most = (jnp.iinfo(x.dtype).min, jnp.iinfo(x.dtype).max) if integer else (-np.inf, np.inf)
    identities = [np.array({"add": 0, "max": least, "min": most}[y], x.dtype) for y in operations]

    def combine(left: Any, right: Any) -> Any:
        return [getattr(jax.lax, name)(a, b) for name, a, b in zip(operations, left, right)]

    return jax.lax.reduce([x] * len(operations), identities, combine, axes)


BITS = (*INTEGER, BOOL)
PRODUCTS: dict[str, Any] = {"domain": SAMPLES, "shaping": bounded_products, "limited": True}
_AXIAL = range(1, 9)
_MONOIDS = (("add",), ("max",), ("min",), ("max", "add"), ("add", "min", "max"))

_totalling = reducing(dtype=accumulator)
_promoting = reducing(dtype=accumulator, promote_integers=(DEFAULT, DEFAULT, False))
_choosing = reducing(identity=False)
_testing = reducing(initial=None)
_plain = one(axis=any_axes, keepdims=FLAG)
_locating = of_something(one(axis=an_axis_or_none, keepdims=FLAG))
_over_axes = one(axes=plain_axes)
_in_order = reducing(identity=False, axis=an_axis)
_tolerant = broadcasting(rtol=(DEFAULT, 0, 2**-10, 0.25), atol=(DEFAULT, 0, 0.5), equal_nan=FLAG)

summing = family("jax.numpy", reduces=True)
choosing = family("jax.numpy", exact=True, reduces=True)
segmented = family("jax.numpy", ranks=range(1, 5), domain=segment_domains(), shaping=rising_starts)
outer = family("jax.numpy", ranks=range(4))
lax = family("jax.lax", reduces=True)

FUNCTIONS = [
    *summing("sum", _promoting, EVERY, precisely(np.sum), share=2),
    *summing("nansum", _totalling, EVERY, precisely(np.nansum)),
    *summing("prod", _promoting, EVERY, multiplier(precisely(np.prod)), **PRODUCTS),
    *summing("nanprod", _totalling, EVERY, multiplier(precisely(np.nanprod)), **PRODUCTS),
    *summing("trace", trace_call, EVERY, precisely(np.trace), ranks=range(2, 7)),
    *summing("ptp", of_something(_plain), NUMBER),
    *choosing("max min", _choosing, EVERY),
    *choosing("nanmax nanmin", _choosing, EVERY),
    *choosing("minmax", reducing(two_starts, identity=False), EVERY, reference.minmax),
    *choosing("all any", _testing, EVERY),
    *choosing("count_nonzero", _plain, EVERY),
    *choosing("argmax argmin", _locating, ORDERED),
    *choosing("nanargmax", _locating, ORDERED, nan_locator(np.fmax), differs=[NO_NUMBER]),
    *choosing("nanargmin", _locating, ORDERED, nan_locator(np.fmin), differs=[NO_NUMBER]),
    *choosing("array_equal", alike(2, equal_nan=FLAG), EVERY, shaping=nearly_equal),
    *choosing("array_equiv", broadcasting(), EVERY, shaping=nearly_equal),
    *summing(
        "allclose",
        _tolerant,
        (*INEXACT, INT32, INT8),
        domain=SQUARABLE,
        shaping=nearly_equal,
        authoritative=False,
    ),
    *summing("add.reduce", _totalling, EVERY, precisely(np.add.reduce)),
    *summing("subtract.reduce", _in_order, NUMBER, ranks=_AXIAL, domain=SAMPLES),
    *summing("logaddexp.reduce logaddexp2.reduce", reducing(), FLOAT),
    *choosing("maximum.reduce", _choosing, EVERY),
    *choosing("bitwise_and.reduce bitwise_or.reduce", reducing(dtype=same_kind), BITS),
    *choosing("bitwise_xor.reduce", reducing(dtype=same_kind), BITS),
    *choosing("logical_and.reduce logical_or.reduce logical_xor.reduce", reducing(), EVERY),
    *segmented("add.reduceat", segments(dtype=same_kind), EVERY, segmenter(np.add)),
    *segmented(
        "subtract.reduceat",
        segments(),
        NUMBER,
        segmenter(np.subtract),
        domain=segment_domains(SAMPLES),
    ),
    *segmented("maximum.reduceat", segments(), ORDERED, segmenter(np.maximum), exact=True),
    *segmented("logical_or.reduceat", segments(), ORDERED, segmenter(np.logical_or), exact=True),
    *outer("subtract.outer", outer_pair, NUMBER),
    *outer("maximum.outer", outer_pair, ORDERED, exact=True),
    *lax("reduce_sum", _over_axes, NUMBER, reducer(np.add)),
    *lax("reduce_prod", _over_axes, NUMBER, multiplier(reducer(np.multiply)), **PRODUCTS),
    *lax("reduce_max", _over_axes, EVERY, reducer(np.maximum), exact=True),
    *lax("reduce_min", _over_axes, EVERY, reducer(np.minimum), exact=True),
    *lax("reduce_and", _over_axes, BITS, reducer(np.bitwise_and), exact=True),
    *lax("reduce_or", _over_axes, BITS, reducer(np.bitwise_or), exact=True),
    *lax("reduce_xor", _over_axes, BITS, reducer(np.bitwise_xor), exact=True),
    *lax("argmax", of_something(locating), ORDERED, locator(np.argmax), ranks=_AXIAL, exact=True),
    *lax("argmin", of_something(locating), ORDERED, locator(np.argmin), ranks=_AXIAL, exact=True),
    *lax(
        "reduce",
        one(operations=_MONOIDS, axes=plain_axes),
        (*FLOAT, *INTEGER),
        reference.reduce,
        adapter=reduce,
    ),
]
