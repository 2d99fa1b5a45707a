"""What a signature exercises: for choosing signatures that differ, and for showing coverage."""

from typing import Any

from fuzzops import trees
from fuzzops.case import Case


def _size_class(size: int) -> tuple[int, bool]:
    """How many doublings of a block it passes, and whether it leaves a tail."""
    return max(size - 1, 0).bit_length() // 2 + (size > 1), size % 8 != 0


def _value_class(value: Any) -> object:
    if isinstance(value, tuple | list):
        return type(value).__name__, len(value), len(set(map(repr, value))) > 1
    if isinstance(value, int):
        return type(value).__name__, max(-2, min(value, 3))
    return repr(value)


def features(signature: Case) -> set[object]:
    found: set[object] = set()
    for at, tensor in enumerate(signature.arrays):
        found |= {("dtype", at, tensor.dtype), ("rank", at, tensor.ndim)}
        last_axes = tensor.shape[::-1][:2]
        found |= {("size", at, axis, _size_class(size)) for axis, size in enumerate(last_axes)}
        if len(last_axes) == 2:
            found.add(("wider", at, last_axes[0] > last_axes[1], min(last_axes) > 16))
        if tensor.size > 256:
            found.add(("long", at, tensor.dtype))
    constants = {at: each for at, each in enumerate(signature.args) if not trees.tensors(each)}
    for name, value in (*signature.attrs.items(), *constants.items()):
        found.add((name, _value_class(value)))
    found.add(
        tuple(repr(value) for value in signature.attrs.values() if isinstance(value, bool | str))
    )
    return found
