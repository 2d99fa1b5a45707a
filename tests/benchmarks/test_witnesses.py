"""The benchmark's faults are real and its correct kernels are right, judged without fuzzops."""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.kernels import HELD_OUT, KINDS, SUBJECTS

pytestmark = pytest.mark.slow

# Relative error allowed to a correct kernel. A fault has to exceed it MARGIN times over.
TOLERANCE = {"float32": 1e-4, "float16": 2e-3, "bfloat16": 8e-3}
MARGIN = 25

every_fault = pytest.mark.parametrize(
    ("subject", "fault"),
    [pytest.param(s, f, id=f"{s.name}-{f.name}") for s in SUBJECTS for f in s.faults],
)


def is_float(x):
    return jnp.issubdtype(x.dtype, jnp.floating)


def in_float64(args):
    return [np.array(x, np.float64) if is_float(x) else x for x in args]


def parameter_names(subject):
    parameters = inspect.signature(subject.build(None)).parameters.values()
    return [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]


def relative_error(got, want):
    """The worst error of any element; infinite for a wrong shape, integer or NaN."""
    if got.shape != np.shape(want):
        return np.inf
    if not is_float(got):
        return 0 if np.array_equal(got, want) else np.inf
    got = np.asarray(got, np.float64)
    with np.errstate(all="ignore"):
        errors = np.where(got == want, 0, np.abs(got - want) / np.abs(want))
    return np.where(np.isnan(errors), np.inf, errors).max()


def output_error(subject, fault_name, args, attrs):
    got = jax.tree.leaves(jax.jit(partial(subject.build(fault_name), **attrs))(*args))
    want = jax.tree.leaves(subject.reference(*in_float64(args), **attrs))
    dtype = np.dtype(subject.options.get("out_dtype", args[0].dtype))
    if any(is_float(out) and out.dtype != dtype for out in got):
        return np.inf
    return max(relative_error(*pair) for pair in zip(got, want, strict=True))


def central_differences(function, args, position, step=1e-7):
    args = in_float64(args)
    x = args[position]
    gradient = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        center = x[index]
        x[index] = center + step
        above = function(*args)
        x[index] = center - step
        gradient[index] = (above - function(*args)) / (2 * step)
        x[index] = center
    return gradient


def gradient_error(subject, fault_name, args, attrs):
    def weighted_sum(function, *args):
        out = function(*args, **attrs)
        return (out.ravel() * np.arange(1, out.size + 1, dtype=np.float32)).sum()

    positions = [
        position
        for position, name in enumerate(parameter_names(subject))
        if is_float(args[position]) and name not in subject.options.get("nondiff", [])
    ]
    got = jax.jit(jax.grad(partial(weighted_sum, subject.build(fault_name)), positions))(*args)
    reference = partial(weighted_sum, subject.reference)
    want = [central_differences(reference, args, position) for position in positions]
    # Against the largest entry, since differences cannot resolve entries near zero.
    error = np.max([np.abs(np.float64(g) - w).max() / np.abs(w).max() for g, w in zip(got, want)])
    return error if all(np.isfinite(g).all() for g in got) else np.inf


def sizes_of(subject, args):
    sizes = {}
    for term, x in zip(subject.shapes.split("->")[0].split(","), args, strict=True):
        names = term.replace("...", "").split()
        assert x.ndim == len(names)
        for name, size in zip(names, x.shape):
            if not (name.startswith("#") and size == 1):
                assert sizes.setdefault(name.lstrip("#"), size) == size
    return sizes


def choices(declared, known):
    if not callable(declared):
        return declared
    return declared(*(known[name] for name in inspect.signature(declared).parameters))


def test_inventory():
    names = {(subject.name, fault.name) for subject in SUBJECTS for fault in subject.faults}
    assert len({subject.name for subject in SUBJECTS}) == len(SUBJECTS) == 30
    assert len(names) == sum(len(subject.faults) for subject in SUBJECTS) == 90
    assert {fault.kind for subject in SUBJECTS for fault in subject.faults} == set(KINDS)
    assert {fault.kind for subject in HELD_OUT for fault in subject.faults} == set(KINDS)


@every_fault
def test_witness_tells_the_fault_from_the_correct_kernel(subject, fault):
    args, attrs = fault.witness()
    tolerance = TOLERANCE[args[0].dtype.name]
    assert output_error(subject, None, args, attrs) <= tolerance
    error = output_error(subject, fault.name, args, attrs)
    if fault.kind == "backward":
        assert error <= tolerance
    if error <= tolerance:
        assert gradient_error(subject, None, args, attrs) <= tolerance
        error = gradient_error(subject, fault.name, args, attrs)
    assert error > MARGIN * tolerance


@every_fault
def test_witness_has_the_smallest_sizes(subject, fault):
    sizes = sizes_of(subject, fault.witness()[0])
    above_minimum = {}
    for name, size in sizes.items():
        allowed = choices(subject.options.get("dims", {}).get(name, [1, size]), sizes)
        assert size in allowed
        if size > min(allowed):
            above_minimum[name] = size
    assert above_minimum == fault.smallest


@every_fault
def test_witness_is_inside_the_declaration(subject, fault):
    args, attrs = fault.witness()
    sizes, named = sizes_of(subject, args), dict(zip(parameter_names(subject), args, strict=True))
    declared_attrs = subject.options.get("attrs", {})
    assert attrs.keys() == declared_attrs.keys()
    for name, value in attrs.items():
        assert value in choices(declared_attrs[name], sizes | named)

    dtypes = subject.options.get("dtypes", ["float32"])
    dtypes = dtypes if isinstance(dtypes, dict) else {"*": dtypes}
    for name, x in named.items():
        if bound := subject.options.get("indices", {}).get(name):
            assert x.dtype == np.int32
            assert 0 <= x.min() <= x.max() < sizes[bound]
            continue
        assert x.dtype.name in np.atleast_1d(dtypes.get(name, dtypes["*"]))
        domain = subject.domains.get(name, subject.domains.get("*", {}))
        limit = 100 if x.dtype == np.float16 else 1000
        values = x.astype(np.float64)
        inside = (domain.get("low", -limit) <= values) & (values <= domain.get("high", limit))
        assert np.all(inside | np.isin(values, domain.get("special", [])))
