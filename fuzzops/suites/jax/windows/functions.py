"""The padding, convolutions and windowed reductions of jax.lax."""

from typing import Any

import jax
import numpy as np

from fuzzops.core.dtypes import EVERY, NUMBER
from fuzzops.reference.sliding import pad
from fuzzops.strategies.jax import windows as calls
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.windows import references as twins


def reduce_window(
    operand: Any,
    init_value: Any,
    computation: str,
    window: Any,
    opaque: bool = False,
    **options: Any,
) -> Any:
    """Call lax.reduce_window with the named computation.

    JAX has special primitives for some computations. `opaque` hides it in a lambda to avoid them.
    """
    known = getattr(jax.lax, computation)
    reducer = (lambda a, b: known(a, b)) if opaque else known
    return jax.lax.reduce_window(
        operand, np.array(init_value, operand.dtype), reducer, window, **options
    )


def patches(*args: Any, precision: str = "default", **options: Any) -> Any:
    options["precision"] = jax.lax.Precision(precision)
    return jax.lax.conv_general_dilated_patches(*args, **options)


lax = family("jax.lax", dtypes=EVERY)
convolution = family("jax.lax", dtypes=NUMBER, ranks=range(2, 6), domain=calls.terms)

FUNCTIONS = [
    *lax("pad", calls.pad, reference=pad, exact=True),
    *lax(
        "reduce_window",
        calls.reduce_window,
        reference=twins.reduce_window,
        ranks=range(6),
        domain=calls.reduced,
        adapter=reduce_window,
        limited=True,
        share=3,
    ),
    *convolution("conv_general_dilated", calls.conv_general_dilated, reference=twins.conv, share=3),
    *convolution("conv", calls.conv, reference=twins.conv),
    *convolution(
        "conv_with_general_padding", calls.conv_with_general_padding, reference=twins.conv
    ),
    *convolution("conv_transpose", calls.conv_transpose, reference=twins.conv_transpose, share=3),
    *convolution(
        "conv_general_dilated_patches", calls.patches, reference=twins.patches, adapter=patches
    ),
    *convolution("conv_general_dilated_local", calls.conv_local, reference=twins.conv_local),
]
