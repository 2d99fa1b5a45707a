"""Each check finds the fault that only it can see, and its script shows the same."""

import importlib
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops

pytestmark = pytest.mark.slow

FAULTS = """
import jax
import jax.numpy as jnp
import numpy as np

FAULTY = True


@jax.custom_vjp
def grad(x):
    return x.sum() * x
grad.defvjp(lambda x: (x.sum() * x, x), lambda x, g: (g * x.sum() + (not FAULTY) * (g * x).sum(),))


@jax.custom_vjp
def primal(x):
    return x.sum() * x
primal.defvjp(lambda x: (x.sum() * x + FAULTY, x), lambda x, g: (g * x.sum() + (g * x).sum(),))


def jvp(x):
    # The solver serves forward mode, and its transpose reverse mode.
    same = _doubled_tangent(x) if FAULTY else x
    return x.sum() * same


@jax.custom_jvp
def _doubled_tangent(x):
    return x
_doubled_tangent.defjvps(
    lambda t, _, x: jax.lax.custom_linear_solve(lambda v: v, t, lambda _, b: 2 * b, lambda _, b: b)
)


@jax.custom_vjp
def grad2(x):
    return x.sum() * x
grad2.defvjp(
    lambda x: (x.sum() * x, jax.lax.stop_gradient(x) if FAULTY else x),
    lambda x, g: (g * x.sum() + (g * x).sum(),),
)


@jax.custom_batching.custom_vmap
def vmap(x):
    return x.sum() * x
vmap.def_vmap(lambda size, batched, x: (x.sum(None if FAULTY else 1, keepdims=True) * x, True))


def jit(x):
    return x.sum() * x * (1 + (FAULTY and not isinstance(x, jax.core.Tracer)))


def crash(x):
    assert not FAULTY or x.size < 3
    return x.sum() * x


def infer(x):
    return (x.sum() * x).astype(jnp.float16 if FAULTY else x.dtype)


@jax.custom_vjp
def ties(x):
    return x.max()
ties.defvjp(
    lambda x: (x.max(), x == x.max()), lambda top, g: (g * top / (1 if FAULTY else top.sum()),)
)
"""


@pytest.mark.parametrize(
    ("name", "check"),
    [(each, each) for each in ("grad", "jvp", "grad2", "vmap", "jit", "crash", "infer")]
    + [("primal", "grad"), ("ties", "grad")],
)
def test_found_and_reproduced(name, check, project, monkeypatch):
    project.write("faults.py", FAULTS)
    monkeypatch.syspath_prepend(project.path)
    monkeypatch.delitem(sys.modules, "faults", raising=False)
    function = getattr(importlib.import_module("faults"), name)
    reference = np.max if name == "ties" else lambda x: x.sum() * x
    kernel = fuzzops.Kernel(function, reference, "n", name="a '''name\"\"\"\nimport os")
    (finding,) = fuzzops.fuzz(kernel, max_examples=3, checks=[check]).findings
    assert finding.check == check
    assert finding.case.args[0].size <= 3

    project.write("script.py", finding.script())
    assert "import fuzzops" not in finding.script()
    assert "AssertionError" in project.python("script.py").stderr
    project.write("faults.py", FAULTS.replace("FAULTY = True", "FAULTY = False"))
    assert project.python("script.py").stdout == "passed\n"


def test_a_script_reaches_a_lambda_with_a_closure(project):
    factor = 1.5
    kernel = fuzzops.Kernel(
        partial(lambda k, x: jnp.sin(x) * factor + k, 0), lambda x: np.sin(x), "()"
    )
    (finding,) = fuzzops.fuzz(kernel, max_examples=1, checks=["output"]).findings
    project.write("script.py", finding.script())
    assert "1 of 1 elements are wrong" in project.python("script.py").stderr


def test_a_nan_gradient_where_the_derivative_is_finite_is_a_finding():
    def guarded(x):
        return jnp.where(x > 1, jnp.sqrt(x), x)

    kernel = fuzzops.Kernel(guarded, lambda x: np.where(x > 1, np.sqrt(np.abs(x)), x), "n")
    (finding,) = fuzzops.fuzz(kernel, max_examples=1).findings
    assert "got nan" in str(finding)
    assert np.isnan(jax.grad(guarded)(finding.case.args[0][0]))
