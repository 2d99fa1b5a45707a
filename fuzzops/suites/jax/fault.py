"""The records of faults in JAX. docs/guides/extending.md says how to add one."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.case import Call, Case
from fuzzops.core.dtypes import EVERY, FLOAT64, Array, DType, finfo, is_complex, is_inexact
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import ECHOES, Evidence, Failure
from fuzzops.core.known import KnownFailure
from fuzzops.core.precision import precision_of
from fuzzops.core.settings import CHECKS
from fuzzops.oracle.extent import FINITE, GROSS, NOTHING, SLIGHT, Extent, Kind, relative_errors
from fuzzops.oracle.perturbation import sum_to, widened
from fuzzops.suites.jax.catalog import FUNCTIONS
from fuzzops.suites.jax.traced import by_keyword
from fuzzops.suites.jax.wrong_values import is_about, is_misplaced, reference_of

f16, bf16, f32, f64, c64, c128, i8, i16, i32, i64, u8, u16, u32, u64 = (
    partial(np.array, dtype=np.dtype(name))
    for name in (
        *("float16", "bfloat16", "float32", "float64", "complex64", "complex128"),
        *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    )
)

_DECLARED = {each.name: each for each in FUNCTIONS}
_UNFORESEEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, SetupError)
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
    """A function of the call that marks the fault's region: the elements that may be wrong.

    It returns a mask or a bool. It gets the call's arguments, with floats in float64, and any of
    these keywords that it names: the attributes, `dtype` (the promoted one), `target`, `baked`
    (the positions of the tensors that are made constants), and the arrays `got` and `expected`.
    """

    _: KW_ONLY
    extent: Extent = SLIGHT
    """The errors that the fault may cause anywhere in the region. The next four fields add more."""

    error: Callable[..., Any] | None = None
    """A function like `where` that bounds each element's relative error, if the values decide it.

    Where the bound is `GROSS` or more, or True, no digit is left and any error is excused.
    """

    gives: Callable[..., Any] | None = None
    """A function like `where` that gives the wrong result.

    It returns the value, a list of values, or the Call whose result JAX returns instead.
    """

    misplaces: bool = False
    """Whether the fault uses a wrong index, and so gives another element or a fill value."""

    echo: Extent = NOTHING
    """Further errors allowed in results of other checks, such as a wrong output's gradient."""

    akin: str = ""
    """Further functions with the same cause and region, on which the pinned call is not run."""

    dtypes: Sequence[DType] = EVERY
    saying: str = ""
    """Text that the failure's message must contain, for a crash or a wrong type."""

    during: str = "output"
    """The check during which the pinned case crashes or hangs."""

    unsafe: Callable[..., Any] | None = None
    """A function like `where` that marks calls that write out of bounds, and so are never run."""

    jax: str = ""
    fatal: bool = False
    devices: Sequence[str] | None = None

    def region(self, case: Case, results: Sequence[Array] = ()) -> Array:
        """Mark the elements that may be wrong. `results` are the actual and expected arrays."""
        try:
            return self.stated_region(case, results)
        except _UNFORESEEN:
            return np.zeros((), bool)  # A call that `where` did not foresee is not known to fail.

    def stated_region(self, case: Case, results: Sequence[Array] = ()) -> Array:
        leading = self._leading(case)
        if leading is not None and leading not in self.dtypes:
            return np.zeros((), bool)
        return np.asarray(self._asked(self.where, case, results), bool)

    def _leading(self, case: Case) -> DType | None:
        """Return the dtype that the operands are promoted to, if it is listed, or the first."""
        dtypes = [each.dtype for each in case.arrays]
        inexact: list[DType] = list(filter(is_inexact, dtypes))
        promoted = max(inexact, key=lambda x: (is_complex(x), x.itemsize), default=None)
        if promoted is not None and promoted in self.dtypes:
            return promoted
        return next(iter([*inexact, *dtypes]), None)

    def _asked(self, rule: Callable[..., Any], case: Case, results: Sequence[Array] = ()) -> Any:
        """Call `where`, or a function like it, with the case's arguments."""
        args, keywords = by_keyword(trees.with_tensors(case.args, widened(case.arrays)), case.attrs)
        about = {"dtype": self._leading(case), "target": case.target, "baked": case.constants}
        keywords = about | keywords
        keywords |= dict(zip(("got", "expected"), widened(results)))
        names = _parameters(rule)[len(args) :]
        with np.errstate(all="ignore"):
            return rule(*args, **{name: keywords[name] for name in names if name in keywords})

    @property
    def needs_evidence(self) -> bool:
        return not _OF_EVIDENCE.isdisjoint(_parameters(self.where))

    def makes(self, case: Case, evidence: Evidence, region: Array, echoed: bool) -> Array:
        """Mark the elements whose error is of a kind and size that this fault causes.

        `echoed` says that the evidence is about other results than the fault is stated for.
        """
        function = _DECLARED.get(case.target)
        elementwise = function is not None and function.elementwise
        summed = _is_summed(case, evidence, elementwise)
        # Each part of a complex derivative is a sum of two products.
        mixed = _is_derivative(evidence.view) and any(is_complex(x.dtype) for x in case.arrays)
        extent = self.extent | self.echo if echoed else self.extent
        replaces = self.gives is not None or self.misplaces
        loses_terms = not extent.kinds.isdisjoint({Kind.ZERO, Kind.NONZERO})
        if (replaces and (echoed or summed)) or (loses_terms and (summed or mixed)):
            extent |= FINITE  # A wrong value changes the derivative, and a sum hides its terms.
        made = extent.holds(evidence, elementwise)
        # A call that a rule did not foresee is not known to fail.
        with suppress(*_UNFORESEEN), np.errstate(all="ignore"):
            if self.misplaces:
                made = made | is_misplaced(case, evidence)
            if self.error is not None:
                stated = np.asarray(self._asked(self.error, case), FLOAT64)
                bound = _aligned(np.where(region, stated, 0), evidence)
                made = made | _is_within(bound, evidence, elementwise, summed or mixed)
            if self.gives is not None and function is not None and not echoed:
                wrong = self._asked(self.gives, case, (evidence.got, evidence.expected))
                wrong = reference_of(function, case, wrong) if type(wrong) is Call else wrong
                made = made | is_about(wrong, evidence, elementwise)
        return made


