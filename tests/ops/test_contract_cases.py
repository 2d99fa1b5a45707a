"""The contract's worked cases, run against the primitives and layers."""

import re

import numpy as np
import pytest

from fuzzops import nn, ops
from tests.contract_cases import CASES, arguments, attributes, decode

ERRORS = {"TypeError": TypeError, "ValueError": ValueError}

# A pattern over case ids, and the rule that the message must name. The first match counts.
BROKEN_RULES = {
    r"applymomentum-not-parameters": "variable must be a Parameter",
    r"dropoutgenmask-seed.*": r"Seed[01] must be an int, got (str|float)",
    r"maxpool2d-stride-bool.*": "stride must be an int or a tuple of ints, got bool",
    r"maxpool2d-kernel-too-large": r"height with padding must be at least the window's \(120\)",
    r".*-python-scalar|tensorshape-tuple-input": r"\w+ must be a tensor, got (float|tuple)",
    r"sparse.*-labels-bool": "dtype of labels must be int32 or int64, got bool",
    r"argmin-output-.*": "output_type must be the dtype int32 or int64",
    r".*-bool": r"dtype of \w+ must be float32.*, got bool",
    r"(relu6|elu|sigmoid)-int32|atan2-dtypes-differ": "must be float32.*, got int32",
    r".*-dtypes-differ": r"dtype of \w+ must be that of \w+",
    r"conv2d-mode-float": "mode must be an int, got float",
    r"conv2d-mode-negative": "mode must be 1, got -2",
    r".*-pad-mode-unknown": "pad_mode must be 'valid' or 'same', got 'sane'",
    r".*-kernel-string": "kernel_size must be an int or a tuple of ints, got str",
    r".*-kernel-negative": "kernel_size must be at least 1",
    r".*-strides-negative": "strides must be at least 1",
    r".*-kernel-too-large": r"height with padding must be at least the window's \(50\), got 32",
    r".*-axis-(string|float).*": "axis must be an int or a tuple",
    r".*-axis-empty": "axis must be non-empty",
    r".*-axis-out-of-range": r"axis must be in \[-2, 2\), got 2",
    r".*-keep-dims-int": "keep_dims must be a bool, got int",
    r"flatten-rank0": "rank of x must be at least 1",
    r"biasadd-input-rank": "rank of x must be at least 2",
    r"biasadd-bias-(rank|length)": r"shape of b must be \(3,\)",
    r".*-input-rank": "rank of x must be 4",
    r".*-weight-rank": "rank of w must be 4",
    r".*-weight-.*": r"shape of w must be \(2, 1, 5, 5\)",
    r".*-size-(not-tuple|holds-float)": "x_size must be a tuple of ints",
    r"batchnorm-inference-without-statistics": "mean and variance must be tensors",
    r"batchnorm-statistics-length": r"shape of mean must be \(3,\), got \(5,\)",
    r"batchnorm-scale-rank": r"shape of scale must be \(3,\), got \(5, 3\)",
    r"batchnorm-bias-length": r"shape of bias must be \(3,\), got \(7,\)",
    r"batchnorm-variance-length": r"shape of variance must be \(3,\), got \(5,\)",
    r"topk-k-float": "k must be an int, got float",
    r"softmaxcross.*-shapes-differ": r"shape of labels must be \(5,\), got \(3,\)",
    r"sparse.*-batch-differs": "rank of logits must be 2",
    r"atan2-shapes-differ": r"broadcastable, got \(3, 5\) and \(3, 4\)",
}


def construct(case):
    return getattr(ops if case["op"] in ops.__all__ else nn, case["op"])(**attributes(case))


def as_tuple(outputs):
    return () if outputs is None else outputs if isinstance(outputs, tuple) else (outputs,)


def cases_expecting(outcome):
    selected = [case for case in CASES if outcome in case["expect"]]
    return pytest.mark.parametrize("case", selected, ids=lambda case: case["id"])


@cases_expecting("constructs")
def test_constructs(case):
    construct(case)


@cases_expecting("outputs")
def test_outputs(case):
    op, args = construct(case), arguments(case)
    results = op(*args)
    if case["op"] == "InvertPermutation":
        results = np.array(results, np.int64)
    expected = case["expect"]["outputs"]
    for result, inferred, want in zip(
        as_tuple(results), as_tuple(op.infer(*args)), expected, strict=True
    ):
        assert result.shape == inferred.shape == tuple(want["shape"])
        assert result.dtype == inferred.dtype == want["dtype"]
        tolerance = 1e-3 if case["op"] in ("MatInverse", "MatDet") else 1e-4
        tolerance = 1e-2 if want["dtype"] == "float16" else tolerance
        np.testing.assert_allclose(result, decode(want), rtol=tolerance, atol=tolerance)


@cases_expecting("raises")
def test_raises(case):
    error = ERRORS[case["expect"]["raises"]]
    rule = next(rule for ids, rule in BROKEN_RULES.items() if re.fullmatch(ids, case["id"]))

    def message_of(function, *args):
        with pytest.raises(error, match=f"^{case['op']}: .*{rule}") as caught:
            function(*args)
        assert caught.type is error
        return str(caught.value)

    if case["args"] is None:
        message_of(construct, case)
    else:
        op, args = construct(case), arguments(case)
        assert message_of(op, *args) == message_of(op.infer, *args)
