"""The contract's table of implicit conversions."""

import numpy as np
import pytest

from fuzzops.reference import REFERENCES

convert = REFERENCES["Add"].convert


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("bool", "int8", "int8"),
        ("bool", "uint8", "uint8"),
        ("int8", "uint8", "int16"),
        ("uint8", "int32", "int32"),
        ("int64", "float16", "float16"),
        ("int64", "bfloat16", "bfloat16"),
        ("float16", "bfloat16", "float32"),
        ("bfloat16", "float64", "float64"),
        ("bool", True, "bool"),
        ("bool", 2, "int64"),
        ("bool", 2.0, "float32"),
        ("int64", 2.0, "float32"),
        ("uint8", 255, "uint8"),
        ("float16", 2.5, "float16"),
        ("bfloat16", 2**70, "bfloat16"),
    ],
)
def test_common_dtype(left, right, expected):
    members = [np.ones(2, left), np.ones((), right) if isinstance(right, str) else right]
    for ordered in (members, members[::-1]):
        assert [member.dtype for member in convert(*ordered)] == [expected] * 2


@pytest.mark.parametrize(("dtype", "scalar"), [("uint8", -1), ("int8", 128), ("bool", 2**63)])
def test_int_that_does_not_fit(dtype, scalar):
    with pytest.raises(ValueError, match="does not fit"):
        convert(np.ones(2, dtype), scalar)


def test_scalars_alone_are_left_alone():
    assert convert(1, 2.5) == (1, 2.5)
