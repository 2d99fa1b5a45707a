"""Finds the float32 products that a device multiplies with fewer bits than float32 has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax

from fuzzops.core.dtypes import FLOAT32, part_dtype
from fuzzops.core.platform import algorithm_bits, operand_bits
from fuzzops.core.precision import Precision
from fuzzops.execution.applicability import equations
from fuzzops.execution.devices import current_platform


def product_precision(function: Callable[..., Any], arguments: Sequence[Any]) -> Precision | None:
    """Return the precision of a function's coarsest product, or None if none loses bits.

    This reads the jaxpr, since that also shows the body of a Pallas kernel.
    """
    if not (bits := operand_bits(current_platform())):
        return None
    steps = equations(jax.make_jaxpr(function)(*arguments))
    kept = [x for each in steps for asked in _asked(each) if (x := _bits_kept(asked, bits))]
    return Precision(FLOAT32, 2.0 ** -min(kept)) if kept else None


def _asked(equation: Any) -> Iterator[str]:
    """Name the precision or the algorithm that a product asks for each of its float32 operands."""
    if "precision" not in equation.params:
        return
    stated = equation.params["precision"]
    for operand, asked in zip(equation.invars, stated if type(stated) is tuple else [stated] * 2):
        if part_dtype(operand.aval.dtype) == FLOAT32:
            yield "DEFAULT" if asked is None else getattr(asked, "name", "")


def _bits_kept(asked: str, by_precision: Mapping[str, int]) -> int | None:
    """An algorithm has a name such as BF16_BF16_F32_X3."""
    passes = int(asked.partition("_X")[2] or 1)
    return by_precision.get(asked) or algorithm_bits(asked.partition("_")[0], passes)
