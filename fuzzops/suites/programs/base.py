"""Cases that are whole programs: the code that a finding prints is the code that runs."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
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
from fuzzops.engine.space import CaseSpace
from fuzzops.execution.subject import Subject
from fuzzops.strategies.ops.operator import OperatorStrategy
from fuzzops.strategies.programs.single import is_a
from fuzzops.suites.constants import simpler_attrs
from fuzzops.suites.programs import spelling

MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
"""The exceptions that reading a case raises if it is not a valid program of its target."""


class ProgramSpace(CaseSpace):
    """A space whose cases are programs that can be written out as Python."""

    @abstractmethod
    def write(self, case: Case) -> Listing: ...

    @abstractmethod
    def name_tensors(self, case: Case) -> Layout: ...

    def is_bare_call(self, case: Case) -> bool:
        """Whether the case is an invalid call of one operator or layer, which has no steps."""
        return case.raises is not None and isinstance(self.strategy, OperatorStrategy)

    @contextmanager
    def reading(self, case: Case) -> Iterator[None]:
        try:
            yield
        except MALFORMED as error:
            raise SetupError(f"this case is no program of {self.name}: {error!r}") from error

    def listing(self, case: Case) -> Listing:
        with self.reading(case):
            return _bare_call(case) if self.is_bare_call(case) else self.write(case)

    def layout(self, case: Case) -> Layout:
        if self.is_bare_call(case):
            return Layout(list(_numbered(case).values()), [(None,) * x.ndim for x in case.arrays])
        with self.reading(case):
            return self.name_tensors(case)

    def names_in_errors(self, case: Case) -> Sequence[str]:
        return [self.name.removeprefix("nn.")]

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        return (replace(case, attrs=each) for each in simpler_attrs(case.attrs))


class ProgramSubject(Subject):
    """Runs a case's code. Gradients and compiled runs are steps, so `output` checks them."""

    has_every_rule = True

    def __init__(self, space: ProgramSpace, validates: bool = True) -> None:
        self.name, self.space, self.validates = space.name, space, validates

    def source(self) -> Source:
        return Source(listing=self.space.listing)

    def load(self, case: Case) -> dict[str, Any]:
        """Execute the case's code, and return what it defines."""
        listing = self.space.listing(case)
        known = {"jax": jax, "jnp": jnp, "np": np, "inf": math.inf, "nan": math.nan}
        namespace: dict[str, Any] = {"__name__": "fuzzed_program", **known}
        exec(compile(f"{listing.code}\n{listing.inference}", "<program>", "exec"), namespace)
        return namespace

    def names_in_errors(self, case: Case) -> Sequence[str]:
        return self.space.names_in_errors(case)

    def construct(self, case: Case) -> Callable[..., Any]:
        namespace = self.load(case)
        if self.space.is_bare_call(case):
            namespace["build"]()
        return lambda *args: namespace["program"](*trees.tensors(args))

    def ship(self, case: Case) -> Callable[..., Any]:
        program: Callable[..., Any] = self.load(case)["program"]
        return program

    def function(self, case: Case) -> Callable[..., Any]:
        """Return the program without its rehearsal, so that it can be traced."""
        program: Callable[..., Any] = inspect.unwrap(self.ship(case))
        return program

    def scope(self, case: Case) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = jax.enable_x64(True)
        return scope

    def infer(self, case: Case) -> list[Tensor]:
        inferred = self.load(case)["inferred"](*case.arrays)
        return [Tensor(each.shape, each.dtype) for each in jax.tree.leaves(inferred)]

    def traceable(self, case: Case) -> bool:
        return False  # A caller's jit would lose the program's writes.

    def needs_x64(self, case: Case) -> bool:
        return False  # The library turns 64 bits on for itself.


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
