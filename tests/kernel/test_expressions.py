"""Arithmetic in shape strings."""

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzzops import Kernel
from fuzzops.strategies import shape_string
from fuzzops.strategies.expressions import names_in, value_of
from tests.kernel.support import assert_passes, drawn, lived_through

TOKENS = st.sampled_from(["m", "2*d", "m+1", "k//32", "h*d", "3*h-1", "(m+7)//8", "k-d"])
SIZES = st.fixed_dictionaries({**dict.fromkeys("mdh", st.integers(1, 9)), "k": st.integers(32, 99)})


@settings(derandomize=True, deadline=None)
@given(st.lists(TOKENS, min_size=1, max_size=4), SIZES)
def test_matched_sizes_give_the_shape_back(term, sizes):
    shape = tuple(value_of(token, sizes) for token in term)
    found = shape_string.match([tuple(term)], [shape])
    assert tuple(value_of(token, found) for token in term) == shape


def test_a_shape_that_no_size_gives_does_not_match():
    assert shape_string.match([("2*d",)], [(7,)]) is None
    assert shape_string.match([("n", "n+1")], [(3, 3)]) is None


@pytest.mark.parametrize("text", ["2**d", "d/2", "f(d)", "d.real", "__import__('os')", "1.5*d"])
def test_nothing_but_arithmetic_is_an_expression(text):
    assert names_in(text) is None


def test_drawn_shapes_follow_their_expressions():
    kernel = Kernel(
        lambda *xs, heads: xs, None, "n 2*d, n+1, k, k//32, h*d", attrs={"heads": lambda h: [h]}
    )
    cases = drawn(kernel)
    for case in cases:
        (n, double), (more,), (k,), (blocks,), (product,) = (x.shape for x in case.args)
        assert (double % 2, more, blocks) == (0, n + 1, k // 32)
        assert blocks > 0
        assert product == case.attrs["heads"] * double // 2
    assert len({case.args[3].size for case in cases}) > 2


def gated(x):
    return x[:, : x.shape[1] // 2] * x[:, x.shape[1] // 2 :]


def gated_within_a_block(x):
    return gated(x) * (jnp.arange(x.shape[1] // 2) < 4)


BLOCKED = Kernel(gated_within_a_block, lambda x: np.multiply(*np.split(x, 2, 1)), "n 2*d -> n d")


@pytest.mark.slow
def test_a_dimension_shrinks_through_its_expression(tmp_path):
    assert_passes(Kernel(gated, BLOCKED.reference, "n 2*d -> n d"))
    finding = lived_through(BLOCKED, tmp_path, max_examples=2)
    assert finding.case.args[0].shape == (1, 10)
    assert "2*d=8 passes, 2*d=10 fails" in str(finding)
