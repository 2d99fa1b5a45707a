"""Functions that move, join, cut and pad."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import BOOL, EVERY, INTEGER, UINT8
from fuzzops.strategies.calls import an_axis, an_axis_or_none, axes_or_none, one
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax import joins, moves, padding
from fuzzops.suites.jax.differences import OUT_OF_RANGE
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.shapes import references as moved
from fuzzops.suites.jax.shapes import references_padding as padded


def as_index(places: Any) -> Any:
    if isinstance(places, tuple):
        return slice(*places)
    return np.array(places) if isinstance(places, list) else places


def insert(arr: Any, obj: Any, values: Any, **options: Any) -> Any:
    return jnp.insert(arr, as_index(obj), values, **options)


def delete(arr: Any, obj: Any, **options: Any) -> Any:
    return jnp.delete(arr, as_index(obj), **options)


def pad(array: Any, pad_width: Any, mode: str = "constant", **options: Any) -> Any:
    def numbered(row: Any, widths: Any, axis: int, _: object) -> Any:
        return row.at[: widths[0]].set(jnp.array(axis + 1).astype(row.dtype))

    return jnp.pad(array, pad_width, numbered if mode == "callable" else mode, **options)


_MOVING = {"dtypes": EVERY, "exact": True, "signed_zeros": True}
move = family("jax.numpy", **_MOVING)
plain = family("jax.numpy", **_MOVING)
lax = family("jax.lax", **_MOVING)
VECTORS, MATRICES = range(1, 9), range(2, 9)

FUNCTIONS = [
    *plain("reshape", moves.reshape),
    *plain("ravel", one(order=moves.ORDERS)),
    *plain("transpose", one(axes=moves.signed_permutation)),
    *plain("swapaxes", one(an_axis, an_axis), ranks=VECTORS),
    *plain("moveaxis", moves.moveaxis, ranks=VECTORS),
    *move("rollaxis", moves.rollaxis, ranks=VECTORS),
    *move("squeeze", moves.squeeze, ranks=VECTORS),
    *plain("expand_dims", moves.expand_dims, ranks=range(7)),
    *plain("broadcast_to", moves.broadcast_to),
    *move("broadcast_arrays", joins.broadcast_arrays),
    *plain("flip", one(axis=axes_or_none)),
    *plain("rot90", one(k=(1, 2, 3, 0, -1, -2, -3, 5), axes=moves.two_axes), ranks=MATRICES),
    *move("roll", moves.roll),
    *plain("tile", moves.tile, ranks=range(6)),
    *move("repeat", moves.repeat, reference=moved.repeat, domain=[EVERYTHING, Domain(0, 6)]),
    *move("resize", moves.resize),
    *move("concatenate", joins.joining(), reference=moved.joining(np.concatenate)),
    *move("stack", joins.joining(new_axis=True), reference=moved.joining(np.stack)),
    *move("hstack", joins.joining(lambda rank: int(rank > 1)), reference=moved.joining(np.hstack)),
    *move(
        "vstack",
        joins.joining(lambda rank: 0 if rank > 1 else None),
        reference=moved.joining(np.vstack),
    ),
    *move("dstack", joins.joining(lambda _: 2), reference=moved.joining(np.dstack)),
    *move("column_stack", joins.joining(lambda _: 1, casts=False)),
    *move("block", joins.block, ranks=range(5)),
    *plain("append", joins.append),
    *move("unstack", moves.unstack, ranks=VECTORS),
    *move("split", moves.splitting(True), reference=moved.splitting(np.split), ranks=VECTORS),
    *move(
        "array_split",
        moves.splitting(False),
        reference=moved.splitting(np.array_split),
        ranks=VECTORS,
    ),
    *move(
        "insert",
        joins.insert,
        reference=moved.insert,
        adapter=insert,
        domain=joins.places_to_insert,
        differs=[OUT_OF_RANGE],
    ),
    *move(
        "delete",
        joins.delete,
        reference=moved.delete,
        adapter=delete,
        shaping=joins.with_distinct_places,
    ),
    *move("diag", moves.diag, ranks=range(1, 3)),
    *move("diagflat", moves.diagflat, ranks=range(4)),
    *plain("diagonal", moves.diagonal, ranks=MATRICES),
    *plain("tril triu", one(k=moves.an_offset), ranks=MATRICES),
    *move("meshgrid", joins.meshgrid, ranks=range(1, 2)),
    *move("packbits", one(axis=an_axis_or_none, bitorder=moves.BIT_ORDERS), (*INTEGER, BOOL)),
    *move("unpackbits", moves.unpackbits, [UINT8], moved.unpackbits),
    *move(
        "pad",
        padding.pad,
        reference=padded.pad,
        adapter=pad,
        ranks=range(1, 7),
        domain=padding.padded_values,
        exact=False,
        signed_zeros=False,
        share=5,
    ),
    *lax("reshape", moves.lax_reshape, reference=moved.lax_reshape),
    *lax("transpose", one(moves.permutation), reference=np.transpose),
    *lax("rev", one(moves.plain_axes), reference=np.flip),
    *lax(
        "broadcast_in_dim",
        moves.broadcast_in_dim,
        reference=moved.broadcast_in_dim,
    ),
    *lax("concatenate", joins.lax_concatenate, reference=np.concatenate, ranks=VECTORS),
]
