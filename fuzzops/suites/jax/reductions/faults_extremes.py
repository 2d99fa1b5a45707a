"""One fault of large maxima and minima, which shows in every function that takes one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, EVERY, FLOAT, FLOAT16, FLOAT32, FLOAT64, DType
from fuzzops.oracle.extent import NONFINITE
from fuzzops.suites.jax.fault import Fault, Seen, f16, f32, i32
from fuzzops.suites.jax.graphs.faults import SUM_OF_MAXIMA
from fuzzops.suites.jax.graphs.regions import LARGE, sums_many_extremes
from fuzzops.suites.jax.regions import jnp
from fuzzops.suites.jax.shapes.references_padding import pairs

_NATIVE = (FLOAT32, FLOAT64)
_HALVES = (FLOAT16, BFLOAT16)  # In these dtypes, jax.numpy loses the NaN only in a minimum.
_MANY = f32([np.nan] + [1] * 4095)


def _among_many(x: Any) -> bool:
    return bool(x.size >= LARGE and np.isnan(x).any())


def _among_padded(x: Any, widths: Any, mode: str = "constant") -> bool:
    """Whether `pad` takes a maximum or minimum over a large array that holds a NaN.

    The size includes the padding, since earlier axes are already padded.
    """
    padded = np.prod(x.shape + pairs(widths, x.ndim).sum(1))
    return bool(mode in ("maximum", "minimum") and padded >= LARGE and np.isnan(x).any())


def _in_norm(x: Any, ord: Any = None) -> bool:
    return ord in (np.inf, -np.inf, 1, -1) and _among_many(x)


def _among_buckets(data: Any, ids: Any, count: int, bucket_size: int | None = None) -> bool:
    buckets = -(-ids.size // bucket_size) if bucket_size else 0
    return bool(buckets * count * data[:1].size >= LARGE and np.isnan(data).any())


def _lost(
    targets: str, pinned: Call, where: Callable[..., Any], dtypes: Sequence[DType] = _NATIVE
) -> Seen:
    limits: dict[str, Any] = {"extent": NONFINITE, "jax": "<0.12.1", "devices": ("cpu",)}
    return Seen(targets, "output", pinned, where, dtypes=dtypes, **limits)


FAULTS = [
    Fault(
        "XLA's CPU backend loses NaN in a maximum or minimum within a reduction of 4,096 elements",
        _lost(jnp("max min ptp maximum.reduce"), Call(_MANY), _among_many),
        _lost("jax.numpy.min", Call(f16(_MANY)), _among_many, _HALVES),
        _lost(jnp("", lax="reduce_max reduce_min"), Call(_MANY, axes=(0,)), _among_many, FLOAT),
        _lost(
            "jax.lax.reduce",
            Call(_MANY, operations=("max",), axes=(0,)),
            lambda x, operations=(): operations in (("max",), ("min",)) and _among_many(x),
            FLOAT,
        ),
        _lost(jnp("linalg.norm linalg.vector_norm"), Call(_MANY, ord=np.inf), _in_norm),
        _lost("jax.numpy.linalg.matrix_norm", Call(_MANY[:, None], ord=np.inf), _in_norm),
        _lost(
            jnp("linalg.norm linalg.vector_norm linalg.matrix_norm"),
            Call(f16(_MANY[:, None]), ord=-np.inf),
            lambda x, ord=None: ord in (-np.inf, -1) and _among_many(x),
            _HALVES,
        ),
        _lost("jax.numpy.pad", Call(_MANY, 1, mode="maximum"), _among_padded, EVERY),
        _lost(
            "jax.lax.reduce_window",
            Call(_MANY, np.inf, "min", (2,), window_strides=(2,)),
            lambda x, init, name, sizes: name in ("max", "min") and _among_many(x),
            FLOAT,
        ),
        _lost(
            "jax.ops.segment_max jax.ops.segment_min",
            Call(_MANY[:2], i32([0, 0]), 2048, bucket_size=1),
            _among_buckets,
            FLOAT,
        ),
        _lost("jax.graphs", SUM_OF_MAXIMA, sums_many_extremes, EVERY),
    ),
]
