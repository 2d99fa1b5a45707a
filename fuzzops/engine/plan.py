"""Which cases a run tries. They depend on the seed, the target and an index, and on no more."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count

from hypothesis import strategies as st

from fuzzops.core.case import Case
from fuzzops.core.claim import RETRIES, Claim, retried_input
from fuzzops.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array, DType, is_float
from fuzzops.core.large import are_large
from fuzzops.core.settings import BLOCK, Settings
from fuzzops.engine.budget import COSTLY, CheckSet, owed_checks
from fuzzops.engine.features import features
from fuzzops.engine.interactions import interactions
from fuzzops.engine.target import Target
from fuzzops.oracle.perturbation import widened
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.values import Recipe, expand, recipe_batches

_ROUND = 4  # signatures that reach every check, every rule and every float dtype
_FRESH_DRAWS = 4  # the least number of new candidates for each signature
_MOST_DRAWS = 40  # for one signature, in search of candidates that suit the schedule
_LIGHT = 1500  # the most elements of a light case, which costs little more than an empty one
# The weights of dtypes, by `CheckSet.light`. Light signatures favour the tightest allowance, and
# heavy ones the dtypes in which long sums go wrong.
_SHARES: dict[bool | None, dict[DType, float]] = {
    True: {FLOAT32: 1.4, FLOAT16: 1.1},
    False: {BFLOAT16: 2.1, FLOAT16: 1.2},
}
_CASES = 64  # the usual number of cases of a light signature
_ELEMENTS = 400_000  # the usual limit on the elements in all the cases of one signature


def claim_of(target: Target, settings: Settings) -> Claim | None:
    """Return what a pass would say of the target, or None if none of its dtypes is selected."""
    plan, selected = Plan(target, settings), settings.checks
    if plan.empty:
        return None
    static = [x for x in ("infer", "errors") if x in selected]
    checks = [
        *(x for x in static if x == "infer" or target.space.strategy.invalid()),
        *owed_checks(selected),
        *(["ensures"] if target.reference.has_invariant and "ensures" in selected else []),
    ]
    counted = settings.max_examples
    timed = settings.time and (not counted or (counted >= plan.owed and settings.shard[1] == 1))
    return Claim(
        checks=checks,
        optional=[each for each in COSTLY if each in selected and each not in checks],
        dtypes=[each.name for each in plan.dtypes],
        listed=[*chain(*target.space.strategy.listed_inputs())],
        timed=bool(timed),
        signatures=plan.owed,
        left_open=list(target.reference.left_open),
        fixed_parts=target.reference.fixed_parts,
        telling_signatures=target.budget.telling_signatures,
    )


@dataclass(frozen=True)
class Step:
    """One signature of the plan, with its checks."""

    signature: Case
    spares: Sequence[Case]
    """Signatures that were drawn but not chosen. Only `infer` runs on them: it needs no compile."""

    check_set: CheckSet
    inputs: Sequence[str]
    """The dtype and the user's listed sizes that the signature was drawn to cover."""


@dataclass
class _Block:
    """The steps of one block so far, and how often they cover each feature."""

    number: int
    steps: list[Step] = field(default_factory=list)
    seen: Counter[object] = field(default_factory=Counter)
    passed_over: dict[DType | None, list[Case]] = field(default_factory=dict)


def filled(target: Target, signature: Case, *key: object) -> Iterator[Case]:
    """Yield cases of one signature without end. `key` seeds their values."""
    for batch in count():
        for recipe in sample(recipe_batches(len(signature.arrays)), *key, batch):
            yield target.space.strategy.fill(signature, recipe)


def any_case(target: Target, signature: Case) -> Case:
    """Fill the signature with fixed random values, for uses in which the values do not matter."""
    plain = Recipe("free", (("normal", "none"),) * len(signature.arrays), seed=0)
    return target.space.strategy.fill(signature, plain)


