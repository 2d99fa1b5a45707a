"""The ufuncs of jax.numpy."""

import mpmath as mp

from fuzzops.dtypes import INEXACT, INT32, INTEGER, NUMBER
from fuzzops.strategies.library.calls import binary, unary
from fuzzops.targets.jax_suite.differences import ZERO_DIVISOR
from fuzzops.targets.jax_suite.function import family

ufunc = family("jax.numpy", elementwise=True, signed_zeros=True, in_graphs=True)

FUNCTIONS = [
    *ufunc("add multiply", binary, NUMBER),
    *ufunc("floor_divide", binary, INTEGER, differs=[ZERO_DIVISOR]),
    *ufunc("sin exp arcsinh", unary, (*INEXACT, INT32)),
    *ufunc("log1p", unary, INEXACT, mpmath=mp.log1p),
]
