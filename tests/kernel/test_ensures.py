"""An invariant is held exactly, however small its breach."""

import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Domain, Kernel, SetupError
from tests.kernel.support import QUICK, assert_passes, lived_through, run_script

pytestmark = pytest.mark.slow


def variance(x):
    return (x * x).mean() - x.mean() ** 2


def clipped_variance(x):
    return jnp.maximum(variance(x), 0)


OPTIONS = {"domain": Domain(0.5, 1), "nondiff": ["x"], "ensures": lambda out, x: out >= 0}
NEGATIVE = Kernel(variance, np.var, "n -> ()", **OPTIONS)


def test_a_breach_within_rounding_is_a_finding(tmp_path):
    assert_passes(Kernel(clipped_variance, np.var, "n -> ()", **OPTIONS), ["output", "ensures"])
    finding = lived_through(NEGATIVE, tmp_path, file_format=2)
    assert (finding.check, finding.cause) == ("ensures", "rounding")
    assert -1e-6 < variance(finding.case.args[0]) < 1e-6
    assert "the output is -" in finding.message
    run_script(finding.script().replace("module.variance", "module.clipped_variance"), tmp_path)


def test_an_invariant_gets_the_tree_and_the_attributes():
    def parts(x, scale):
        return {"size": scale * jnp.abs(x), "sign": jnp.sign(x)}

    def found(ensures):
        kernel = Kernel(parts, parts, "n", attrs={"scale": [2]}, nondiff=["x"], ensures=ensures)
        report = fuzzops.fuzz(kernel, corpus=False, shrink=False, **QUICK)
        return [(each.check, each.cause) for each in report.findings]

    assert found(lambda out, x, scale: out["size"] * out["sign"] == scale * x) == []
    assert found(lambda out, x, scale: out["size"] < 900) == [("ensures", "formula")]
    with pytest.raises(SetupError, match="must return booleans"):
        found(lambda out, x, scale: out["size"])
    with pytest.raises(SetupError, match="ensures of parts raised KeyError"):
        found(lambda out, x, scale: out["norm"])
