"""Every vjp against central differences, and fixed rules against their formulas."""

import numpy as np
import pytest
from scipy.special import softmax

from fuzzops.reference import REFERENCES

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape)


def positive(*shape):
    return RNG.uniform(0.5, 20, shape)


UNARY = "ReLU ReLU6 Elu Sigmoid Tanh LogSigmoid Gelu Sign Round LGamma DiGamma"
IMAGE = normal(2, 4, 4, 6)
CONV = {"out_channel": 6, "kernel_size": (2, 3), "group": 2}
PADDED = {"pad_mode": "Pad", "pad": (1, 0, 2, 1), "stride": (2, 1), "dilation": (1, 2)}
DEPTHWISE = {"channel_multiplier": 2, "kernel_size": 2, "pad_mode": "same", "stride": 3}
POOL = {"kernel_size": (3, 2), "strides": (2, 1), "pad_mode": "same"}
UNFOLD = {"ksizes": [1, 2, 3, 1], "strides": [1, 1, 2, 1], "rates": [1, 2, 1, 1], "padding": "same"}
LRN = {"depth_radius": 1, "bias": 2.0, "alpha": 0.7, "beta": 0.75}
MARGINS = [[1, 1], [0, 2]]
CALLS = [
    *[(name, [3 * normal(2, 5)], {}) for name in UNARY.split()],
    *[(name, [np.array(0.7)], {}) for name in [*UNARY.split(), "ReduceSum"]],
    *[(name, [normal(3, 1), normal(2, 1, 4)], {}) for name in ["Add", "Sub", "Mul", "Maximum"]],
    *[(name, [np.array(2.0), positive(3)], {}) for name in ["Atan2", "IGamma", "LBeta"]],
    *[(name, [positive(3, 1), positive(4)], {}) for name in ["Atan2", "IGamma", "LBeta"]],
    *[(name, [IMAGE], POOL) for name in ["MaxPool", "AvgPool", "MaxPoolWithArgmax"]],
    *[(name, [normal(2, 3, 3)], {}) for name in ["MatInverse", "MatDet", "Flatten", "MatrixDiag"]],
    *[(name, [4 * normal(5, 3)], {}) for name in ["Softmax", "LogSoftmax", "MatrixDiagPart"]],
    ("ReduceSum", [IMAGE, [0, -1]], {}),
    ("ReduceLogSumExp", [IMAGE], {"axis": (3, 1), "keep_dims": True}),
    ("ReduceLogSumExp", [np.array(0.7)], {"axis": ()}),
    ("TopK", [normal(2, 5), 3], {}),
    ("Softmax", [IMAGE], {"axis": (0, -1)}),
    ("L2Normalize", [normal(3, 8)], {"epsilon": 1}),
    ("LRN", [IMAGE], LRN),
    ("LRN", [IMAGE], {"depth_radius": 0}),
    ("BatchNorm", [IMAGE, normal(4), normal(4), None, None], {"is_training": True}),
    ("BatchNorm", [normal(2, 4), *normal(4, 4)], {"is_training": True, "epsilon": 0.5}),
    ("BatchNorm", [IMAGE, *positive(4, 4)], {}),
    ("PReLU", [IMAGE, normal(4)], {}),
    ("PReLU", [IMAGE, normal(1)], {}),
    ("BiasAdd", [IMAGE, normal(4)], {}),
    ("SmoothL1Loss", [normal(9), normal(9)], {"beta": 0.8}),
    ("SoftmaxCrossEntropyWithLogits", [4 * normal(3, 2, 2), softmax(normal(3, 2, 2), (1, 2))], {}),
    ("SparseSoftmaxCrossEntropyWithLogits", [normal(2, 3), np.array([2, 0])], {}),
    ("SparseSoftmaxCrossEntropyWithLogits", [normal(2, 3), np.array([2, 0])], {"is_grad": True}),
    ("Conv2D", [IMAGE, normal(6, 2, 2, 3)], CONV | PADDED),
    ("Conv2DBackpropInput", [normal(2, 6, 2, 5), normal(6, 2, 2, 3), IMAGE.shape], CONV | PADDED),
    ("DepthwiseConv2dNative", [IMAGE, normal(2, 4, 2, 2)], DEPTHWISE),
    ("DepthwiseConv2dNative", [IMAGE, normal(1, 4, 2, 2)], DEPTHWISE),
    ("Unfold", [IMAGE], UNFOLD),
    ("ExpandDims", [np.array(0.7), -1], {}),
    ("Squeeze", [normal(1, 1)], {}),
    ("Reshape", [IMAGE, (3, -1)], {}),
    ("Transpose", [IMAGE, (2, 0, 3, 1)], {}),
    ("Cast", [IMAGE, np.float16], {}),
    ("Select", [normal(5) > 0, normal(5), normal(5)], {}),
    ("Stack", [(normal(3), normal(3))], {"axis": -1}),
    ("Unstack", [normal(3)], {}),
    ("SpaceToDepth", [IMAGE], {"block_size": 2}),
    ("DepthToSpace", [IMAGE], {"block_size": 2}),
    ("SpaceToBatch", [IMAGE], {"block_size": 2, "paddings": MARGINS}),
    ("BatchToSpace", [normal(4, 2, 2, 3)], {"block_size": 2, "crops": MARGINS}),
    ("SpaceToBatchND", [IMAGE], {"block_shape": (3, 2), "paddings": MARGINS}),
    ("BatchToSpaceND", [IMAGE], {"block_shape": [1, 2], "crops": MARGINS}),
    ("MatMul", [normal(3, 2), normal(3, 4)], {"transpose_a": True}),
    ("MatMul", [normal(2, 3), normal(4, 3)], {"transpose_b": True}),
    ("MatrixSetDiag", [normal(2, 3, 4), normal(2, 3)], {}),
]
each_call = pytest.mark.parametrize(("name", "args", "attrs"), CALLS, ids=[c[0] for c in CALLS])

