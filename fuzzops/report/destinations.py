"""Validates the paths of a command's reports up front, so a long run does not fail at its end."""

import json
import os
import re
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fuzzops.core.errors import SetupError
from fuzzops.core.settings import DEFAULT_CORPUS

_FLAGS = ("json", "html", "junitxml")
_NAME_OF_A_CASE = re.compile(r".*-[0-9a-f]{12}\.json")


def _stated(command: Namespace) -> dict[str, str]:
    stated = {flag: getattr(command, flag, None) for flag in _FLAGS}
    return {flag: x for flag, x in stated.items() if x is not None and (flag, x) != ("json", "-")}


def check_destinations(command: Namespace, corpus: str | None) -> None:
    taken: dict[str, str] = {}
    for flag, stated in _stated(command).items():
        _check(flag, stated, corpus, getattr(command, "baseline", None))
        if (other := taken.setdefault(os.path.realpath(stated), flag)) != flag:
            raise SetupError(f"--{other} and --{flag} name the same file")


def _check(flag: str, stated: str, corpus: str | None, baseline: str | None) -> None:
    path = Path(stated)
    if baseline and os.path.realpath(baseline) == os.path.realpath(stated):
        raise SetupError(f"--{flag} would replace the baseline; name another file")
    if (
        os.path.isdir(path)
        or not os.path.isdir(path.parent)
        or path.suffix == ".py"
        or stated == "-"
    ):
        raise SetupError(
            f"--{flag} needs a file for the report in a folder that exists, got {stated!r}"
        )
    if _is_for_cases(Path(os.path.realpath(path)), corpus):
        raise SetupError(
            f"--{flag} would write the report to {stated}, which is a stored case or lies among "
            f"them; name another file, or put the case before --{flag}"
        )
    if not os.access(path if os.path.exists(path) else path.parent, os.W_OK):
        raise SetupError(f"--{flag}: {stated} cannot be written")


def _is_for_cases(path: Path, corpus: str | None) -> bool:
    inside = corpus and path.is_relative_to(os.path.realpath(corpus))
    if path.suffix == ".json" and (inside or path.parent.name == DEFAULT_CORPUS):
        return True
    if not os.path.isfile(path):
        return False
    with suppress(OSError, ValueError, TypeError, RecursionError):
        if {"format", "case"} <= set(json.loads(path.read_bytes())):
            return True
    return bool(_NAME_OF_A_CASE.fullmatch(path.name))


def writable_destinations(arguments: Sequence[str], corpus: str | None) -> dict[str, str]:
    """Map each report flag to its path if that is writable, even on an invalid command line."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for flag in (*_FLAGS, "baseline"):
        parser.add_argument(f"--{flag}", nargs="?")
    usable = {}
    with suppress(ArgumentError):
        command = parser.parse_known_args(arguments)[0]
        for flag, stated in _stated(command).items():
            with suppress(SetupError):
                _check(flag, stated, corpus, command.baseline)
                usable[flag] = stated
    return usable
