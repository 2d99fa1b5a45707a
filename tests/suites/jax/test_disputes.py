"""What a failure of one of JAX's functions may cost: its dispute in mpmath, and its shrinking."""

import gc
import math

import jax.numpy as jnp
import mpmath
import numpy as np
import pytest

from fuzzops import Call
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.shrink import Shrinker
from fuzzops.suites import registry
from fuzzops.suites.jax import exact


def test_no_callback_of_the_garbage_collector_can_swallow_the_end_of_the_budget():
    formula = exact.Exact(lambda x: mpmath.mpf(gc.isenabled()))
    (value,) = formula([np.ones(1)], [np.ones(1)], {}, np.ones(1, bool))
    assert value.tolist() == [0]
    assert gc.isenabled()


@pytest.mark.slow
def test_an_elementwise_failure_is_cut_to_its_worst_element_at_once(monkeypatch):
    sine, target = jnp.sin, registry.one("jax.numpy.sin")
    monkeypatch.setattr(jnp, "sin", lambda x: jnp.where(x == 77, 0, sine(x)))
    case = target.space.written(Call(np.arange(210, dtype=np.float32).reshape(5, 6, 7)))
    runner, shapes = CaseRunner(target, Settings()), set()
    failure, again = runner.examine(case, ["output"]).failure, runner.again

    def recording(failure, case, *args, **options):
        shapes.add(case.arrays[0].shape)
        return again(failure, case, *args, **options)

    runner.again = recording
    assert Shrinker(runner, failure, math.inf).shrink().case.arrays[0].tolist() == 77
    assert shapes == {(5, 6, 7), ()}