# The contract differentiates only the first output of these, and gives these inputs zeros.
FROZEN_INPUTS = {"BatchNorm": (3, 4), "SoftmaxCrossEntropyWithLogits": (1,)}


def is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def leaves(tree):
    return [x for part in tree for x in leaves(part)] if isinstance(tree, tuple) else [tree]


def map_floats(function, tree):
    if isinstance(tree, tuple):
        return tuple(map_floats(function, part) for part in tree)
    return np.asarray(function(tree)) if is_float(tree) else tree


def cotangent_for(outputs, rng):
    if isinstance(outputs, tuple):
        return tuple(cotangent_for(output, rng) for output in outputs)
    return rng.normal(size=outputs.shape).astype(outputs.dtype) if is_float(outputs) else None


def test_every_vjp_is_covered():
    differentiated = {name for name, reference in REFERENCES.items() if reference.vjp}
    missing = differentiated - {name for name, _, _ in CALLS} - {"Range"}
    assert not missing, "add a call of each to UNARY or CALLS in this file"


@each_call
def test_vjp_matches_central_differences(name, args, attrs):
    reference, rng, step = REFERENCES[name], np.random.default_rng(1), 1e-6
    args = map_floats(np.copy, tuple(args))
    dout = cotangent_for(reference.forward(*args, **attrs), rng)
    weights = leaves(dout)[: 1 if name in FROZEN_INPUTS else None]

    def objective(x, values):
        x[...] = values
        outputs = leaves(reference.forward(*args, **attrs))
        return sum(np.sum(w * y) for w, y in zip(weights, outputs) if w is not None)

    gradients = reference.vjp(dout, *args, **attrs)
    for position, (arg, gradient) in enumerate(zip(args, gradients, strict=True)):
        if not is_float(leaves(arg)[0]) or (name, position) == ("IGamma", 0):
            assert gradient is None
        elif position in FROZEN_INPUTS.get(name, ()):
            np.testing.assert_array_equal(gradient, np.zeros_like(arg), strict=True)
        else:
            for x, dx in zip(leaves(arg), leaves(gradient), strict=True):
                assert (type(dx), dx.shape) == (np.ndarray, x.shape)
                centre, direction = x.copy(), rng.normal(size=x.shape)
                ahead, behind, _ = (objective(x, centre + t * direction) for t in (step, -step, 0))
                slope = (ahead - behind) / (2 * step)
                assert np.sum(dx * direction) == pytest.approx(slope, rel=1e-6, abs=1e-7)


@each_call
def test_hostile_values_raise_nothing_and_stay_unchanged(name, args, attrs):
    rng = np.random.default_rng(2)
    pool = [0, -0.0, 1, -1, 0.5, 5e-324, 1e-300, 1e300, -1.7e308, np.inf, -np.inf, np.nan]

    def hostile(x):
        values = np.array(rng.choice(pool[: rng.integers(1, len(pool) + 1)], x.shape), float)
        values.flags.writeable = False
        return values

    for _ in range(20):
        inputs = map_floats(hostile, tuple(args))
        outputs = REFERENCES[name].forward(*inputs, **attrs)
        gradients = REFERENCES[name].vjp(cotangent_for(outputs, rng), *inputs, **attrs)
        for result in filter(is_float, leaves((outputs, gradients))):
            assert result.dtype == np.float64
            assert type(result) is np.ndarray or result.mask.any()


def test_cross_entropy_keeps_its_rule_for_labels_that_do_not_sum_to_one():
    logits, labels, dloss = IMAGE[0, 0], IMAGE[0, 1], IMAGE[1, 0, :, 0]
    vjp = REFERENCES["SoftmaxCrossEntropyWithLogits"].vjp
    expected = (softmax(logits, 1) - labels) * dloss[:, None]
    np.testing.assert_allclose(vjp((dloss, labels), logits, labels)[0], expected)


def test_grad_operators_are_the_gradients():
    dout, w = IMAGE[::-1], IMAGE[0, :, 0, 0]
    for name, args, extra, attrs in [("LRN", [IMAGE], [IMAGE], LRN), ("PReLU", [IMAGE, w], [], {})]:
        got = leaves(REFERENCES[f"{name}Grad"].forward(dout, *args, *extra, **attrs))
        np.testing.assert_equal(tuple(got), REFERENCES[name].vjp(dout, *args, **attrs))
