"""Float32 products on a device that multiplies in TF32 or bfloat16 unless it is told not to."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.products import product_precision
from fuzzops.shadow.arithmetic import Rounding
from fuzzops.shadow.run import Trace
from tests.devices.stand_ins import multiply_with, pose_as

DEVICES = pytest.mark.parametrize(("platform", "bits"), [("gpu", 11), ("tpu", 8), ("plugin", 8)])
highest = partial(jnp.matmul, precision="highest")


def fuzzed(function, reference=np.matmul, checks=("output", "grad"), **options):
    sizes = {"m": [3], "k": [40], "n": [5]}
    kernel = fuzzops.Kernel(
        function, reference, "m k, k n -> m n", dims=sizes, dtypes=["float32"], **options
    )
    return fuzzops.fuzz(kernel, max_examples=1, seed=0, checks=checks, shrink=False, corpus=False)


def assert_judged_and_sound(report, *checks):
    assert (report.findings, report.notes) == ([], [])
    (tally,) = report.tallies.values()
    assert all(tally.ran[each] > 2 * tally.undecided[each] for each in checks)


@DEVICES
def test_the_default_precision_is_no_finding_and_hides_no_wrong_formula(
    monkeypatch, platform, bits
):
    pose_as(monkeypatch, platform)
    multiply_with(monkeypatch, bits)
    checks = ("output", "grad", "jvp", "vmap")
    assert_judged_and_sound(fuzzed(jnp.matmul, checks=checks), *checks)
    (finding,) = fuzzed(lambda x, y: x @ y * 1.01).findings
    assert finding.cause == "formula"


def test_a_cpu_is_held_to_float32(monkeypatch):
    multiply_with(monkeypatch, 11)
    assert [each.cause for each in fuzzed(jnp.matmul).findings] == ["compiler"]


@DEVICES
def test_a_kernel_that_asks_for_the_highest_precision_is_held_to_it(monkeypatch, platform, bits):
    pose_as(monkeypatch, platform)
    multiply_with(monkeypatch, bits)
    assert_judged_and_sound(fuzzed(highest), "output", "grad")
    multiply_with(monkeypatch, bits, obeys_highest=False)
    assert [each.cause for each in fuzzed(highest).findings] == ["compiler"]


def test_a_promise_of_float32_is_broken_by_a_default_product(monkeypatch):
    pose_as(monkeypatch, "gpu")
    multiply_with(monkeypatch, 11)
    assert_judged_and_sound(fuzzed(highest, compute="float32"), "output", "grad")
    assert [x.cause for x in fuzzed(jnp.matmul, compute="float32").findings] == ["rounding"]


def test_a_backward_rule_has_a_precision_of_its_own(monkeypatch):
    pose_as(monkeypatch, "tpu")
    multiply_with(monkeypatch, 8)
    mixed = jax.custom_vjp(lambda x, y: highest(x, y))
    mixed.defvjp(lambda *xy: (highest(*xy), xy), lambda xy, g: (g @ xy[1].T, xy[0].T @ g))
    assert_judged_and_sound(fuzzed(mixed), "output", "grad")


@pytest.mark.parametrize(
    ("platform", "precision", "bits"),
    [
        ("gpu", None, 11),
        ("gpu", "high", 11),
        ("gpu", "highest", 24),
        ("tpu", "default", 8),
        ("tpu", "high", 16),
        ("gpu", "BF16_BF16_F32_X3", 16),
        ("gpu", "F32_F32_F32", 24),
    ],
)
def test_the_oracle_and_the_shadow_agree_on_the_bits_kept(monkeypatch, platform, precision, bits):
    pose_as(monkeypatch, platform)
    x, one = np.full((1, 1), np.nextafter(np.float32(1), 0)), np.ones((1, 1), np.float32)
    product = partial(jnp.matmul, precision=precision)
    found = product_precision(product, [x, one])
    assert (found.unit if found else 2.0**-24) == 2.0**-bits
    jitted = Jitted(product)
    jitted.example = (x, one)
    (truncated,) = jitted.shadow([x, one], Rounding(sample=1), Trace())
    assert 1 - truncated.item() == pytest.approx(2.0**-bits, abs=2.0**-23)
