"""The strategies reach every class of call that the contract allows, and every rule."""

import math
import re
from functools import cache

import numpy as np
import pytest

from fuzzops.core.dtypes import ANY, BOOL, FLOAT, FLOAT32, INT8, INT32, INT64, NUM
from fuzzops.core.trees import Tensor
from fuzzops.strategies.ops import OPERATORS
from fuzzops.strategies.ops.operator import OperatorStrategy
from fuzzops.strategies.sampling import sample

MOST_DRAWS = 1500
OMITTED = object()


def omitted(value):
    return value is OMITTED


def equal(*values):
    return {repr(each): lambda it, each=each: repr(it) == repr(each) for each in values}


def of_type(kind, **classes):
    """Classes of the values of one Python type; with none given, any value of that type."""
    return {
        f"{kind.__name__} {name}": lambda it, holds=holds: type(it) is kind and holds(it)
        for name, holds in (classes or {"": lambda it: True}).items()
    }


def optional(classes):
    return classes | {"omitted": omitted}


def words(*names):
    cased = of_type(str, upper=str.isupper, mixed=str.istitle)
    return optional(equal(*names) | cased)


def axes_in(kind):
    return of_type(
        kind,
        several=lambda it: len(it) > 1,
        negative=lambda it: min(it, default=0) < 0,
        unsorted=lambda it: list(it) != sorted(it),
    )


def margins_in(kind):
    return of_type(
        kind,
        zero=lambda it: not np.any(it),
        uneven=lambda it: it[0][0] != it[0][1] and it[1][0] != it[1][1],
        tuples=lambda it: type(it[0]) is tuple,
        lists=lambda it: type(it[0]) is list,
    )


def steps_in(kind):
    return of_type(kind, tall=lambda it: it[1] > it[2], wide=lambda it: it[1] < it[2])


NUMPY_INT = {"NumPy int": lambda it: isinstance(it, np.integer)}
NUMPY_FLOAT = {"NumPy float": lambda it: isinstance(it, np.floating)}
FLAG = optional(equal(True, False))
SEVERAL = of_type(int, several=lambda it: it > 1) | NUMPY_INT
COUNT = equal(1) | SEVERAL
POSITIVE = of_type(float, small=lambda it: 0 < it < 1, large=lambda it: it > 1) | NUMPY_FLOAT
REAL = POSITIVE | equal(0.0) | of_type(float, negative=lambda it: it < 0)
AXIS = equal(0, -1) | of_type(int, inner=lambda it: it > 0, back=lambda it: it < -1) | NUMPY_INT
AXES = AXIS | axes_in(tuple)
REDUCED = AXES | axes_in(list) | equal((), [])
SQUARE = COUNT | of_type(tuple, square=lambda it: it[0] == it[1] > 1)
PAIR = SQUARE | of_type(tuple, tall=lambda it: it[0] > it[1], wide=lambda it: it[0] < it[1])
PADS = of_type(tuple, uneven=lambda it: it[0] != it[1] and it[2] != it[3])
STEPS = steps_in(list) | steps_in(tuple)
MARGINS = margins_in(list) | margins_in(tuple)
BLOCK = of_type(list, flat=lambda it: 1 in it) | of_type(tuple, oblong=lambda it: it[0] != it[1])
SCALAR = of_type(bool) | of_type(int) | of_type(float)
DTYPE = equal(*ANY)

LRN = {
    "depth_radius": optional(COUNT | equal(0)),
    **dict.fromkeys(["bias", "alpha", "beta"], optional(REAL)),
}
CONV = {
    "kernel_size": PAIR,
    "mode": optional(equal(1)),
    "pad_mode": words("valid", "same", "pad"),
    "pad": optional(COUNT | PADS | equal(0, (0, 0, 0, 0))),
    **dict.fromkeys(["stride", "dilation"], optional(PAIR)),
    "group": optional(COUNT),
}
POOL = {
    "kernel_size": optional(PAIR),
    "strides": optional(PAIR),
    "pad_mode": words("valid", "same"),
}


