"""What a graph needs of one operator, by way of that operator's own target."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, is_float
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Model, Target
from fuzzops.oracle.perturbation import widened
from fuzzops.reference.masks import masked
from fuzzops.strategies.domain import EVERYTHING, span_of


def stand_ins(tensors: Sequence[Any]) -> list[Array]:
    """Arrays of these types, for a purpose that values do not matter to."""
    return [np.ones(each.shape, each.dtype) for each in tensors]


def stage_model(target: Target, call: Case) -> Model:
    """The call's model for any operands. Outside an operand's domain, results are unspecified."""
    usual = target.model(call.with_arrays(stand_ins(call.arrays)))
    types, domains = call.arrays, enumerate(target.space.domains(call))
    spans = {at: span_of(each, types[at].dtype) for at, each in domains if each != EVERYTHING}
    only_floats = all(is_float(each.dtype) for each in types)
    if only_floats and not spans:
        return usual

    def prepared(arrays: Sequence[Array]) -> tuple[Model, list[Array], list[Array]]:
        inside, strays = list(arrays), []
        for at, span in spans.items():
            strays.append(~span.holds(arrays[at]))
            inside[at] = np.where(strays[-1], span.low, arrays[at]).astype(arrays[at].dtype)
        if only_floats:
            return usual, inside, strays
        # A model may count the tensors that are no floats among its case's constants.
        typed = (np.asarray(array, each.dtype) for array, each in zip(inside, types))
        return target.model(call.with_arrays(typed)), inside, strays

    def spoilt(result: Array, strays: list[Array]) -> Array:
        stray = reduce(np.logical_or, strays, np.zeros((), bool))
        aligned = usual.elementwise and stray.shape == result.shape
        return masked(result, stray if aligned else stray.any())

    def forward(arrays: Sequence[Array]) -> list[Array]:
        model, inside, strays = prepared(arrays)
        return [spoilt(each, strays) for each in model.forward(inside)]

    def vjp(arrays: Sequence[Array], cotangents: Sequence[Array | None]) -> list[Array | None]:
        model, inside, strays = prepared(arrays)
        assert model.vjp is not None
        return [x if x is None else spoilt(x, strays) for x in model.vjp(inside, cotangents)]

    return replace(usual, forward=forward, vjp=vjp if usual.vjp else None)


def accepts(target: Target, call: Case, most_elements: float = np.inf) -> bool:
    """Whether the operator takes the call, with tensors of moderate size, inside a `jit`."""
    if not all(0 < each.size <= most_elements for each in call.arrays):
        return False
    try:
        inferred = target.infer(call)
    except (TypeError, ValueError):
        return False
    except Exception:
        return True  # That is a fault, for the checks to report.
    return target.traceable(call) and all(0 < each.size <= most_elements for each in inferred)


def tried(
    target: Target, call: Case, arrays: Sequence[Array]
) -> tuple[list[Tensor], list[Array]] | None:
    """The types and values of the outputs by the reference, or None if that refuses the call."""
    case = call.with_arrays(arrays)
    with np.errstate(all="ignore"):
        try:
            outputs = stage_model(target, call).forward(widened(arrays))
        except ValueError:
            return None
        dtypes = target.output_dtypes(case, [each.dtype for each in outputs])
        values = [each.astype(dtype) for each, dtype in zip(outputs, dtypes)]
    return [Tensor(each.shape, each.dtype) for each in values], values
