"""Reductions."""

from fuzzops.dtypes import EVERY
from fuzzops.strategies.library.calls import FLAG, axes_or_none, one
from fuzzops.targets.jax_suite.function import family

reduction = family("jax.numpy", in_graphs=True)

FUNCTIONS = [
    *reduction("sum", one(axis=axes_or_none, keepdims=FLAG), EVERY),
]
