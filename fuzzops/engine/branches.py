"""Watches which way the comparisons and selections that a user wrote go in the shadow."""

import ast
import linecache
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from fuzzops.core.coverage import Coverage, Goal
from fuzzops.core.dtypes import Array
from fuzzops.execution.lines import LineRecorder, is_users_file
from fuzzops.shadow.module import Operation, Span


@dataclass(frozen=True)
class _Branching:
    """An operation that chooses, for each element, between two ways."""

    ways: dict[str, tuple[str, str]]
    """Their names, by the calls in which the choice is the user's and not a detail of JAX's."""

    goes_first_way: Callable[[list[Array], list[Array]], Any]


_COMPARISON = "<comparison>"
_OPERANDS = ("its first operand", "its second operand")
_BRANCHINGS = {
    "compare": _Branching({_COMPARISON: ("true", "false")}, lambda _, results: results[0]),
    "select": _Branching(
        dict.fromkeys(("where", "select"), ("its first choice", "its second choice")),
        lambda operands, _: operands[0],
    ),
    "maximum": _Branching(
        {"maximum": _OPERANDS, "clip": ("at its lower bound", "above its lower bound")},
        lambda operands, _: operands[0] > operands[1],
    ),
    "minimum": _Branching(
        {"minimum": _OPERANDS, "clip": ("at its upper bound", "below its upper bound")},
        lambda operands, _: operands[0] < operands[1],
    ),
}


@dataclass
class Branches:
    """An observer of the shadow, which gathers the ways that were taken."""

    coverage: Coverage = field(default_factory=Coverage)
    operations: int = 0
    """How many it has been shown, which measures the shadow's work."""

    def __call__(self, op: Operation, operands: list[Array], results: list[Array]) -> None:
        self.operations += 1
        if op.name not in _BRANCHINGS or not (goals := _goals(op.name, op.span)):
            return
        reached = self.coverage.reached
        if not reached.issuperset(goals) and results[0].dtype.kind != "c":
            self.coverage.goals.update(goals)
            first = np.asarray(_BRANCHINGS[op.name].goes_first_way(operands, results))
            reached.update(goal for goal, way in zip(goals, (first, ~first)) if way.any())

    @property
    def are_all_taken(self) -> bool:
        return self.coverage.goals <= self.coverage.reached


@lru_cache(maxsize=1024)
def _goals(name: str, span: Span | None) -> tuple[Goal, ...]:
    if span is None or not is_users_file(span.file):
        return ()
    lines = [linecache.getline(span.file, x).encode() for x in range(span.line, span.last_line + 1)]
    lines[-1] = lines[-1][: span.last_column]
    try:
        expression = ast.parse(b"(" + b"".join(lines)[span.column :] + b")", mode="eval").body
    except SyntaxError:  # The file has changed, or the span is a whole statement.
        return ()
    ways = _BRANCHINGS[name].ways.get(_kind_of(expression), ())
    return tuple(Goal(span.file, span.line, ast.unparse(expression), way) for way in ways)


def _kind_of(expression: ast.expr) -> str:
    match expression:
        case ast.Compare():
            return _COMPARISON
        case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
            return name
    return ""


def line_coverage(recorder: LineRecorder) -> Coverage:
    goals = {each: Goal(*each, linecache.getline(*each).strip()) for each in recorder.lines}
    return Coverage({*goals.values()}, {goals[each] for each in recorder.reached & recorder.lines})
