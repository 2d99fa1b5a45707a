"""Makes arrays legal: within their domain's bounds, and with its structure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fuzzops.core import parts
from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, finfo, is_complex, is_float
from fuzzops.core.errors import SetupError
from fuzzops.strategies.domain import Domain, Span, is_structured, span_of

_DOMINANT = 1.25  # times a matrix's norm: a shift that leaves a condition number of at most 9


@dataclass(frozen=True)
class Structure:
    impose: Callable[[Array, Span], Array]
    """From any values in float64, some that have the structure and resemble them."""

    holds: Callable[[Array, Span], bool]
    rank: int = 1
    is_square: bool = False
    needs_floats: bool = False

    keeps_bounds: bool = False
    """If not, the bounds only limit the values from which the structure is built."""

    tangent_space: str = ""
    """The name in `core.tangents` of the changes that keep it, unless any small one does."""


def _epsilon(span: Span) -> float:
    return float(finfo(span.dtype if is_float(span.dtype) else FLOAT32).eps)


def _is_distinct(x: Array, span: Span) -> bool:
    return bool((np.diff(np.sort(x)) != 0).all())


def _distinct(x: Array, span: Span) -> Array:
    """Replace repeats with unused values, as far as the span has any."""
    half = np.linspace(span.low / 2, span.high / 2, 4 * x.shape[-1])
    pool = np.unique((2 * half).astype(span.dtype).astype(FLOAT64))
    rows, rng = x.reshape(-1, x.shape[-1]).copy(), np.random.default_rng(0)
    for row in rows:
        repeats = np.setdiff1d(np.arange(len(row)), np.unique(row, return_index=True)[1])
        unused = rng.permutation(np.setdiff1d(pool, row))[: len(repeats)]
        row[repeats[: len(unused)]] = unused
    return rows.reshape(x.shape)


def _ranks(x: Array, span: Span) -> Array:
    return np.argsort(np.argsort(x, stable=True))


def _shares(weights: Array) -> Array:
    """Scale each row to a sum of 1. A row of zeros gives all to its last element."""
    weights = np.nan_to_num(np.abs(weights)) / weights.shape[-1]
    weights[..., -1] += ~weights.any(-1)
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def _summing_to(total: float) -> Structure:
    def impose(x: Array, span: Span) -> Array:
        rest, room = total - span.low * x.shape[-1], span.high - span.low
        above = _shares(x - span.low) * rest
        # What exceeds the upper bound goes to the others, by the room that they have left.
        excess, above = np.fmax(above - room, 0).sum(-1, keepdims=True), np.fmin(above, room)
        above += excess * _shares(room - above)
        if not is_float(span.dtype):
            above = np.diff(np.rint(np.cumsum(above, -1)), prepend=0)
        return np.asarray(span.low + above)

    def holds(x: Array, span: Span) -> bool:
        slack = _epsilon(span) * np.abs(x).sum(-1) * is_float(span.dtype)
        return bool((np.abs(x.sum(-1) - total) <= slack).all())

    return Structure(impose, holds, keeps_bounds=True, tangent_space="sum")


def _is_simplex(x: Array, span: Span) -> bool:
    return bool((x >= 0).all() and (np.abs(x.sum(-1) - 1) <= _epsilon(span)).all())


def _unit(x: Array, span: Span) -> Array:
    shares = np.copysign(_shares(x), x)
    return np.asarray(shares / np.linalg.norm(shares, axis=-1, keepdims=True))


def _is_unit(x: Array, span: Span) -> bool:
    return bool((np.abs(np.linalg.norm(x, axis=-1) - 1) <= _epsilon(span)).all())


def _symmetric(x: Array, span: Span) -> Array:
    return np.asarray(np.where(np.tri(x.shape[-1], dtype=bool), x, x.mT))


def _is_symmetric(x: Array, span: Span) -> bool:
    return np.array_equal(x, x.mT, equal_nan=True)


def _is_well_conditioned(least: Array, most: Array, span: Span) -> Array:
    """Whether a solve with such a spectrum keeps at least half of the digits."""
    return np.asarray(least > most * _epsilon(span) ** 0.5)


def _finite(x: Array) -> Array:
    return np.where(np.isfinite(x), x, 0)


def _shifted(x: Array, shift: Array) -> Array:
    return np.asarray(x + shift[..., None, None] * np.eye(*x.shape[-2:]))


def _invertible(x: Array, span: Span) -> Array:
    singular = np.linalg.svd(x := _finite(x), compute_uv=False)
    least, most = singular[..., -1], singular[..., 0]
    shift = np.where(most > 0, _DOMINANT * most, 1)
    return _shifted(x, np.where(_is_well_conditioned(least, most, span), 0, shift))


def _is_invertible(x: Array, span: Span) -> bool:
    singular = np.linalg.svd(_finite(x), compute_uv=False)
    fine = _is_well_conditioned(singular[..., -1], singular[..., 0], span)
    return bool(fine.all() and np.isfinite(x).all())


def _spd(x: Array, span: Span) -> Array:
    spectrum = np.linalg.eigvalsh(x := _symmetric(_finite(x), span))
    least, most = spectrum[..., 0], spectrum[..., -1]
    floor = 4 * _epsilon(span) ** 0.5 * np.abs(spectrum).max(-1)
    shift = np.where(floor > 0, floor, 1) - least
    return _shifted(x, np.where(_is_well_conditioned(least, most, span) & (most > 0), 0, shift))


def _is_spd(x: Array, span: Span) -> bool:
    is_regular = _is_symmetric(x, span) and _is_invertible(x, span)
    return is_regular and bool((np.linalg.eigvalsh(x) > 0).all())


def _triangular(part: Callable[[Array], Array], name: str) -> Structure:
    return Structure(
        lambda x, span: _invertible(part(x), span),
        lambda x, span: np.array_equal(x, part(x)) and _is_invertible(x, span),
        rank=2,
        needs_floats=True,
        tangent_space=name,
    )


_BY_NAME = {
    "sorted": Structure(
        lambda x, span: np.sort(x),
        lambda x, span: np.array_equal(x, np.sort(x), equal_nan=True),
        keeps_bounds=True,
    ),
    "distinct": Structure(_distinct, _is_distinct, keeps_bounds=True),
    "permutation": Structure(_ranks, lambda x, span: np.array_equal(x, _ranks(x, span))),
    "simplex": Structure(
        lambda x, span: _shares(x), _is_simplex, needs_floats=True, tangent_space="sum"
    ),
    "unit": Structure(_unit, _is_unit, needs_floats=True, tangent_space="unit"),
    "symmetric": Structure(
        _symmetric, _is_symmetric, 2, is_square=True, keeps_bounds=True, tangent_space="symmetric"
    ),
    "spd": Structure(
        _spd, _is_spd, 2, is_square=True, needs_floats=True, tangent_space="symmetric"
    ),
    "lower": _triangular(np.tril, "lower"),
    "upper": _triangular(np.triu, "upper"),
    "invertible": Structure(_invertible, _is_invertible, 2, is_square=True, needs_floats=True),
}


def structure_of(domain: Domain) -> Structure | None:
    """Return the domain's structure, unless it has none or a function gives it."""
    if domain.sums_to is not None:
        return _summing_to(0 if isinstance(domain.sums_to, str) else domain.sums_to)
    return _BY_NAME[domain.structure] if isinstance(domain.structure, str) else None


