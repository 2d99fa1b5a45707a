"""Each seeded rewrite must turn its witness wrong, and must do nothing else to a program."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.rewrites import REWRITES, Rewrite, miscompiled

pytestmark = pytest.mark.slow

PLAINLY = 0.01  # A relative error this large is not rounding.


def lowered(function, *arguments) -> str:
    return jax.jit(function, keep_unused=True).lower(*arguments).as_text()


def test_there_are_24_rewrites_each_with_its_own_name_and_a_flaw():
    assert len({rewrite.name for rewrite in REWRITES}) == len(REWRITES) == 24
    assert all(rewrite.flaw for rewrite in REWRITES)


# The ids are numbers, so that a test log does not give the rewrites away.
@pytest.mark.parametrize("rewrite", REWRITES, ids=map(str, range(len(REWRITES))))
def test_the_witness_is_right_under_jit_and_wrong_once_rewritten(rewrite: Rewrite):
    witness, arguments = rewrite.witness, rewrite.arguments
    with jax.disable_jit():
        expected = jax.tree.leaves(witness(*map(jnp.asarray, arguments)))
    for right, eager in zip(jax.tree.leaves(jax.jit(witness)(*arguments)), expected, strict=True):
        np.testing.assert_allclose(right, eager, rtol=1e-4)

    run, fired = miscompiled(lowered(witness, *arguments), only=[rewrite.name])

    assert fired == [rewrite.name]
    results = run(*arguments)
    assert [(r.shape, r.dtype) for r in results] == [(e.shape, e.dtype) for e in expected]
    assert not all(np.allclose(r, e, rtol=PLAINLY) for r, e in zip(results, expected))


def test_nothing_is_returned_if_nothing_fires():
    assert miscompiled(lowered(jnp.sin, np.ones(3, np.float32))) == (None, [])
    first, second = REWRITES[:2]
    assert miscompiled(lowered(first.witness, *first.arguments), [second.name]) == (None, [])


def test_text_that_is_no_module_is_logged(caplog):
    assert miscompiled("no module") == (None, [])
    assert "could not be rewritten" in caplog.text


def test_other_arguments_pass_through_unchanged():
    rewrite = REWRITES[0]
    others = [
        np.array([1 + 2**-40]),
        np.array(2**60 + 1),
        np.array([2**63 + 1], np.uint64),
        np.array([1.5], jnp.bfloat16),
        np.array([True, False]),
        np.array([1 + 2**-40 + 3j]),
    ]
    with jax.enable_x64(True):
        text = lowered(lambda a, b: (a, rewrite.witness(*b)), others, rewrite.arguments)

    run, _ = miscompiled(text)

    for result, other in zip(run(*others, *rewrite.arguments), others):
        np.testing.assert_array_equal(result, other, strict=True)
