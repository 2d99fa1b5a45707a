"""The shadow gives what XLA gives: in float64, and bit for bit when it rounds to nearest."""

from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import pallas as pl

from fuzzops.core.dtypes import FLOAT64, widen
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import ordinary_values
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.program import to_numpy
from fuzzops.shadow.arithmetic import Arithmetic, Rounding
from fuzzops.shadow.module import Opaque
from fuzzops.shadow.run import Trace
from fuzzops.strategies.sampling import sample
from fuzzops.suites import registry

X = np.random.default_rng(0).standard_normal((4, 6))
TABLE = np.random.default_rng(1).standard_normal((40, 6))


def doubled_in_blocks(x):
    def body(x_ref, y_ref):
        y_ref[...] = 2 * x_ref[...] + pl.program_id(0)

    block = pl.BlockSpec((2, 6), lambda i: (i, 0))
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return pl.pallas_call(body, shape, grid=2, in_specs=[block], out_specs=block, interpret=True)(x)


def pooled(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 3), (1, 2), "SAME")


PROGRAMS = {
    "scan": lambda x: lax.scan(lambda c, row: (c * 0.5 + row, c), x[0], x),
    "switch": lambda x: lax.switch(jnp.argmax(x[0]) % 3, [jnp.sin, jnp.cos, jnp.exp], x),
    "pallas": doubled_in_blocks,
    "large constant": lambda x: x @ TABLE.T,
    "complex": lambda x: jnp.log(x * (2 + 1j)) / (x + 1j),
    "fft": lambda x: jnp.fft.irfft(jnp.fft.rfft2(x) * 1j, 5),
    "lapack": lambda x: (jnp.linalg.solve(x[:, :4], x), jnp.linalg.svdvals(x)),
    "sort": lambda x: (jnp.argsort(jnp.round(x), descending=True), lax.top_k(jnp.round(x), 3)),
    "scatter": lambda x: x.at[jnp.array([0, 9, 0]), 1:3].add(x[:3, :2], mode="drop"),
    "pooling": lambda x: (pooled(x), jax.grad(lambda y: (pooled(y) ** 2).sum())(x)),
    "convolution": lambda x: lax.conv_general_dilated(
        x[None], x[:, None, :2], (2,), [(1, -1)], (2,), (3,), feature_group_count=4
    ),
    "integers": lambda x: [f((x * 50).astype("int8"), jnp.int8(-3)) for f in (lax.div, lax.rem)],
    "random bits": lambda x: jax.random.bits(jax.random.key(3), (5,)),
}


def assert_alike(function, arrays, scope, tolerance=1e-9):
    jitted = Jitted(function, scope)
    results = to_numpy(jitted(*arrays))
    for got, exact in zip(results, jitted.shadow(arrays, Arithmetic(), Trace()), strict=True):
        assert (exact.shape, exact.dtype) == (got.shape, widen(got).dtype)
        np.testing.assert_allclose(exact, widen(got), tolerance, tolerance)


@pytest.mark.parametrize("name", PROGRAMS)
def test_exact_arithmetic_is_float64s(name):
    assert_alike(PROGRAMS[name], [X], lambda: jax.enable_x64(True))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_rounding_to_nearest_is_the_devices_and_exact_arithmetic_loses_nothing(dtype):
    jitted, x = Jitted(lambda x: (3 * x).astype(dtype)), X.astype(np.float32)
    got = np.asarray(jitted(x), float)
    assert np.array_equal(jitted.shadow([x], Rounding(), Trace())[0], got)
    assert np.array_equal(jitted.shadow([x], Arithmetic(), Trace())[0], 3 * x.astype(float))
    assert not np.array_equal(jitted.shadow([x], Rounding(1), Trace())[0], got)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: jax.pure_callback(np.sin, jax.typeof(x), x), "no rule for .*callback"),
        (lambda x: lax.while_loop(lambda y: y[0] == y[0], lambda y: y, x), "too long"),
    ],
)
def test_what_the_shadow_cannot_run_is_opaque(function, reason):
    jitted = Jitted(function)
    jitted.example = [np.ones(2, np.float32)]
    with pytest.raises(Opaque, match=reason):
        jitted.shadow(jitted.example, Arithmetic(), Trace(most_work=1000))


WITHOUT_A_RULE = {
    **dict.fromkeys(("funm", "schur", "solve_sylvester", "sqrtm"), "gees"),
    "hessenberg": "gehrd",
    "qr_multiply": "ormqr",
    "eigh_tridiagonal": "tridiagonal_solve_perturbed",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in registry.library() if x != "jax.graphs"])
def test_the_shadow_agrees_with_xla_on_each_function_of_the_suite(name):
    target = registry.library()[name]
    if target.subject.is_absent():
        pytest.skip("this release of JAX lacks the function")
    strategy, triage = target.space.strategy, CaseRunner(target, Settings()).triage
    dtype = FLOAT64 if FLOAT64 in strategy.dtypes else next(iter(strategy.dtypes), None)
    for seed in range(100):
        signature = sample(strategy.signatures(dtype), 1, name, seed)
        if seed > 30 or all(0 < each.size < 300 for each in signature.arrays):
            values = zip(ordinary_values(strategy, signature, 0), signature.arrays)
            case = signature.with_arrays(x.astype(own.dtype) for x, own in values)
            endings = (x for x in triage.known if x.check in ("crash", "hang"))
            if not triage.is_unsafe(case) and not any(each.when(case) for each in endings):
                break
    # Attention takes its softmax in float32, and a few functions take no float64 at all.
    dtypes = {each.dtype for each in (*case.arrays, *target.subject.infer(case))}
    is_narrow = "attention" in name or any(x.kind in "fcV" and x.itemsize < 8 for x in dtypes)
    tolerance = 3e-2 if is_narrow else 1e-4 if np.dtype("complex64") in dtypes else 1e-8
    lacked = WITHOUT_A_RULE.get(name.removeprefix("jax.scipy.linalg."))
    with (
        np.errstate(all="ignore"),
        pytest.raises(Opaque, match=lacked) if lacked else nullcontext(),
    ):
        function = target.subject.function(case)
        assert_alike(function, case.arrays, lambda: target.subject.scope(case), tolerance)