def _is_summed(case: Case, evidence: Evidence, elementwise: bool) -> bool:
    """Whether each number in the evidence is a sum of the derivatives of several elements."""
    if evidence.view.endswith(("grad2", "-sum")):
        return True
    return elementwise and evidence.got.size < np.broadcast(0, *case.arrays).size


def _is_within(bound: Array, evidence: Evidence, elementwise: bool, summed: bool) -> Array:
    """Mark where the relative error is below its bound, or the bound leaves no correct digit."""
    within = ~(bound < GROSS) | (relative_errors(evidence, elementwise) < bound)
    # The terms of a derivative may cancel, and only the allowance still shows their size.
    if summed:
        within |= evidence.excess * float(finfo(evidence.got.dtype).eps) < bound
    elif _is_derivative(evidence.view):
        within |= evidence.excess * precision_of(evidence.got.dtype).reach < bound
    return np.asarray(within)


@cache
def _parameters(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


class Fault:
    """One root cause in JAX. `reason` is a sentence that says what is wrong, and why if known."""

    def __init__(self, reason: str, *seen: Seen) -> None:
        self.reason, self.seen = reason, seen

    def failures(self) -> Iterator[tuple[str, "JaxFailure"]]:
        for seen in self.seen:
            stated = (seen.pinned, seen.jax, seen.devices, seen.fatal)
            failure = JaxFailure(
                self.reason, seen.check, partial(_anywhere, seen), *stated, seen=seen
            )
            yield from ((name, failure) for name in seen.targets.split())
            yield from ((name, replace(failure, is_own=False)) for name in seen.akin.split())


def _anywhere(seen: Seen, case: Case) -> bool:
    return not seen.needs_evidence and bool(seen.region(case).any())


@dataclass(frozen=True)
class JaxFailure(KnownFailure):
    """A fault of JAX. It explains single elements, so the others of a case are still judged."""

    _catalogued = True

    _: KW_ONLY
    seen: Seen
    is_own: bool = True
    """Whether the pinned call is one of this function."""

    def _checks(self) -> list[str]:
        if not self.is_own:
            return []
        return [each for each in CHECKS if each in ("output", self.check, self.seen.during)]

    def _may_end_the_process(self) -> bool:
        return self._ends_the_process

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
            said = seen.saying and seen.saying in failure.message
            told = self._ends_the_process if failure.fatal else said
            return bool(check == self.check and told and self.when(failure.case))
        if seen.saying or failure.check not in (self.check, *ECHOES.get(self.check, ())):
            return False
        alike = _is_derivative(self.check) == _is_derivative(evidence.view)
        # The wrong numbers may not be those that the fault was stated for.
        echoed = not alike or (evidence.view not in _ALIGNED and self.check != failure.check)
        if echoed and seen.needs_evidence:
            return False
        region = seen.region(failure.case, (evidence.got, evidence.expected))
        if not (inside := _aligned(region, evidence) & evidence.bad).any():
            return False
        return np.asarray(inside & seen.makes(failure.case, evidence, region, echoed))


def _is_derivative(name: str) -> bool:
    return name.startswith(("grad", "jvp"))


def _aligned(stated: Array, evidence: Evidence) -> Array:
    """Bring a region or an error bound to the shape of the evidence.

    A gradient sums over the axes that broadcast, and so gets the largest value along them.
    """
    shape = evidence.bad.shape
    if evidence.view in _ALIGNED:
        with suppress(ValueError):
            whole = np.broadcast_to(stated, np.broadcast_shapes(stated.shape, shape))
            padded = (1,) * (whole.ndim - len(shape)) + shape
            summed = tuple(at for at, size in enumerate(padded) if size == 1)
            return np.asarray(whole.max(summed, initial=0).reshape(shape))
    return np.asarray(stated.max(initial=0))
