"""Indexing, the `.at[]` methods, NumPy's functions that take and put, and segment reductions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import EVERY, INEXACT, INTEGER, NUMBER, ORDERED
from fuzzops.strategies.jax import indexing as calls
from fuzzops.strategies.jax import picking
from fuzzops.strategies.jax.indices import Slots, aiming, factors
from fuzzops.suites.jax.differences import OUT_OF_RANGE, UNCHECKED
from fuzzops.suites.jax.function import ALL, Function, family
from fuzzops.suites.jax.indexing import references as twins


def index(key: Sequence[Any]) -> tuple[Any, ...]:
    def item(x: Any) -> Any:
        return slice(*x) if type(x) is tuple else np.array(x) if type(x) is list else x

    return tuple(... if type(each) is str else item(each) for each in key)


def subscript(x: Any, key: Sequence[Any]) -> Any:
    return jnp.asarray(x)[index(key)]


def get_at(x: Any, key: Sequence[Any], **options: Any) -> Any:
    return jnp.asarray(x).at[index(key)].get(**options)


def apply_at(x: Any, key: Sequence[Any], ufunc: str, **options: Any) -> Any:
    return jnp.asarray(x).at[index(key)].apply(getattr(jnp, ufunc), **options)


def _updater(method: str) -> Callable[..., Any]:
    def update_at(x: Any, key: Sequence[Any], values: Any, **options: Any) -> Any:
        return getattr(jnp.asarray(x).at[index(key)], method)(values, **options)

    return update_at


def piecewise(x: Any, condlist: Sequence[Any], funclist: Sequence[Any]) -> Any:
    pieces = [getattr(jnp, each) if isinstance(each, str) else each for each in funclist]
    return jnp.piecewise(x, condlist, pieces)


keyed = family(
    "jax.numpy.ndarray",
    needs="jax.numpy.ndarray",
    shaping=aiming(calls.key_slots),
    differs=[OUT_OF_RANGE, UNCHECKED.where(twins.strays_unchecked)],
)
move = family("jax.numpy", dtypes=EVERY, exact=True)
segment = family(
    "jax.ops", ranks=range(1, 5), shaping=aiming(calls.segment_slots), differs=[OUT_OF_RANGE]
)


def updating(method: str, ufunc: np.ufunc, dtypes: Any, **fields: Any) -> list[Function]:
    reference = twins.combining(ufunc)
    return keyed(
        f"at.{method}", calls.update, dtypes, reference, adapter=_updater(method), **fields
    )


def moving(name: str, slots: Slots | None = None, **fields: Any) -> list[Function]:
    indexed = {"shaping": aiming(slots), "differs": [OUT_OF_RANGE]} if slots else {}
    twin = getattr(twins, name)
    return move(name, getattr(picking, name), reference=twin, **(indexed | fields))


routed = partial(keyed, dtypes=EVERY, exact=True, share=3)

FUNCTIONS = [
    *routed("__getitem__", calls.subscript, reference=twins.get, adapter=subscript),
    *routed("at.get", calls.get, reference=twins.get, adapter=get_at),
    *routed("at.set", calls.update, reference=twins.set_at, adapter=_updater("set")),
    *keyed("at.apply", calls.apply, EVERY, twins.apply, adapter=apply_at, exact=True, nondiff=ALL),
    *updating("add", np.add, NUMBER, share=3),
    *updating("subtract", np.subtract, NUMBER),
    *updating("multiply", np.multiply, NUMBER, domain=factors, limited=True),
    *updating("divide", np.divide, INEXACT, domain=factors, limited=True),
    *keyed(
        "at.power",
        calls.update,
        NUMBER,
        twins.power,
        adapter=_updater("power"),
        domain=calls.powers,
        limited=True,
    ),
    *updating("min", np.minimum, ORDERED, exact=True),
    *updating("max", np.maximum, ORDERED, exact=True),
    *moving("take", picking.take_slots, share=3),
    *moving("take_along_axis", picking.take_along_slots),
    *moving("put", picking.put_slots),
    *moving("put_along_axis", picking.put_along_slots),
    *moving("choose", picking.choose_slots),
    *moving("ravel_multi_index", picking.ravel_slots, dtypes=INTEGER),
    *moving("unravel_index", picking.unravel_slots, dtypes=INTEGER),
    *moving("place"),
    *moving("compress"),
    *moving("extract"),
    *moving("fill_diagonal", ranks=range(2, 6)),
    *moving("piecewise", dtypes=NUMBER, adapter=piecewise),
    *move("select", picking.select),
    *segment("segment_sum", calls.segments(300), NUMBER, twins.segments(np.add)),
    *segment(
        "segment_prod",
        calls.segments(4),
        NUMBER,
        twins.segments(np.multiply),
        domain=factors,
        limited=True,
    ),
    *segment("segment_max", calls.segments(300), ORDERED, twins.segments(np.maximum), exact=True),
    *segment("segment_min", calls.segments(300), ORDERED, twins.segments(np.minimum), exact=True),
]
