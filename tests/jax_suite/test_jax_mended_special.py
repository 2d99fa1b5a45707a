"""False alarms of the special functions' references stay mended."""

import pytest

from fuzzops.core.case import Call
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import Examiner
from fuzzops.suites import registry
from fuzzops.suites.jax.fault import f16, f32, f64


@pytest.mark.parametrize(
    ("name", "check", "call"),
    [
        ("lpmn", "output", Call(12, 12, f32([-(2.0**-126), 0.5]))),
        ("betaincinv", "output", Call(f64(2.6825806), f64(0.704607758), f64(2.0**-1022))),
        ("hyp1f1", "output", Call(f16(0.00325), f16(0.353), f16(1))),
    ],
)
def test_a_sound_result_passes(name, check, call):
    target = registry.library()[f"jax.scipy.special.{name}"]
    if target.absent:
        pytest.skip("this release lacks it")
    assert Examiner(target, Settings()).examine(target.written(call), [check]).failure is None
