"""Works out which axes of some example calls belong together, and which of them may vary."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, combinations, count, islice

Axis = tuple[int, int]
"""A tensor's position, and one of its axes."""

Shape = tuple[int, ...]

_MOST_SUBSETS = 48  # that are tried of the axes of one size
_FIRST_NAMES = "abcdefghijkmnpqrstuvwxyz"


def inferred_terms(
    examples: Sequence[Sequence[Shape]], takes: Callable[[list[Shape]], bool]
) -> list[list[str]]:
    """Return a token for each axis. `takes` says whether the functions take some shapes."""
    return _Inference(examples, takes).terms()


class _Inference:
    def __init__(
        self, examples: Sequence[Sequence[Shape]], takes: Callable[[list[Shape]], bool]
    ) -> None:
        self._examples, self._takes = examples, takes
        self._size = {
            (at, axis): size
            for at, shape in enumerate(examples[0])
            for axis, size in enumerate(shape)
        }
        self._tokens: dict[Axis, str] = {}
        self._names = chain(_FIRST_NAMES, (f"n{number}" for number in count(1)))

    def terms(self) -> list[list[str]]:
        for group in self._groups():
            for axes in self._independent(group):
                self._name(dict.fromkeys(axes, "{}"))
        for group in sorted(self._groups(), key=lambda each: self._size[each[0]]):
            if group[0] not in self._tokens:
                self._name_with_related(group)
        for group in self._groups():
            self._name_as_multiple(group)
        return [
            [self._tokens.get((at, axis), str(size)) for axis, size in enumerate(shape)]
            for at, shape in enumerate(self._examples[0])
        ]

    def _sizes(self, axis: Axis) -> Shape:
        return tuple(shapes[axis[0]][axis[1]] for shapes in self._examples)

    def _groups(self) -> list[list[Axis]]:
        """Group the unnamed axes that are equal in every example. An axis of 1 may broadcast."""
        groups: dict[Shape, list[Axis]] = {}
        for axis in self._size:
            if axis not in self._tokens and (max(self._sizes(axis)) > 1 or self._is_alone(axis)):
                groups.setdefault(self._sizes(axis), []).append(axis)
        return list(groups.values())

    def _is_alone(self, axis: Axis) -> bool:
        """A leading 1 of the last tensor is most likely a batch of one."""
        return axis == (len(self._examples[0]) - 1, 0)

    def _takes_sizes(self, sizes: dict[Axis, int]) -> bool:
        return self._takes(
            [
                tuple(sizes.get((at, axis), size) for axis, size in enumerate(shape))
                for at, shape in enumerate(self._examples[0])
            ]
        )

    def _grows(self, axes: Sequence[Axis], by: int = 1) -> bool:
        return self._takes_sizes({axis: self._size[axis] + by for axis in axes})

    def _independent(self, group: list[Axis]) -> Iterator[Sequence[Axis]]:
        """Yield the smallest sets of axes that can grow alone: sizes may agree by chance."""
        left, grows = list(group), self._grows(group)
        if not grows and len(group) == 1:
            return
        subsets = chain.from_iterable(combinations(group, n) for n in range(1, len(group)))
        for subset in islice(subsets, _MOST_SUBSETS):
            rest = [axis for axis in left if axis not in subset]
            is_new = set(subset) < set(left)
            # An axis that broadcasts or is sliced may grow alone, while the others need it.
            if is_new and self._grows(subset) and (not grows or self._grows(rest)):
                left = rest
                yield subset
        if grows or (left != group and self._grows(left)):
            yield left

    def _name(self, forms: dict[Axis, str]) -> None:
        name = next(self._names)
        self._tokens |= {axis: form.format(name) for axis, form in forms.items()}

    def _name_with_related(self, group: list[Axis]) -> None:
        """Let axes grow with those that are a multiple of them, or one more."""
        size, related = self._size[group[0]], []
        for other in (each for each in self._groups() if each[0] != group[0]):
            pairs = list(zip(self._sizes(group[0]), self._sizes(other[0])))
            factor = self._size[other[0]] // size
            if all(y == factor * x for x, y in pairs):
                related.append(dict.fromkeys(other, (f"{factor}*{{}}", factor)))
            elif all(y == x + 1 for x, y in pairs):
                related.append(dict.fromkeys(other, ("{}+1", 1)))
        subsets = chain.from_iterable(combinations(related, n + 1) for n in range(len(related)))
        for subset in islice(subsets, _MOST_SUBSETS):
            changes = dict.fromkeys(group, ("{}", 1)) | {
                x: y for each in subset for x, y in each.items()
            }
            if self._takes_sizes({x: self._size[x] + step for x, (_, step) in changes.items()}):
                return self._name({axis: form for axis, (form, _) in changes.items()})
        return None

    def _name_as_multiple(self, group: list[Axis]) -> None:
        """Let axes grow by whole blocks, as heads or tiles may need."""
        sizes = self._sizes(group[0])
        if sizes[0] > 1 and self._grows(group, sizes[0]):
            blocks = (x for x in range(2, sizes[0] + 1) if not any(size % x for size in sizes))
            if block := next((x for x in blocks if self._grows(group, x)), None):
                self._name(dict.fromkeys(group, f"{block}*{{}}"))
