"""Errors that are the user's to fix, as opposed to faults in the code under test."""

from collections.abc import Iterable
from difflib import get_close_matches


class SetupError(ValueError):
    """The run cannot be made: a bad option, a bad declaration or a broken reference."""


class Rejected(SetupError):
    """A drawn call is not a legal one after all. The search counts it, and goes on."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> SetupError:
    """Build an error that suggests the nearest names, or lists them all where they are few."""
    names = {each.lower(): each for each in known}
    nearest = [names[each] for each in get_close_matches(str(name).lower(), names, cutoff=0.5)]
    if nearest:
        hint = f"; did you mean {' or '.join(nearest)}?"
    elif len(names) <= 16:
        hint = f"; expected one of: {', '.join(names.values()) or '(none)'}"
    else:
        hint = "; `fuzzops list` shows the names" if kind == "target" else ""
    return SetupError(f"unknown {kind} {name!r}{hint}")
