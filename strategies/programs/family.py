"""The cases of a family of programs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from hypothesis import strategies as st

from fuzzops.core.blueprint import Blueprint, with_slots
from fuzzops.core.case import Case, Rejection
from fuzzops.core.dtypes import FLOAT, DType, is_float
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.ops.operator import with_ones
from fuzzops.strategies.sizes import Draw, drawn_by, pick

Drawer: TypeAlias = Callable[[Draw, DType], Blueprint]

TAME = Domain(-4, 4)
"""A domain that keeps a deep network within float16. Each operator's own target tests extremes."""

_VARIANCES = Domain(0, 4)


@dataclass(frozen=True)
class Breach:
    """One rule that a call can break, and the programs that break it."""

    rule: str
    error: type[Exception]
    draw: Drawer


@dataclass(frozen=True)
class Family:
    """A family of programs: how to draw one, its dtypes, its float domain and its invalid calls."""

    draw: Drawer
    dtypes: Sequence[DType] = FLOAT
    floats: Domain = TAME
    breaches: Sequence[Breach] = ()


def domains_of(blueprint: Blueprint, floats: Domain) -> list[Domain]:
    """Return the domain of each tensor, in the case's order. The blueprint must hold slots."""
    found = {
        slot.position: _VARIANCES if "moving_var" in name else floats
        for name, slot in blueprint.named_tensors()
        if is_float(slot.dtype)
    }
    return [found.get(at, EVERYTHING) for at, _ in enumerate(blueprint.named_tensors())]


class FamilyStrategy(CaseStrategy):
    """Draws the valid and the invalid programs of a `Family`."""

    def __init__(self, name: str, family: Family) -> None:
        self.name = name
        self.family = family
        self.dtypes = family.dtypes

    def blueprint(self, case: Case) -> Blueprint:
        """Return the case's blueprint, with a `Slot` in the place of each tensor."""
        return Blueprint.of(with_slots(case))

    def case(self, blueprint: Blueprint) -> Case:
        return Case(self.name, blueprint.args(), {})

    def _draw(self, draw: Draw, drawer: Drawer, dtype: DType | None) -> Case:
        return self.case(drawer(draw, pick(draw, self.dtypes) if dtype is None else dtype))

    def signatures(self, dtype: DType | None) -> st.SearchStrategy[Case]:
        return drawn_by(self._draw, self.family.draw, dtype)

    def domains(self, case: Case) -> Sequence[Domain]:
        return domains_of(self.blueprint(case), self.family.floats)

    def invalid(self) -> Mapping[str, st.SearchStrategy[Case]]:
        return {each.rule: drawn_by(self._break, each) for each in self.family.breaches}

    def _break(self, draw: Draw, breach: Breach) -> Case:
        args = with_ones(self._draw(draw, breach.draw, None).args)
        return Case(self.name, args, {}, Rejection(breach.error.__name__, "call", breach.rule))
