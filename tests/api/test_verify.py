import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import find, given, settings

import fuzzops
from fuzzops import strategies
from fuzzops.core.case import Case

QUICK = settings(max_examples=6, deadline=None, derandomize=True, database=None)


@QUICK
@given(strategies.cases("Conv2D"))
def test_valid_cases_under_plain_hypothesis(case):
    fuzzops.verify(case)


@settings(QUICK, max_examples=60)
@given(strategies.invalid_cases("Conv2D"))
def test_invalid_cases_under_plain_hypothesis(case):
    fuzzops.verify(case)


def test_hypothesis_shrinks_a_case():
    kernel = fuzzops.Kernel(lambda x: jnp.sum(x[:3]), np.sum, "n -> ()")

    def fails(case):
        try:
            fuzzops.verify(case)
        except AssertionError:
            return True
        return False

    smallest = find(strategies.cases(kernel), fails, settings=settings(QUICK, max_examples=50))
    assert 4 <= smallest.args[0].size <= 8


def test_an_unknown_target_suggests_names():
    with pytest.raises(ValueError, match="did you mean MatMul"):
        strategies.cases("matmul")


@settings(QUICK, max_examples=300)
@given(strategies.dtypes().flatmap(lambda x: strategies.arrays((3, 5), x, fuzzops.Domain(0.3, 7))))
def test_arrays_stay_in_their_domain(array):
    assert ((array.astype(float) >= 0.3) & (array.astype(float) <= 7)).all()


def test_an_array_of_high_rank_is_printed_in_a_few_lines():
    kernel = fuzzops.Kernel(lambda x: x + 1, lambda x: x, "...", name="off")
    case = Case("off", (np.zeros((2, 1, 3, 2, 8, 8, 8), np.float32),), {}, owner=kernel)
    with pytest.raises(AssertionError, match="flattened") as raised:
        fuzzops.verify(case)
    assert str(raised.value).count("\n") < 12
