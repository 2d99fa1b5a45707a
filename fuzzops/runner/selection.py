"""From the words of a command to stored cases and targets. Only targets need JAX."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings, is_file
from fuzzops.corpus import store

if TYPE_CHECKING:
    from fuzzops.engine.target import Target


def targets_of(stated: object) -> list["Target"]:
    """Words of `fuzzops run` and Kernels, as in `fuzzops_targets`. None: the default suites."""
    from fuzzops.suites import registry

    stated = registry.DEFAULT if stated is None else stated
    listed = (
        list(stated) if isinstance(stated, Iterable) and not isinstance(stated, str) else [stated]
    )
    words = [each for each in listed if isinstance(each, str)]
    return [*registry.select(words), *(registry.one(x) for x in listed if not isinstance(x, str))]


def reachable(words: Sequence[str]) -> dict[str, "Target"]:
    """The built-in targets, and those of the files among the words."""
    from fuzzops.suites import registry

    return registry.built_in() | registry.library() | registry.kernels_in(filter(is_file, words))


def missing_targets(names: Iterable[str], words: Sequence[str]) -> list[str]:
    from fuzzops.suites import registry

    usual = registry.built_in() | registry.kernels_in(filter(is_file, words))
    return [name for name in names if name not in usual and name not in registry.library()]


def stored_cases(words: Sequence[str], settings: Settings) -> store.Contents:
    """Each word is an id, a folder, a case's file or a Python file. No case named means all."""
    named = [each for each in words if not is_file(each)]
    places = [each for each in named if os.path.exists(each)]
    ids = [each for each in named if each not in places]
    if not named:
        return store.read([settings.corpus, store.SHIPPED])
    chosen = store.read(places)
    usual = store.read([settings.corpus, store.SHIPPED] if ids else [])
    for word in ids:
        if not set(word) <= set("0123456789abcdef"):
            raise SetupError(f"{word!r:.80} is not a file, a folder or the id of a stored case")
        finding = usual.with_id(word)
        if all(each.id != finding.id for each in chosen.findings):
            chosen.findings.append(finding)
    return chosen
