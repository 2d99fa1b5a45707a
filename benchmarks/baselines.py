"""How kernels are tested without fuzzops: `assert_allclose` and `check_grads`.

Both methods borrow only the reading of the declaration from fuzzops, so that their calls are legal.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import jax
import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from jax.test_util import check_grads

from benchmarks.kernels import Subject
from benchmarks.subjects import kernel
from fuzzops.case import Case
from fuzzops.dtypes import is_float
from fuzzops.strategies.domain import span_of
from fuzzops.strategies.sampling import sample

TOLERANCES = {"float32": 1e-4, "float16": 1e-2, "bfloat16": 5e-2}
FIXED_SIZES = ((8, 16, 32), (64, 128), (5, 37, 100))


class TimeIsUp(BaseException):
    """Not an Exception, which Hypothesis would take for a failure."""


def _space(subject: Subject, fault: str | None, sizes: object):
    names = kernel(subject)._space.declaration.dimensions
    dims = dict.fromkeys(names, sizes) | subject.options.get("dims", {})
    made = kernel(subject, fault, dims=dims)
    return made._space, made._target


def _tester(subject: Subject, target) -> Callable[[Case], None]:
    jitted = {}

    def test(case: Case) -> None:
        key = repr(case.attrs)
        function = jitted.setdefault(key, jax.jit(target.construct(case)))
        wide = [x.astype(np.float64) if is_float(x.dtype) else x for x in case.args]
        with np.errstate(all="ignore"):
            expected = jax.tree.leaves(subject.reference(*wide, **case.attrs))
        tolerance = max(TOLERANCES.get(x.dtype.name, 0) for x in case.args)
        for got, wanted in zip(jax.tree.leaves(function(*case.args)), expected, strict=True):
            wanted = np.asarray(wanted).astype(got.dtype).astype(np.float64)
            np.testing.assert_allclose(np.float64(got), wanted, tolerance, tolerance)
        varying = target.model(case).differentiable
        if tolerance > TOLERANCES["float32"]:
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


def _pullback(function, *args):
    outputs, pullback = jax.vjp(function, *args)
    return pullback(outputs)


def fixed_shapes(subject: Subject, fault: str | None, run_seed: int, seconds: float) -> None:
    """Three shapes for each dtype, with normal values. Raises if the kernel is rejected."""
    until, rng = time.time() + seconds, np.random.default_rng(run_seed)
    for number, sizes in enumerate(FIXED_SIZES):
        space, target = _space(subject, fault, sizes)
        test = _tester(subject, target)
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
    """Sizes up to 64 and `hypothesis.extra.numpy.arrays` within ±10, without shrinking."""
    until = time.time() + seconds
    space, target = _space(subject, fault, st.integers(1, 64))
    test, failures = _tester(subject, target), []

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

    with suppress(TimeIsUp):
        search()
    if failures:
        raise failures[0]
