"""The contract's worked cases, for the tests of kernels and of references."""

import json
from pathlib import Path

import numpy as np

CASES = json.loads((Path(__file__).parent / "data" / "contract_cases.json").read_text())


def decode(value):
    if not isinstance(value, dict):
        return value
    if "tuple" in value:
        return tuple(map(decode, value["tuple"]))
    if "shape" not in value:
        return np.dtype(value["dtype"])
    if "data" not in value:
        return np.ones(value["shape"], value["dtype"])
    return np.array(value["data"], value["dtype"]).reshape(value["shape"])


def attributes(case):
    return {name: decode(value) for name, value in case["attrs"].items()}


def arguments(case):
    return tuple(map(decode, case["args"]))
