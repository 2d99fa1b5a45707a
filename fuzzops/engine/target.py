"""The record of one thing to fuzz. It is all that the engine knows of the code under test."""

from collections.abc import Sequence
from dataclasses import dataclass

from fuzzops.core.known import KnownFailure
from fuzzops.engine.budget import Budget
from fuzzops.engine.space import CaseSpace
from fuzzops.execution.subject import Subject
from fuzzops.oracle.reference import Reference


@dataclass(frozen=True, eq=False)
class Target:
    """One thing to fuzz: its legal calls, its code, its reference, budget and known failures."""

    name: str
    space: CaseSpace
    subject: Subject
    reference: Reference
    budget: Budget
    known: Sequence[KnownFailure] = ()
