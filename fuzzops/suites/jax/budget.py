"""The budget of one of JAX's functions. There are hundreds, so each gets few signatures."""

from dataclasses import replace

from fuzzops.core.dtypes import (
    BFLOAT16,
    BOOL,
    COMPLEX,
    COMPLEX64,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    SIGNED,
    UNSIGNED,
)
from fuzzops.engine.budget import Budget, CheckSet

_16_BIT = (BFLOAT16, FLOAT16)
# The cycle varies the dtype, since most faults belong to one kind of dtype. `jvp` comes only once:
# JAX derives reverse mode from forward mode, so it seldom finds what `grad` does not.
_CYCLE = [
    CheckSet(("grad",), dtypes=(FLOAT32,)),
    CheckSet(("jit",), dtypes=SIGNED, op_by_op=False),
    CheckSet(dtypes=(COMPLEX64,)),
    CheckSet(("vmap",), dtypes=_16_BIT),
    CheckSet(dtypes=(*UNSIGNED, BOOL)),
    CheckSet(("grad",), dtypes=(FLOAT64,)),
    CheckSet(("grad", "grad2"), dtypes=(FLOAT32,)),
    CheckSet(("vmap",), dtypes=SIGNED),
    CheckSet(("grad",), dtypes=COMPLEX),
    CheckSet(("jit",), dtypes=(FLOAT32,)),
    CheckSet(("grad",), dtypes=_16_BIT),
    CheckSet(("grad", "jvp"), dtypes=(FLOAT32, FLOAT64)),
]
# Most functions jit themselves, so running them op by op once in three cycles is enough.
_FIRST_CYCLE = [replace(x, op_by_op=x.op_by_op and "jit" in x.checks) for x in _CYCLE]
_LATER_CYCLE = [replace(each, op_by_op=False) for each in _CYCLE]

BUDGET = Budget(
    schedule=[*_FIRST_CYCLE, *_LATER_CYCLE, *_LATER_CYCLE],
    signatures=4,
    most_output_cases=16,
    most_checked_cases=8,
    most_shadow_work=500_000,  # A function that iterates takes a second for each run of it.
    failures_per_check=4,  # A function may have several faults at once.
    telling_signatures=16,
)
