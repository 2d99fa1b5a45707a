"""The places in a call that can be given a wrong value, and the rules that do so."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from fuzzops.core.case import Call
from fuzzops.strategies.ops.operator import Rule
from fuzzops.strategies.sizes import Draw, pick

Options: TypeAlias = Sequence[Any] | Callable[[Call], Sequence[Any]]
"""Wrong values, which may depend on the valid call."""


@dataclass(frozen=True)
class Slot(ABC):
    """One input or attribute of a call, which a rule can read and replace."""

    name: str
    stage: ClassVar[str]

    @abstractmethod
    def get(self, call: Call) -> Any: ...

    @abstractmethod
    def put(self, call: Call, value: Any) -> Call: ...


@dataclass(frozen=True)
class Attribute(Slot):
    """A slot that is passed to the constructor by keyword."""

    stage = "constructor"

    def get(self, call: Call) -> Any:
        return call.attrs[self.name]

    def put(self, call: Call, value: Any) -> Call:
        return Call(*call.args, **{**call.attrs, self.name: value})


@dataclass(frozen=True)
class Input(Slot):
    """A slot that is passed to the call by position."""

    position: int
    stage = "call"

    def get(self, call: Call) -> Any:
        return call.args[self.position]

    def put(self, call: Call, value: Any) -> Call:
        before, after = call.args[: self.position], call.args[self.position + 1 :]
        return Call(*before, value, *after, **call.attrs)


X = Input("x", 0)


def inputs(*names: str) -> list[Input]:
    return [Input(name, position) for position, name in enumerate(names)]


def kind_rule(slot: Slot, claim: str, wrong: Options) -> Rule:
    return Rule(f"{slot.name} {claim}", TypeError, slot.stage, _replacing(slot, wrong))


def value_rule(slot: Slot, claim: str, wrong: Options, stage: str | None = None) -> Rule:
    return Rule(f"{slot.name} {claim}", ValueError, stage or slot.stage, _replacing(slot, wrong))


def starting_from(prepare: Callable[[Draw, Call], Call], *rules: Rule) -> list[Rule]:
    """Wrap rules that only some valid calls can break. `prepare` turns any call into such a one."""

    def prepared(rule: Rule) -> Rule:
        def breaks(draw: Draw, call: Call) -> Call:
            return rule.breaks(draw, prepare(draw, call))

        return Rule(rule.name, rule.error, rule.stage, breaks)

    return [prepared(rule) for rule in rules]


def with_element(sequence: Sequence[Any], index: int, element: Any) -> Any:
    """Return a copy of a list or a tuple, with one element replaced."""
    changed = list(sequence)
    changed[index] = element
    return changed if isinstance(sequence, list) else tuple(changed)


def with_any_element(sequence: Sequence[Any], elements: Sequence[Any]) -> list[Any]:
    """Return every copy of `sequence` in which one item is replaced by one of `elements`."""
    return [with_element(sequence, at, each) for each in elements for at in range(len(sequence))]


def _replacing(slot: Slot, wrong: Options) -> Callable[[Draw, Call], Call]:
    return lambda draw, call: slot.put(call, pick(draw, wrong(call) if callable(wrong) else wrong))
