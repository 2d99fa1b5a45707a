"""Faults planted in the library, each followed from the search to its script."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import fuzzops
from fuzzops import nn
from fuzzops.core.blueprint import STEPS
from fuzzops.corpus import store
from fuzzops.nn.gradients import Gradient
from fuzzops.ops import dropout
from fuzzops.report.script import script
from fuzzops.report.text import describe
from fuzzops.suites import registry

pytestmark = pytest.mark.slow


def share_derived_attributes(monkeypatch):
    """An operator remembers what its first site derived."""
    bind = nn.Primitive.check_call

    def check_call(self, *args, **keywords):
        if type(self).__name__ == "Probe" and "derive" not in vars(self):
            derived = {"second_shape": args[0][1].shape}
            vars(self)["derive"] = lambda *specs: derived
        return bind(self, *args, **keywords)

    monkeypatch.setattr(nn.Primitive, "check_call", check_call)


def write_twice_under_a_gradient(monkeypatch):
    construct = Gradient.construct

    def twice(self, *inputs):
        gradients = construct(self, *inputs)
        self.network(*inputs[: len(inputs) - self.sens_param])
        return gradients

    monkeypatch.setattr(Gradient, "construct", twice)


def draw_again_in_the_backward_pass(monkeypatch):
    dropped = dropout._dropped

    def redrawn(keep_prob, key, x):
        function = jax.custom_vjp(lambda key, x: dropped(keep_prob, key, x))
        function.defvjp(
            lambda key, x: (dropped(keep_prob, key, x), key),
            lambda key, dy: (None, dropped(keep_prob, key + np.uint32(99), dy)),
        )
        return function(key, x)

    monkeypatch.setattr(dropout, "_dropped", redrawn)


def bias_the_mask(monkeypatch):
    packed = dropout._packed_mask
    monkeypatch.setattr(
        dropout, "_packed_mask", lambda count, key, keep: packed(count, key, keep * 0.95)
    )


def operators_and_steps(case):
    steps = [each for each in case.args if getattr(each, "kind", None) in STEPS]
    target = registry.one(case.target)
    nodes = (
        target.space.blueprint(case).operators
        if hasattr(target.space, "blueprint")
        else [case.target]
    )
    return len(nodes), len(steps)


def run_script(finding):
    exec(compile(script(finding), "script", "exec"), {"__name__": "script"})


@pytest.mark.parametrize(
    ("plant", "name", "shown"),
    [
        (share_derived_attributes, "programs.call-sites", "self.probe1 = Probe()"),
        (write_twice_under_a_gradient, "programs.state", "nn.GradOperation("),
        (draw_again_in_the_backward_pass, "nn.Dropout", "nn.GradOperation("),
        (bias_the_mask, "DropoutGenMask", "bias(masks, keep_prob)"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_is_found_shrunk_stored_and_replayed(plant, name, shown, tmp_path):
    def replayed():
        report = fuzzops.fuzz(name, max_examples=1, checks=["errors"], corpus=tmp_path)
        return [each.id for each in report.findings]

    with pytest.MonkeyPatch.context() as monkeypatch:
        plant(monkeypatch)
        report = fuzzops.fuzz(name, max_examples=1, seed=0, checks=["output"], corpus=tmp_path)
        (finding,) = report.findings
        assert finding.check == "output"
        assert max(operators_and_steps(finding.case)) <= 3
        (stored,) = store.read([tmp_path]).findings
        stored.source = replace(stored.source, listing=finding.source.listing)
        assert shown in describe(stored)
        assert replayed() == [finding.id]
        with pytest.raises(AssertionError, match=r"elements are wrong|, expected"):
            run_script(stored)
    assert replayed() == []
    run_script(stored)
