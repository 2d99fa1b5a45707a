"""Poles, infinities, ties and empty axes are drawn, and the references have values for them."""

from itertools import islice

import mpmath
import numpy as np
import pytest

from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT32
from fuzzops.core.settings import Settings
from fuzzops.core.trees import Tensor
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.plan import Plan
from fuzzops.strategies.sampling import sample
from fuzzops.suites import registry
from fuzzops.suites.jax.special import references_formulas as exact

INF = np.inf
FORMULAS = {"beta": mpmath.beta, "poch": mpmath.rf, "zeta": exact.zeta}


def reference(name, *args, **keywords):
    declared = registry.library()[name].subject.declared
    limits = {"limits": np.finfo(np.float32)} if declared.limited else {}
    with np.errstate(all="ignore"):
        return declared.numpy_reference()(*map(np.array, args), **keywords, **limits)


@pytest.mark.parametrize(
    ("name", "point", "nearby"),
    [
        ("beta", (0.0, 2.5), (1e-30, 2.5)),
        ("beta", (-2.0, 1.0), (-2, 1)),
        ("beta", (-1.0, 2.5), (-1, 2.5)),
        ("beta", (2.0, INF), (2, 1e15)),
        ("poch", (1.0, -2.0), (1, -2)),
        ("poch", (INF, -1.0), (1e15, -1)),
        ("zeta", (3.0, 0.0), (3, 1e-15)),
        ("zeta", (2.0, INF), (2, 1e15)),
        ("polygamma", (1, -2.0), (1, -2 + 1e-10)),
        ("comb", (INF, 0.0), (1e15, 0)),
        ("hyp1f1", (1.0, 0.0, 2.0), (1, 1e-30, 2)),
        ("hyp1f1", (0.5, 2.5, INF), (0.5, 2.5, 200)),
        ("hyp1f1", (1.0, INF, 2.0), (1, 1e15, 2)),
        ("hyp2f1", (2.0, 1.0, 2.0, 3.0), (2, 1, 2, 3)),
    ],
)
def test_a_reference_has_the_value_or_limit_of_mpmath(name, point, nearby):
    name, own = f"jax.scipy.special.{name}", FORMULAS.get(name)
    value = reference(name, *point)
    due = complex((own or registry.library()[name].subject.declared.mpmath)(*nearby)).real
    assert not np.ma.is_masked(value)
    assert float(value) == pytest.approx(due * INF if abs(due) > 1e12 else due, abs=1e-12)


@pytest.mark.parametrize(
    ("name", "point"),
    [("zeta", (3.0, -1.0)), ("beta", (0.0, INF)), ("hyp1f1", (1.0, 0.0, 0.0))],
)
def test_a_reference_is_masked_where_there_is_no_limit(name, point):
    assert np.ma.is_masked(reference(f"jax.scipy.special.{name}", *point))


@pytest.mark.parametrize(
    "name", ["numpy.median", "numpy.average", "numpy.cov", "numpy.corrcoef", "nn.logmeanexp"]
)
def test_a_statistic_of_nothing_is_drawn_and_is_nan(name):
    signatures = registry.one(f"jax.{name}").space.strategy.signatures_on(Tensor((0,), FLOAT32))
    assert not sample(signatures, name, 0).arrays[0].size
    value = reference(f"jax.{name}", [])
    assert not np.ma.is_masked(value)
    assert np.isnan(value)


def test_corners_and_ordinary_ties_are_drawn():
    target = registry.library()["jax.lax.fma"]
    strategy = target.space.strategy
    signature = Case(target.name, (Tensor((300,), FLOAT32),) * 3, {})
    recipes = islice(Plan(target, Settings(seed=0)).recipes(signature, 0), 48)
    drawn = [strategy.fill(signature, each).arrays for each in recipes]
    assert any(np.any((x == 0) & (y == INF) & (z == 1)) for x, y, z in drawn)
    assert any(np.any(x == y) and np.any(x != y) and 0 < x.min() < x.max() < 4 for x, y, _ in drawn)


def test_a_shaping_leaves_no_subnormal_number():
    strategy = registry.one("jax.scipy.stats.dirichlet.logpdf").space.strategy
    x, alpha = np.float32([1.2e-38, 1, 1]), np.ones(3, FLOAT32)
    assert strategy.shaped(Case("", (x, alpha), {}), 0).arrays[0].tolist() == [0, 0.5, 0.5]


@pytest.mark.parametrize(("values", "has_slope"), [([2, 2, 2], False), ([2, 2, 3], True)])
def test_the_standard_error_has_a_slope_unless_all_values_are_equal(values, has_slope):
    target = registry.one("jax.scipy.stats.sem")
    case = Case(target.name, (np.float32(values),), {})
    verdict = CaseRunner(target, Settings()).examine(case, ["output", "grad"])
    assert verdict.failure is None
    assert bool(verdict.judged.get("grad")) == has_slope
