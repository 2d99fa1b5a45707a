"""Converts between the arguments that a user's functions take and those that a case holds."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import UINT32
from fuzzops.core.errors import SetupError


def read_call(call: Any) -> Call:
    """Return a call that a user wrote, with NumPy arrays in place of JAX's."""
    call = Call(*call) if isinstance(call, tuple) else call
    if not isinstance(call, Call):
        raise SetupError(
            f"a call is a fuzzops.Call or a tuple of arguments, got {call!r:.80}. "
            "For one argument, write examples=[(x,)]"
        )
    return Call(*trees.map_leaves(_on_host, call.args, trees.is_key), **call.attrs)


def _on_host(leaf: Any) -> Any:
    if isinstance(leaf, jax.Array) and jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return trees.key(np.array(jax.random.key_data(leaf)), str(jax.random.key_impl(leaf)))
    return np.array(leaf) if hasattr(leaf, "__array__") and not isinstance(leaf, type) else leaf


def taking_keys(function: Callable[..., Any], args: Any) -> Callable[..., Any]:
    """Wrap a function of such `args`, so that it gets a typed key for the data of each."""
    if not any(trees.is_key(leaf) for _, leaf in trees.walk(args, is_leaf=trees.is_key)):
        return function
    return functools.partial(_call_with_keys, function)


def _call_with_keys(function: Callable[..., Any], /, *args: Any, **attrs: Any) -> Any:
    def typed(leaf: Any) -> Any:
        if not trees.is_key(leaf):
            return leaf
        return jax.random.wrap_key_data(leaf.fields["data"], impl=leaf.fields["implementation"])

    return function(*trees.map_leaves(typed, args, trees.is_key), **attrs)


def is_raw_key(tensor: Any) -> bool:
    """Whether a tensor looks like what `jax.random.PRNGKey` makes."""
    return bool(tensor.dtype == UINT32 and tensor.shape[-1:] == (2,))


def takes_a_key(case: Case) -> bool:
    leaves = (leaf for _, leaf in trees.walk(case.args, is_leaf=trees.is_key))
    return any(trees.is_key(x) or (trees.is_tensor(x) and is_raw_key(x)) for x in leaves)
