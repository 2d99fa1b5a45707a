"""Faults of indexing and of scatters, except those caused by an index's dtype."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from fuzzops.core.case import Call
from fuzzops.core.dtypes import BFLOAT16, BOOL, COMPLEX, FLOAT16, INTEGER, DType
from fuzzops.oracle.extent import ANY, NONFINITE
from fuzzops.reference.selection import WHOLE, is_index
from fuzzops.strategies.jax.indices import Slot
from fuzzops.strategies.jax.slicing import scatter_slots
from fuzzops.suites.jax import shared_causes
from fuzzops.suites.jax.fault import Fault, Seen, bf16, c64, f16, f32, i32
from fuzzops.suites.jax.indexing.references import combining, strays_unchecked
from fuzzops.suites.jax.regions import log_size, top

_AT = "jax.numpy.ndarray.at"
READERS = f"jax.numpy.ndarray.__getitem__ {_AT}.get"
_UPDATERS = " ".join(
    f"{_AT}.{each}"
    for each in ("set", "add", "subtract", "multiply", "divide", "power", "min", "max")
)
SEGMENTS = " ".join(f"jax.ops.segment_{each}" for each in ("sum", "prod", "max", "min"))
ROWS = f32([[3, 4], [5, 6]])
_ROW = f32([2, 7])  # An update that changes a row of ROWS under every `.at[]` method.


def by_key(
    check: str, x: Any, key: tuple[Any, ...], where: Callable[..., Any], **options: Any
) -> list[Seen]:
    """Describe one fault in every function that takes an index key: reads, updates and `apply`."""
    values = _ROW if x is ROWS else 2
    return [
        Seen(READERS, check, Call(x, key), where, **options),
        Seen(_UPDATERS, check, Call(x, key, values), where, **options),
        Seen(f"{_AT}.apply", check, Call(x, key, "negative"), where, **options),
    ]


def _bool_after_none(x: Any, key: Sequence[Any], *_: Any) -> bool:
    kinds = [type(each) for each in key]
    return bool in kinds and type(None) in kinds[: kinds.index(bool)]


def _bool_changes_adjacency(x: Any, key: Sequence[Any], *_: Any) -> bool:
    def adjacent(kinds: tuple[type, ...]) -> bool:
        places = [at for at, each in enumerate(key) if is_index(each) or type(each) in kinds]
        return bool((np.diff(places) == 1).all())

    return adjacent((list,)) != adjacent((list, bool))


def gathered_product(
    x: Any, key: Any, values: Any, mode: str | None = None, wrap_negative_indices: bool = True
) -> Any:
    """Return each element's product of updates: at.divide's divisor, and at.power's exponent."""
    options = {"mode": mode, "wrap_negative_indices": wrap_negative_indices}
    ones = np.ones(x.shape, np.result_type(x, float))
    return np.ma.getdata(combining(np.multiply)(ones, key, values, **options))


def _with_low_exponents(
    x: Any, key: Any, values: Any, mode: str | None = None, wrap_negative_indices: bool = True
) -> Any:
    options = {"mode": mode, "wrap_negative_indices": wrap_negative_indices}
    return x ** (combining(np.multiply)(np.ones_like(x), key, values, **options) % 64)


@wraps(gathered_product)
def _high_exponents(*args: Any, **attrs: Any) -> Any:
    return ~(gathered_product(*args, **attrs) < 64)


def _of_powers(pinned: Call, wrong: Callable[..., Any], **options: Any) -> Seen:
    """Describe a fault in the gradient of at.power.

    `wrong` marks the region from each base's logarithm, its exponent minus 1, and the dtype.
    """

    def where(
        x: Any,
        key: Any,
        values: Any,
        dtype: DType,
        mode: str | None = None,
        wrap_negative_indices: bool = True,
    ) -> bool:
        lowered = gathered_product(x, key, values, mode, wrap_negative_indices).real - 1
        return bool(np.any(wrong(log_size(x), lowered, dtype) & (x != 0)))

    return Seen(f"{_AT}.power", "grad", pinned, where, **options)


def _strays(slots: Iterable[Slot]) -> bool:
    return any(((each.indices < 0) | (each.indices >= each.size)).any() for each in slots)


_APART = (WHOLE, i32([0]), "...", True)
_TRANSPOSING = (WHOLE, i32([0, 1]), "...", True)

