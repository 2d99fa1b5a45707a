"""The records of faults in JAX. docs/jax.md says how to add one."""

import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from fuzzops import trees
from fuzzops.case import Call, Case
from fuzzops.checks.perturbation import widened
from fuzzops.checks.slope_verdict import sum_to
from fuzzops.dtypes import EVERY, Array, DType, is_complex, is_inexact
from fuzzops.failure import ECHOES, Evidence, Failure
from fuzzops.harm import Harm, harms
from fuzzops.known import KnownFailure
from fuzzops.settings import CHECKS
from fuzzops.targets.jax_suite.traced import by_keyword

f16, bf16, f32, f64, c64, c128, i8, i16, i32, i64, u8, u16, u32, u64 = (
    partial(np.array, dtype=np.dtype(name))
    for name in (
        *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
        *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    )
)

_ALIGNED = ("output", "eager", "constant", "primal", "grad", "jvp")
_OF_EVIDENCE = {"got", "expected"}


class BakedCall(Call):
    """A pinned call whose last tensor is the one that the `jit` check makes a constant."""


@dataclass(frozen=True)
class Seen:
    """How a fault shows in one function, or in several that take the same call."""

    targets: str
    check: str
    pinned: Call
    """The smallest failing call."""

    where: Callable[..., Any]
    """From the call's arguments, with floats in float64: the elements that may be wrong, or a bool.

    It also gets those keywords that it names: attributes, `dtype` (the leading one), and the
    arrays `got` and `expected`.
    """

    _: KW_ONLY
    harms: Collection[Harm] = tuple(Harm)
    dtypes: Sequence[DType] = EVERY
    saying: str = ""
    """For a crash or a wrong type: words of the failure's message."""

    during: str = "output"
    """For a crash or a hang: the check in which the pinned case shows it."""

    unsafe: Callable[..., Any] | None = None
    """Like `where`: the calls that also write outside an array, and so are never run."""

    jax: str = ""
    fatal: bool = False
    devices: Sequence[str] = ("cpu", "gpu", "tpu")

    def region(self, case: Case, results: Sequence[Array] = ()) -> Array:
        """`results` are what was got and what was expected."""
        try:
            return self.stated_region(case, results)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return np.zeros((), bool)  # A call that `where` did not foresee is not known to fail.

    def stated_region(self, case: Case, results: Sequence[Array] = ()) -> Array:
        dtypes = [each.dtype for each in case.arrays]
        # A real operand is promoted to a complex one, wherever that stands.
        promoted = (x for x in dtypes if is_complex(x) and x in self.dtypes)
        leading = next(iter([*promoted, *filter(is_inexact, dtypes), *dtypes]), None)
        if leading is not None and leading not in self.dtypes:
            return np.zeros((), bool)
        args, keywords = by_keyword(trees.with_tensors(case.args, widened(case.arrays)), case.attrs)
        keywords = {"dtype": leading} | keywords
        keywords |= dict(zip(("got", "expected"), widened(results)))
        with np.errstate(all="ignore"):
            named = {name: keywords[name] for name in self._names[len(args) :] if name in keywords}
            return np.asarray(self.where(*args, **named), bool)

    @property
    def _names(self) -> list[str]:
        return _parameters(self.where)

    @property
    def needs_evidence(self) -> bool:
        return not _OF_EVIDENCE.isdisjoint(self._names)


@cache
def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


class Fault:
    """One cause. Its reason is a sentence that says what is wrong, and why if that is known."""

    def __init__(self, reason: str, *seen: Seen) -> None:
        self.reason, self.seen = reason, seen

    def failures(self) -> Iterator[tuple[str, "JaxFailure"]]:
        for seen in self.seen:
            stated = (seen.pinned, seen.jax, seen.devices, seen.fatal)
            failure = JaxFailure(
                self.reason, seen.check, partial(_anywhere, seen), *stated, seen=seen
            )
            yield from ((name, failure) for name in seen.targets.split())


def _anywhere(seen: Seen, case: Case) -> bool:
    return not seen.needs_evidence and bool(seen.region(case).any())


@dataclass(frozen=True)
class JaxFailure(KnownFailure):
    """It explains single elements, so that the others of the same case are still judged."""

    _: KW_ONLY
    seen: Seen

    def _checks(self) -> list[str]:
        return [each for each in CHECKS if each in ("output", self.check, self.seen.during)]

    def _avoided(self, case: Case) -> Case:
        if not (region := self.seen.region(case)).any():
            return case

        def harmless(x: Array) -> Array:
            spared = np.broadcast_to(~region, np.broadcast_shapes(region.shape, x.shape))
            return np.where(sum_to(spared, x.shape) > 0, x, np.ones((), x.dtype))

        return case.with_arrays(map(harmless, case.arrays))

    def _is_unsafe(self, case: Case) -> bool:
        unsafe = self.seen.unsafe
        return unsafe is not None and _anywhere(replace(self.seen, where=unsafe), case)

    def _explains(self, failure: Failure) -> Array | bool:
        seen, evidence = self.seen, failure.evidence
        if evidence is None:
            # Wrong types and exceptions show in whichever check comes first.
            check = "output" if failure.check == "infer" else failure.check
            told = failure.fatal or (seen.saying and seen.saying in failure.message)
            return bool(check == self.check and told and self.when(failure.case))
        if seen.saying or failure.check not in (self.check, *ECHOES.get(self.check, ())):
            return False
        alike = _is_derivative(self.check) == _is_derivative(evidence.view)
        if not alike or (evidence.view not in _ALIGNED and self.check != failure.check):
            # The wrong numbers are not those that the fault was stated for.
            return not seen.needs_evidence and _aligned(seen.region(failure.case), evidence)
        region = _aligned(seen.region(failure.case, (evidence.got, evidence.expected)), evidence)
        return np.asarray(region & np.isin(harms(evidence.got, evidence.expected), [*seen.harms]))


def _is_derivative(name: str) -> bool:
    return name.startswith(("grad", "jvp"))


def _aligned(region: Array, evidence: Evidence) -> Array:
    """The region in the shape of the evidence. A gradient sums over the axes that broadcast."""
    shape = evidence.bad.shape
    if evidence.view in _ALIGNED or region.shape == shape == ():
        try:
            whole = np.broadcast_to(region, np.broadcast_shapes(region.shape, shape))
            return np.asarray(sum_to(whole, shape) > 0)
        except ValueError:
            pass
    return np.asarray(region.any())
