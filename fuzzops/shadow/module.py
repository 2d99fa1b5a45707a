"""A lowered program as plain Python objects, read once from MLIR."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.core.trees import Tensor
from fuzzops.shadow.mlir_text import attribute_value, tensor_type

_PACKAGE = Path(__file__).parents[1]
_LIBRARY = (_PACKAGE / "ops", _PACKAGE / "nn")  # the parts of fuzzops that are code under test
_FRAME = re.compile(r'"([^"]+)":(\d+):\d+')
_SPAN = re.compile(r'"([^"]+)":(\d+):(\d+) to (\d*):(\d+)')
_MAKING_CONSTANTS = ("constant", "iota", "broadcast_in_dim")
_CALLEE = {"call": "callee", "composite": "decomposition"}
_LAPACK_TARGET = re.compile(r"lapack_[sdcz](\w+)_ffi")


class Opaque(Exception):
    """The shadow cannot run a program. The message says why."""


class Span(NamedTuple):
    """A stretch of a source file. Columns count bytes from 0, as Python's do."""

    file: str
    line: int
    column: int
    last_line: int
    last_column: int


@dataclass(eq=False)
class Operation:
    """One operation. Values are numbered throughout the module."""

    name: str
    rule: Callable[..., Any]
    operands: list[int]
    results: list[int]
    regions: list["Block"]
    mlir: Any
    module: Any
    """The MLIR module, which must live as long as its operation is read."""

    caller: "Operation | None"
    _attributes: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        """Return an attribute's value, or None if the operation lacks it."""
        if name not in self._attributes:
            text = self.attribute_text(name)
            self._attributes[name] = attribute_value(text) if text else None
        return self._attributes[name]

    def attribute_text(self, name: str) -> str:
        return str(self.mlir.attributes[name]) if name in self.mlir.attributes else ""

    @cached_property
    def value(self) -> Array:
        """A constant's elements. They are read from its text: the bindings lack complex ones."""
        text = self.mlir.get_asm(use_local_scope=True, assume_verified=True)
        return np.asarray(attribute_value(text[text.index("dense<") :].strip()))

    @cached_property
    def types(self) -> list[Tensor]:
        return [tensor_type(str(each.type)) for each in self.mlir.results]

    @cached_property
    def operand_types(self) -> list[Tensor]:
        return [tensor_type(str(each.type)) for each in self.mlir.operands]

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The declared dtype of the first result."""
        return self.types[0].dtype

    @cached_property
    def stack(self) -> list[tuple[str, int]]:
        """The files and lines of the code under test that made the operation, innermost first."""
        frames = [(file, int(line)) for file, line in _FRAME.findall(str(self.mlir.location))]
        own = list(takewhile(lambda frame: _is_under_test(Path(frame[0])), frames))
        return own or (self.caller.stack if self.caller else [])

    @cached_property
    def span(self) -> Span | None:
        """The expression of the code under test that made the operation."""
        if (found := _SPAN.search(str(self.mlir.location))) is None:
            return self.caller.span if self.caller else None
        file, line, column, last_line, last_column = found.groups()
        numbers = (int(line), int(column), int(last_line or line), int(last_column))
        return Span(file, *numbers) if _is_under_test(Path(file)) else None

    @property
    def line(self) -> tuple[str, int] | None:
        return next(iter(self.stack), None)


def _is_under_test(file: Path) -> bool:
    return not file.is_relative_to(_PACKAGE) or any(map(file.is_relative_to, _LIBRARY))


@dataclass(eq=False)
class Block:
    parameters: list[int]
    operations: list[Operation]
    results: list[int]

    @cached_property
    def steps(self) -> list[tuple[Operation, list[int]]]:
        """Each operation, with the block's own values that no later one needs."""
        own = {each for op in self.operations for each in op.results}
        own -= {*self.results, *self._invariant}
        last = {
            each: at for at, op in enumerate(self.operations) for each in _used(op) if each in own
        }
        uses: list[list[int]] = [[] for _ in self.operations]
        for value, at in last.items():
            uses[at].append(value)
        return list(zip(self.operations, uses))

    @cached_property
    def later_steps(self) -> list[tuple[Operation, list[int]]]:
        """The steps of a loop's later trips, which find its constants made already."""
        return [step for step in self.steps if step[0].results[0] not in self._invariant]

    @cached_property
    def _invariant(self) -> set[int]:
        found: set[int] = set()
        for op in self.operations:
            if op.name in _MAKING_CONSTANTS and found.issuperset(op.operands):
                found.update(op.results)
        return found


def _used(op: Operation) -> Iterator[int]:
    """A region may use any value around it."""
    yield from op.operands
    for region in op.regions:
        yield from region.results
        for inner in region.operations:
            yield from _used(inner)


class Module:
    """A program's main function. Each call holds its own copy of the callee, as a region."""

    def __init__(self, mlir: Any, rules: Mapping[str, Callable[..., Any]], platform: str) -> None:
        self._mlir, self._rules, self.platform = mlir, rules, platform
        self._functions = {
            each.attributes["sym_name"].value: each.regions[0].blocks[0]
            for each in mlir.body.operations
            if each.operation.name == "func.func"
        }
        self.operations: list[Operation] = []
        self.value_count = 0
        self.main = self._block(self._functions["main"], self._numbering(), None)

    def _numbering(self) -> dict[Any, int]:
        def fresh() -> int:
            self.value_count += 1
            return self.value_count - 1

        return defaultdict(fresh)

    def _block(self, block: Any, numbers: dict[Any, int], caller: Operation | None) -> Block:
        *body, terminator = (each.operation for each in block.operations)
        return Block(
            [numbers[each] for each in block.arguments],
            # An operation without results, such as a debug print, cannot change a value.
            [self._operation(each, numbers, caller) for each in body if len(each.results)],
            [numbers[each] for each in terminator.operands],
        )

    def _operation(self, mlir: Any, numbers: dict[Any, int], caller: Operation | None) -> Operation:
        name = mlir.name.partition(".")[2]
        if name == "custom_call":
            name = _LAPACK_TARGET.sub(r"\1", mlir.attributes["call_target_name"].value)
        if name not in self._rules:
            raise Opaque(f"it has no rule for {name}")
        operands, results = ([numbers[x] for x in each] for each in (mlir.operands, mlir.results))
        operation = Operation(
            name, self._rules[name], operands, results, [], mlir, self._mlir, caller
        )
        self.operations.append(operation)
        operation.regions = [self._block(x.blocks[0], numbers, operation) for x in mlir.regions]
        if name in _CALLEE:
            callee = self._functions[mlir.attributes[_CALLEE[name]].value]
            operation.regions = [self._block(callee, self._numbering(), operation)]
        return operation


def source_lines(operations: Sequence[Operation]) -> set[tuple[str, int]]:
    """Return the files and lines of all the frames that made the operations' modules."""
    modules = {id(op.module): op.module.operation for op in operations}.values()
    texts = (each.get_asm(enable_debug_info=True, large_elements_limit=1) for each in modules)
    return {(file, int(line)) for text in texts for file, line in _FRAME.findall(text)}


def indices_along(shape: tuple[int, ...], axis: int) -> Array:
    """Return 0, 1, 2, ... along one axis, ready to broadcast to the shape."""
    return np.arange(shape[axis]).reshape([-1 if at == axis else 1 for at in range(len(shape))])
