"""Finds the stored cases that a command's arguments name."""

import os
from collections.abc import Sequence

from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings, is_file
from fuzzops.corpus import store


def stored_cases(words: Sequence[str], settings: Settings) -> store.Contents:
    """Read the cases that the words name, or all if they name none.

    Each word is an id, a folder, a case's file or a Python file.
    """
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