def ranks(least):
    return range(least, 9)


CONVOLVED = (*FLOAT, INT32, INT8)
IMAGE = [4]

# Operators: (dtypes, ranks of the first tensor, attributes, inputs other than plain tensors).
ROWS = {
    "ReLU Sign Round": (NUM, ranks(0), {}, {}),
    "ReLU6 Sigmoid Tanh LogSigmoid Gelu LGamma DiGamma": (FLOAT, ranks(0), {}, {}),
    "Elu": (FLOAT, ranks(0), {"alpha": optional(equal(1.0))}, {}),
    "Add Sub Mul Maximum LessEqual Greater": (ANY, ranks(0), {}, {0: SCALAR, 1: SCALAR}),
    "LogicalAnd LogicalOr": ([BOOL], ranks(0), {}, dict.fromkeys([0, 1], equal(True, False))),
    "Atan2 IGamma LBeta": (FLOAT, ranks(0), {}, {}),
    "ReduceSum": (NUM, ranks(0), {"keep_dims": FLAG}, {1: optional(REDUCED)}),
    "ReduceLogSumExp": (FLOAT, ranks(0), {"axis": REDUCED, "keep_dims": FLAG}, {}),
    "Argmin": (
        NUM,
        ranks(1),
        {"axis": optional(AXIS), "output_type": optional(equal(INT32, INT64))},
        {},
    ),
    "TopK": ((*FLOAT, INT32), ranks(1), {"sorted": FLAG}, {1: COUNT}),
    "Softmax": (FLOAT, ranks(1), {"axis": optional(AXES)}, {}),
    "LogSoftmax": (FLOAT, ranks(1), {"axis": optional(AXIS)}, {}),
    "L2Normalize": (
        FLOAT,
        ranks(1),
        {"axis": optional(AXIS), "epsilon": optional(POSITIVE | of_type(int))},
        {},
    ),
    "LRN": (FLOAT, IMAGE, LRN | {"norm_region": optional(equal("ACROSS_CHANNELS"))}, {}),
    "LRNGrad": (FLOAT, IMAGE, LRN, {}),
    "PReLU PReLUGrad SoftmaxCrossEntropyWithLogits MatInverse MatDet": (FLOAT, ranks(2), {}, {}),
    "BiasAdd BiasAddGrad MatrixDiagPart MatrixSetDiag": (NUM, ranks(2), {}, {}),
    "SmoothL1Loss": (FLOAT, ranks(0), {"beta": optional(POSITIVE)}, {}),
    "SparseSoftmaxCrossEntropyWithLogits": (FLOAT, [2], {"is_grad": FLAG}, {}),
    "BatchNorm": (
        FLOAT,
        ranks(2),
        {"is_training": FLAG, "epsilon": optional(equal(1.0, 1e-3) | NUMPY_FLOAT)},
        {3: equal(None), 4: equal(None)},
    ),
    "Conv2D": (CONVOLVED, IMAGE, CONV | {"out_channel": COUNT}, {}),
    "DepthwiseConv2dNative": (
        CONVOLVED,
        IMAGE,
        CONV
        | {"channel_multiplier": COUNT, "mode": optional(equal(3))}
        | dict.fromkeys(["stride", "dilation"], optional(SQUARE)),
        {},
    ),
    "Conv2DBackpropInput": (
        CONVOLVED,
        IMAGE,
        CONV | {"out_channel": COUNT, "pad_list": optional(PADS | equal(None))},
        {2: of_type(tuple)},
    ),
    "MaxPool AvgPool MaxPoolWithArgmax": (FLOAT, IMAGE, POOL, {}),
    "Unfold": (
        NUM,
        IMAGE,
        {"ksizes": STEPS, "strides": STEPS, "rates": STEPS, "padding": words("valid", "same")},
        {},
    ),
    "Flatten": (ANY, ranks(1), {}, {}),
    "ExpandDims": (ANY, ranks(0), {}, {1: AXIS}),
    "Squeeze": (ANY, ranks(0), {"axis": optional(AXES | equal(()))}, {}),
    "Reshape": (
        ANY,
        ranks(0),
        {},
        {
            1: equal(())
            | of_type(tuple, inferred=lambda it: -1 in it, given=lambda it: -1 not in it)
        },
    ),
    "Transpose": (ANY, ranks(0), {}, {1: equal((), (0, 1), (1, 0), (1, 2, 0))}),
    "Cast": (ANY, ranks(0), {}, {0: SCALAR, 1: DTYPE}),
    "Ones Zeros": ([], [], {}, {0: COUNT | of_type(tuple), 1: DTYPE}),
    "Select TensorShape": (ANY, ranks(0), {}, {}),
    "Stack": (ANY, ranks(0), {"axis": optional(AXIS)}, {0: of_type(list) | of_type(tuple)}),
    "Unstack": (ANY, ranks(1), {"axis": optional(AXIS)}, {}),
    "InvertPermutation": ([], [], {}, {0: equal((0,), [0]) | of_type(list) | of_type(tuple)}),
    "Range": (
        (FLOAT32, INT32),
        [1],
        {
            "start": REAL,
            "limit": optional(POSITIVE | equal(None)),
            "delta": optional(POSITIVE | equal(-1.0)),
        },
        {},
    ),
    "Unique": (NUM, [1], {}, {}),
    "SpaceToDepth DepthToSpace": (ANY, IMAGE, {"block_size": SEVERAL}, {}),
    "SpaceToBatchND": (NUM, IMAGE, {"block_shape": BLOCK, "paddings": MARGINS}, {}),
    "BatchToSpaceND": (NUM, IMAGE, {"block_shape": BLOCK, "crops": MARGINS}, {}),
    "SpaceToBatch": (NUM, IMAGE, {"block_size": SEVERAL, "paddings": MARGINS}, {}),
    "BatchToSpace": (NUM, IMAGE, {"block_size": SEVERAL, "crops": MARGINS}, {}),
    "MatMul": (NUM, [2], {"transpose_a": FLAG, "transpose_b": FLAG}, {}),
    "MatrixDiag": (NUM, ranks(1), {}, {}),
}
CONTRACT = {name: row for names, row in ROWS.items() for name in names.split()}


