"""Records which lines of a user's code run while JAX traces it."""

import sys
import sysconfig
from collections.abc import Callable, Iterator
from functools import cache, wraps
from itertools import groupby
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

Line = tuple[str, int]

_INSTALLED = [Path(sysconfig.get_path(each)) for each in ("stdlib", "purelib", "platlib")]
_PACKAGE = Path(__file__).parents[1]


@cache
def is_users_file(file: str) -> bool:
    is_library = any(map(Path(file).is_relative_to, (*_INSTALLED, _PACKAGE)))
    return not (is_library or file.startswith("<") or "site-packages" in Path(file).parts)


class LineRecorder:
    """The lines of the user's functions that were entered, and those of them that ran.

    Recording doubles the time of tracing. While it is off, `infer_from` gives a rougher record.
    """

    def __init__(self) -> None:
        self.is_on = True
        self.lines: set[Line] = set()
        self.reached: set[Line] = set()
        self._entered: set[CodeType] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return LineRecorder, ()  # Another process starts its own record.

    def recording(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def recorded(*arguments: Any) -> Any:
            if not self.is_on or sys.gettrace():  # A debugger or a coverage tool may be there.
                return function(*arguments)
            sys.settrace(self._on_call)
            try:
                return function(*arguments)
            finally:
                if sys.gettrace() == self._on_call:  # `breakpoint()` puts its own in place.
                    sys.settrace(None)

        return recorded

    def infer_from(self, lowered: set[Line]) -> None:
        """Take each stretch of unreached lines to have run, if one of them made an operation."""
        for _, group in groupby(sorted(self.lines), lambda x: (x[0], x in self.reached)):
            if not lowered.isdisjoint(stretch := list(group)):
                self.reached.update(stretch)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        code = frame.f_code
        if not is_users_file(code.co_filename) or code.co_name == "<module>":
            return None
        if code not in self._entered:
            self._entered.add(code)
            self.lines.update(_lines_of(code))
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, argument: object) -> Any:
        self.reached.add((frame.f_code.co_filename, frame.f_lineno))
        return self._on_line


def _lines_of(code: CodeType) -> Iterator[Line]:
    """Yield the lines of a function's body, and of the functions that it defines."""
    lines = (line for _, _, line in code.co_lines())
    yield from ((code.co_filename, x) for x in lines if x and x != code.co_firstlineno)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _lines_of(inner)
