"""The changes of an array that keep its structure. Derivatives are judged along those alone.

Kernel and reference may differ off the structure: one reads the lower triangle of a symmetric
matrix, and the other the upper.
"""

from typing import Any

TANGENT_SPACES = ("symmetric", "lower", "upper", "sum", "unit")


# Scripts hold a copy of this function's source.
def along(space: str, point: Any, change: Any, xp: Any) -> Any:
    """Project a change of `point` onto a tangent space. `xp` is NumPy or jax.numpy."""
    if space == "symmetric":
        return (change + xp.swapaxes(change, -1, -2)) / 2
    if space == "sum":
        return change - change.mean(-1, keepdims=True)
    if space == "unit":
        return change - point * (point * change).sum(-1, keepdims=True)
    return xp.tril(change) if space == "lower" else xp.triu(change)
