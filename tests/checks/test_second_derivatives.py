"""Second derivatives at ties and zeros are judged where the reference is smooth, and only there."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Call
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.suites import registry


def through_maximum(x, y):
    """logaddexp, with a right slope at x == y and no curvature there."""
    larger, smaller = jnp.maximum(x, y), jnp.minimum(x, y)
    return larger + jnp.log1p(jnp.exp(smaller - larger))


def with_a_constant_shift(x, y):
    shift = jax.lax.stop_gradient(jnp.maximum(x, y))
    return shift + jnp.log(jnp.exp(x - shift) + jnp.exp(y - shift))


def examined(name, *args):
    target = registry.one(name)
    case = target.space.written(Call(*(np.array(each, np.float32) for each in args)))
    return CaseRunner(target, Settings(known=False)).examine(case, ["output", "grad", "grad2"])


@pytest.mark.parametrize("function", [through_maximum, with_a_constant_shift])
def test_a_function_of_jax_is_judged_at_a_tie(monkeypatch, function):
    monkeypatch.setattr(jnp, "logaddexp", function)
    assert not examined("jax.numpy.logaddexp", [0.3, 1, 2], [0.7, -1, 3]).failures
    verdict = examined("jax.numpy.logaddexp", [0.3, 1, 0], [0.3, -1, 0])
    assert verdict.judged["grad2"]
    assert [x.check for x in verdict.failures] == ["grad2"] * (function is through_maximum)


@pytest.mark.parametrize("bend", [0, 0.25])
def test_an_inflection_is_judged(monkeypatch, bend):
    monkeypatch.setattr(jnp, "arctan", lambda x: jax.lax.atan(x) + (x == 0) * bend * x * x)
    verdict = examined("jax.numpy.arctan", 0)
    assert verdict.judged["grad2"]
    assert bool(verdict.failures) == bool(bend)


@pytest.mark.slow
@pytest.mark.parametrize("function", [through_maximum, with_a_constant_shift])
def test_a_kernel_gets_a_note_for_a_tie(function):
    kernel = fuzzops.Kernel(function, np.logaddexp, "n, n", dtypes=["float32"])
    report = fuzzops.fuzz(kernel, max_examples=3, seed=0, checks=["grad2"])
    notes = [each for each in report.notes if each.cause == "formula"]
    assert report.findings == []
    assert [each.check for each in notes] == ["grad2"] * (function is through_maximum)
    assert all(np.any(np.equal(*each.case.args)) for each in notes)


def test_a_curvature_along_every_line_is_no_second_derivative():
    def magnitude(x):
        return jnp.maximum(x, -x)  # Its slope at 0 is 0.

    kernel = fuzzops.Kernel(
        lambda x, y: magnitude(x) * magnitude(y), lambda x, y: np.abs(x * y), "n, n"
    )
    target, zeros = registry.one(kernel), np.zeros(2, np.float32)
    case = target.space.written(Call(zeros, zeros))
    verdict = CaseRunner(target, Settings()).examine(case, ["output", "grad2"])
    assert not verdict.failures
    assert not verdict.judged.get("grad2")
