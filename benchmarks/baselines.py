"""How kernels are tested without fuzzops: `assert_allclose`, and `check_grads` or a jitted VJP.

Both methods borrow the reading of the declaration from fuzzops, so that their calls are legal.
Plain Hypothesis also has the same limits on sizes.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial

import jax
import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import FlakyStrategyDefinition
from hypothesis.extra import numpy as hnp
from jax.test_util import check_grads

import fuzzops
from benchmarks.kernels import Subject
from benchmarks.subjects import kernel as kernel_of
from fuzzops.core.case import Case
from fuzzops.core.dtypes import is_float
from fuzzops.strategies.domain import span_of
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.sizing import Styled

TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
FIXED_SIZES = ((8, 16, 32), (64, 128), (5, 37, 100))


class TimeIsUp(BaseException):
    """Not an Exception, which Hypothesis would take for a failure."""


class _PlainSizes(Styled):
    def free(self, draw, dimension, most, earlier):
        return draw(st.integers(1, min(most, 5000)))


def _jitted(target) -> Callable[[Case], Callable]:
    """One jitted function for each choice of attributes, which caches a compile for each shape."""
    made = {}
    return lambda case: made.setdefault(repr(case.attrs), jax.jit(target.subject.construct(case)))


def _reference(kernel: fuzzops.Kernel, args, attrs) -> list[np.ndarray]:
    wide = [x.astype(np.float64) if is_float(x.dtype) else x for x in args]
    with np.errstate(all="ignore"):
        return list(map(np.asarray, jax.tree.leaves(kernel.reference(*wide, **attrs))))


def _assert_outputs(kernel: fuzzops.Kernel, case: Case, outputs) -> None:
    tolerance = max(TOLERANCES.get(x.dtype.name, 0) for x in case.args)
    expected = _reference(kernel, case.args, case.attrs)
    for got, wanted in zip(jax.tree.leaves(outputs), expected, strict=True):
        wanted = wanted.astype(got.dtype).astype(np.float64)
        np.testing.assert_allclose(np.float64(got), wanted, tolerance, tolerance)


def with_check_grads(kernel: fuzzops.Kernel) -> Callable[[Case], None]:
    jitted = _jitted(kernel._target)

    def test(case: Case) -> None:
        function = jitted(case)
        _assert_outputs(kernel, case, function(*case.args))
        varying = kernel._target.reference.bind(case).differentiable
        if any(is_float(x.dtype) and x.itemsize == 2 for x in case.args):
            return  # Authors leave check_grads out in 16 bits, where it rejects everything.

        def floats(*given):
            args = (dict(zip(varying, given)).get(at, x) for at, x in enumerate(case.args))
            return [y for y in jax.tree.leaves(function(*args)) if is_float(y.dtype)]

        args = [case.args[at] for at in varying]
        try:
            jax.eval_shape(partial(_pullback, floats), *args)
        except Exception:
            return  # It has no derivative.
        check_grads(floats, args, order=1, modes=["rev"], atol=1e-2, rtol=1e-2, eps=1e-3)

    return test


def with_jitted_vjp(kernel: fuzzops.Kernel) -> Callable[[Case], None]:
    """The fastest plain test, for one float output: one compile, and one central difference."""

    @jax.jit
    def both(*args):
        output, pullback = jax.vjp(kernel.implementation, *args)
        return output, pullback(jax.numpy.ones_like(output))

    def test(case: Case) -> None:
        output, gradients = both(*case.args)
        ways = [np.random.default_rng(0).standard_normal(x.shape) for x in case.args]
        ahead, behind = (
            _reference(kernel, [x + step * way for x, way in zip(case.args, ways)], {})[0].sum()
            for step in (1e-6, -1e-6)
        )
        slope = sum((np.float64(x) * way).sum() for x, way in zip(gradients, ways))
        _assert_outputs(kernel, case, output)
        np.testing.assert_allclose(slope, (ahead - behind) / 2e-6, 1e-2, 1e-2)

    return test


def _pullback(function, *args):
    outputs, pullback = jax.vjp(function, *args)
    return pullback(outputs)


def fixed_shapes(subject: Subject, fault: str | None, run_seed: int, seconds: float) -> None:
    """Three shapes for each dtype, with normal values. Raises if the kernel is rejected."""
    until, rng = time.time() + seconds, np.random.default_rng(run_seed)
    for number, sizes in enumerate(FIXED_SIZES):
        names = kernel_of(subject)._target.space.declaration.dimensions
        dims = dict.fromkeys(names, sizes) | subject.options.get("dims", {})
        kernel = kernel_of(subject, fault, dims=dims)
        space, test = kernel._target.space.strategy, with_check_grads(kernel)
        for dtype in space.dtypes:
            if time.time() > until:
                return
            signature = sample(space.signatures(dtype), run_seed, number)
            arrays = []
            for tensor, domain in zip(signature.arrays, space.domains(signature)):
                span = span_of(domain, tensor.dtype)
                if is_float(tensor.dtype):
                    values = rng.standard_normal(tensor.shape)
                    values = np.abs(values) if span.low >= 0 else values
                    values = np.clip(values, span.low, span.high)
                else:
                    values = rng.integers(span.low, span.high + 1, tensor.shape)
                arrays.append(np.asarray(values).astype(tensor.dtype))
            test(signature.with_arrays(arrays))


def plain_hypothesis(subject: Subject, fault: str | None, run_seed: int, seconds: float) -> None:
    kernel = kernel_of(subject, fault)
    hypothesis_search(kernel, with_check_grads(kernel), run_seed, seconds)


def hypothesis_search(
    kernel: fuzzops.Kernel, test: Callable[[Case], None], run_seed: int, seconds: float
) -> None:
    """`st.integers` for sizes and `hypothesis.extra.numpy.arrays` within ±10, without shrinking."""
    until, failures = time.time() + seconds, []
    space = copy(kernel._target.space.strategy)
    space.general_sizing = _PlainSizes

    @seed(run_seed)
    @settings(
        max_examples=10**6,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(space.signatures(None), st.data())
    def search(signature, data):
        if time.time() > until:
            raise TimeIsUp
        arrays = []
        for tensor, domain in zip(signature.arrays, space.domains(signature)):
            span = span_of(domain, tensor.dtype)
            if is_float(tensor.dtype):
                elements = st.floats(max(span.low, -10), min(span.high, 10))
                drawn = hnp.arrays(np.float64, tensor.shape, elements=elements)
            else:
                drawn = hnp.arrays(
                    np.int64, tensor.shape, elements=st.integers(span.low, span.high)
                )
            arrays.append(data.draw(drawn).astype(tensor.dtype))
        try:
            test(signature.with_arrays(arrays))
        except Exception as error:
            failures.append(error)
            raise TimeIsUp from None

    # Hypothesis calls it flaky if the stop comes on choices that it has seen before.
    with suppress(TimeIsUp, FlakyStrategyDefinition):
        search()
    if failures:
        raise failures[0]