def two_tensors(holds):
    return lambda case: len(case.arrays) == 2 and holds(*case.arrays)


def stretches(small, large):
    return any(one == 1 < other for one, other in zip(small.shape[::-1], large.shape[::-1]))


def height(case, name):
    return np.ravel(case.attrs.get(name, 1))[0]


def same_mode(case):
    return case.attrs.get("pad_mode", "").lower() == "same"


# What no single attribute or input shows.
INTERPLAY = {
    "Add LogicalOr Atan2": {
        "both sides stretch": two_tensors(lambda x, y: stretches(x, y) and stretches(y, x)),
        "left has fewer axes": two_tensors(lambda x, y: 0 < x.ndim < y.ndim),
        "right has fewer axes": two_tensors(lambda x, y: 0 < y.ndim < x.ndim),
    },
    "Add": {
        "int8 with uint8": two_tensors(
            lambda x, y: {x.dtype.name, y.dtype.name} == {"int8", "uint8"}
        ),
        "two 16-bit floats": two_tensors(lambda x, y: {x.dtype, y.dtype} == set(FLOAT[1:3])),
        **{
            f"the scalar {label}": lambda case, holds=holds: any(map(holds, case.args))
            for label, holds in equal(0, -1, 0.0, math.inf, math.nan).items()
        },
        "an int at its limit": lambda case: 127 in case.args and case.arrays[0].dtype == INT8,
    },
    "BatchNorm": {"three dtypes": lambda case: len({each.dtype for each in case.arrays}) == 3},
    "PReLU": {"a shared slope": two_tensors(lambda x, w: w.shape[0] < x.shape[1])},
    "TopK": {"the whole axis": lambda case: 1 < case.args[1] == case.args[0].shape[-1]},
    "SparseSoftmaxCrossEntropyWithLogits": {"int64": two_tensors(lambda _, it: it.dtype == INT64)},
    "Conv2D DepthwiseConv2dNative MaxPool": {
        "stride past the kernel": lambda case: (
            max(height(case, "stride"), height(case, "strides")) > height(case, "kernel_size") > 1
        ),
        "kernel past the image": lambda case: (
            same_mode(case) and height(case, "kernel_size") > case.args[0].shape[2]
        ),
    },
    "Conv2D Conv2DBackpropInput": {
        "padding past the kernel": lambda case: height(case, "pad") > height(case, "kernel_size"),
    },
    "Conv2DBackpropInput": {
        "pad_list overrides same": lambda case: same_mode(case) and case.attrs.get("pad_list"),
    },
    "DepthwiseConv2dNative": {
        "a shared filter": lambda case: case.args[1].shape[0] < case.attrs["channel_multiplier"],
    },
}


