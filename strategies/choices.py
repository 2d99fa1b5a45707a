"""The values that a user allows for one attribute or dimension."""

import inspect
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from hypothesis import strategies as st

from fuzzops.core.errors import SetupError, unknown_name
from fuzzops.strategies.sampling import draw_as_given, sample
from fuzzops.strategies.sizes import Draw, one_in, pick, size

_FEW = 8  # values, which a search can afford to try one by one


class Choices:
    """A list, a range or a strategy, or a function of other names that returns one of these."""

    def __init__(self, what: str, stated: Any, visible: Collection[str]) -> None:
        self.what = what
        self.depends_on: tuple[str, ...] = ()
        self._function = stated if inspect.isfunction(stated) else None
        self._fixed = None if self._function else self._checked(stated)
        if self._function:
            parameters = inspect.signature(stated).parameters.values()
            self.depends_on = tuple(p.name for p in parameters if p.default is p.empty)
        for name in self.depends_on:
            if name not in visible:
                raise unknown_name(f"parameter of the function for {what}:", name, visible)

    def _checked(self, stated: Any) -> Sequence[Any] | st.SearchStrategy[Any]:
        if isinstance(stated, st.SearchStrategy):
            return stated
        if isinstance(stated, str | Mapping) or not isinstance(stated, Iterable):
            raise SetupError(f"{self.what} must be a list or a strategy, such as [{stated!r}]")
        options = stated if isinstance(stated, range) else list(stated)
        if not options:
            raise SetupError(f"{self.what} has no values to choose from")
        return options

    def _resolved(self, names: Mapping[str, Any]) -> Sequence[Any] | st.SearchStrategy[Any]:
        if self._fixed is not None:
            return self._fixed
        assert self._function is not None
        given = {name: names[name] for name in self.depends_on}
        try:
            return self._checked(self._function(**given))
        except Exception as error:
            raise SetupError(f"the function for {self.what} failed on {given}: {error}") from error

    def draw(self, draw: Draw, names: Mapping[str, Any], late: bool = False) -> Any:
        """Draw a value. With `late`, use the second half of a list, where the larger sizes are."""
        options = self._resolved(names)
        if isinstance(options, st.SearchStrategy):
            given = [names[name] for name in self.depends_on]
            return draw_as_given(draw, options, (self, repr(given)), is_fixed=not given)
        if late and len(options) <= 64:
            return pick(draw, options[len(options) // 2 :])
        if isinstance(options, range) and len(options) > _FEW:
            if one_in(draw, 6):
                return pick(draw, (options[0], options[-1]))
            # Counting steps from the start gives one block, two, or one past a power of two.
            awkward = size(draw, max(options[-1], len(options)))
            if options.step == 1 and awkward in options:
                return awkward
            return options[size(draw, len(options)) - 1]
        return pick(draw, options)

    def many_sizes(self, names: Mapping[str, Any]) -> Sequence[int] | None:
        """Return the sizes in ascending order, unless they are few or come from a strategy."""
        options = self._resolved(names)
        if isinstance(options, st.SearchStrategy) or len(options) <= _FEW:
            return None
        if isinstance(options, range):
            return options if options.step > 0 else options[::-1]
        return sorted(options) if all(isinstance(each, int) for each in options) else None

    @property
    def may_be_many(self) -> bool:
        return self._fixed is None or self.many_sizes({}) is not None

    @property
    def has_a_largest(self) -> bool:
        """Whether the choices may list several sizes, so that one of them is the largest."""
        fixed = self._fixed
        return fixed is None or (not isinstance(fixed, st.SearchStrategy) and len(fixed) > 1)

    def largest(self, names: Mapping[str, Any], drawn: Any) -> Any:
        """Return the largest listed size. A strategy lists none, so return `drawn` for it."""
        options = self._resolved(names)
        if isinstance(options, range):
            return max(options[0], options[-1])
        if isinstance(options, st.SearchStrategy):
            return drawn
        return max((each for each in options if isinstance(each, Integral)), default=drawn)

    def listed(self, names: Mapping[str, Any]) -> Sequence[Any]:
        """Return the values, simplest first. For a strategy, return a sample of them."""
        options = self._resolved(names)
        if not isinstance(options, st.SearchStrategy):
            return options
        drawn = [sample(options, "listed", number) for number in range(64)]
        numeric = all(isinstance(each, int | float) for each in drawn)
        return sorted({sample(options), *drawn}, key=abs) if numeric else drawn[:4]

    def allows(self, value: Any, names: Mapping[str, Any]) -> bool | None:
        """Return whether the value is a choice, or None for a strategy, which cannot be asked."""
        options = self._resolved(names)
        return None if isinstance(options, st.SearchStrategy) else value in options