FAULTS = [
    Fault(
        "A scalar boolean index adds its axis in the wrong place if a None comes before it",
        *by_key("output", ROWS, (None, True, 1), _bool_after_none, extent=ANY),
        *by_key("crash", f32([1]), (None, None, True), _bool_after_none, saying="Error"),
        Seen(READERS, "output", Call(ROWS, (None, True)), _bool_after_none, saying="expected"),
    ),
    Fault(
        "A scalar boolean index is overlooked in deciding whether advanced indices are adjacent",
        Seen(READERS, "output", Call(ROWS, _TRANSPOSING), _bool_changes_adjacency, misplaces=True),
        Seen(READERS, "output", Call(ROWS, _APART), _bool_changes_adjacency, saying="expected"),
        Seen(
            _UPDATERS, "output", Call(ROWS, _TRANSPOSING, _ROW), _bool_changes_adjacency, extent=ANY
        ),
        Seen(
            _UPDATERS,
            "crash",
            Call(ROWS, _APART, _ROW),
            _bool_changes_adjacency,
            saying="broadcast",
        ),
    ),
    Fault(
        shared_causes.SIX_BIT_EXPONENT,
        Seen(
            f"{_AT}.power",
            "output",
            Call(i32([2]), (0,), i32(64)),
            _high_exponents,
            gives=_with_low_exponents,
            dtypes=INTEGER,
        ),
    ),
    Fault(
        "at.power gives NaN for a complex zero to a power that is not real",
        Seen(
            f"{_AT}.power",
            "output",
            Call(c64([0]), (0,), c64(4 - 3j)),
            lambda x, *_: x == 0,
            extent=NONFINITE,
            dtypes=COMPLEX,
        ),
    ),
    Fault(
        "A derivative of at.power can be NaN at a base of 0 or less, even one that is not selected",
        Seen(
            f"{_AT}.power",
            "grad",
            Call(f32([0]), (0,), 0),
            lambda x, *_: np.any(x == 0 if np.iscomplexobj(x) else x <= 0),
            extent=NONFINITE,
        ),
    ),
    Fault(
        shared_causes.POWER_RULE,
        _of_powers(
            Call(f16([0.001]), (0,), f16(-0.62)),
            lambda log, lowered, dtype: log * lowered > np.log(top(dtype) / 2),
            extent=NONFINITE,
        ),
        _of_powers(
            Call(bf16([2.0**-26]), (0,), bf16(-(2.0**-8))),
            lambda log, lowered, dtype: (np.abs(log) > 2) & (lowered.astype(dtype) != lowered),
            dtypes=[FLOAT16, BFLOAT16],
        ),
    ),
    Fault(
        shared_causes.BOOLEAN_PRODUCT,
        Seen(
            f"{_AT}.multiply",
            "output",
            Call(f32(np.inf), (), np.array(False)),
            lambda x, key, values, got: (
                (got == 0) & ~np.isfinite(x) & (np.result_type(values) == BOOL)
            ),
            extent=NONFINITE,
        ),
    ),
    Fault(
        shared_causes.RECIPROCAL_OF_DIVISOR,
        Seen(
            f"{_AT}.divide",
            "output",
            Call(f16([1e-3, 1e-3]), (), f16(1e-6)),
            lambda x, key, values: np.any((values != 0) & (np.abs(values) < 2.0**-15)),
            extent=NONFINITE,
            dtypes=[FLOAT16],
            jax="<0.12.1",
        ),
    ),
    Fault(
        "The derivative of a scattered minimum or maximum ignores the mode, and divides by zero",
        Seen(
            f"{_AT}.min {_AT}.max",
            "grad",
            Call(ROWS, (i32([2]),), _ROW, mode="clip"),
            lambda x, key, values, wrap_negative_indices=True: strays_unchecked(
                x, key, wrap_negative_indices=wrap_negative_indices
            ),
            extent=ANY,
            jax="<0.12.1",
        ),
        Seen(
            "jax.lax.scatter_min jax.lax.scatter_max",
            "grad",
            Call(ROWS, i32([2]), _ROW, ((0,), (0,), (0,), (), ()), mode="clip"),
            lambda x, indices, updates, numbers: _strays(
                scatter_slots(x, indices, updates, numbers)
            ),
            extent=ANY,
            jax="<0.12.1",
        ),
        Seen(
            "jax.ops.segment_min jax.ops.segment_max",
            "grad",
            Call(f32([3]), i32([1]), 1, mode="clip"),
            lambda data, ids, count: _strays([Slot(ids, count)]),
            extent=ANY,
            jax="<0.12.1",
        ),
    ),
    Fault(
        "take returns its operand, whatever the shape of the indices, if the axis is empty",
        Seen(
            "jax.numpy.take",
            "output",
            Call(f32([]), i32([[], []])),
            lambda a, indices, axis=None: not (a.size if axis is None else a.shape[axis]),
            saying="expected",
            jax="<0.12.1",
        ),
    ),
    Fault(
        "put refuses an array of rank 0, since it unravels the indices into an empty key",
        Seen(
            "jax.numpy.put",
            "crash",
            Call(f32(1), i32([0]), 2, inplace=False),
            lambda a, *_: not a.ndim,
            saying="fewer dimensions",
        ),
    ),
    Fault(
        "segment_max and segment_min reduce over no buckets, and raise, if there are no data",
        Seen(
            "jax.ops.segment_max jax.ops.segment_min",
            "crash",
            Call(f32([]), i32([]), 1, bucket_size=1),
            lambda data, ids, count, bucket_size=None: bucket_size and not ids.size,
            saying="zero-size array",
        ),
    ),
]
