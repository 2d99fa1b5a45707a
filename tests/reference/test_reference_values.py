"""The contract's own cases, and what references must mask, wrap and reject."""

import numpy as np
import pytest
from scipy.signal import correlate2d

from fuzzops.core.dtypes import is_float
from fuzzops.reference import REFERENCES
from tests.contract_cases import CASES, arguments, attributes, decode

INF, NAN, MASKED = np.inf, np.nan, None
CALLS = [case for case in CASES if case["op"] in REFERENCES and case["args"] is not None]


def widen(value):
    if isinstance(value, tuple):
        return tuple(map(widen, value))
    return value.astype(float) if isinstance(value, np.ndarray) and is_float(value.dtype) else value


def run(case):
    """Pairs each output with its stated dtype."""
    reference = REFERENCES[case["op"]]
    args, attrs = arguments(case), attributes(case)
    args = reference.convert(*args) if reference.convert else args
    outputs = reference.forward(*widen(args), **attrs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    dtypes = reference.dtypes(*args, **attrs) if reference.dtypes else args[0].dtype
    return zip(outputs, dtypes if isinstance(dtypes, tuple) else [dtypes] * len(outputs))


def cases(condition):
    return [pytest.param(case, id=case["id"]) for case in CALLS if condition(case["expect"])]


@pytest.mark.parametrize("case", cases(lambda expect: "outputs" in expect))
def test_contract_values(case):
    for (got, dtype), expected in zip(run(case), case["expect"]["outputs"], strict=True):
        assert type(got) is np.ndarray
        assert (list(got.shape), dtype) == (expected["shape"], expected["dtype"])
        assert got.dtype == (float if is_float(dtype) else dtype)
        if "data" in expected:
            np.testing.assert_allclose(got, decode(expected), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("case", cases(lambda expect: expect.get("raises") == "ValueError"))
def test_contract_value_errors(case):
    with pytest.raises(ValueError, match=r"\w"):
        run(case)


def arrays(args):
    return [np.array(arg, float) if isinstance(arg, list) else arg for arg in args]


def assert_listed(got, expected):
    """`expected` is flat, with None for a masked element."""
    assert np.ma.getmaskarray(got).ravel().tolist() == [value is None for value in expected]
    kept = [value for value in expected if value is not None]
    np.testing.assert_allclose(np.ma.compressed(got), kept, rtol=1e-13)


SAME = {"pad_mode": "SAME", "kernel_size": (1, 3)}


@pytest.mark.parametrize(
    ("name", "args", "attrs", "expected"),
    [
        ("Gelu", [[-INF, INF, NAN, -1e300]], {}, [MASKED, INF, NAN, 0]),
        ("LGamma", [[-INF, 0, -3, INF]], {}, [INF] * 4),
        ("DiGamma", [[0, -2, INF, NAN]], {}, [MASKED, NAN, INF, NAN]),
        ("IGamma", [[0, -1, 1, 1, 1e9], [1, 1, -1, 0, INF]], {}, [MASKED, NAN, NAN, 0, 1]),
        ("LBeta", [[0, NAN, INF], [1]], {}, [MASKED, NAN, MASKED]),
        ("Softmax", [[[INF, 0], [-INF, 0], [NAN, INF]]], {}, [MASKED, MASKED, 0, 1, NAN, NAN]),
        ("LogSoftmax", [[0, -100]], {}, [-np.exp(-100), -100]),
        ("ReduceLogSumExp", [[[INF, 0], [-INF, -INF]]], {"axis": 1}, [INF, -INF]),
        ("ReduceSum", [np.int8([127, 1])], {}, [-128]),
        ("ReduceSum", [[1e308, 1e308, -1e308]], {}, [MASKED]),
        ("Argmin", [[[1, NAN], [2, 2]]], {}, [MASKED, 0]),
        ("TopK", [np.int32([-(2**31), 5, 5]), np.int8(3)], {}, [1, 2, 0]),
        ("Unique", [[3, 1, 3, 0, -0.0]], {}, [0, 1, 0, 2, 2]),
        ("Unique", [[3, NAN]], {}, [MASKED, MASKED]),
        ("L2Normalize", [[3e300, 4e300]], {}, [0.6, 0.8]),
        ("LRN", [[[[[1e300]], [[0]]]]], {}, [1, 0]),
        ("Cast", [[-0.9, 255.9, 256, NAN], np.uint8], {}, [0, 255, MASKED, MASKED]),
        ("Cast", [[2.0**63, -(2.0**63)], np.int64], {}, [MASKED, -(2**63)]),
        ("Cast", [300, np.int8], {}, [44]),
        ("Range", [np.int32([-3, 2**30])], {"start": 9.0, "delta": 2.5}, [-7, MASKED]),
        ("MaxPoolWithArgmax", [[[[[-INF, -INF, -INF, NAN]]]]], SAME, [0, 0, MASKED, MASKED]),
        ("AvgPool", [[[[[1, 2, 6]]]]], SAME, [1.5, 3, 4]),
        ("Conv2D", [[[[[1, 1]]]], [[[[INF, 1, 1]]]]], {"out_channel": 1, **SAME}, [MASKED, INF]),
        ("MatMul", [np.int8([[127, 127]]), np.int8([[127], [127]])], {}, [32258]),
        ("MatInverse", [[[1, 2, 3], [4, 5, 6], [7, 8, 9]]], {}, [MASKED] * 9),
        ("MatInverse", [[[1e300, 0], [0, 1e-300]]], {}, [1e-300, 0, 0, 1e300]),
        ("MatDet", [[[1, 2, 3], [4, 5, 6], [7, 8, 9]]], {}, [0]),
        ("SparseSoftmaxCrossEntropyWithLogits", [[[0, 0]], np.int32([2])], {}, [MASKED]),
    ],
)
def test_last_output_at_edges(name, args, attrs, expected):
    outputs = REFERENCES[name].forward(*arrays(args), **attrs)
    assert_listed(outputs[-1] if isinstance(outputs, tuple) else outputs, expected)


@pytest.mark.parametrize(
    ("name", "args", "attrs", "expected"),
    [
        ("ReLU", [[0, NAN, INF]], {}, [0, MASKED, 1]),
        ("ReLU6", [[0, 6, 7]], {}, [0, 1, 0]),
        ("Sign", [[0, NAN]], {}, [0, 0]),
        ("Gelu", [[-1e300, 1e300]], {}, [0, 1]),
        ("Tanh", [[100]], {}, [4 * np.exp(-200)]),
        ("LGamma", [[0, -1]], {}, [MASKED, MASKED]),
        ("Maximum", [[[1], [NAN]], [1, 0]], {}, [1.5, MASKED]),
        ("Atan2", [[0, 1e200], [0, 1e200]], {}, [MASKED, 5e-201]),
        ("PReLU", [[[0, 1]], [0.25]], {}, [0.25, 1]),
        ("MaxPool", [[[[[1, 1, 1, 0, NAN]]]]], {"kernel_size": (1, 2)}, [1, 1, 1, MASKED, MASKED]),
        ("MatDet", [[[1, 2], [2, 4]]], {}, [4, -2, -2, 1]),
        ("Range", [[1, 2]], {"start": 3.0}, [0, 0]),
    ],
)
def test_first_gradient_at_edges(name, args, attrs, expected):
    reference, args = REFERENCES[name], arrays(args)
    dout = np.ones(reference.forward(*args, **attrs).shape)
    assert_listed(reference.vjp(dout, *args, **attrs)[0], expected)


def test_cast_leaves_int64_to_be_rounded_once():
    x = np.array([2**60 + 2**36 + 1, -(2**60) - 2**36 - 1, 2**63 - 1, -(2**63), 7])
    got = REFERENCES["Cast"].forward(x, np.float32)
    np.testing.assert_array_equal(got.astype(np.float32), x.astype(np.float32))


def test_depthwise_channel_order_and_same_padding():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(1, 3, 5, 6)), rng.normal(size=(2, 3, 2, 3))
    attrs = {"channel_multiplier": 2, "kernel_size": (2, 3), "pad_mode": "same", "stride": 2}
    y = REFERENCES["DepthwiseConv2dNative"].forward(x, w, **attrs)
    for c, j in np.ndindex(3, 2):
        expected = correlate2d(np.pad(x[0, c], (0, 1)), w[j, c], "valid")[::2, ::2]
        np.testing.assert_allclose(y[0, c * 2 + j], expected)
