"""Inputs on which JAX's own function, or the obvious formula, is wrong."""

import itertools
import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzops import ops

pytestmark = pytest.mark.slow

INF = math.inf


def single(*values):
    return [np.asarray(value, np.float32) for value in values]


def gradient(function, *args, of=0):
    return jax.jit(jax.grad(lambda *args: function(*args).sum(), of))(*args)


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=2e-5, equal_nan=False)


@pytest.mark.parametrize(
    ("op", "args", "expected"),
    [
        (ops.IGamma(), (1e7, 1e7), 0.500042),
        (ops.LGamma(), (-1e-30,), 69.07755),
        (ops.LBeta(), ([1e30, 1], [1e30, 3e38]), [-1.386294e30, -88.59685]),
        (ops.Gelu(), ([-INF, -6, 3e38],), [0, -8.439647e-11, 3e38]),
        (ops.LogSoftmax(), ([0, -40],), [-4.248354e-18, -40]),
        (ops.ReduceLogSumExp(1), ([[-INF, -INF], [INF, 0]],), [-INF, INF]),
        (ops.L2Normalize(), ([3e38, -3e38],), [0.5**0.5, -(0.5**0.5)]),
        (ops.LRN(), ([[[[3e30]], [[4e30]]]],), [[[[0.6]], [[0.8]]]]),
        (ops.SmoothL1Loss(1e30), (1e25, 0), 5e19),
        (ops.AvgPool((1, 2)), ([[[[3e38, 3e38]]]],), 3e38),
        (ops.MatDet(), (np.diag([1e30, 1e30, 1e-30, 1e-30]),), 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_value(op, args, expected):
    assert_close(op(*single(*args)), expected)


def test_a_mean_loss_can_be_finite_although_one_row_overflows():
    logits = np.float32([[3e38, -3e38], [0, 0]])
    assert_close(ops.SparseSoftmaxCrossEntropyWithLogits()(logits, np.int32([1, 0])), 3e38)


@pytest.mark.parametrize(
    ("op", "args", "expected"),
    [
        (ops.DiGamma(), (-20.5,), 9.82199),
        (ops.LBeta(), (1e6, 1), -1e-6),
        (lambda x, a: ops.IGamma()(a, x), ([1e7, 0], [1e7, 1]), [1.261566e-4, 1]),
        (ops.Sigmoid(), (30,), 9.357623e-14),
        (ops.Tanh(), (20,), 1.699342e-17),
        (ops.Elu(), (-30,), 9.357623e-14),
        (ops.Atan2(), ([1e30, 1e-30], [1e30, 1e-30]), [5e-31, 5e29]),
        (lambda x: ops.Softmax()(x)[0], ([0, -40],), [4.248354e-18, -4.248354e-18]),
        (lambda x: ops.L2Normalize()(x)[0], ([1, 1e-6],), [1e-12, -1e-6]),
        (ops.LRN(), ([[[[1e6]]]],), 1e-18),
        (ops.MaxPool(3, 2, "same"), ([[[[-INF] * 3]]],), [[[[1, 1, 0]]]]),
        (ops.Conv2D(1, 1, stride=2), ([[[[1, 1, 1]]]], [[[[INF]]]]), [[[[INF, 0, INF]]]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_gradient(op, args, expected):
    assert_close(gradient(op, *single(*args)), expected)


def test_half_precision_gradients_are_computed_in_float32():
    assert gradient(ops.Gelu(), np.float16(300)) == 1


def test_double_precision_igamma_avoids_the_weak_spot_of_log1p():
    result = ops.IGamma()(np.float64(82.87525258952022), np.float64(48.59785161546658))
    assert result.item() == pytest.approx(4.8307051180196515e-06, rel=1e-13, abs=0)


def test_range_rounds_the_product_before_it_truncates():
    assert ops.Range(-4.0, 9.0, 0.7)(np.int32([10] * 9)).tolist() == [3] * 9


@pytest.mark.parametrize(("start", "delta"), [(0.3, 0.1), (-7.75, -0.25), (1e9, -1 / 3)])
def test_range_is_exact_in_a_trace_without_64_bits(start, delta):
    x = [-(2**31), -90000001, -31, -3, -1, 0, 1, 10, 2**24 + 1, 2**31 - 1]
    got = jax.jit(ops.Range(start, start + delta, delta))(np.int32(x))
    assert got.tolist() == [int(each * Fraction(delta) + Fraction(start)) for each in x]


def test_top_k_treats_both_zeros_as_a_tie():
    assert ops.TopK()(np.float32([-0.0, 0.0]), 2)[1].tolist() == [0, 1]


def test_batch_norm_survives_huge_and_constant_channels():
    x = [[3e38, 1e30], [-3e38, 1e30], [0, 1e30]]
    y = ops.BatchNorm(is_training=True)(*single(x, [1, 1], [0, 0]), None, None)[0]
    assert_close(y, [[1.5**0.5, 0], [-(1.5**0.5), 0], [0, 0]])


def test_a_huge_entry_does_not_swamp_the_cofactors_of_its_column():
    matrix = np.random.default_rng(0).standard_normal((13, 13)).astype(np.float32)
    expected = np.linalg.det(matrix.astype(float)) * np.linalg.inv(matrix.astype(float))[4]
    matrix[8, 4] = 1e8
    np.testing.assert_allclose(gradient(ops.MatDet(), matrix)[:, 4], expected, rtol=1e-3)


@pytest.mark.parametrize("size", [4, 13])
def test_determinant_gradient_at_every_rank(size):
    matrices = np.random.default_rng(0).integers(-2, 3, (3, size, size)).astype(float)
    matrices[1, :, 1] = 0
    matrices[2, :2] = 0
    expected = np.empty_like(matrices)
    for row, column in np.ndindex(size, size):
        minors = np.delete(np.delete(matrices, row, 1), column, 2)
        expected[:, row, column] = (-1) ** (row + column) * np.linalg.det(minors)
    with jax.enable_x64(True):
        np.testing.assert_allclose(gradient(ops.MatDet(), matrices), expected, 1e-9, 1e-6)


@pytest.mark.parametrize(("count", "size"), [(8, 32), (300, 12)])
def test_determinant_curvature_of_a_large_stack_at_every_rank(count, size):
    matrices, one_way, other_way = np.random.default_rng(0).standard_normal((3, count, size, size))
    matrices[0, 0] *= 1e30
    matrices[1, :, 1], matrices[2, :2], matrices[3, :3], matrices[4] = 0, 0, 0, np.eye(size)
    # A determinant is linear in each row, so each derivative replaces one row at a time.
    expected = np.zeros(count)
    for first, second in itertools.permutations(range(size), 2):
        replaced = matrices.copy()
        replaced[:, first], replaced[:, second] = one_way[:, first], other_way[:, second]
        expected += np.linalg.det(replaced)
    with jax.enable_x64(True):
        slope = jax.grad(lambda x: ops.MatDet()(x).sum())
        curvature = jax.jit(jax.grad(lambda x: (slope(x) * one_way).sum()))(matrices)
    got = (np.asarray(curvature) * other_way).sum((1, 2))
    assert abs(got[3]) < 1e-12 * abs(got[5])  # Of rank n - 3, it has no curvature.
    np.testing.assert_allclose(np.delete(got, 3), np.delete(expected, 3), rtol=1e-8)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_determinant_keeps_entries_that_a_huge_one_dwarfs(transposed):
    matrix = np.float32([[0, 0, 1e20, 0], [0, 20, -20, 0], [0, -3e38, 1, 1], [1, 0, 0, -1]])
    determinant = ops.MatDet()(matrix.T if transposed else matrix)
    assert float(determinant) == pytest.approx(2e21, rel=1e-6)


def exact_inverse_and_determinant(matrix):
    size = len(matrix)
    rows = np.vectorize(Fraction, [object])(np.hstack([matrix.astype(float), np.eye(size)]))
    determinant = Fraction(1)
    for k in range(size):
        best = k + np.flatnonzero(rows[k:, k])[0]
        rows[[k, best]] = rows[[best, k]]
        determinant *= rows[k, k] if best == k else -rows[k, k]
        pivot_row = rows[k] / rows[k, k]
        rows -= np.outer(rows[:, k], pivot_row)
        rows[k] = pivot_row
    return rows[:, size:], determinant


def sparse_matrices(dtype, size, count):
    """Shuffled triangular, banded and random patterns, with entries over the whole normal range."""
    rng, info, shape = np.random.default_rng(0), jnp.finfo(dtype), (size, size)
    offsets = np.subtract.outer(range(size), range(size))
    matrices = []
    for index in range(count):
        patterns = offsets > 0, offsets == 1, abs(offsets) == 1, rng.random(shape) < 0.3
        values = rng.uniform(1, 1.9, shape) * rng.choice([-1, 1], shape)
        values *= patterns[index % len(patterns)] | (offsets == 0)
        matrix = np.ldexp(values, rng.integers(info.minexp, info.maxexp, shape))
        matrices.append(matrix[rng.permutation(size)][:, rng.permutation(size)])
    return np.array(matrices).astype(dtype)


def assert_exact_where_representable(got, exact):
    info, exact = jnp.finfo(got.dtype), np.array(exact)
    kept = (exact == 0) | ((abs(exact) >= float(info.tiny)) & (abs(exact) <= float(info.max)))
    assert kept.any()
    rtol = float(info.eps) * (1 if info.bits == 16 else 32)
    np.testing.assert_allclose(np.asarray(got, float)[kept], exact[kept].astype(float), rtol)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_inverses_and_determinants_of_sparse_matrices_over_the_whole_range(dtype):
    matrices = sparse_matrices(jnp.dtype(dtype), size=6, count=48)
    inverses, determinants = zip(*map(exact_inverse_and_determinant, matrices))
    assert_exact_where_representable(ops.MatInverse()(matrices), inverses)
    assert_exact_where_representable(ops.MatDet()(matrices), determinants)


@pytest.mark.parametrize("size", [6, 13])
def test_cofactors_of_sparse_matrices_over_the_whole_range(size):
    matrices = sparse_matrices(np.float32, size, count=12)
    exact = [(x * det).T for x, det in map(exact_inverse_and_determinant, matrices)]
    # Without its first row, a matrix is singular and keeps only that row's cofactors.
    singular, left = matrices.copy(), np.array(exact)
    singular[:, 0], left[:, 1:] = 0, 0
    got = gradient(ops.MatDet(), np.concatenate([matrices, singular]))
    assert_exact_where_representable(got, [*exact, *left])


def test_an_inverse_that_no_scaling_keeps_in_range_leaves_the_rest_of_its_batch_alone():
    # With the diagonal scaled to 1, the three entries of the inverse near 2**-100 would be 2**-150.
    sparse = np.float32(np.eye(3) * 2.0**-50 + np.roll(np.eye(3), 1, 1) * 2.0**-125)
    dense = np.random.default_rng(0).standard_normal((3, 3)).astype(np.float32)
    with_nan = np.diag(np.float32([1, np.nan, 1]))
    invert = jax.jit(jax.vmap(ops.MatInverse()))
    got = invert(np.stack([sparse, dense, with_nan]))
    assert_exact_where_representable(got[0], exact_inverse_and_determinant(sparse)[0])
    np.testing.assert_array_equal(got[1], invert(np.stack([dense] * 3))[1])
    assert np.isnan(got[2]).all()
