"""Calls of activations, softmaxes and attention."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from fuzzops.core import trees
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import BOOL, FLOAT, FLOAT32, INT8, INT32, is_complex, is_float
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import (
    DEFAULT,
    FLAG,
    Builder,
    Option,
    an_axis,
    around,
    axes_or_none,
    axis,
    chosen,
    flag,
    stretched,
)
from fuzzops.strategies.domain import EVERYTHING, MODERATE, Domain
from fuzzops.strategies.jax.sorting import within
from fuzzops.strategies.sizes import Draw, one_in, pick, size, sizes


def _with_tensors(*args: Any, named: dict[str, Tensor], attrs: dict[str, Any]) -> Call:
    return Call(*args, *([named] if named else []), **attrs)


def _by_keyword(usual: Domain, **named: Domain) -> Callable[[Case], list[Domain]]:
    return lambda case: [
        named.get(str(path[-1]), usual)
        for path, leaf in trees.walk(case.args)
        if trees.is_tensor(leaf)
    ]


def with_parameter(name: str, *scalars: float) -> Builder:
    """Return a builder for an activation whose parameter `name` is a number or a tensor."""

    def build(draw: Draw, x: Tensor) -> Call:
        if is_float(x.dtype) and one_in(draw, 3):
            return Call(x, stretched(draw, x))
        return Call(x, **chosen(draw, x, **{name: (DEFAULT, *scalars)}))

    return build


def glu_call(draw: Draw, x: Tensor) -> Call:
    along, shape = an_axis(draw, x), list(x.shape)
    shape[along] += shape[along] % 2
    return Call(Tensor(tuple(shape), x.dtype), axis=along)


def _mask(draw: Draw, x: Tensor) -> dict[str, Tensor]:
    return {} if one_in(draw, 3) else {"where": stretched(draw, x, BOOL)}


def selecting(**options: Option) -> Builder:
    """Return a builder of calls over any axes, usually with a `where` mask."""

    def build(draw: Draw, x: Tensor) -> Call:
        x = within(x)
        attrs = chosen(draw, x, axis=axes_or_none, **options)
        return _with_tensors(x, named=_mask(draw, x), attrs=attrs)

    return build


def weighted(draw: Draw, x: Tensor) -> Call:
    x = within(x)
    named = _mask(draw, x) if flag(draw) else {}
    if not one_in(draw, 3):
        named["b"] = stretched(draw, x)
    attrs = chosen(draw, x, axis=axes_or_none, keepdims=FLAG, return_sign=FLAG)
    return _with_tensors(x, named=named, attrs=attrs)


def weighted_domains(case: Case) -> Sequence[Domain]:
    """Return the domains of `logsumexp`. Complex inputs are kept moderate.

    The exponential of a large imaginary part has no correct digit.
    """
    return [MODERATE if is_complex(case.arrays[0].dtype) else EVERYTHING, MODERATE]


def standardizing(draw: Draw, x: Tensor) -> Call:
    x = within(x)
    named = _mask(draw, x) if flag(draw) else {}
    for name in ("mean", "variance"):
        if is_float(x.dtype) and one_in(draw, 4):
            named[name] = stretched(draw, x)
    attrs = chosen(
        draw, x, axis=axes_or_none, epsilon=(DEFAULT, 0.5, 2.0**-10), algorithm=(DEFAULT, "stable")
    )
    return _with_tensors(x, named=named, attrs=attrs)


standardizing_domains = _by_keyword(Domain(special=[math.nan]), variance=Domain(0))


def one_hot_call(draw: Draw, x: Tensor) -> Call:
    classes = 0 if one_in(draw, 16) else size(draw, 600)
    attrs = chosen(draw, x, dtype=(DEFAULT, *FLOAT, INT8, BOOL))
    return Call(within(x, 8000 // (classes + 1)), classes, axis=axis(draw, x.ndim + 1), **attrs)


def one_hot_call_domain(case: Case) -> list[Domain]:
    return [around(case.args[1], case.arrays[0].dtype)]


def attending(draw: Draw, x: Tensor) -> Call:
    batch = () if one_in(draw, 4) else (pick(draw, (1, 2, 3)),)
    heads, group = pick(draw, (1, 2, 2, 3)), pick(draw, (1, 2, 2, 3))
    queries, keys = sizes(draw, 2, 200)
    depth = size(draw, 17)
    query = Tensor((*batch, queries, heads * group, depth), x.dtype)
    key = Tensor((*batch, keys, heads, depth), x.dtype)
    logits = Tensor((*batch, heads * group, queries, keys), x.dtype)
    lengths = Tensor(batch or (1,), INT32)
    optional = {
        "bias": stretched(draw, logits, pick(draw, (x.dtype, x.dtype, FLOAT32))),
        "mask": stretched(draw, logits, BOOL),
        "query_seq_lengths": lengths,
        "key_value_seq_lengths": lengths,
    }
    attrs = chosen(
        draw,
        x,
        scale=(DEFAULT, DEFAULT, 0.25, 1.0, -0.5),
        is_causal=FLAG,
        local_window_size=(DEFAULT, DEFAULT, DEFAULT, 0, 2, (3, 0), (0, 2), (17, 1)),
        implementation=(DEFAULT, "xla"),
        return_residual=(DEFAULT, DEFAULT, True),
    )
    named = {name: tensor for name, tensor in optional.items() if flag(draw)}
    return _with_tensors(query, key, key, named=named, attrs=attrs)


def attending_domains(case: Case) -> list[Domain]:
    queries, keys = (each.shape[-3] for each in case.arrays[:2])
    return _by_keyword(
        Domain(-8, 8),
        bias=Domain(special=[-math.inf]),
        query_seq_lengths=Domain(0, queries),
        key_value_seq_lengths=Domain(1, keys),
    )(case)
