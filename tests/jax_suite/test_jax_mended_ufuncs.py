"""Calls of ufuncs and of jax.nn on which JAX is right, and which once raised an alarm."""

from dataclasses import replace

import numpy as np
import pytest

from fuzzops import Call
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import Examiner
from fuzzops.suites import registry
from fuzzops.suites.jax.elementwise.references import fmuladd
from fuzzops.suites.jax.fault import c64, c128, f16

TINY = np.finfo(np.float64).tiny

CALLS = [
    ("numpy.float_power", Call(c128(5.815563083346292e-275), c128(1 + 0.01772116669521306j))),
    ("numpy.power", Call(c128(-1.49166815e-154j), c128(1.00186243))),
    (
        "numpy.true_divide",
        Call(c128(-TINY * 1j), c128(2.2204460492467324e-16 + 3.6561548513241115e-4j)),
    ),
    ("numpy.arcsin", Call(c64(1 + 5.96048437e-8j))),
    ("numpy.arctan", Call(c64(-6.04413515e-8 - 1j))),
    ("numpy.logaddexp", Call(c64(3.4e38j), c64(57 - 4.5e35j))),
    ("nn.logsumexp", Call(c64([0, 200 - 51.125576j]), {"b": c64([100, 1.18e-38 + 1.18e-38j])})),
    ("numpy.fmod", Call(np.full(3, -1.7e308), 0.5)),
    ("nn.elu", Call(f16([2000, 0, 0, 0, -8]), f16(-7))),
]


@pytest.mark.parametrize(("name", "call"), CALLS, ids=[name for name, _ in CALLS])
def test_it_raises_no_alarm(name, call):
    target = registry.one(f"jax.{name}")
    case = target.written(call)
    examiner = Examiner(target, Settings())
    for probe in range(4):
        assert examiner.examine(replace(case, probe=probe), ("output", "grad")).failure is None


def test_only_a_zero_whose_sign_depends_on_fusing_is_unspecified():
    sums = fmuladd(np.array([1e-17, 1e-17, 0, 2]), np.array(-TINY), np.array([0.0, 1, 0, 0]))
    assert sums.tolist() == [None, 1, 0, -2 * TINY]
