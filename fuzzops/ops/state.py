"""Mutable state, and how its reads and writes pass through JAX's transformations.

A transformation of ours runs its function in a `Frame`. The frame defers writes and summaries,
so that they leave the trace as results and are applied once. A caller's own transformation has no
frame, so nothing that was made outside it may be changed inside it.
"""

import itertools
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax.extend.core import get_opaque_trace_state

from fuzzops.ops.dtypes import DType

T = TypeVar("T")

_trace_state: Callable[[], object] = get_opaque_trace_state

with jax.core.eval_context():
    _NO_TRACE = _trace_state()

# Numbers operators, networks and variables in order of creation, to tell which ones a trace made.
next_serial = itertools.count().__next__


def is_direct_call() -> bool:
    """Whether no `jit`, `grad` or `vmap` is in progress, even one that traces no input of ours."""
    return _trace_state() == _NO_TRACE


def _callers_trace() -> object:
    """The innermost transformation in progress that is not ours."""
    trace, frame = _trace_state(), FRAME.get()
    return frame.home if frame is not None and frame.trace == trace else trace


def has_full_contract() -> bool:
    """Whether every transformation in progress is ours."""
    return _callers_trace() == _NO_TRACE


def is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic | jax.Array | Variable)


def needs_x64(value: object) -> bool:
    """Whether this tensor or Spec is of a dtype that JAX narrows unless 64-bit types are on."""
    dtype = getattr(value, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.itemsize == 8 and dtype.kind in "fiu"


def allowing_64_bits(needed: bool = True) -> AbstractContextManager[object]:
    """Return a context that turns 64-bit types on, except under a caller's transformation.

    Such a transformation has already fixed the width of its types.
    """
    return jax.enable_x64(True) if needed and has_full_contract() else nullcontext()


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


class Summary(NamedTuple):
    name: str
    value: jax.Array


@dataclass
class Recording:
    """The calls of primitives and the summaries of a block of code, in program order."""

    sites: list[Any] = field(default_factory=list)  # each an `execution.CallSite`
    summaries: list[Summary] = field(default_factory=list)
    home: object = field(default_factory=_callers_trace, repr=False)


class Frame:
    """One run of a function under a transformation of ours.

    Create the frame outside the transformation, and enter it inside.
    """

    def __init__(self, *, abstract: bool = False, infers: bool = False) -> None:
        self.parent = parent = FRAME.get()
        self.home = _callers_trace()
        self.trace: object = None
        # Whether tensors have no data here, and whether they never will have.
        self.abstract: bool = abstract or (parent is not None and parent.abstract)
        self.infers: bool = infers or (parent is not None and parent.infers)
        self.has_64_bits = False
        self.values: dict[Variable, jax.Array] = {}
        self.written: dict[Variable, jax.Array] = {}
        # The frame accepts summaries only if it can pass them on.
        takes = self.infers or self.home == _NO_TRACE or _recordings_at(self.home)
        self.recording = Recording(home=self.home if takes else None)
        # The operators, networks and variables that were used, by id.
        self.used: dict[int, Any] = {} if parent is None else parent.used

    @contextmanager
    def entered(self) -> Iterator[None]:
        self.trace = _trace_state()
        with setting(FRAME, self), setting(RECORDINGS, (self.recording,)):
            yield
        if self.parent is not None:
            self.parent.has_64_bits |= self.has_64_bits


FRAME: ContextVar[Frame | None] = ContextVar("frame", default=None)
RECORDINGS: ContextVar[tuple[Recording, ...]] = ContextVar("recordings", default=())


def _own_frame() -> Frame | None:
    frame = FRAME.get()
    return frame if frame is not None and frame.trace == _trace_state() else None


def _recordings_at(home: object) -> list[Recording]:
    return [each for each in RECORDINGS.get() if each.home == home]


def note_use(part: object) -> None:
    if (frame := FRAME.get()) is not None:
        frame.used[id(part)] = part


def _lost_effect(who: str, effect: str) -> TypeError:
    return TypeError(
        f"{who}: {effect} would be lost under a JAX transformation such as jax.jit, grad, vmap or"
        " lax.scan; use nn.jit or nn.GradOperation"
    )


class Variable:
    """A mutable tensor of fixed shape and dtype."""

    def __init__(self, initial: Any) -> None:
        self.shape: tuple[int, ...] = initial.shape
        self.dtype: DType = initial.dtype
        self._value: jax.Array | None = initial
        self._home = _callers_trace()
        self._serial = next_serial()
        if needs_x64(self):
            WIDE_VARIABLES[self._serial] = self
        if isinstance(initial, jax.core.Tracer) and (frame := _own_frame()):
            frame.values[self] = frame.written[self] = initial
            self._value = None  # A tracer must not outlive its frame.

    @property
    def value(self) -> jax.Array:
        """The variable's value at this point of the program."""
        frame = FRAME.get()
        while frame is not None:
            if self in frame.values:
                return frame.values[self]
            frame = frame.parent
        note_use(self)
        if self._value is None:
            raise ValueError(f"{self!r} has no value: it was made in a trace that never ran")
        return self._value

    def _store(self, value: jax.Array, who: str, effect: str = "a write to a Parameter") -> None:
        frame = _own_frame()
        if _callers_trace() not in (_NO_TRACE, self._home) and not (frame and frame.infers):
            raise _lost_effect(who, effect)
        if frame is None:
            self._value = value
        else:
            frame.values[self] = frame.written[self] = value
            note_use(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_home": None, "_value": np.asarray(self.value)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Variable.__init__(self, as_array(self._value))


# The live 64-bit variables. While there are none, no network need be searched for one.
WIDE_VARIABLES: weakref.WeakValueDictionary[int, Variable] = weakref.WeakValueDictionary()


def as_array(tensor: Any) -> jax.Array:
    """Return a tensor's current value as a JAX array, which later writes to it do not change."""
    if isinstance(tensor, Variable):
        return tensor.value
    if isinstance(tensor, jax.Array):
        return tensor
    with allowing_64_bits(), jax.core.eval_context():
        array: jax.Array = jax.device_put(np.array(tensor))
        return array


def record_summary(summary: Summary, who: str) -> None:
    home = _callers_trace()
    recordings = _recordings_at(home)
    if not recordings and home != _NO_TRACE:
        raise _lost_effect(who, "a summary")
    for recording in recordings:
        recording.summaries.append(summary)


@dataclass(frozen=True)
class Padded:
    """A vector of data-dependent length during tracing: its padded elements and true length."""

    elements: jax.Array
    length: jax.Array

    @property
    def dtype(self) -> DType:
        return self.elements.dtype

    def trimmed(self) -> jax.Array:
        # Slicing on the device would compile once for each length.
        kept = np.asarray(self.elements)[: int(self.length)]
        is_placed = self.elements.committed and self.elements.is_fully_replicated
        with allowing_64_bits():
            vector: jax.Array = jax.device_put(kept, self.elements.sharding if is_placed else None)
            return vector