@cache
def signatures(name):
    return OperatorStrategy(name, OPERATORS[name]).signatures(None)


@cache
def signature(name, index):
    return sample(signatures(name), name, index)


def wanted_classes(name):
    dtypes, legal_ranks, attributes, other_inputs = CONTRACT[name]
    wanted = {}
    for dtype in dtypes:
        # The last tensor, since Select's first is always bool.
        at = -1 if name == "Select" else 0
        wanted[dtype.name] = lambda case, it=dtype, at=at: (
            case.arrays and case.arrays[at].dtype == it
        )
    for rank in legal_ranks:
        wanted[f"rank {rank}"] = lambda case, it=rank: case.arrays and case.arrays[0].ndim == it
    for key, classes in (attributes | other_inputs).items():
        for label, holds in classes.items():
            wanted[f"{key}: {label}"] = lambda case, key=key, holds=holds: holds(
                (case.attrs | dict(enumerate(case.args))).get(key, OMITTED)
            )
    for names, classes in INTERPLAY.items():
        if name in names.split():
            wanted |= classes
    return wanted


def input_terms(name):
    terms = (each.partition(":") for each in OPERATORS[name].inputs.split(","))
    return {input_name.strip(): axes.split() for input_name, _, axes in terms}


def test_the_table_lists_the_same_operators():
    assert set(CONTRACT) == set(OPERATORS)


@pytest.mark.parametrize("name", CONTRACT)
def test_every_class_of_call_is_drawn(name):
    missing = wanted_classes(name)
    for index in range(MOST_DRAWS):
        case = signature(name, index)
        assert set(case.attrs) <= set(CONTRACT[name][2])
        missing = {label: holds for label, holds in missing.items() if not holds(case)}
        if not missing:
            break
    assert list(missing) == []


@pytest.mark.parametrize("name", CONTRACT)
def test_every_attribute_and_input_has_a_rule(name):
    rules = OPERATORS[name].rules
    assert len({rule.name for rule in rules}) == len(rules)
    for stage, subjects in (("constructor", CONTRACT[name][2]), ("call", input_terms(name))):
        named = {
            word for rule in rules if rule.stage == stage for word in re.findall(r"\w+", rule.name)
        }
        assert set(subjects) <= named


@pytest.mark.parametrize("name", CONTRACT)
def test_calls_are_small_and_match_their_axis_names(name):
    for index in range(10):
        case = signature(name, index)
        assert all(0 < math.prod(each.shape) <= 100_000 for each in case.arrays)
        bound = {}
        for axes, tensor in zip(input_terms(name).values(), case.args):
            if axes and isinstance(tensor, Tensor):
                sizes = list(tensor.shape)
                if axes[0] == "...":
                    batch_rank = tensor.ndim - len(axes) + 1
                    sizes[:batch_rank] = [tensor.shape[:batch_rank]]
                for axis, size in zip(axes, sizes, strict=True):
                    assert bound.setdefault(axis, size) == size
