"""How primitives are constructed, called and composed."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzops import ops
from fuzzops.ops import kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.inputs import Tensor


def ones(dtype, *shape):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: ops.MaxPool(ksize=2), "MaxPool: a keyword must be one of kernel_size.*'ksize'"),
        (lambda: ops.Conv2D(2), "Conv2D: kernel_size must be given"),
        (lambda: ops.Conv2D(2, 3, out_channel=2), "Conv2D: out_channel must be given once"),
        (lambda: ops.Conv2D(-1, 2.0), "Conv2D: kernel_size must be an int"),
        (lambda: ops.ReLU(1), "ReLU: the number of attributes must be at most 0, got 1"),
        (lambda: ops.ReLU()(), r"ReLU: the number of inputs must be 1 \(x\), got 0"),
        (lambda: ops.ReLU()(x=ones("f4")), "ReLU: inputs must be positional"),
        (lambda: ops.Add()(1, 2), "Add: x or y must be a tensor"),
        (lambda: ops.Ones()(2, "float32"), "Ones: dtype must be the dtype .* got str"),
        (lambda: jax.jit(ops.Unique())(ones("f4", 2)), "Unique: the call must be direct"),
    ],
)
def test_misuse_is_a_type_error(misuse, message):
    with pytest.raises(TypeError, match=message):
        misuse()


@pytest.mark.parametrize(
    ("x", "y", "dtype"),
    [
        (ones("int8"), ones("uint8"), "int16"),
        (ones("int64"), ones("float16"), "float16"),
        (ones("float16"), ones(jnp.bfloat16), "float32"),
        (ones("bool"), 1, "int64"),
        (1.0, ones("int64"), "float32"),
        (ones("float16"), np.float64(1), "float64"),
    ],
)
def test_implicit_conversion(x, y, dtype):
    total = ops.Add()(x, y)
    assert (total.item(), total.dtype, ops.Add().infer(x, y).dtype) == (2, dtype, dtype)


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16])
def test_conversion_rounds_before_the_arithmetic(dtype):
    assert ops.Sub()(np.full(4, 2049, np.int32), np.full(4, 2048, dtype)).tolist() == [0] * 4


def test_an_int_must_fit_the_common_dtype():
    with pytest.raises(ValueError, match=r"Add: y must be in \[0, 255\] to fit uint8, got -1"):
        ops.Add()(ones("uint8"), -1)


def test_a_traced_python_number_stays_a_number():
    assert jax.jit(ops.Mul())(ones("float16", 2), 3.0).dtype == np.float16


def test_direct_calls_keep_64_bits_and_leave_the_setting_alone():
    assert ops.Add()(np.int64(2**62), 1).item() == 2**62 + 1
    assert ops.Argmin(output_type=jnp.int64)(ones("f4", 2)).dtype == np.int64
    assert ops.Cast()(0.1, np.float64).item() == 0.1
    assert ops.Range(1.0, 9.0, 0.5)(np.int32([2**30 + 2])).item() == 2**29 + 2
    assert not jax.config.jax_enable_x64


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("x64", [False, True])
def test_a_callers_trace_sets_the_width(x64):
    def program(x):
        constant = ops.Softmax()(ones("float64", 2))
        index = ops.Argmin(output_type=np.int64)(ops.Ones()(2, np.float64))
        for result in constant, index, ops.TensorShape()(x):
            assert result.dtype.itemsize == (8 if x64 else 4)
        return ops.ReduceSum()(ops.Mul()(x, constant))

    with jax.enable_x64(x64):
        assert jax.jit(program)(ones("f4", 2)) == 1
        assert jax.grad(program)(ones("f4", 2)).tolist() == [0.5, 0.5]


def test_a_64_bit_result_is_narrowed_inside_a_32_bit_trace():
    wide = ops.Ones()(2, np.float64)
    assert jax.jit(lambda x: ops.Atan2()(x, wide))(ones("f4", 2)).dtype == np.float32


def test_unique_has_its_true_length():
    x = np.int64([7, 2, 7, 3, 2])
    y, indices = ops.Unique()(x)
    assert (y.tolist(), y.dtype, indices.tolist()) == ([7, 2, 3], np.int64, [0, 1, 0, 2, 1])
    assert ops.Unique().infer(x)[0].shape == (-1,)
    assert ops.TensorShape().infer(ops.Unique().infer(x)[0]).shape == (1,)


def test_equal_operators_share_a_trace_until_caches_are_cleared():
    traces = []

    class Scale(Primitive):
        factor = Attribute(kinds.FLOAT)
        inputs = (Tensor("x"),)

        def compute(self, x):
            traces.append(self.factor)
            return x * self.factor

    Scale(2.0).infer(ones("f4"))
    assert traces == []
    for factor in 2.0, 3.0, 2.0:
        Scale(factor)(ones("f4"))
    jax.clear_caches()
    Scale(3.0)(ones("f4"))
    assert traces == [2.0, 3.0, 3.0]


def test_derived_attributes_belong_to_the_call_site():
    conv, w = ops.Conv2D(1, (1, 41), pad_mode="SAME", stride=(1, 4)), ones("f4", 1, 1, 1, 41)
    for width, pad_list in (1918, (0, 0, 19, 20)), (3840, (0, 0, 18, 19)):
        assert conv.derived_attributes(ones("f4", 1, 1, 1, width), w) == {"pad_list": pad_list}
    assert not hasattr(conv, "pad_list")


@pytest.mark.parametrize(
    "op",
    [ops.Gelu(), ops.LogSoftmax(), ops.L2Normalize(1), ops.LRN(1), ops.MatDet(), ops.AvgPool(2)],
    ids=repr,
)
def test_composes_with_transformations_to_second_order(op):
    x, direction = np.random.default_rng(0).normal(size=(2, 1, 3, 2, 2))
    points = np.stack([x, x + 1e-6 * direction, x - 1e-6 * direction])

    def loss(x):
        return jnp.sum(jnp.sin(op(x)))

    def derivatives(x):
        return jax.jvp(jax.value_and_grad(loss), (x,), (direction,))

    with jax.enable_x64(True):
        (value, gradient), (_, curvature) = jax.device_get(jax.jit(jax.vmap(derivatives))(points))
    assert np.vdot(gradient[0], direction) == pytest.approx((value[1] - value[2]) / 2e-6)
    np.testing.assert_allclose(curvature[0], (gradient[1] - gradient[2]) / 2e-6, atol=1e-6)
