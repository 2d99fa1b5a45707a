"""The gathers, scatters and slices of jax.lax."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from fuzzops.core.dtypes import EVERY, NUMBER, ORDERED
from fuzzops.strategies.jax import slicing as calls
from fuzzops.strategies.jax.indices import Slots, aiming, factors
from fuzzops.suites.jax.differences import OUT_OF_RANGE, UNCHECKED
from fuzzops.suites.jax.function import Function, family
from fuzzops.suites.jax.indexing import references_slicing as twins


def gather(operand: Any, indices: Any, numbers: Any, slice_sizes: Any, **options: Any) -> Any:
    dimension_numbers = jax.lax.GatherDimensionNumbers(*numbers)
    return jax.lax.gather(operand, indices, dimension_numbers, slice_sizes, **options)


def _scatterer(name: str) -> Callable[..., Any]:
    def scatter(operand: Any, indices: Any, updates: Any, numbers: Any, **options: Any) -> Any:
        dimension_numbers = jax.lax.ScatterDimensionNumbers(*numbers)
        return getattr(jax.lax, name)(operand, indices, updates, dimension_numbers, **options)

    return scatter


move = family("jax.lax", dtypes=EVERY, exact=True)
indexed = family("jax.lax", dtypes=EVERY, differs=[OUT_OF_RANGE])
_WITH_AXIS = range(1, 9)


def scattering(name: str, ufunc: np.ufunc | None, dtypes: Any, **fields: Any) -> list[Function]:
    fields |= {"adapter": _scatterer(name), "shaping": aiming(calls.scatter_slots)}
    return indexed(
        name, calls.scatter, dtypes, twins.scattering(ufunc), ranks=range(1, 7), **fields
    )


def dynamic(name: str, slots: Slots, **fields: Any) -> list[Function]:
    fields |= {"reference": getattr(twins, name), "shaping": aiming(slots)}
    return indexed(name, getattr(calls, name), exact=True, **fields)


FUNCTIONS = [
    *indexed(
        "gather",
        calls.gather,
        reference=twins.gather,
        ranks=range(1, 7),
        adapter=gather,
        shaping=aiming(calls.gather_slots),
        differs=[OUT_OF_RANGE, UNCHECKED.where(twins.strays_unchecked)],
        exact=True,
        share=3,
    ),
    *scattering("scatter", None, EVERY, exact=True, share=3),
    *scattering("scatter_add", np.add, NUMBER, share=3),
    *scattering("scatter_sub", np.subtract, NUMBER),
    *scattering("scatter_mul", np.multiply, NUMBER, domain=factors, limited=True),
    *scattering("scatter_min", np.minimum, ORDERED, exact=True),
    *scattering("scatter_max", np.maximum, ORDERED, exact=True),
    *move("slice", calls.static_slice, reference=twins.static_slice),
    *move(
        "slice_in_dim",
        calls.slice_in_dim,
        reference=twins.slice_in_dim,
        ranks=_WITH_AXIS,
    ),
    *dynamic("dynamic_slice", calls.start_slots),
    *dynamic("dynamic_slice_in_dim", calls.start_slots, ranks=_WITH_AXIS),
    *dynamic("dynamic_index_in_dim", calls.start_slots, ranks=_WITH_AXIS, empty=False),
    *dynamic("dynamic_update_slice", calls.update_slots),
    *dynamic("dynamic_update_slice_in_dim", calls.update_slots, ranks=_WITH_AXIS),
    *dynamic("dynamic_update_index_in_dim", calls.update_slots, ranks=_WITH_AXIS, empty=False),
    *dynamic("block_slice", calls.update_slots),
    *dynamic("block_update", calls.update_slots),
]
