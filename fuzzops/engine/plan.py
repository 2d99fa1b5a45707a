"""Which cases a run tries. They depend on the seed, the target and an index, and on no more."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from hypothesis import strategies as st

from fuzzops.case import Case
from fuzzops.dtypes import DType, is_float
from fuzzops.engine.features import features
from fuzzops.settings import Settings
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.values import Recipe, recipes
from fuzzops.targets.base import Target

BLOCK = 24
"""Signatures that are chosen to differ from one another."""

_ROUND = 4  # signatures that reach every check, every rule and every float dtype
_CANDIDATES = 4
_COSTLY = ("jvp", "vmap", "grad2", "jit")
_COSTLY_POSITIONS = (0, 1, 2, 3, 12, 13, 14, 15)  # in a block; they have float dtypes
# A kernel may get only a few signatures, which outputs and gradients need most.
_KERNEL_DELAY = 6
_CASES = 64
_EXACT_CASES = 24  # An operator that does no arithmetic depends less on its values.
_ELEMENTS = 400_000  # in all the cases of one signature
_BATCH = 16


def default_signatures(target: Target) -> int:
    """For a built-in target, the fewest that reach every dtype and every check."""
    usual = max(_ROUND, len(target.space.dtypes)) if target.built_in else 2 * BLOCK
    return target.default_signatures() or usual


@dataclass(frozen=True)
class Step:
    signature: Case
    spares: Sequence[Case]
    """Signatures that were drawn and passed over: inference needs no compile, so it gets them."""

    costly: tuple[str, ...]


@cache
def _batches(count: int) -> st.SearchStrategy[tuple[Recipe, ...]]:
    return st.tuples(*[recipes(count)] * _BATCH)


def filled(target: Target, signature: Case, *key: object) -> Iterator[Case]:
    """Cases of one signature, without end."""
    batch = 0
    while True:
        for recipe in sample(_batches(len(signature.arrays)), *key, batch):
            yield target.space.fill(signature, recipe)
        batch += 1


def any_case(target: Target, signature: Case) -> Case:
    """A case of the signature, for a purpose that its values do not matter to."""
    plain = Recipe("free", (("normal", "none"),) * len(signature.arrays), seed=0)
    return target.space.fill(signature, plain)


def cases_per_signature(signature: Case, elements: int = _ELEMENTS, least: int = 8) -> int:
    blanks = [each for each in signature.arrays if not hasattr(each, "flat")]
    if not blanks:
        return 1
    return max(least, min(_CASES, elements // max(sum(each.size for each in blanks), 1)))


class Plan:
    def __init__(self, target: Target, settings: Settings) -> None:
        self.target = target
        self._settings = settings
        self._key = (settings.seed, target.name.rpartition("::")[2])
        self._rules = target.space.invalid()
        self._block: tuple[int, list[Step], Counter[object]] = (-1, [], Counter())
        self.density = 1  # A benchmark of the verdicts wants more cases for each compile.
        wanted = settings.dtypes
        self.dtypes = [each for each in target.space.dtypes if not wanted or each.name in wanted]

    @property
    def empty(self) -> bool:
        """None of the target's dtypes was asked for."""
        return bool(self.target.space.dtypes) and not self.dtypes

    def step(self, index: int) -> Step:
        number, position = divmod(index, BLOCK)
        if self._block[0] != number:
            self._block = (number, [], Counter())
        _, steps, seen = self._block
        while len(steps) <= position:
            steps.append(self._choose(number * BLOCK + len(steps), seen))
        return steps[position]

    def _dtype(self, index: int) -> DType | None:
        """A block begins with each float, then each other dtype, and goes on mostly with floats."""
        if not self.dtypes:
            return None
        floats = [each for each in self.dtypes if is_float(each)] or self.dtypes
        others = [each for each in self.dtypes if not is_float(each)] or self.dtypes
        number, position = divmod(index, BLOCK)
        if position >= BLOCK - 2:
            return sample(st.sampled_from(others), *self._key, "dtypes", index)
        if position < len(self.dtypes):
            turn, group = 0, floats if position < len(floats) else others
        else:
            turn, group = 1 + (position - len(self.dtypes)) // len(floats), floats
        return sample(st.permutations(group), *self._key, "dtypes", number, turn)[
            position % len(group)
        ]

    def _choose(self, index: int, seen: Counter[object]) -> Step:
        """Of a few draws, the one that adds most to what its block has covered."""
        costly = self._costly(index)
        strategy = self.target.space.signatures(self._dtype(index))
        drawn = [sample(strategy, *self._key, index, number) for number in range(_CANDIDATES)]
        eligible = drawn
        if {"jvp", "grad2"} & set(costly) and self.target.built_in:
            # Some calls have no derivative, such as a cast to an integer.
            more = (
                sample(strategy, *self._key, index, number) for number in range(4 * _CANDIDATES)
            )
            eligible = list(islice(filter(self._differentiable, more), _CANDIDATES)) or drawn
        chosen = max(eligible, key=lambda each: sum(4.0 ** -seen[x] for x in features(each)))
        seen.update(features(chosen))
        return Step(chosen, [each for each in drawn if each.signature != chosen.signature], costly)

    def _differentiable(self, signature: Case) -> bool:
        return bool(self.target.model(any_case(self.target, signature)).differentiable)

    def _costly(self, index: int) -> tuple[str, ...]:
        checks = self._settings.checks
        selected = tuple(each for each in checks if each in _COSTLY)
        if "output" not in checks and "grad" not in checks:
            return selected
        number, position = divmod(index, BLOCK)
        position -= 0 if self.target.built_in else _KERNEL_DELAY
        # Each block starts with another check, since a short slice sees only the start of one.
        due = position in _COSTLY_POSITIONS and _COSTLY[(position + number) % len(_COSTLY)]
        return tuple(each for each in selected if each == due)

    def cases(self, signature: Case, index: int) -> Iterator[Case]:
        stream = filled(self.target, signature, *self._key, "values", index)
        return (next(stream) for _ in range(self.density * cases_per_signature(signature)))

    def cases_per_check(self, signature: Case) -> dict[str, int]:
        """On how many of a signature's cases each check runs."""
        cases = cases_per_signature(signature)
        if self.target.built_in and self.target.model(any_case(self.target, signature)).exact:
            cases = min(cases, _EXACT_CASES)
        # A derivative takes many calls of the reference, and its faults seldom need large tensors.
        derivatives = min(cases, cases_per_signature(signature, _ELEMENTS // 4, least=4))
        few = min(derivatives, 16)
        counts = {
            "output": cases,
            "grad": derivatives,
            "jvp": few,
            "grad2": few,
            "vmap": min(few, 8),
        }
        return {check: self.density * count for check, count in counts.items()} | {"jit": 1}

    def invalid_cases(self, index: int) -> Iterator[Case]:
        """Every rule is broken in a round."""
        names = list(self._rules)
        share = -(-len(names) // _ROUND)
        for number in range(index * share, (index + 1) * share):
            case = sample(self._rules[names[number % len(names)]], *self._key, "invalid", number)
            yield replace(case, target=self.target.name)
