"""The subject of a target: the code under test, and how to call it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.dtypes import needs_x64
from fuzzops.core.source import Source
from fuzzops.core.trees import Tensor
from fuzzops.execution.jitted import Jitted
from fuzzops.execution.lines import LineRecorder


class Subject(ABC):
    """The code under test. A subclass needs only the three abstract methods."""

    name: str

    validates: bool = False
    """Whether the code has its own constructor and shape inference, whose errors name it."""

    has_every_rule: bool = False
    """Whether the code promises to work under every transformation: a missing rule is a fault."""

    lines: LineRecorder | None = None
    """The record of which lines have run, if the code is a user's."""

    @abstractmethod
    def construct(self, case: Case) -> Callable[..., Any]:
        """Return the implementation with the case's attributes, ready for its arguments."""

    @abstractmethod
    def infer(self, case: Case) -> list[Tensor]:
        """Ask the implementation for the outputs' shapes and dtypes, without compiling."""

    @abstractmethod
    def source(self) -> Source:
        """Say how a reproducer script reaches the implementation."""

    def function(self, case: Case) -> Callable[..., Any]:
        """Return the implementation as a traceable function of the case's tensors alone."""
        implementation, template = self.construct(case), trees.without_values(case.args)
        return lambda *arrays: implementation(*trees.with_tensors(template, arrays))

    def ship(self, case: Case) -> Callable[..., Any]:
        """Return `function` as a user would run it: jitted, with default options."""
        return self.jitted(self.function(case), case)

    def jitted(self, function: Callable[..., Any], case: Case) -> Jitted:
        """Jit a function that calls the implementation with the case's signature."""
        recorded = self.lines.recording(function) if self.lines else function
        return Jitted(recorded, lambda: self.scope(case))

    def scope(self, case: Case) -> AbstractContextManager[object]:
        """Return the JAX settings in which the case is traced: the user's, or with 64 bits on."""
        return jax.enable_x64(True) if self.needs_x64(case) else nullcontext()

    def needs_x64(self, case: Case) -> bool:
        return any(needs_x64(each.dtype) for each in case.arrays)

    def is_complex(self, case: Case) -> bool:
        """Whether the call takes or gives complex numbers."""
        return False

    def traceable(self, case: Case) -> bool:
        """Whether the call can run under a caller's `jit`: no output's shape depends on data."""
        return True

    def lacks_rule(self, case: Case, check: str) -> str | None:
        """Say why a transformation that has raised is not this target's to answer for, if so."""
        return None

    def names_in_errors(self, case: Case) -> Sequence[str]:
        """List names, one of which an invalid call's error must hold, if the code `validates`."""
        return [self.name]

    def is_absent(self) -> bool:
        """Whether the installed JAX lacks the code altogether."""
        return False

    def absent_from(self, case: Case) -> Sequence[str]:
        """List the functions that a stored program calls and the installed JAX lacks."""
        return ()

    def notices(self) -> Sequence[str]:
        """List what a run should say about the limits of its search on this machine."""
        return ()
