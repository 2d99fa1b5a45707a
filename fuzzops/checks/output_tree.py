"""Holds the structure and the keys of the kernel's result against the reference's."""

from typing import Any

from jax.tree_util import DictKey, SequenceKey, keystr

from fuzzops.core.failure import TREE, Failure
from fuzzops.oracle.trial import Trial


def wrong_tree(trial: Trial) -> Failure | None:
    """A failure if a leaf stands elsewhere than in the reference, and so would be misjudged."""
    if trial.reference.output_paths is None:
        return None
    expected, got = trial.reference.output_paths(), trial.output_paths
    # Other counts of leaves are reported with their shapes.
    if len(got) != len(expected) or all(map(_same_path, got, expected)):
        return None
    ours, theirs = ([f"result{keystr(path)}" for path in each] for each in (got, expected))
    message = f"returned {', '.join(ours)}, but the reference returned {', '.join(theirs)}"
    return Failure("output", trial.case, message, symptom=TREE, paths=tuple(map(keystr, expected)))


def _same_path(first: tuple[Any, ...], second: tuple[Any, ...]) -> bool:
    return len(first) == len(second) and all(map(_same_key, first, second))


def _same_key(first: Any, second: Any) -> bool:
    """A tuple stands for a list, or for a NamedTuple or a dataclass. A dict needs equal keys."""
    if isinstance(first, SequenceKey) and isinstance(second, SequenceKey):
        return bool(first == second)
    names = [x.key if isinstance(x, DictKey) else getattr(x, "name", None) for x in (first, second)]
    by_position = None in names and not any(isinstance(x, DictKey) for x in (first, second))
    return by_position or bool(names[0] == names[1])
