"""One call of a target: what strategies draw, checks judge and the corpus stores."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fuzzops.core import trees
from fuzzops.core.dtypes import Array, DType

_SUMMARY_WIDTH = 400  # A whole graph or model would bury the message that quotes it.


class Call:
    """Arguments by position and attributes by keyword: `Call(x, w, axis=1)`."""

    def __init__(self, /, *args: Any, **attrs: Any) -> None:
        self.args = args
        self.attrs = attrs

    def __repr__(self) -> str:
        parts = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.attrs.items())]
        return f"Call({', '.join(parts)})"


@dataclass(frozen=True)
class Rejection:
    """Internal: the exception that an invalid call must raise, and why."""

    error: str
    stage: str  # "constructor" or "call"
    rule: str


@dataclass(frozen=True, eq=False)
class Case:
    """A call of the target named `target`. `target`, `args` and `attrs` are public.

    A case that holds `Tensor`s in place of arrays is a signature.
    """

    target: str
    args: tuple[Any, ...]
    attrs: dict[str, Any]
    raises: Rejection | None = None
    # A failing check saves (pins) its random choices here, so that a replay needs no generator.
    cotangents: tuple[Array | None, ...] | None = field(default=None, repr=False)
    tangents: tuple[Array | None, ...] | None = field(default=None, repr=False)
    constants: tuple[int, ...] = field(default=(), repr=False)
    # The seed of the random choices that are not pinned. Not stored.
    probe: int = field(default=0, repr=False)
    # The Kernel that drew the case, since it cannot be looked up by name. Not stored.
    owner: Any = field(default=None, repr=False)

    @cached_property
    def arrays(self) -> list[Any]:
        return trees.tensors(self.args)

    @property
    def stated_dtypes(self) -> list[DType]:
        """The dtypes that the call names as constants, such as that of a cast."""
        return [x for _, x in trees.walk((self.args, self.attrs)) if isinstance(x, np.dtype)]

    @cached_property
    def signature(self) -> str:
        """A key of the shapes, dtypes and attributes, equal for cases that can share a compile."""
        attrs = trees.map_leaves(
            lambda x: x.tolist() if isinstance(x, np.ndarray) else x, self.attrs
        )
        return repr((trees.without_values(self.args), attrs))

    def summary(self) -> str:
        """Format the call's arguments in one line, without the tensors' values."""
        call = repr(Call(*trees.without_values(self.args), **self.attrs)).removeprefix("Call")
        return textwrap.shorten(call, _SUMMARY_WIDTH, placeholder=" ...")

    def with_arrays(self, arrays: Iterable[Any]) -> "Case":
        return replace(self, args=trees.with_tensors(self.args, arrays))

    def unpinned(self) -> "Case":
        return replace(self, cotangents=None, tangents=None)


@dataclass(frozen=True)
class Layout:
    """Internal: names for the tensors of a case and for their axes. An unnamed axis has None."""

    tensors: list[str]
    axes: list[tuple[str | None, ...]]

    def sizes(self, case: Case) -> dict[str, int]:
        """Map each named dimension to its size: the largest, where axes of one name broadcast."""
        sizes: dict[str, int] = {}
        for names, array in zip(self.axes, case.arrays):
            for name, size in zip(names, array.shape):
                if name is not None:
                    sizes[name] = max(size, sizes.get(name, 0))
        return sizes


def batch_axes(arrays: Sequence[Any]) -> tuple[int | None, ...]:
    """Internal: choose the `vmap` check's `in_axes`: first, last or None for each tensor."""
    choice = sum(sum(each.shape) for each in arrays)
    always = choice % len(arrays)
    return tuple(
        (0, each.ndim, None)[(choice // 2 + at) % (2 if at == always else 3)]
        for at, each in enumerate(arrays)
    )
