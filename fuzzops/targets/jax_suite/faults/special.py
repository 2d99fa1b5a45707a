"""Faults of jax.scipy.special."""

from fuzzops.case import Call
from fuzzops.harm import Harm
from fuzzops.targets.jax_suite.fault import Fault, Seen, f32

FAULTS = [
    Fault(
        "erfcx multiplies exp(x²) by an erfc(x) that has been flushed to zero",
        Seen(
            "jax.scipy.special.erfcx",
            "output",
            Call(f32(9.3)),
            lambda x, got: (got == 0) & (((x > 9.19) & (x < 9.42)) | ((x > 26.5) & (x < 26.7))),
            harms=[Harm.VALUE],
            jax="<0.12.1",
        ),
    ),
]
