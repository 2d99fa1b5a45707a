"""The sets of functions that most graphs are drawn from, each aimed at one part of a compiler.

A repeated name is drawn more often.
"""

from fuzzops.core.dtypes import FLOAT, INTEGER
from fuzzops.strategies.graphs.vocabulary import Core
from fuzzops.suites.jax.regions import jnp


def _paths(names: str, lax: str = "", nn: str = "") -> tuple[str, ...]:
    return (*jnp(names, lax).split(), *(f"jax.nn.{name}" for name in nn.split()))


_ARITHMETIC = _paths("add add subtract multiply multiply divide negative maximum astype astype")
_ALGEBRA = _ARITHMETIC + _paths(
    """multiply abs square minimum power exp log sqrt sign floor floor_divide remainder clip where
    less greater_equal equal bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
    astype""",
    lax="div rem rsqrt shift_right_logical",
)
_REAL = _paths("add multiply multiply divide divide abs square sqrt exp log power minimum")
_INTEGRAL = _paths(
    """add subtract multiply negative abs floor_divide remainder astype astype bitwise_and
    bitwise_or left_shift right_shift"""
)
_REDUCTIONS = _paths("sum sum sum max max min mean prod cumsum argmax var sort", nn="softmax")
_PRODUCTS = _paths("matmul", lax="dot_general dot_general conv_general_dilated reduce_window")
_LAYOUTS = _paths(
    "reshape reshape transpose transpose broadcast_to concatenate flip",
    lax="pad slice slice rev broadcast_in_dim",
)
_UPDATES = _paths(
    "concatenate roll pad take ndarray.__getitem__ ndarray.at.set ndarray.at.add",
    lax="pad dynamic_slice dynamic_update_slice",
)
_MOVES = _LAYOUTS + _UPDATES

_FUSED = _ARITHMETIC + _paths(
    "multiply reshape transpose transpose concatenate take",
    "pad pad rev rev slice broadcast_in_dim",
)
_TERMS = _paths("multiply multiply multiply subtract divide square exp transpose astype")

CORES = (
    Core(_ALGEBRA + _REDUCTIONS + _PRODUCTS + _MOVES),  # all of the below
    Core(_ALGEBRA),  # the rewrites of pairs
    Core(_REAL, dtypes=FLOAT),  # identities that hold on only part of the real line
    Core(_INTEGRAL, dtypes=INTEGER),  # identities that hold only while nothing wraps
    Core(_LAYOUTS),  # chains of static data movement that can be merged
    Core(_UPDATES + _paths("add", "slice dynamic_slice dynamic_update_slice")),  # reads of writes
    Core(_ALGEBRA, _REDUCTIONS + _MOVES),  # what is fused into a reduction or a copy
    Core(_FUSED, _REDUCTIONS + _PRODUCTS * 2),  # layouts, and what folds into a product
    Core(_TERMS, _paths("sum sum sum mean max")),  # contractions and norms that are written out
)
