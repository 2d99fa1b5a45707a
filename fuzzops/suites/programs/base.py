"""A target whose cases are whole programs: the code that a finding prints is the code that runs."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.core import trees
from fuzzops.core.blueprint import Slot, with_slots
from fuzzops.core.case import Case, Layout
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Listing, Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Target
from fuzzops.strategies.ops.operator import OperatorSpace
from fuzzops.strategies.programs.single import is_a
from fuzzops.suites.ops.target import simpler_values
from fuzzops.suites.programs import spelling

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""What reading a case raises if it is no program of its target."""

# How many signatures a run without a budget tries, where it is not 1. With 4 it breaks every rule.
_SIGNATURES = {
    "Assign": 4,
    "ApplyMomentum": 4,
    "ScalarSummary": 4,
    "HistogramSummary": 4,
    "DropoutGenMask": 2,
    "programs.signatures": 2,
    "programs.sensitivities": 2,
}


class ProgramTarget(Target):
    """Gradients and compiled runs are steps of the program, so all fall to the output check."""

    built_in = validates = True

    @abstractmethod
    def write(self, case: Case) -> Listing: ...

    @abstractmethod
    def name_tensors(self, case: Case) -> Layout: ...

    def default_signatures(self) -> int:
        return _SIGNATURES.get(self.name, 1)

    def _is_bare_call(self, case: Case) -> bool:
        """An invalid call of one operator or layer has no steps."""
        return case.raises is not None and isinstance(self.space, OperatorSpace)

    @contextmanager
    def reading(self, case: Case) -> Iterator[None]:
        try:
            yield
        except MALFORMED as error:
            raise SetupError(f"this case is no program of {self.name}: {error!r}") from error

    def listing(self, case: Case) -> Listing:
        with self.reading(case):
            return _bare_call(case) if self._is_bare_call(case) else self.write(case)

    def layout(self, case: Case) -> Layout:
        if self._is_bare_call(case):
            return Layout(list(_numbered(case).values()), [(None,) * x.ndim for x in case.arrays])
        with self.reading(case):
            return self.name_tensors(case)

    def source(self) -> Source:
        return Source(listing=self.listing)

    def load(self, case: Case) -> dict[str, Any]:
        """What the case's code defines."""
        listing = self.listing(case)
        known = {"jax": jax, "jnp": jnp, "np": np, "inf": math.inf, "nan": math.nan}
        namespace: dict[str, Any] = {"__name__": "fuzzed_program", **known}
        exec(compile(f"{listing.code}\n{listing.inference}", "<program>", "exec"), namespace)
        return namespace

    def names_in_errors(self, case: Case) -> Sequence[str]:
        return [self.name.removeprefix("nn.")]

    def construct(self, case: Case) -> Callable[..., Any]:
        namespace = self.load(case)
        if self._is_bare_call(case):
            namespace["build"]()
        return lambda *args: namespace["program"](*trees.tensors(args))

    def ship(self, case: Case) -> Callable[..., Any]:
        program: Callable[..., Any] = self.load(case)["program"]
        return program

    def function(self, case: Case) -> Callable[..., Any]:
        return self.ship(case)

    def infer(self, case: Case) -> list[Tensor]:
        inferred = self.load(case)["inferred"](*case.arrays)
        return [Tensor(each.shape, each.dtype) for each in jax.tree.leaves(inferred)]

    def traceable(self, case: Case) -> bool:
        return False  # A caller's jit would lose the program's writes.

    def is_wide(self, case: Case) -> bool:
        return False  # The library turns 64 bits on for itself.

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return (replace(case, attrs=each) for each in simpler_attrs(case.attrs))


def simpler_attrs(attrs: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for name, value in attrs.items():
        yield {key: each for key, each in attrs.items() if key != name}
        yield from (attrs | {name: each} for each in simpler_values(value))


def _numbered(case: Case) -> dict[int, str]:
    return {at: f"tensor{at}" for at in range(len(case.arrays))}


def _bare_call(case: Case) -> Listing:
    names = _numbered(case)

    def operand(value: Any) -> str:
        if is_a(["Parameter"], value):
            slot: Slot = value.fields["value"]
            return f"nn.Parameter({spelling.spelled(slot, names)})"
        return spelling.spelled(value, names)

    built = spelling.call(spelling.library_class(case.target), spelling.keywords(case.attrs, {}))
    operands = ", ".join(map(operand, with_slots(case)))
    code = spelling.module(
        ["from fuzzops import nn, ops"],
        spelling.function("build", [], [f"return {built}"]),
        spelling.function("program", names.values(), [f"return build()({operands})"]),
    )
    inference = spelling.function("inferred", names.values(), [f"return build().infer({operands})"])
    return Listing(code, eager=True, inference=inference)
