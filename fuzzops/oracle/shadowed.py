"""One computation of a case in the shadow: its exact results, and what rounding does to them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np

from fuzzops.core.dtypes import FLOAT32, FLOAT64, Array, DType, is_float
from fuzzops.core.precision import finer, unit_roundoff
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.program import Program, to_numpy
from fuzzops.oracle.comparison import finite_size
from fuzzops.oracle.perturbation import Spread, widened
from fuzzops.shadow.arithmetic import (
    Arithmetic,
    Deciding,
    Following,
    Fusing,
    Retraced,
    Rounding,
    Uncertain,
)
from fuzzops.shadow.module import Opaque, Operation
from fuzzops.shadow.run import Trace

Evaluate: TypeAlias = Callable[..., list[Array]]
"""From a Jitted and its arguments, its flat results: on the device, or in the shadow."""

Computation: TypeAlias = Callable[[Sequence[Array], Evaluate], list[Array]]
"""From the arrays of a case, the results that a check judges."""

# For one spread: the least samples, and the work after which no more are taken. What is
# uncertain in an exact run is mostly a few constants, and needs fewer.
_ROUNDING_EFFORT, _UNCERTAINTY_EFFORT = (10, 200_000), (4, 10_000)
_LONGER = 8  # times the exact run; a loop that rounding keeps going for longer may never end
_CHEAP_WORK = 2_000
_SEAMLESS = 2.0**-36  # relative; two branches that agree so well are one formula
_VANISHING_EXPONENT = -20.0
_CASTS = ("convert", "reduce_precision")


def on_device(jitted: Jitted, *arguments: Any) -> list[Array]:
    return to_numpy(jitted(*arguments))


@dataclass
class Shadowed:
    computation: Computation
    arrays: Sequence[Array]
    watch: Callable[[Any], Any]
    """Wraps a function, so that its time is not taken for a hang of the code under test."""

    trace: Trace = field(default_factory=Trace)
    """Of the exact run."""

    obstacle: str = ""
    """Why the program is opaque, once `exact` has shown that it is."""

    _spreads: dict[str, Spread] = field(default_factory=dict)

    def run(
        self, arithmetic: Arithmetic, trace: Trace | None = None, arrays: Sequence[Array] = ()
    ) -> list[Array] | None:
        """Return the results in an arithmetic, or None if the shadow cannot get them."""

        trace = trace or Trace(most_work=_LONGER * self.trace.work + _CHEAP_WORK)

        def in_shadow(jitted: Jitted, *arguments: Any) -> list[Array]:
            return jitted.shadow(arguments, arithmetic, trace)

        try:
            return list(self.watch(self.computation)(arrays or self.arrays, in_shadow))
        except Opaque as reason:
            self.obstacle = str(reason)
            return None

    @cached_property
    def exact(self) -> list[Array] | None:
        return self.run(Arithmetic(), self.trace)

    @property
    def is_cheap(self) -> bool:
        return self.trace.work < _CHEAP_WORK

    @cached_property
    def overflows(self) -> bool:
        """Whether some value exceeds its dtype's range when each is rounded to nearest."""
        if self.exact is not None:
            self.run(Rounding(), trace := Trace())
        return self.exact is not None and "overflow" in trace.troubles

    @cached_property
    def scrambles_an_exponent(self) -> bool:
        """Whether rounding moves the argument of an exponential that matters by more than 1."""

        def exponents(arithmetic: Arithmetic) -> list[Array]:
            seen = []

            def observe(op: Operation, operands: list[Array], results: list[Array]) -> None:
                if op.name == "exponential":
                    seen.append(np.fmax(operands[0].real, _VANISHING_EXPONENT))

            self.run(arithmetic, Trace(observer=observe))
            return seen

        pairs = zip(exponents(Arithmetic()), exponents(Rounding(sample=1)))
        return any(x.shape == y.shape and (np.abs(x - y) > 1).any() for x, y in pairs)

    def stand_in(self, arrays: Sequence[Array]) -> list[Array]:
        """Return the results at another point: exact ones, or the device's if there are none."""
        if self.exact is not None:
            return self.run(Arithmetic(), arrays=arrays) or self.exact
        typed = [np.asarray(x).astype(own.dtype) for x, own in zip(arrays, self.arrays)]
        return widened(self.computation(typed, on_device))

    def _spread(
        self,
        name: str,
        partners: Mapping[int, int],
        sample: Callable[[int], list[Array] | None],
        effort: tuple[int, int] = _ROUNDING_EFFORT,
    ) -> Spread:
        exact, (least, most_work) = self.exact or [], effort

        def movement(number: int) -> list[Array]:
            if number >= least and number * self.trace.work > most_work:
                return [np.zeros(each.shape) for each in exact]
            if (results := sample(number)) is None:  # Rounding kept a loop from ending.
                return [np.full(each.shape, np.inf) for each in exact]
            return list(map(_moved, results, exact))

        return self._spreads.setdefault(name, Spread(movement, partners))

    def rounding(self, partners: Mapping[int, int]) -> Spread:
        """Return what the program's own rounding can do."""
        return self._spread("rounding", partners, lambda n: self.run(_rounding(n)(n)))

    def uncertainty(self, partners: Mapping[int, int]) -> Spread:
        """Return how far the exact run is uncertain, since its constants and float64 round."""
        return self._spread(
            "uncertainty", partners, lambda sample: self.run(Uncertain(sample)), _UNCERTAINTY_EFFORT
        )

    def promised(self, partners: Mapping[int, int], dtype: DType, saved: Sequence[Array]) -> Spread:
        """Return what rounding could do if the program worked in `dtype` throughout.

        A backward pass may still start from the `saved` outputs, which are rounded to their own.
        """

        saving = cache(lambda: self._casts_giving(saved))

        def precision(op: Operation, declared: DType) -> DType:
            return declared if op in saving() else finer(declared, dtype)

        return self._spread(
            "promised", partners, lambda n: self.run(Rounding(n, precision=precision))
        )

    def _casts_giving(self, outputs: Sequence[Array]) -> set[Operation]:
        """Find the casts whose exact results hold elements of these outputs."""
        found, wanted = set(), np.concatenate([[], *(x[x != 0].astype(FLOAT32) for x in outputs)])

        def observe(op: Operation, operands: list[Array], results: list[Array]) -> None:
            if op.name in _CASTS and np.isin(results[0].real.astype(FLOAT32), wanted).any():
                found.add(op)

        if outputs:
            self.run(Arithmetic(), Trace(observer=observe))
        return found

    def decisions(self, partners: Mapping[int, int], dtype: DType) -> Spread:
        """Return what it does to exact results if a near tie, in `dtype`, goes the other way."""

        def sample(number: int) -> list[Array] | None:
            deciding = Deciding(number, precision=lambda op, declared: finer(declared, dtype))
            if self.run(deciding) is not None and not deciding.decisions:
                return self.exact
            return self.run(Following(deciding.decisions))

        return self._spread("decisions", partners, sample)

    def decided_otherwise(
        self, here: Sequence[Array], there: Sequence[Array]
    ) -> list[Array] | None:
        """Mark the exact results `here` that would change with the decisions taken `there`."""
        deciding = Deciding(only=lambda op: False)
        if self.exact is None or self.run(deciding, arrays=there) is None:
            return None
        own, other = (
            self.run(x, arrays=here) for x in (Arithmetic(), Following(deciding.decisions))
        )
        pairs = zip(own or (), other or ())
        return [_moved(x, y) > _SEAMLESS * finite_size(x.astype(FLOAT64)) for x, y in pairs] or None

    def readings(self, program: Program) -> list[Callable[[], list[Array] | None]]:
        """List the other runs that may be what the program's author meant as its formula."""
        fine = unit_roundoff(FLOAT32)

        def is_fine(op: Operation) -> bool:
            return not is_float(op.dtype) or unit_roundoff(op.dtype) <= fine

        return [
            lambda: self.run(Rounding(only=is_fine)),  # Compensated arithmetic needs its rounding.
            lambda: self.run(Rounding(only=lambda op: op.name in _CASTS)),  # So does a quantizer.
            # A 16-bit constant may have lost what mattered, and still look exact.
            lambda: self.run(Retraced()) if program.is_alike_in_float32 else None,
        ]


def _rounding(sample: int) -> type[Rounding]:
    return Fusing if sample % 3 == 2 else Rounding


def _moved(result: Array, exact: Array) -> Array:
    """A result that turns non-finite, or an integer that changes, may then be anything."""
    same = (result == exact) | ((result != result) & (exact != exact))
    gap = np.abs(result - exact) if exact.dtype.kind == "f" else np.inf
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))
