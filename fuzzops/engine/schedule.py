"""What each signature is for. Every check costs a compile, so most run on only a share."""

from dataclasses import dataclass, replace

from fuzzops.core.claim import RETRIES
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
    DType,
)
from fuzzops.core.settings import CHECKS
from fuzzops.engine.target import Target

BLOCK = 24
"""Signatures that are chosen to differ from one another. The agenda repeats with them."""

COSTLY = ("jvp", "grad2", "vmap", "jit")
_HALF = BLOCK // 2
_COSTLY_FOR_KERNELS = {6: ("vmap",), 8: ("jvp", "grad2"), 9: ("jit",)}


@dataclass(frozen=True)
class Duty:
    checks: tuple[str, ...]

    if_own_rule: tuple[str, ...] = ()
    """Checks that are due only if the code has a rule of its own for them."""

    light: bool | None = None
    """Whether its tensors should be small, so that it gets hundreds of cases. None: either."""

    dtypes: tuple[DType, ...] = ()
    """It should have one of these, if the target takes any."""

    op_by_op: bool = True
    """The `jit` check may run it without `jit`, where it would otherwise bake in a constant."""


_NARROW = (BFLOAT16, FLOAT16)
# Of a library's functions, most faults belong to one kind of dtype. JAX derives reverse mode from
# forward mode, so the latter seldom adds to the former.
_FOR_LIBRARIES = (
    Duty(("grad",), dtypes=(FLOAT32,)),
    Duty(("jit",), dtypes=SIGNED, op_by_op=False),
    Duty((), dtypes=(COMPLEX64,)),
    Duty(("vmap",), dtypes=_NARROW),
    Duty((), dtypes=(*UNSIGNED, BOOL)),
    Duty(("grad",), dtypes=(FLOAT64,)),
    Duty(("grad", "grad2"), dtypes=(FLOAT32,)),
    Duty(("vmap",), dtypes=SIGNED),
    Duty(("grad",), dtypes=COMPLEX),
    Duty(("jit",), dtypes=(FLOAT32,)),
    Duty(("grad",), dtypes=_NARROW),
    Duty(("grad", "jvp"), dtypes=(FLOAT32, FLOAT64)),
)


def owed_checks(selected: tuple[str, ...]) -> tuple[str, ...]:
    """Those on values that must judge a case. The costly ones must only if they were named."""
    on_values = ("output", "grad", *(() if selected == CHECKS else COSTLY))
    return tuple(each for each in on_values if each in selected)


def duty(target: Target, selected: tuple[str, ...], index: int) -> Duty:
    if index in RETRIES:
        light = None if target.built_in else True
        return Duty(owed_checks(selected), (), light, (FLOAT32, FLOAT64))
    if target.in_library:
        usual = _for_library(index)
    else:
        usual = _for_built_in(index) if target.built_in else _for_kernel(index)
    checks = tuple(each for each in ("output", "grad", *COSTLY) if each in selected)
    # What has no more basic check beside it runs on every signature.
    basic = tuple(each for each in checks if each not in COSTLY)
    always = basic[:1] or COSTLY
    if index % 4 == 0 and not set(COSTLY) <= set(checks):
        always += COSTLY  # They were picked by name, so they should not wait for their turn.
    due = tuple(each for each in checks if each in always or each in usual.checks)
    others = tuple(each for each in checks if each in usual.if_own_rule and each not in due)
    return replace(usual, checks=due, if_own_rule=others)


def _for_library(index: int) -> Duty:
    """Most of its functions jit themselves, so one cycle in three is enough to run op by op."""
    cycle, position = divmod(index, len(_FOR_LIBRARIES))
    usual = _FOR_LIBRARIES[position]
    return replace(usual, op_by_op=usual.op_by_op and "jit" in usual.checks and cycle % 3 == 0)


def _for_built_in(index: int) -> Duty:
    """The first four signatures reach every check, in an order that each block changes."""
    number, position = divmod(index, BLOCK)
    if position % _HALF >= len(COSTLY):
        return Duty(("grad",))
    costly = COSTLY[(position + number) % len(COSTLY)]
    return Duty(("grad", costly) if costly in ("jvp", "grad2") else (costly,))


def _for_kernel(index: int) -> Duty:
    """A kernel may get only a few signatures, and a VJP compiles twice as long as its function.

    A gradient that JAX derives goes wrong at certain values, which light signatures reach.
    A written rule has tails and masks of its own, and needs the heavy ones too.
    """
    position = index % _HALF
    costly = _COSTLY_FOR_KERNELS.get(position, ())
    light = position % 2 == 0
    if position % 4 == 0 or position == 7:
        return Duty(("grad", *costly), (), light)
    return Duty(costly, ("vmap",) if position == 2 else () if light else ("grad",), light)
