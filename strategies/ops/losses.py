"""Losses."""

from dataclasses import replace

from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import FLOAT, INT32, INT64, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import alike, flag, on_any_shape
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.ops.constant_rules import NOT_POSITIVE_FLOATS, is_bool, is_float
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.slots import Attribute, inputs, value_rule
from fuzzops.strategies.ops.tensor_rules import (
    has_rank,
    has_rank_from,
    not_empty,
    same_shape,
    size_fits,
    typed,
)
from fuzzops.strategies.sizes import Draw, pick, sizes

_PREDICTION, _TARGET = inputs("prediction", "target")
_LOGITS, _LABELS = inputs("logits", "labels")
_LABEL_DTYPES = (INT32, INT64)


def _sparse_call(draw: Draw, dtype: DType) -> Call:
    rows, classes = sizes(draw, 2)
    labels = Tensor((rows,), pick(draw, _LABEL_DTYPES))
    return Call(Tensor((rows, classes), dtype), labels, is_grad=flag(draw))


def _labels_name_classes(case: Case) -> dict[int, Domain]:
    return {_LABELS.position: Domain(0, case.args[_LOGITS.position].shape[1] - 1)}


_SPARSE = define(
    "logits: n c, labels: n",
    FLOAT,
    _sparse_call,
    [
        is_bool("is_grad"),
        *typed(FLOAT, _LOGITS),
        *typed(_LABEL_DTYPES, _LABELS),
        has_rank(2, _LOGITS),
        has_rank(1, _LABELS),
        size_fits(_LABELS, "has one value per row", [0]),
        not_empty(_LOGITS, _LABELS, axes=[0]),
        not_empty(_LOGITS, axes=[1]),
    ],
    {"is_grad": False},
)

OPERATORS = {
    "SmoothL1Loss": define(
        "prediction: ..., target: ...",
        FLOAT,
        on_any_shape(alike(2, beta=(1.0, 0.5, 2.0, 1 / 9, 1e-3, 100.0))),
        [
            is_float("beta"),
            value_rule(Attribute("beta"), "is positive", NOT_POSITIVE_FLOATS),
            *typed(FLOAT, _PREDICTION, _TARGET),
            same_shape(_TARGET, _PREDICTION),
            not_empty(_PREDICTION, _TARGET),
        ],
        {"beta": 1.0},
    ),
    "SoftmaxCrossEntropyWithLogits": define(
        "logits: ..., labels: ...",
        FLOAT,
        on_any_shape(alike(2), 2),
        [
            *typed(FLOAT, _LOGITS, _LABELS),
            has_rank_from(2, _LOGITS, _LABELS),
            same_shape(_LABELS, _LOGITS),
            not_empty(_LOGITS, _LABELS),
        ],
    ),
    "SparseSoftmaxCrossEntropyWithLogits": replace(_SPARSE, domains=_labels_name_classes),
}
