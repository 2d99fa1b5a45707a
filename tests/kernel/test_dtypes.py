"""float8, int4, complex numbers and typed keys, as inputs and as outputs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Domain, Kernel
from tests.kernel.support import QUICK, assert_passes, lived_through

pytestmark = pytest.mark.slow


def dequantized(q, scale):
    return q.astype(jnp.float32) * scale


def dequantized_unsigned(q, scale):
    return jnp.abs(q.astype(jnp.float32)) * scale


def to_float8(x):
    return x.astype(jnp.float8_e5m2)


def to_int4(x):
    return jnp.clip(x, -8, 7).astype(jnp.int4)


def rotated(z):
    return z * jnp.exp(1j * z.real)


def rotated_backwards(z):
    return z * jnp.exp(-1j * z.real)


def dropout(x, key):
    return jnp.where(jax.random.bernoulli(key, 0.75, x.shape), x / 0.75, 0)


def dropout_reference(x, key):
    return np.where(jax.random.bernoulli(key, 0.75, x.shape), x, 0) * 4 / 3


def twins(sound, faulty, reference, shapes, **options):
    return [Kernel(each, reference, shapes, **options) for each in (sound, faulty)]


def of_quantized(dtype):
    return twins(dequantized, dequantized_unsigned, np.multiply, "n, n", dtypes={"q": dtype})


E4M3, WRONG_E4M3 = of_quantized("float8_e4m3fn")
E5M2, WRONG_E5M2 = of_quantized("float8_e5m2")
INT4, WRONG_INT4 = of_quantized("int4")
TO_FLOAT8, WRONG_TO_FLOAT8 = twins(
    to_float8, lambda x: to_float8(-x), np.positive, "n", out_dtype="float8_e5m2"
)
TO_INT4, WRONG_TO_INT4 = twins(
    to_int4, lambda x: x.astype(jnp.int4), lambda x: np.clip(x, -8, 7), "n", dtypes="int8"
)
COMPLEX, WRONG_COMPLEX = twins(
    rotated, rotated_backwards, lambda z: z * np.exp(1j * z.real), "n", dtypes="complex64"
)
TO_COMPLEX, WRONG_TO_COMPLEX = twins(jnp.fft.fft, jnp.fft.ifft, np.fft.fft, "n")
KEYED, WRONG_KEYED = twins(
    dropout,
    lambda x, key: 0.75 * dropout(x, key),
    dropout_reference,
    "n, ()",
    dtypes={"key": "key"},
)


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("E4M3", 1),
        ("E5M2", 1),
        ("INT4", 1),
        ("TO_FLOAT8", 1),
        ("TO_INT4", 1),
        ("COMPLEX", 1),
        ("TO_COMPLEX", 2),
        ("KEYED", 1),
    ],
)
def test_a_sound_kernel_passes_and_its_twin_fails(name, size, tmp_path):
    assert_passes(globals()[name], ["output"] if name == "TO_INT4" else ["output", "grad"])
    finding = lived_through(globals()[f"WRONG_{name}"], tmp_path, file_format=2)
    assert (finding.check, finding.case.args[0].size) == ("output", size)


def test_a_complex_vjp_follows_the_convention_of_jax():
    options = {"dtypes": "complex64", "domain": Domain(-3, 3)}
    assert_passes(Kernel(jnp.sin, np.sin, "n", vjp=lambda g, z: g * np.cos(z), **options))
    with pytest.raises(AssertionError, match="gradient"):
        fuzzops.check(
            jnp.sin,
            np.sin,
            "n",
            vjp=lambda g, z: g * np.cos(z).conj(),
            corpus=False,
            shrink=False,
            **QUICK,
            **options,
        )


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_python_numbers_among_the_outputs_are_no_crash(dtype):
    def with_numbers(x):
        return x * 2, True, 1.5, 3

    assert_passes(fuzzops.Kernel(with_numbers, with_numbers, "3", dtypes=[dtype]))
