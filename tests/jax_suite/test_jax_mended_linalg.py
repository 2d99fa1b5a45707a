"""Sound results of linear algebra, products, windows and ranges that once raised an alarm."""

import numpy as np
import pytest

from fuzzops import Call
from fuzzops.engine.examiner import Examiner
from fuzzops.settings import Settings
from fuzzops.targets import registry
from fuzzops.targets.jax_suite.fault import c64, f32

SOUND = [
    ("jax.numpy.linalg.det", Call(f32(1e-8 * (np.eye(5) + 0.1)))),
    ("jax.numpy.linalg.cond", Call(f32([[[3.3e-8]], [[7.7e-7]]]), p=1)),
    ("jax.numpy.geomspace", Call(c64(1e-6 + 2e-6j), c64(1 + 0.3j), 2)),
]


@pytest.mark.parametrize(("name", "call"), SOUND, ids=[name for name, _ in SOUND])
def test_a_sound_result_raises_no_alarm(name, call):
    target = registry.one(name)
    verdict = Examiner(target, Settings()).examine(target.written(call), ("output", "grad"), True)
    assert verdict.failure is None
