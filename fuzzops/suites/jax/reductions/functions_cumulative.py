"""Running totals, and the differences that undo them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import BOOL, EVERY, FLOAT, INTEGER, NUMBER, ORDERED
from fuzzops.strategies.calls import FLAG, an_axis, an_axis_or_none, one
from fuzzops.strategies.jax.reductions import (
    accumulator,
    differencing,
    flat_differencing,
    plain_axis,
    same_kind,
)
from fuzzops.strategies.jax.statistics import SAMPLES
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.reductions import references as reference
from fuzzops.suites.jax.reductions.functions import PRODUCTS
from fuzzops.suites.jax.reductions.references import multiplier, precisely, scanner


def associative_scan(x: Any, operation: str, axis: int = 0, reverse: bool = False) -> Any:
    def latest(earlier: Any, later: Any) -> Any:
        """Carries the last positive element forward, so the order of its operands matters."""
        return jnp.where(later > 0, later, earlier)

    combine = latest if operation == "latest" else getattr(jnp, operation)
    return jax.lax.associative_scan(combine, jnp.asarray(x), reverse, axis)


_running = one(axis=an_axis_or_none, dtype=accumulator)
_from_identity = one(axis=an_axis, dtype=accumulator, include_initial=FLAG)
_accumulating = one(axis=an_axis)
_converting = one(axis=an_axis, dtype=same_kind)
_directed = one(axis=plain_axis, reverse=FLAG)
_associating = one(operation=("add", "maximum", "minimum", "latest"), axis=an_axis, reverse=FLAG)

flat = family("jax.numpy", reduces=True)
axial = family("jax.numpy", ranks=range(1, 9), reduces=True)
lax = family("jax.lax", ranks=range(1, 9), reduces=True)

FUNCTIONS = [
    *flat("cumsum", _running, EVERY, precisely(np.cumsum)),
    *flat("nancumsum", _running, EVERY, precisely(np.nancumsum)),
    *flat("cumprod", _running, EVERY, multiplier(precisely(np.cumprod)), **PRODUCTS),
    *flat("nancumprod", _running, EVERY, multiplier(precisely(np.nancumprod)), **PRODUCTS),
    *flat("ediff1d", flat_differencing, NUMBER),
    *axial("diff", differencing, EVERY),
    *axial("cumulative_sum", _from_identity, EVERY, precisely(np.cumulative_sum)),
    *axial(
        "cumulative_prod",
        _from_identity,
        EVERY,
        multiplier(precisely(np.cumulative_prod)),
        **PRODUCTS,
    ),
    *axial("add.accumulate", _converting, EVERY, precisely(np.add.accumulate)),
    *axial(
        "subtract.accumulate",
        _converting,
        NUMBER,
        precisely(np.subtract.accumulate),
        domain=SAMPLES,
    ),
    *axial("logaddexp.accumulate", _accumulating, FLOAT),
    *axial("maximum.accumulate minimum.accumulate", _accumulating, EVERY, exact=True),
    *axial("logical_and.accumulate", _accumulating, EVERY, exact=True),
    *axial("bitwise_xor.accumulate", _converting, (*INTEGER, BOOL), exact=True),
    *lax("cumsum", _directed, NUMBER, scanner(np.add)),
    *lax("cumprod", _directed, NUMBER, multiplier(scanner(np.multiply)), **PRODUCTS),
    *lax("cummax", _directed, NUMBER, scanner(np.maximum), exact=True),
    *lax("cummin", _directed, NUMBER, scanner(np.minimum), exact=True),
    *lax("cumlogsumexp", _directed, FLOAT, scanner(np.logaddexp)),
    *lax(
        "associative_scan",
        _associating,
        ORDERED,
        reference.associative_scan,
        adapter=associative_scan,
    ),
]
