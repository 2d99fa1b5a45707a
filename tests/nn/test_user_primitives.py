"""Primitives and networks that a user defines, called and fuzzed."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import nn
from tests.nn.network_tools import Probe, grad, grad_all, modes, ones

X = np.float32([1, 2])


class Scale(nn.Primitive):
    factor = nn.Attribute(float, 2.0)

    def check_attributes(self):
        if self.factor == 0:
            raise ValueError("factor must not be 0")

    def compute(self, x):
        return x * self.factor


class WrongRule(Scale):
    def backward(self, x, output, sensitivity):
        return (3 * sensitivity * x,)


class WrongInference(Scale):
    def infer_outputs(self, x):
        return nn.Spec((*x.shape, 1), x.dtype)


class Affine(nn.Cell):
    def __init__(self, factor=2.0):
        self.scale, self.shift = Scale(factor), nn.Parameter(np.float32(0))

    def construct(self, x):
        return self.scale(x) + self.shift


@pytest.mark.parametrize("mode", [grad, lambda f: nn.jit(grad(f)), lambda f: jax.vmap(jax.grad(f))])
def test_the_backward_rule_replaces_differentiation(mode):
    assert mode(WrongRule())(X).tolist() == [3, 6]
    assert mode(lambda x: grad(WrongRule())(x))(X).tolist() == [3, 3]


@modes
def test_a_rule_sees_converted_inputs_and_constants(mode):
    class Pick(nn.Primitive):
        inputs = (nn.Tensor("x", group="a"), nn.Tensor("y", group="a"), nn.Constant("n", int))

        def infer_outputs(self, x, y, n):
            return x, jax.ShapeDtypeStruct([], "int32")

        def compute(self, x, y, n):
            return x * y * n, jnp.argmax(x)

        def backward(self, x, y, n, outputs, sensitivities):
            assert (x.dtype, sensitivities[1].dtype) == (np.float32, np.int32)
            return sensitivities[0] * y * n, None, None

    dx, dy, dn = mode(grad_all(Pick()))(np.float16(X), X, 3)
    assert (dx.tolist(), dx.dtype, dy.tolist(), dn) == ([3, 6], np.float16, [0, 0], None)


@modes
def test_a_primitive_may_write_its_input(mode):
    class Exchange(nn.Primitive):
        inputs = (nn.Tensor("held", writable=True), nn.Tensor("new", [np.float32]))

        def compute(self, held, new):
            return held

        def update(self, held, new, output):
            return {"held": new}

    p = nn.Parameter(X)
    assert (mode(Exchange())(p, 2 * X).tolist(), p.tolist()) == ([1, 2], [2, 4])


def defined(**members):
    return type("Mine", (Scale,), members)()


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda: Scale(2), TypeError, "Scale: factor must be a float"),
        (lambda: Scale(0.0), ValueError, "Scale: factor must not be 0"),
        (lambda: Probe()(X), TypeError, r"Probe: the number of inputs must be 2 \(first, second\)"),
        (lambda: setattr(Scale(), "size", 1), AttributeError, "Scale: size is read-only"),
        (lambda: nn.Attribute(list), TypeError, "must be bool, int, float"),
        (lambda: defined(inputs="x"), TypeError, "Mine: inputs must be a tuple of nn.Tensor"),
        (lambda: WrongInference()(X), ValueError, r"result of compute must be \(2, 1\), got \(2,"),
        (lambda: defined(compute=lambda _, x: x > 0)(X), TypeError, "Mine: the dtype of the res"),
        (lambda: defined(infer_outputs=lambda _, x: x.shape)(X), TypeError, "must be a Spec"),
        (lambda: defined(update=lambda _, x, y: {"x": y})(X), ValueError, "a writable input"),
        (lambda: grad(defined(backward=lambda *x: x[-1]))(X), TypeError, "Mine: .* a tuple with"),
        (lambda: grad(defined(backward=lambda *_: (ones(3),)))(X), ValueError, "the gradient of x"),
    ],
)
def test_a_faulty_definition_or_call_is_named(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def findings(implementation, check, **options):
    kernel = fuzzops.Kernel(
        implementation, lambda x, factor=2.0: x * factor, "n -> n", dims={"n": [3]}, **options
    )
    report = fuzzops.fuzz(kernel, max_examples=1, seed=0, checks=[check], corpus=False)
    assert report.cases
    return report.findings


@pytest.mark.parametrize("check", ["infer", "grad"])
@pytest.mark.parametrize("cls", [Scale, Affine])
def test_a_correct_definition_passes(cls, check):
    assert not findings(cls, check, attrs={"factor": [0.5]}, domain={"x": fuzzops.Domain(-9, 9)})
    assert not findings(cls(), check)


@pytest.mark.parametrize(
    ("implementation", "check"), [(WrongInference, "infer"), (WrongRule(), "grad")]
)
def test_a_wrong_definition_is_found_and_its_script_fails(implementation, check):
    (finding,) = findings(implementation, check, name="wrong")
    assert finding.check == check
    with pytest.raises(AssertionError, match=r"got \[\(\(3, 1\)|elements are wrong"):
        exec(finding.script(), {})


def test_attributes_that_the_constructor_lacks_are_a_setup_error():
    with pytest.raises(fuzzops.SetupError, match="'size'"):
        findings(Scale, "infer", attrs={"size": [1]})


def test_the_manual_runs():
    manual = (Path(__file__).parents[2] / "docs/guides/networks.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": "manual"})
