"""The CPU, made to behave as accelerators do. `STANDING_IN` has the same for other processes."""

from functools import partial

import jax
from jax.extend.core import Literal

from fuzzops.execution.jitted import Jitted

_KINDS = {"cpu": "cpu", "gpu": "Stand-in 9000", "tpu": "TPU v0"}
_HIGHEST = (jax.lax.Precision.HIGHEST,) * 2


def pose_as(monkeypatch, platform):
    """Have every device name this platform. Programs still compile for the CPU."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER_COUNT", raising=False)  # A TPU would refuse workers.
    device = type(jax.devices()[0])
    monkeypatch.setattr(device, "platform", property(lambda _: platform))
    monkeypatch.setattr(device, "device_kind", property(lambda _: _KINDS.get(platform, platform)))


def _truncated(x, bits):
    whole = jax.lax.bitcast_convert_type(x, "uint32") >> (24 - bits) << (24 - bits)
    return jax.lax.bitcast_convert_type(whole, x.dtype)


def _evaluated(jaxpr, constants, arguments, shorten):
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(variables):
        return [x.val if isinstance(x, Literal) else values[x] for x in variables]

    for step in jaxpr.eqns:
        operands, name = read(step.invars), step.primitive.name
        if name in ("dot_general", "conv_general_dilated"):
            operands = [shorten(step.params["precision"], x) for x in operands]
        if inner := step.params.get("call_jaxpr" if name.startswith("custom_") else "jaxpr"):
            results = _evaluated(inner.jaxpr, inner.consts, operands, shorten)
        else:
            results = step.primitive.bind(*operands, **step.params)
        values.update(zip(step.outvars, jax.tree.leaves(results), strict=True))
    return read(jaxpr.outvars)


def multiply_with(monkeypatch, bits, obeys_highest=True):
    """Have the device truncate the float32 operands of a product, as tensor cores do."""

    def shorten(precision, x):
        is_spared = x.dtype != "float32" or (obeys_highest and precision == _HIGHEST)
        return x if is_spared else _truncated(x, bits)

    def altered(function, *arguments):
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        results = _evaluated(closed.jaxpr, closed.consts, jax.tree.leaves(arguments), shorten)
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    def call(self, *arguments):
        self.example = arguments if self.example is None else self.example
        compiled = vars(self).setdefault("altered", jax.jit(partial(altered, self.function)))
        with self.scope():
            return compiled(*arguments)

    monkeypatch.setattr(Jitted, "__call__", call)


STANDING_IN = """
    import os, jax, jax.numpy as jnp, numpy as np, pytest
    import fuzzops

    def pose_as(platform):
        device = jax.Device
        device.platform = property(lambda _: platform)
        device.device_kind = property(lambda _: "Stand-in 9000")

    def kernel(function, **options):
        options = {"dims": {"n": [3]}, "dtypes": ["float32"]} | options
        return fuzzops.Kernel(function, np.negative, "n", **options)
"""
