"""Constrained inputs are drawn legal, stay so while they shrink, and are judged as such."""

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
import pytest
import scipy.linalg
from hypothesis import assume, given, settings

import fuzzops
from fuzzops import Domain, Kernel, SetupError
from fuzzops.core.dtypes import BFLOAT16
from fuzzops.strategies.structures import confined, has_structure
from tests.kernel.support import QUICK, assert_passes, drawn, lived_through, run_script


def is_regular(x):
    return (np.linalg.cond(x) < 1e4).all()


PROPERTIES = {
    "sorted": lambda x: (np.diff(x) >= 0).all(),
    "distinct": lambda x: all(len(set(row)) == len(row) for row in x.reshape(-1, 5).tolist()),
    "permutation": lambda x: (np.sort(x) == np.arange(5)).all(),
    "simplex": lambda x: (x >= 0).all() and np.allclose(x.sum(-1), 1, atol=0.01),
    "unit": lambda x: np.allclose((x * x).sum(-1), 1, atol=0.02),
    "symmetric": lambda x: (x == x.mT).all(),
    "spd": lambda x: (x == x.mT).all() and (np.linalg.eigvalsh(x) > 0).all() and is_regular(x),
    "lower": lambda x: not np.triu(x, 1).any() and is_regular(x),
    "upper": lambda x: not np.tril(x, -1).any() and is_regular(x),
    "invertible": is_regular,
}


@pytest.mark.parametrize("dtype", [np.float32, BFLOAT16], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("name", PROPERTIES)
def test_drawn_and_cut_arrays_have_their_structure(name, dtype):
    domain = Domain(structure=name)

    @settings(max_examples=30, derandomize=True, deadline=None)
    @given(fuzzops.strategies.arrays((2, 6, 6), dtype, domain))
    def holds(x):
        assert has_structure(x, domain)
        cut = confined(x[:, 1:, :5], domain)
        assert cut.dtype == dtype
        assert PROPERTIES[name](cut.astype(float))

    holds()


def test_sums_and_bounds_follow_the_dimensions():
    kernel = Kernel(
        lambda x, sizes, lengths, labels, ids: x,
        None,
        "m t, g, m, m, m",
        dtypes=dict.fromkeys(["sizes", "lengths"], "int32"),
        indices={"labels": "t", "ids": "g"},
        domain={
            "sizes": Domain(low=0, sums_to="m"),
            "lengths": Domain(1, "t"),
            "labels": Domain(special=[-100]),
            "ids": Domain(structure="sorted"),
        },
    )
    calls = [case.args for case in drawn(kernel, 80)]
    for x, sizes, lengths, labels, ids in calls:
        assert sizes.sum() == len(x)
        assert sizes.min() >= 0
        assert 1 <= lengths.min() <= lengths.max() <= x.shape[1]
        assert set(labels) <= {-100, *range(x.shape[1])}
        assert list(ids) == sorted(ids)
        assert ids.max() < len(sizes)
    assert any(-100 in labels for _, _, _, labels, _ in calls)
    assert any(lengths.max() == x.shape[1] > 3 for x, _, lengths, _, _ in calls)


@pytest.mark.parametrize(
    ("shapes", "options", "message"),
    [
        ("m n", {"domain": Domain(structure="spd")}, "of x.*square"),
        ("n", {"domain": Domain(structure="lower")}, "of x.*2 named axes"),
        ("n", {"domain": Domain(structure="unit"), "dtypes": "int32"}, "of x.*floats"),
        ("n", {"domain": Domain(0, "t")}, "domain of x: 't'"),
        ("n", {"dtypes": {"x": "float7"}}, "dtypes of x"),
        ("n 2 * d", {}, "no spaces"),
    ],
)
def test_a_bad_declaration_names_the_argument(shapes, options, message):
    with pytest.raises(SetupError, match=message):
        Kernel(lambda x: x, None, shapes, **options)


def test_a_function_as_structure_must_keep_the_shape():
    cases = drawn(Kernel(abs, abs, "n", domain=Domain(structure=lambda x: 2 * np.rint(x))))
    assert not any((case.args[0] % 2).any() for case in cases)
    with pytest.raises(SetupError, match="keep the shape"):
        drawn(Kernel(abs, abs, "n", domain=Domain(structure=np.sum)))


def cholesky_solve(a, b):
    return jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(a), b)


def by_the_other_triangle(a, b):
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(a, lower=True), b)


def frozen_off_diagonal(a, b):
    return cholesky_solve(jnp.where(jnp.eye(len(a)), a, jax.lax.stop_gradient(a)), b)


SPD = {"shapes": "n n, n -> n", "domain": {"a": Domain(structure="spd")}, "dims": {"n": [1, 2, 5]}}
FROZEN = Kernel(frozen_off_diagonal, by_the_other_triangle, **SPD)


@pytest.mark.slow
def test_gradients_are_judged_along_the_structure(tmp_path):
    assert_passes(Kernel(cholesky_solve, by_the_other_triangle, **SPD))
    finding = lived_through(FROZEN, tmp_path, file_format=2)
    a, _ = finding.case.args
    assert (finding.check, a.shape) == ("grad", (2, 2))
    assert PROPERTIES["spd"](a)
    run_script(
        finding.script().replace("module.frozen_off_diagonal", "module.cholesky_solve"), tmp_path
    )


def group_of_each_row(x, sizes):
    return x * jnp.searchsorted(jnp.cumsum(sizes), jnp.arange(len(x)), "right")


def skips_no_empty_group(x, sizes):
    return x * jnp.cumsum(jnp.isin(jnp.arange(len(x)), jnp.cumsum(sizes)))


GROUPED = {
    "reference": lambda x, sizes: x * np.repeat(np.arange(len(sizes)), sizes),
    "shapes": "m, g -> m",
    "dtypes": {"sizes": "int32"},
    "domain": {"sizes": Domain(low=0, sums_to="m")},
}
SKIPPING = Kernel(skips_no_empty_group, **GROUPED)


@pytest.mark.slow
def test_shrinking_keeps_a_sum(tmp_path):
    assert_passes(Kernel(group_of_each_row, **GROUPED))
    x, sizes = lived_through(SKIPPING, tmp_path).case.args
    assert (x.shape, sizes.tolist()) == ((1,), [0, 0, 1])


def logarithm_from(least):
    def reference(x):
        assume(x.min() > least)
        return np.log(x)

    return Kernel(jnp.log, reference, "2")


@pytest.mark.slow
def test_a_reference_may_reject_a_case_and_the_run_counts_it():
    report = assert_passes(logarithm_from(0))
    assert report.inconclusive == 0
    assert any("cases were rejected (the reference assumes" in each for each in report.caveats)
    with pytest.raises(SetupError, match="were rejected"):
        fuzzops.fuzz(logarithm_from(1e9), corpus=False, **QUICK)


@pytest.mark.slow
def test_an_example_without_the_structure_is_an_error():
    kernel = Kernel(abs, abs, "n", domain=Domain(structure="sorted"), examples=[([2, 1],)])
    with pytest.raises(SetupError, match=r"examples\[0\].*sorted"):
        fuzzops.fuzz(kernel, corpus=False, **QUICK)
