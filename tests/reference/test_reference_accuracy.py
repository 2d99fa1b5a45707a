"""Special functions and determinants against mpmath, where float64 formulas tend to fail."""

import itertools

import mpmath as mp
import numpy as np
import pytest

from fuzzops.reference import REFERENCES

EPS = np.finfo(float).eps
POINTS = [1e-310, 1e-150, 0.3, 1.0001, 11.9, 1e8, 1e300, -1e-100, -0.5, -14 + 1e-13, -1e15 - 0.25]
SIZES = [1e-150, 1e-9, 0.7, 11.9, 12.1, 3e4, 1e17, 1e160]


def value_and_slope(name, *point):
    """The slope is in the last argument."""
    args = [np.array(value, float) for value in point]
    return REFERENCES[name].forward(*args), REFERENCES[name].vjp(np.array(1.0), *args)[-1]


def assert_close(got, expected, ulps, floor=1e-307):
    assert not np.ma.is_masked(got)
    assert float(got) == pytest.approx(float(expected), rel=ulps * EPS, abs=floor)


def trigamma(x):
    return mp.psi(1, x) if x > 0 else (mp.pi / mp.sinpi(x)) ** 2 - mp.psi(1, 1 - x)


@pytest.mark.parametrize("x", POINTS)
@mp.workdps(50)
def test_lgamma_and_its_derivatives(x):
    exact = mp.mpf(x)
    lgamma, _ = value_and_slope("LGamma", x)
    digamma, slope = value_and_slope("DiGamma", x)
    assert_close(lgamma, mp.re(mp.loggamma(exact)), 8, floor=2 * EPS)
    assert_close(digamma, mp.digamma(exact), 8, floor=2 * EPS)
    assert_close(slope, trigamma(exact), 8)


@pytest.mark.parametrize(("x", "y"), list(itertools.product(SIZES, SIZES)))
@mp.workdps(350)
def test_lbeta(x, y):
    value, slope = value_and_slope("LBeta", x, y)
    x, y = mp.mpf(x), mp.mpf(y)
    assert_close(value, mp.loggamma(x) + mp.loggamma(y) - mp.loggamma(x + y), 32)
    assert_close(slope, mp.digamma(y) - mp.digamma(x + y), 8)


@pytest.mark.parametrize(
    ("a", "x"),
    [
        *itertools.product([1e-310, 1e-290, 1e-5, 0.5, 1, 12.5], [1e-300, 1e-8, 2, 40]),
        *[(a, a + z * a**0.5) for a in [2e3, 9e4, 1e5, 1e7] for z in [-30, -4.6, -0.01, 0, 1, 5]],
    ],
)
@mp.workdps(40)
def test_igamma(a, x):
    value, slope = value_and_slope("IGamma", a, x)
    a, x = mp.mpf(a), mp.mpf(x)
    density = mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))
    condition = float(1 + abs(x - a) + a * abs(mp.log(x / a)))
    expected = density * x / a * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
    assert_close(value, expected, 32 * condition)
    assert_close(slope, density, 8 * condition)


@pytest.mark.parametrize("decades", [0, 8, 30])
@mp.workdps(400)
def test_badly_scaled_matrices(decades):
    rng = np.random.default_rng(0)
    for _ in range(10):
        x = rng.normal(size=(4, 4)) * 10 ** rng.uniform(-decades, decades, (4, 4))
        exact = mp.matrix(x.tolist())
        inverse = np.array((exact**-1).tolist(), float)
        determinant = float(mp.det(exact))
        assert_close(REFERENCES["MatDet"].forward(x), determinant, 64 * abs(x * inverse.T).sum())
        error = abs(REFERENCES["MatInverse"].forward(x) - inverse)
        assert np.ma.filled(error <= 64 * EPS * abs(inverse) @ abs(x) @ abs(inverse), True).all()
        (cofactors,) = REFERENCES["MatDet"].vjp(np.array(1.0), x)
        np.testing.assert_allclose(cofactors, determinant * inverse.T, rtol=1e-10)


@pytest.mark.parametrize("binades", [30, 126, 1022])
@mp.workprec(30_000)
def test_sparse_matrices_over_the_whole_range(binades):
    rng, n = np.random.default_rng(0), 6
    for _ in range(8):
        pattern = np.eye(n, dtype=bool) | (rng.random((n, n)) < 0.3)
        x = np.ldexp(rng.uniform(1, 2, (n, n)), rng.integers(-binades, binades, (n, n))) * pattern
        x = x[rng.permutation(n)]
        exact = mp.matrix(x.tolist())
        inverse, determinant = exact**-1, mp.det(exact)
        with np.errstate(over="ignore"):
            results = [
                (REFERENCES["MatInverse"].forward(x), inverse.tolist()),
                (REFERENCES["MatDet"].forward(x), determinant),
                (*REFERENCES["MatDet"].vjp(np.array(1.0), x), (determinant * inverse.T).tolist()),
            ]
        for got, expected in results:
            assert not np.ma.is_masked(got)
            np.testing.assert_allclose(got, np.array(expected, float), 16 * EPS, 1e-307)


@pytest.mark.parametrize("n", [1, 4, 12])
def test_determinant_gradient_of_a_singular_matrix(n):
    x = np.random.default_rng(0).integers(-3, 4, (n, n)).astype(float)
    x[0] = x[1:].sum(0)
    expected = [
        (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(x, i, 0), j, 1))
        for i, j in np.ndindex(n, n)
    ]
    (got,) = REFERENCES["MatDet"].vjp(np.array(1.0), x)
    np.testing.assert_allclose(got.ravel(), expected, atol=1e-12 * np.abs(expected).max())
