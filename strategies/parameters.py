"""The names by which a Kernel's options address its arguments."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fuzzops.core import trees
from fuzzops.core.errors import SetupError, unknown_name

OTHERS = "*"


class Parameters:
    """The implementation's parameter names, by which options address arguments."""

    def __init__(self, implementation: Callable[..., Any]) -> None:
        try:
            self.signature: inspect.Signature | None = inspect.signature(implementation)
        except (TypeError, ValueError):
            self.signature = None
        parameters = self.signature.parameters.values() if self.signature else ()
        self._names = [
            p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)
        ]

    def name(self, position: int) -> str:
        return self._names[position] if position < len(self._names) else f"arg{position}"

    def label(self, path: trees.Path) -> str:
        """Return the name of a leaf: "x", or "params.w" inside a pytree."""
        return ".".join([self.name(int(path[0])), *map(str, path[1:])])

    def keys(self, path: trees.Path) -> list[Any]:
        """List the keys that address a leaf or a subtree that holds it, the closest first."""
        return [*(self.label(path[:length]) for length in range(len(path), 0, -1)), path[0]]

    def lookup(self, stated: Mapping[Any, Any], path: trees.Path, default: Any = None) -> Any:
        return next((stated[key] for key in (*self.keys(path), OTHERS) if key in stated), default)

    def check_keys(self, option: str, keys: Iterable[Any], paths: Sequence[trees.Path]) -> None:
        known = dict.fromkeys(key for path in paths for key in reversed(self.keys(path)))
        for key in keys:
            if key not in known and key != OTHERS:
                names = [each for each in known if isinstance(each, str)]
                ending = [each for each in names if f".{key}." in f"{each}."]
                if ending:
                    whole = ending[0][: ending[0].index(f".{key}")]
                    raise SetupError(
                        f"{option}: write {key!r} from its argument on: '{whole}.{key}'"
                    )
                raise unknown_name(f"argument in {option}:", key, names)


def mapping(option: str, stated: Any) -> Mapping[Any, Any]:
    if stated is not None and not isinstance(stated, Mapping):
        raise SetupError(f"{option} must be a dict, got {stated!r}")
    return stated or {}


def by_argument(stated: Any) -> Mapping[Any, Any]:
    """Read an option that is either one value for all arguments, or a dict."""
    return stated if isinstance(stated, Mapping) else {} if stated is None else {OTHERS: stated}