def has_structure(values: Array, domain: Domain) -> bool:
    """Whether the values have the structure. Rounding or tight bounds may keep them from it."""
    if (structure := structure_of(domain)) is None or not values.size:
        return True
    span = span_of(domain, values.dtype)
    in_bounds = not structure.keeps_bounds or bool(span.holds(values).all())
    return in_bounds and structure.holds(values.astype(FLOAT64), span)


def is_legal(values: Array, domain: Domain) -> bool:
    if is_structured(domain):
        return has_structure(values, domain)
    return bool(span_of(domain, values.dtype).holds(values).all())


def structured(values: Array, domain: Domain) -> Array:
    """Give values that lie within the domain's bounds its structure."""
    if callable(domain.structure):
        return _by_function(values, domain.structure)
    if (structure := structure_of(domain)) is None or has_structure(values, domain):
        return values
    imposed = structure.impose(values.astype(FLOAT64), span_of(domain, values.dtype))
    return np.array(imposed, order="C").astype(values.dtype)


def _by_function(values: Array, function: Callable[[Array], object]) -> Array:
    given = f"the structure {getattr(function, '__name__', function)}"
    try:
        legal = np.array(function(values.copy())).astype(values.dtype)
    except Exception as error:
        shape = f"{values.dtype}{list(values.shape)}"
        raise SetupError(f"{given} raised {type(error).__name__} on {shape}: {error}") from error
    if legal.shape != values.shape:
        raise SetupError(f"{given} must keep the shape {values.shape}, and gave {legal.shape}")
    return legal


def confined(values: Array, domain: Domain) -> Array:
    """Return legal values that resemble these."""
    return structured(_bounded(values, domain), domain)


def _bounded(values: Array, domain: Domain) -> Array:
    """Move the values outside the domain to its nearest end."""
    if is_complex(values.dtype):
        return parts.complex_of(*(_bounded(each, domain) for each in parts.split([values])))
    span = span_of(domain, values.dtype)
    inside = span.holds(values)
    if inside.all():
        return values
    moved = np.clip(np.nan_to_num(values.astype(FLOAT64)), span.low, span.high)
    return np.where(inside, values, moved.astype(values.dtype))
