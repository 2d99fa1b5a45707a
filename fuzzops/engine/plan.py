"""Which signatures a run tries. With a count, they depend only on the seed, target and index."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from hypothesis import strategies as st

from fuzzops.core.case import Case
from fuzzops.core.claim import RETRIES, retried_input
from fuzzops.core.dtypes import DType
from fuzzops.core.settings import BLOCK, Settings
from fuzzops.engine.budget import CheckSet
from fuzzops.engine.dtype_choice import (
    lacked_in,
    rotating_dtype,
    scheduled_dtype,
    scouted_dtype,
)
from fuzzops.engine.features import features
from fuzzops.engine.filling import any_case, drawn_recipes
from fuzzops.engine.interactions import interactions
from fuzzops.engine.opening import Opening, openings
from fuzzops.engine.slots import Slot, Slots
from fuzzops.engine.target import Target
from fuzzops.engine.tiling import Tiling
from fuzzops.shadow.module import Operation
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.values import Recipe

LIGHT = 1500
"""The most weight of a light case, which costs little more than an empty one."""

_ROUND = 4  # signatures that reach every check, every rule and every float dtype
_MOST_DRAWS = 40  # for one signature, in search of candidates that suit the schedule
_SPARES = 4
_SCOUTING_SPAN = 4 * BLOCK  # signatures that are chosen to differ, if most are scouted
_GENERAL_EVERY = 3  # One candidate in so many of a scout is not aimed.
_CHOOSIER = 3  # A kernel with tiles is slow to lower, and repays so many times the candidates.
_STALER = 4  # Each time that a feature is covered, it becomes so many times less wanted.
# The weight, and the length of one axis, at which a scout's cases cost as much as lowering it.
_SCOUTED_WEIGHT, _SCOUTED_LENGTH = 2**17, 512
_MOST_SCOUTED_WEIGHT = 2**20  # Past it, compiling is faster than the shadow.

Lower = Callable[[Case], Sequence[Operation]]
"""From a signature, the operations of its forward and backward programs."""


@dataclass(frozen=True)
class Step:
    """One signature of the plan, with its checks."""

    signature: Case
    check_set: CheckSet

    scouted: bool = False
    """Whether the shadow stands in for the device, unless it finds something."""

    spares: Sequence[Case] = ()
    """Signatures that were drawn but not chosen. Only `infer` runs on them: it needs no compile."""

    inputs: Sequence[str] = ()
    """The dtype and the user's listed sizes that the signature was drawn to cover."""


@dataclass
class _Span:
    """Consecutive steps that are chosen to differ, and how often they cover each feature."""

    start: int
    steps: list[Step] = field(default_factory=list)
    signatures: set[str] = field(default_factory=set)
    compiled: Counter[object] = field(default_factory=Counter)
    scouted: Counter[object] = field(default_factory=Counter)


