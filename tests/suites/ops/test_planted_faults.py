"""One fault for each check, planted in a copy of the package and followed from end to end."""

import json
import math
import shutil
from pathlib import Path

import pytest

import fuzzops

pytestmark = pytest.mark.slow

PLANTED = """

def _plant():
    import jax
    import jax.numpy as jnp

    from fuzzops.ops.validation import Spec

    def wrong_shape(self, x):
        return Spec(x.shape[::-1], x.dtype)

    def wrong_class(self, *args, check=Sigmoid.check_call, **keywords):
        try:
            return check(self, *args, **keywords)
        except TypeError as error:
            raise ValueError(str(error)) from None

    def no_error(self, axis=-1, init=Softmax.__init__, **attrs):
        init(self, axis=int(axis) if isinstance(axis, bool) else axis, **attrs)

    def wrong_element(self, x, compute=ReLU.compute):
        flat = compute(self, x).ravel()
        return (flat.at[16].add(1) if x.size > 16 else flat).reshape(x.shape)

    tanh = jax.custom_jvp(Tanh.compute)
    tanh.defjvps(lambda tangent, y, x: tangent * (1 - y))

    Round.infer_outputs = wrong_shape
    Sigmoid.check_call = wrong_class
    Softmax.__init__ = no_error
    ReLU.compute = wrong_element
    Tanh.compute = staticmethod(tanh)


_plant()
"""
CHECKS = {
    "Round": "infer",
    "Sigmoid": "errors",
    "Softmax": "errors",
    "ReLU": "output",
    "Tanh": "grad",
}


def test_each_fault_is_found_shrunk_stored_and_replayed(project):
    # The working folder comes first on the path, so commands and scripts import the copy.
    copy = project.path / "fuzzops"
    shutil.copytree(Path(fuzzops.__file__).parent, copy)
    project.env["PYTHONPATH"] = str(project.path)
    init = copy / "ops" / "__init__.py"
    sound = init.read_text()
    init.write_text(sound + PLANTED)

    status, report = project.report(
        "run", *CHECKS, "-n", 2, "--seed", 1, "--max-examples", 8, "--corpus", "found"
    )
    findings = {each["target"]: each for each in report["findings"]}
    assert status == 1
    assert [(x["target"], x["check"]) for x in report["findings"]] == sorted(CHECKS.items())
    assert len(list((project.path / "found").iterdir())) == len(CHECKS)
    assert 17 <= math.prod(json.loads(findings["ReLU"]["call"].removeprefix("(float32")[:-1])) < 34
    assert findings["Tanh"]["call"] == "(float32[])"
    assert findings["Round"]["call"] in ("(float32[1, 2])", "(float32[2, 1])")

    for name, finding in findings.items():
        script = project.fuzzops("show", finding["id"], "--script", "--corpus", "found").stdout
        project.write(f"reproduce_{name}.py", script)
        assert "AssertionError" in project.python(f"reproduce_{name}.py").stderr, name
    status, replayed = project.report("replay", "found")
    assert status == 1
    assert [x["id"] for x in replayed["findings"]] == [x["id"] for x in report["findings"]]

    init.write_text(sound)
    status, replayed = project.report("replay", "found")
    assert (status, replayed["cases"]) == (0, len(CHECKS))
    for name in findings:
        assert project.python(f"reproduce_{name}.py").stdout == "passed\n", name
