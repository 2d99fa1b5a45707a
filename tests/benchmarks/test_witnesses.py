"""The benchmark's faults are real and its correct kernels are right, judged without fuzzops."""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.kernels import HELD_OUT, KINDS, REALISTIC, SUBJECTS

pytestmark = pytest.mark.slow

# Relative error allowed to a correct kernel. A fault has to exceed it MARGIN times over.
TOLERANCE = {"float32": 1e-4, "float16": 2e-3, "bfloat16": 8e-3}
MARGIN = 25

# Sizes that span several tiles and end in a partial one.
ORDINARY_SIZES = {
    "windowed_attention": {"n": 170, "d": 5},
    "sink_attention": {"m": 9, "t": 140, "g": 2, "h": 8, "d": 5},
    "partial_rotary": {"n": 7, "h": 2, "d": 80},
    "causal_conv_silu": {"t": 140, "c": 3, "k": 4},
    "gated_recurrence": {"t": 110, "d": 3},
    "selective_scan": {"t": 40, "d": 3, "s": 4},
    "capacity_router": {"n": 110, "e": 6},
    "grouped_matmul": {"m": 75, "k": 5, "g": 4, "n": 3},
    "dequantising_matmul": {"m": 55, "k": 140, "b": 3, "n": 3},
    "linear_cross_entropy": {"n": 20, "d": 5, "v": 300},
    "add_rms_norm": {"n": 43, "d": 200},
    "clamped_swiglu": {"m": 40, "d": 5, "f": 140},
}

every_fault = pytest.mark.parametrize(
    ("subject", "fault"),
    [pytest.param(s, f, id=f"{s.name}-{f.name}") for s in SUBJECTS + REALISTIC for f in s.faults],
)


def is_float(x):
    return jnp.issubdtype(x.dtype, jnp.floating)


def in_float64(args):
    return [np.array(x, np.float64) if is_float(x) else x for x in args]


def flatten(outputs):
    """All outputs as one vector, in the array library that they came from."""
    leaves = [out.ravel() for out in jax.tree.leaves(outputs)]
    return (jnp if isinstance(leaves[0], jax.Array) else np).concatenate(leaves)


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
        out = flatten(function(*args, **attrs))
        return (out * np.arange(1, out.size + 1, dtype=np.float32)).sum()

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


def ordinary_call(subject, sizes, rng):
    """Small random float32 arguments inside the domain, and the last choice of each attribute."""
    dtypes = subject.options["dtypes"]
    terms = subject.shapes.split("->")[0].split(",")
    args = []
    for name, term in zip(parameter_names(subject), terms, strict=True):
        shape = [sizes[dimension] for dimension in term.split()]
        domain = subject.domains.get(name, subject.domains.get("*", {}))
        dtype = dtypes.get(name) if isinstance(dtypes, dict) else None
        if bound := subject.options.get("indices", {}).get(name):
            x = rng.integers(sizes[bound], size=shape, dtype=np.int32)
            x[::3] = domain.get("special", [0])[0]
        elif "sums_to" in domain:
            x = rng.multinomial(sizes[domain["sums_to"]], np.ones(shape) / shape[0]).astype(dtype)
        elif dtype == "bool":
            x = rng.random(shape) < 0.1
        elif dtype:
            x = rng.integers(domain["low"], domain["high"], shape, dtype, endpoint=True)
        else:
            low, high = max(domain.get("low", -2), -2), min(domain.get("high", 2), 2)
            x = rng.uniform(low, high, shape).astype(np.float32)
        args.append(x)
    attrs = subject.options.get("attrs", {})
    return args, {name: choices(declared, sizes)[-1] for name, declared in attrs.items()}


def test_inventory():
    names = {(subject.name, fault.name) for subject in SUBJECTS for fault in subject.faults}
    assert len({subject.name for subject in SUBJECTS}) == len(SUBJECTS) == 30
    assert len(names) == sum(len(subject.faults) for subject in SUBJECTS) == 90
    assert {fault.kind for subject in SUBJECTS for fault in subject.faults} == set(KINDS)
    assert {fault.kind for subject in HELD_OUT for fault in subject.faults} == set(KINDS)


def test_realistic_inventory():
    faults = [fault for subject in REALISTIC for fault in subject.faults]
    names = {subject.name for subject in REALISTIC}
    assert len(names) == len(REALISTIC) == 12
    assert names.isdisjoint(subject.name for subject in SUBJECTS)
    assert all(len({fault.name for fault in subject.faults}) == 3 for subject in REALISTIC)
    assert len(faults) == 36
    assert sum(fault.kind == "backward" for fault in faults) == 18
    assert {fault.kind for fault in faults} <= set(KINDS)


@pytest.mark.parametrize("subject", REALISTIC, ids=lambda subject: subject.name)
def test_realistic_kernel_matches_its_reference(subject):
    rng, step, tolerance = np.random.default_rng(0), 1e-7, TOLERANCE["float32"]
    args, attrs = ordinary_call(subject, ORDINARY_SIZES[subject.name], rng)
    want = flatten(subject.reference(*in_float64(args), **attrs))
    cotangent = rng.normal(size=want.shape).astype(np.float32)

    def weighted_sum(*args):
        out = flatten(subject.build(None)(*args, **attrs))
        return (out * cotangent).sum(), out

    positions = [position for position, x in enumerate(args) if is_float(x)]
    gradients, got = jax.jit(jax.grad(weighted_sum, positions, has_aux=True))(*args)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max())

    # One random direction for each argument, since differences by element would be slow.
    for position, gradient in zip(positions, gradients, strict=True):
        direction = rng.normal(size=gradient.shape)
        above, below = in_float64(args), in_float64(args)
        above[position] += step * direction
        below[position] -= step * direction
        high, low = (flatten(subject.reference(*moved, **attrs)) for moved in (above, below))
        terms = np.asarray(gradient, np.float64) * direction
        error = abs(terms.sum() - (high - low) @ cotangent / (2 * step))
        assert error <= tolerance * np.linalg.norm(terms)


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
        domain = subject.domains.get(name, subject.domains.get("*", {}))
        if bound := subject.options.get("indices", {}).get(name):
            sentinels = subject.domains.get(name, {}).get("special", [])
            assert x.dtype == np.int32
            assert np.all(((x >= 0) & (x < sizes[bound])) | np.isin(x, sentinels))
            continue
        assert x.dtype.name in np.atleast_1d(dtypes.get(name, dtypes["*"]))
        if "sums_to" in domain:
            assert np.all(x.sum(-1) == sizes[domain["sums_to"]])
        limit = 100 if x.dtype == np.float16 else 1000
        values = x.astype(np.float64)
        inside = (domain.get("low", -limit) <= values) & (values <= domain.get("high", limit))
        assert np.all(inside | np.isin(values, domain.get("special", [])))
