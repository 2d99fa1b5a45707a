"""jaxtyping's annotations in place of a shape string."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest
from jaxtyping import Array, ArrayLike, BFloat16, Bool, Float, Float32, Int, PRNGKeyArray, Shaped

import fuzzops
from fuzzops import Kernel, SetupError
from fuzzops.core import trees
from tests.kernel.support import QUICK, assert_passes, drawn, lived_through


class Dense(NamedTuple):
    w: Float[Array, "d e"]
    b: Float[Array, "e"]


def every_kind(
    layer: Dense,
    x: Float[ArrayLike, "*batch rows=3 d"],
    pair: tuple[Int[Array, "#e _"], Bool[Array, "2*d"]],
    scale: BFloat16[Array, ""],
    anything: Shaped[Array, "..."],
    key: PRNGKeyArray,
    *,
    flag: bool = False,
): ...


def test_shapes_and_dtypes_come_from_the_annotations():
    cases = drawn(Kernel(every_kind, None, dtypes=["float16"]))
    for (w, b), x, (ints, mask), scale, anything, key in (case.args for case in cases):
        assert (x.shape[-2:], b.shape, mask.shape) == ((3, len(w)), w.shape[1:], (2 * len(w),))
        assert len(ints) in (1, len(b))
        assert {w.dtype.name, x.dtype.name, anything.dtype.name} == {"float16"}
        assert [each.dtype.name for each in (ints, mask, scale)] == ["int32", "bool", "bfloat16"]
        assert scale.shape == ()
        assert trees.is_key(key)
    assert len({case.args[1].ndim for case in cases}) > 1


def dense(layer: Dense, x: Float[Array, "n d"]) -> Float[Array, "n e"]:
    return x @ layer.w + layer.b


def dense_with_one_bias(layer: Dense, x: Float[Array, "n d"]) -> Float[Array, "n e"]:
    return x @ layer.w + layer.b[0]


ONE_BIAS = Kernel(dense_with_one_bias, dense)


@pytest.mark.slow
def test_an_annotated_kernel_needs_no_shape_string(tmp_path):
    assert_passes(Kernel(dense, dense))
    finding = lived_through(ONE_BIAS, tmp_path)
    assert "layer.b: float32[2]" in str(finding)


@pytest.mark.slow
def test_the_annotation_of_the_result_is_held():
    def total(x: BFloat16[Array, "n"]) -> Float32[Array, ""]:
        return jnp.sum(x)

    (finding,) = fuzzops.fuzz(Kernel(total, np.sum), corpus=False, shrink=False, **QUICK).findings
    assert finding.message == "returned bfloat16[], expected float32[]"
    with pytest.raises(SetupError, match="contradicts"):
        fuzzops.fuzz(Kernel(total, np.abs), corpus=False, **QUICK)
