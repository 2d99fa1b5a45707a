"""Compares the pytree structure and keys of the kernel's result with the reference's."""

from typing import Any

from jax.tree_util import DictKey, SequenceKey, keystr

from fuzzops.core.failure import TREE, Failure
from fuzzops.oracle.trial import Trial


def wrong_tree(trial: Trial) -> Failure | None:
    """Return a failure if a leaf's path differs from the reference's: it would be misjudged."""
    if trial.reference.output_paths is None:
        return None
    expected, got = trial.reference.output_paths(), trial.output_paths
    # A different number of leaves is left to `wrong_types`, which reports their shapes.
    if len(got) != len(expected) or all(map(_same_path, got, expected)):
        return None
    ours, theirs = ([f"result{keystr(path)}" for path in each] for each in (got, expected))
    message = f"returned {', '.join(ours)}, but the reference returned {', '.join(theirs)}"
    return Failure("output", trial.case, message, symptom=TREE, paths=tuple(map(keystr, expected)))


def _same_path(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    return len(first) == len(second) and all(map(_same_key, first, second))


def _same_key(first: Any, second: Any) -> bool:
    """Whether two pytree keys match.

    A tuple stands for a list, a NamedTuple or a dataclass. A dict needs equal keys.
    """
    if isinstance(first, SequenceKey) and isinstance(second, SequenceKey):
        return bool(first == second)
    names = [x.key if isinstance(x, DictKey) else getattr(x, "name", None) for x in (first, second)]
    by_position = None in names and not any(isinstance(x, DictKey) for x in (first, second))
    return by_position or bool(names[0] == names[1])
