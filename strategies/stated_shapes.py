"""The forms in which a user states the shapes of a Kernel's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fuzzops.core import trees
from fuzzops.core.dtypes import BOOL
from fuzzops.core.errors import SetupError
from fuzzops.strategies import shape_string
from fuzzops.strategies.parameters import Parameters
from fuzzops.strategies.shape_string import Term

BLANK = trees.Tensor((), BOOL)


@dataclass(frozen=True)
class Shapes:
    """The arguments' structure, and a term for each of its tensors."""

    stated: Any
    """As the user wrote it, for messages."""

    template: tuple[Any, ...]
    """The arguments, with a `Tensor` for each array."""

    terms: list[Term]
    outputs: list[Term] | None = None


def own_shapes(args: Any) -> dict[trees.Path, tuple[int, ...]]:
    """Map each tensor's path to its shape. That of a key leaves out the axis of its data."""
    return {
        path: leaf.fields["data"].shape[:-1] if trees.is_key(leaf) else leaf.shape
        for path, leaf in trees.walk(args, is_leaf=trees.is_key)
        if trees.is_tensor(leaf) or trees.is_key(leaf)
    }


def read_shapes(stated: Any, parameters: Parameters, example: tuple[Any, ...] | None) -> Shapes:
    """Read a shape string, a tuple of pytrees of terms, or terms by path into an example."""
    if isinstance(stated, str):
        inputs, outputs = shape_string.parse(stated)
        return Shapes(stated, (BLANK,) * len(inputs), inputs, outputs)
    if isinstance(stated, Mapping):
        if example is None:
            raise SetupError("shapes is a dict, so examples= must show the arguments' structure")
        shapes = own_shapes(example)
        parameters.check_keys("shapes", stated, list(shapes))
        texts = [
            parameters.lookup(stated, path, " ".join(map(str, shape)) or "()")
            for path, shape in shapes.items()
        ]
        template = trees.without_values(example)
    else:
        texts = [leaf for _, leaf in trees.walk(stated) if leaf is not None]
        template = trees.map_leaves(lambda leaf: None if leaf is None else BLANK, stated)
    if not isinstance(template, tuple | list) or not all(isinstance(x, str) for x in texts):
        raise SetupError(
            "shapes must be a string, a tuple of pytrees of strings, or a dict of strings by "
            f"argument, got {stated!r:.200}. To start from arrays, pass them as examples=[(...)]"
        )
    return Shapes(stated, tuple(template), [shape_string.parse_term(x, x) for x in texts])