def cases_per_signature(signature: Case, weight: int | None = None) -> int:
    blanks = [each for each in signature.arrays if not hasattr(each, "flat")]
    if not any(each.size for each in blanks):
        return 1
    weight = weight or sum(each.size for each in blanks)
    return max(8, min(_CASES, _ELEMENTS // max(weight, 1)))


class Plan:
    """Chooses a target's signatures, their checks and their cases, from the seed and an index."""

    def __init__(self, target: Target, settings: Settings) -> None:
        self.target = target
        self._settings = settings
        self._key = (settings.seed, target.name.rpartition("::")[2])
        self._rules = target.space.strategy.invalid()
        self._block = _Block(-1)
        self.density = 1  # A benchmark of the verdicts wants more of the cheap cases.
        wanted = settings.dtypes
        self.dtypes = [
            each for each in target.space.strategy.dtypes if not wanted or each.name in wanted
        ]
        self._listed = target.space.strategy.listed_inputs()
        self.first = settings.first_index
        spent_on_floats = _ROUND - 1 if target.budget.schedules_dtypes else 0
        self.owed = max(len(self.dtypes) + spent_on_floats, 2 * len(self._listed), 1)
        """How many signatures from `first` on it takes to try every dtype and listed input."""

    def is_owed(self, index: int) -> bool:
        """Whether a pass needs this signature, which then runs whatever the clock says."""
        return 0 <= index - self.first < self.owed or index in RETRIES

    @property
    def empty(self) -> bool:
        """Whether the run selects none of the target's dtypes."""
        return bool(self.target.space.strategy.dtypes) and not self.dtypes

    def step(self, index: int) -> Step:
        number, position = divmod(index, BLOCK)
        if self._block.number != number:
            self._block = _Block(number)
        steps = self._block.steps
        while len(steps) <= position:
            steps.append(self._choose(number * BLOCK + len(steps), self._block))
        return steps[position]

    def _dtype(self, index: int, check_set: CheckSet, seen: Counter[object]) -> DType | None:
        """Choose the dtype of a signature, from the schedule's dtypes if it names any.

        Otherwise a block begins with each float, then each other dtype, and then has mostly floats.
        """
        if not self.dtypes:
            return None
        if check_set.dtypes:
            wanted = [each for each in self.dtypes if each in check_set.dtypes] or self.dtypes
            if _ROUND <= index - self.first < self.owed:
                unseen = [each for each in self.dtypes if not seen[each]]
                wanted = [each for each in wanted if each in unseen] or unseen or wanted
            dtype = min(
                sample(st.permutations(wanted), *self._key, "dtypes", index), key=seen.__getitem__
            )
            seen[dtype] += 1
            return dtype
        floats = [each for each in self.dtypes if is_float(each)] or self.dtypes
        others = [each for each in self.dtypes if not is_float(each)] or self.dtypes
        position = index % BLOCK
        group = others if len(floats) <= position < len(self.dtypes) else floats
        if position >= BLOCK - 2:
            return sample(st.sampled_from(others), *self._key, "dtypes", index)
        if position < len(self.dtypes):
            group = [each for each in group if not seen[each]]
        shares = _SHARES.get(check_set.light, {})
        shuffled = sample(st.permutations(group), *self._key, "dtypes", index)
        dtype = min(
            shuffled, key=lambda each: (1 + seen[each, check_set.light]) / shares.get(each, 1)
        )
        seen.update([dtype, (dtype, check_set.light)])
        return dtype

    def _choose(self, index: int, block: _Block) -> Step:
        """Choose, of the draws that suit the schedule, the one that covers most that is new."""
        check_set, seen = self.target.budget.check_set(self._settings.checks, index), block.seen
        dtype, listed = self._dtype(index, check_set, seen), self._listed_at(index)
        by_name = {each.name: each for each in self.dtypes}
        if retried := retried_input(index, [*by_name, *chain(*self._listed)]):
            dtype, listed = (by_name[retried], ()) if retried in by_name else (dtype, [retried])
        calls, wanted = self.target.space.strategy, self.target.budget.candidates
        strategy = calls.signatures_with(dtype, listed) if listed else calls.signatures(dtype)
        # Where many candidates are wanted, most are those that earlier choices passed over.
        reused = wanted - _FRESH_DRAWS
        pool = block.passed_over.setdefault(dtype, []) if reused > 0 and not listed else []
        eligible = [each for each in pool if self._suits(each, check_set)][-reused:]
        drawn: list[Case] = []
        while len(eligible) < wanted and len(drawn) < (_MOST_DRAWS // 4 if pool else _MOST_DRAWS):
            drawn.append(sample(strategy, *self._key, index, len(drawn)))
            if self._suits(drawn[-1], check_set):
                eligible.append(drawn[-1])
        if not eligible:
            eligible = sorted(drawn, key=self.weight, reverse=check_set.light is False)[
                :_FRESH_DRAWS
            ]
        if listed:  # One size is at its largest, so the others should not be.
            eligible = sorted(eligible, key=self.weight)[: -(-len(eligible) // 2)]
        chosen, covered = max(
            ((each, self._features(each, check_set)) for each in eligible),
            key=lambda pair: sum(weight / 8 ** seen[x] for x, weight in pair[1].items()),
        )
        seen.update(covered.keys())
        pool[:] = [each for each in (*pool, *drawn) if each.signature != chosen.signature]
        spares = [each for each in drawn[:_FRESH_DRAWS] if each.signature != chosen.signature]
        return Step(
            chosen, spares, check_set, [*listed] if dtype is None else [dtype.name, *listed]
        )

    def _listed_at(self, index: int) -> Sequence[str]:
        """Return the listed inputs that this signature must have.

        The first heavy signatures, at odd indices, each take one round of `listed_inputs`.
        """
        turn, heavy = divmod(index - self.first, 2)
        return self._listed[turn] if heavy and 0 <= turn < len(self._listed) else ()

    def _suits(self, signature: Case, check_set: CheckSet) -> bool:
        if check_set.light is not None:
            return (self.weight(signature) <= _LIGHT) == check_set.light
        # Some calls have no derivative, such as a cast to an integer.
        if self.target.budget.schedules_dtypes or {"jvp", "grad2"}.isdisjoint(check_set.checks):
            return True
        if not self.target.subject.traceable(signature):
            return True
        return bool(self.target.reference.bind(any_case(self.target, signature)).differentiable)

    def _features(self, signature: Case, check_set: CheckSet) -> dict[object, float]:
        """Map each feature that the signature covers to its weight."""
        found = dict.fromkeys(features(signature), 1.0)
        if not self.target.budget.pairwise:
            return found
        return found | interactions(signature, self.target.space.layout(signature), check_set)

    def weight(self, signature: Case) -> int:
        """Estimate a case's cost in elements. A contraction costs more than its operands' sizes."""
        elements = sum(each.size for each in signature.arrays)
        if not self.target.budget.pairwise:
            return elements
        return max(
            elements, math.prod(self.target.space.layout(signature).sizes(signature).values()) // 8
        )

    def cases(self, signature: Case, *key: object) -> Iterator[Case]:
        drawn = filled(self.target, signature, *self._key, "values", *key)
        if self.first in key and are_large(signature.arrays):
            # There may be time for no other case, and this one hides no error.
            yield replace(any_case(self.target, signature), probe=self._settings.seed)
        yield from drawn

    def invalid_cases(self, index: int) -> Iterator[Case]:
        """Yield this signature's share of invalid calls: `_ROUND` shares break every rule."""
        names = list(self._rules)
        share = -(-len(names) // _ROUND)
        for number in range(index * share, (index + 1) * share):
            case = sample(self._rules[names[number % len(names)]], *self._key, "invalid", number)
            yield replace(case, target=self.target.name)


def ordinary_values(strategy: CaseStrategy, case: Case, seed: int) -> list[Array]:
    """Draw normally distributed inputs for the case, within their domains, floats in float64."""
    recipe = Recipe("free", (("normal", "none"),) * len(case.arrays), seed)
    return widened(expand(recipe, case.arrays, strategy.domains(case)))