class Plan:
    """Chooses a target's signatures and their checks, from the seed and an index."""

    def __init__(
        self,
        target: Target,
        settings: Settings,
        lower: Lower = lambda _: (),
        lacked: Collection[DType] = (),
    ) -> None:
        """`lacked` are the dtypes that the device lacks. A claim is made without starting it."""
        self.target = target
        self.adapts = bool(settings.time) and not settings.max_examples
        """Whether results may steer the search. A run with a count must repeat under any `-n`."""

        self.promising: list[Case] = []
        """Scouted signatures that lowered to something new, and that wait for a compile."""

        self.density = 1  # A benchmark of the verdicts wants more of the cheap cases.
        self._settings, self._lower, self._strategy = settings, lower, target.space.strategy
        self._key = (settings.seed, target.name.rpartition("::")[2])
        self._rules, self._listed = self._strategy.invalid(), self._strategy.listed_inputs()
        self._span = _Span(-1)
        wanted, budget = settings.dtypes, target.budget
        selected = [each for each in self._strategy.dtypes if not wanted or each.name in wanted]
        self.dtypes, self._lacked = [each for each in selected if each not in lacked], lacked
        self.left_out = sorted(each.name for each in selected if each in lacked)
        spent_on_floats = _ROUND - 1 if budget.schedules_dtypes else 0
        compiles = max(len(selected) + spent_on_floats, 2 * len(self._listed), 1)
        self._slots = Slots()
        if budget.scouting and {"output", "grad"} & {*settings.checks}:
            lead = max(compiles, len(budget.schedule))
            self._slots = Slots.timed() if self.adapts else Slots.counted(lead)
        self.first = settings.first_index
        first_turn = self._slots.compiled_before(self.first)
        self._owed_turns = range(first_turn, first_turn + compiles)
        self.owed = self._slots.index_of(Slot(False, self._owed_turns[-1])) + 1 - self.first
        """How many signatures from `first` on it takes to compile every dtype and listed input."""

    @property
    def _scouts(self) -> bool:
        return self._slots.period > 1

    def is_owed(self, index: int) -> bool:
        """Whether a pass needs this signature, which then runs whatever the clock says."""
        slot = self._slots.at(index)
        return index in RETRIES or (not slot.scouted and slot.turn in self._owed_turns)

    def is_first_compiled(self, index: int) -> bool:
        return self._slots.at(index) == Slot(False, self._owed_turns[0])

    @property
    def empty(self) -> bool:
        """Whether the run selects none of the target's dtypes."""
        return bool(self._strategy.dtypes) and not self.dtypes

    def step(self, index: int) -> Step:
        position = index % (_SCOUTING_SPAN if self._scouts and index not in RETRIES else BLOCK)
        if self._span.start != index - position:
            self._span = _Span(index - position)
        span = self._span
        while len(span.steps) <= position:
            step = self._choose(span.start + len(span.steps), span)
            if step.scouted and not self._is_for_the_shadow(step.signature, span):
                step = replace(step, scouted=False)
            span.steps.append(step)
            span.signatures.add(step.signature.signature)
        return span.steps[position]

    def _is_for_the_shadow(self, signature: Case, span: _Span) -> bool:
        """A signature that comes again may be one of few, whose cases run faster once compiled."""
        is_new = signature.signature not in span.signatures
        return is_new and self.weight(signature) <= _MOST_SCOUTED_WEIGHT

    @cached_property
    def _openings(self) -> list[Opening]:
        drawn = openings(self._strategy, self.dtypes, *self._key) if self._scouts else ()
        return [each for each in drawn if self.weight(each.signature) <= _MOST_SCOUTED_WEIGHT]

    @cached_property
    def _tiling(self) -> Tiling:
        tiling = Tiling()
        for survey, name in self._openings:
            if name is not None:
                sizes = self._strategy.dimension_sizes(survey)
                tiling.read(name, survey, sizes, self._lower(survey))
        return tiling

    def _tiling_at(self, index: int) -> Tiling | None:
        """Return what the surveys have shown, if they all come before this index."""
        if self._openings and index > self._slots.index_of(Slot(True, len(self._openings) - 1)):
            return self._tiling
        return None

    def _dtype(self, index: int, slot: Slot, check_set: CheckSet, span: _Span) -> DType | None:
        key = (*self._key, "dtypes", index)
        if not self.dtypes:
            return None
        if slot.scouted:
            return scouted_dtype(self.dtypes, slot.turn)
        if check_set.dtypes:
            is_owed = slot.turn in self._owed_turns[_ROUND:]
            return scheduled_dtype(self.dtypes, check_set, is_owed, span.compiled, *key)
        turn = slot.turn - self._owed_turns.start
        return rotating_dtype(self.dtypes, check_set.light, turn, span.compiled, *key)

    def _choose(self, index: int, span: _Span) -> Step:
        """Choose, of the draws that suit the schedule, the one that covers most that is new."""
        slot = self._slots.at(index)
        check_set = self.target.budget.check_set(self._settings.checks, slot)
        if slot.scouted and slot.turn < len(self._openings):
            return Step(self._openings[slot.turn].signature, check_set, scouted=True)
        if self.promising and not slot.scouted and check_set.light and not self.is_owed(index):
            return Step(self.promising.pop(0), check_set)
        dtype, listed = self._dtype(index, slot, check_set, span), self._listed_at(slot)
        by_name = {each.name: each for each in self.dtypes}
        if retried := retried_input(index, [*by_name, *chain(*self._listed)]):
            dtype, listed = (by_name[retried], ()) if retried in by_name else (dtype, [retried])
        drawn, eligible = self._candidates(index, check_set, dtype, listed)
        seen = span.scouted if slot.scouted else span.compiled
        if slot == Slot(True, len(self._openings)):
            for opening in (each for each in span.steps if each.scouted):
                seen.update(self._features(opening.signature, index, check_set))
        eligible = [each for each in eligible if each.signature not in span.signatures] or eligible

        def gain(candidate: tuple[Case, set[object]]) -> float:
            cost = self._scouting_cost(candidate[0]) if slot.scouted else 1
            return math.fsum(_STALER ** -seen[each] for each in candidate[1]) / cost

        chosen, covered = max(
            ((x, self._features(x, index, check_set)) for x in eligible), key=gain
        )
        seen.update(covered)
        spares = [each for each in drawn[:_SPARES] if each.signature != chosen.signature]
        inputs = [*listed] if dtype is None else [dtype.name, *listed]
        return Step(chosen, check_set, slot.scouted, spares, () if slot.scouted else inputs)

    def _scouting_cost(self, signature: Case) -> float:
        """Estimate a scout's time, in lowerings. A long axis may be a loop of as many trips."""
        longest = max((size for each in signature.arrays for size in each.shape), default=0)
        return 1 + self.weight(signature) / _SCOUTED_WEIGHT + longest / _SCOUTED_LENGTH

    def _candidates(
        self, index: int, check_set: CheckSet, dtype: DType | None, listed: Sequence[str]
    ) -> tuple[list[Case], list[Case]]:
        """Return the signatures drawn for a step, and those of them that are eligible."""
        strategies = self._strategies(index, check_set, dtype, listed)
        drawn: list[Case] = []
        eligible: list[Case] = []
        wanted, tiling = self.target.budget.candidates, self._tiling_at(index)
        if tiling and any(tiling.tiles.values()) and check_set.light is None:
            wanted *= _CHOOSIER
        while len(eligible) < wanted and len(drawn) < _MOST_DRAWS:
            strategy, key = strategies[len(drawn) % len(strategies)], (index, len(drawn))
            drawn.append(sample(strategy, *self._key, *key, pool=(self._key, index // BLOCK)))
            if self._suits(drawn[-1], check_set):
                eligible.append(drawn[-1])
        if not eligible:
            eligible = sorted(drawn, key=self.weight, reverse=check_set.light is False)[:_SPARES]
        if listed:  # One size is at its largest, so the others should not be.
            eligible = sorted(eligible, key=self.weight)[: -(-len(eligible) // 2)]
        return drawn, eligible

    def _strategies(
        self, index: int, check_set: CheckSet, dtype: DType | None, listed: Sequence[str]
    ) -> list[st.SearchStrategy[Case]]:
        """List the strategies that take turns at a step's candidates."""
        if listed:
            return [self._strategy.signatures_with(dtype, listed)]
        general, tiling = self._strategy.signatures(dtype), self._tiling_at(index)
        if tiling is None or check_set.light is False:
            return [general]
        return [
            *[self._strategy.signatures_at(dtype, tiling.aim())] * (_GENERAL_EVERY - 1),
            general,
        ]

    def _listed_at(self, slot: Slot) -> Sequence[str]:
        """Return the listed inputs that this signature must have.

        The first heavy signatures, at odd turns, each take one round of `listed_inputs`.
        """
        number, heavy = divmod(slot.turn - self._owed_turns.start, 2)
        is_due = heavy and not slot.scouted and 0 <= number < len(self._listed)
        return self._listed[number] if is_due else ()

    def _suits(self, signature: Case, check_set: CheckSet) -> bool:
        if lacked_in(self.target, signature, self._lacked):
            return False
        if check_set.light is not None:
            return (self.weight(signature) <= LIGHT) == check_set.light
        # Some calls have no derivative, such as a cast to an integer.
        if self.target.budget.schedules_dtypes or {"jvp", "grad2"}.isdisjoint(check_set.checks):
            return True
        if not self.target.subject.traceable(signature):
            return True
        return bool(self.target.reference.bind(any_case(self.target, signature)).differentiable)

    def _features(self, signature: Case, index: int, check_set: CheckSet) -> set[object]:
        sizes = self._strategy.dimension_sizes(signature)
        if not sizes:
            return features(signature)
        layout, tiling = self.target.space.layout(signature), self._tiling_at(index) or Tiling()
        ranks = tuple(each.ndim for each in signature.arrays)
        met = {ranks, *interactions(signature, layout, sizes, tiling)}
        return {(check_set.light, each) for each in met}

    def weight(self, signature: Case) -> int:
        """Estimate a case's cost in elements. A contraction costs more than its operands' sizes."""
        work = math.prod(self._strategy.dimension_sizes(signature).values())
        return max(sum(each.size for each in signature.arrays), work // 8)

    def recipes(self, signature: Case, *key: object) -> Iterator[Recipe]:
        return drawn_recipes(signature, *self._key, "values", *key)

    def tile_sizes(self, index: int) -> list[int]:
        """List the tiles that the kernel is known to have by this step."""
        return [*chain(*(self._tiling_at(index) or Tiling()).tiles.values())]

    def invalid_cases(self, index: int) -> Iterator[Case]:
        """Yield this signature's share of invalid calls: `_ROUND` shares break every rule."""
        names = list(self._rules)
        share = -(-len(names) // _ROUND)
        for number in range(index * share, (index + 1) * share):
            rule, pool = self._rules[names[number % len(names)]], (self._key, index // BLOCK)
            case = sample(rule, *self._key, "invalid", number, pool=pool)
            yield replace(case, target=self.target.name)
