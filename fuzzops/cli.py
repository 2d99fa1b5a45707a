"""The `fuzzops` command. It checks its options before it imports JAX."""

import argparse
import io
import os
import secrets
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

from fuzzops.core import settings as options
from fuzzops.core.errors import SetupError, unknown_name
from fuzzops.report.destinations import check_destinations, writable_destinations

# For each command: what it does, the help for its positional arguments, and its options.
_COMMANDS = {
    "run": (
        "fuzz targets",
        "a target, a glob, a suite or a .py file of Kernels; by default, ops and programs",
        tuple(options.FLAGS),
    ),
    "replay": (
        "run stored cases again",
        "an id, a case's file or a folder, and .py files of Kernels; by default, all",
        ("device", "corpus", "baseline", "case_timeout", "shard"),
    ),
    "shrink": (
        "shrink a stored case further",
        "its id, and the .py file of its Kernel",
        ("device", "corpus", "case_timeout"),
    ),
    "show": (
        "print a stored case",
        "its id, and the .py file of its Kernel if that has moved",
        ("corpus",),
    ),
    "list": ("list targets and stored cases", "as for run", ("corpus",)),
}
# The handlers are named, not imported, so that --help and bad usage answer at once.
_HANDLERS = {
    "run": "fuzzops.runner.commands:run",
    "replay": "fuzzops.runner.commands:replay",
    "shrink": "fuzzops.runner.commands:shrink",
    "show": "fuzzops.runner.corpus_commands:show",
    "list": "fuzzops.runner.corpus_commands:list_targets",
}
_REPORTING = (["run"], ["replay"], ["shrink"])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SetupError(f"{message} (see {self.prog} --help)")


def _command_parser(name: str) -> _Parser:
    purpose, words, flags = _COMMANDS[name]
    parser = _Parser(prog=f"fuzzops {name}", description=purpose, allow_abbrev=False)
    parser.add_argument("words", nargs="*", metavar="WHAT", help=words)
    if name in ("run", "replay"):
        parser.add_argument(
            "-n", dest="workers", default="0", metavar="N|auto", help="worker processes"
        )
        parser.add_argument("--no-known", action="store_true", help="treat known failures as new")
        parser.add_argument("--strict", action="store_true", help="make findings of accuracy notes")
        parser.add_argument(
            "--tx",
            action="append",
            metavar="SPEC",
            help="a worker through a gateway of xdist, such as ssh=HOST; may be repeated",
        )
        parser.add_argument("--html", metavar="FILE", help="write the report as one page")
        parser.add_argument("--junitxml", metavar="FILE", help="write the report for a CI system")
    if name == "show":
        parser.add_argument(
            "--script", action="store_true", help="print a program that fails by itself"
        )
    for flag in flags:
        metavar, text = options.FLAGS[flag]
        parser.add_argument(f"--{flag.replace('_', '-')}", metavar=metavar, help=text)
    parser.add_argument(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write JSON to FILE, or to standard output",
    )
    return parser


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    listing = "\n".join(f"  {name:8}{purpose}" for name, (purpose, _, _) in _COMMANDS.items())
    top = _Parser(
        prog="fuzzops",
        usage="fuzzops COMMAND [WHAT ...] [options]",
        description=f"Finds the inputs on which a tensor operator is wrong.\n\n{listing}",
        epilog="exit status: 0 no new finding, 1 new findings, 2 the run could not be made",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"fuzzops {version('fuzzops')}")
    top.add_argument("name", metavar="COMMAND", help="`fuzzops COMMAND --help` lists its options")
    name = top.parse_args(arguments[:1]).name
    if name not in _COMMANDS:
        raise unknown_name("command", name, _COMMANDS)
    command = _command_parser(name).parse_intermixed_args(arguments[1:])
    command.name = name
    workers = getattr(command, "workers", "0")
    if workers != "auto" and not (workers.isascii() and workers.isdigit() and len(workers) <= 4):
        raise SetupError(f"-n must be a whole number or auto, up to 9999, got {workers!r:.40}")
    return command


def _settings(command: argparse.Namespace) -> options.Settings:
    stated = {name: getattr(command, name, None) for name in (*options.FLAGS, "tx")}
    stated["known"] = False if getattr(command, "no_known", False) else None
    stated["strict"] = getattr(command, "strict", False) or None
    given = options.parsed(stated, lambda name: f"--{name.replace('_', '-')}")
    defaults = {"seed": secrets.randbelow(2**32), "surveys": bool(command.json)}
    return options.Settings(**options.layered(defaults, options.configured(Path.cwd()), given))


def _replace_reports(arguments: Sequence[str], corpus: str | None, error: str, old: bool) -> None:
    """Write the error to the report files, so that no earlier green report outlives a failed run.

    With `old`, only existing files are overwritten.
    """
    paths = writable_destinations(arguments, corpus) if arguments[:1] in _REPORTING else {}
    paths = {flag: x for flag, x in paths.items() if not old or os.path.isfile(x)}
    if paths:
        from fuzzops.report.files import write_failure

        with suppress(SetupError):
            write_failure(paths, error)


def main(arguments: Sequence[str] | None = None) -> int:
    started, arguments = time.time(), list(sys.argv[1:] if arguments is None else arguments)
    command, corpus = None, None
    if isinstance(sys.stdout, io.TextIOWrapper):  # Reports hold "±", which not every locale has.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command = _parse(arguments)
        command.started, settings = started, _settings(command)
        check_destinations(command, corpus := settings.corpus)
        _replace_reports(arguments, corpus, "the run has not finished", old=True)
        # References are small, and the cores belong to the workers.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        options.share_accelerators()
        status: int = resolve_name(_HANDLERS[command.name])(command, settings)
        return status
    except SetupError as error:
        message = f"error: {' '.join(str(error).splitlines())}"
    except KeyboardInterrupt:
        message = "interrupted"
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2
    except Exception as error:  # Uncaught, it would exit with 1, which means new findings.
        traceback.print_exc()
        message = f"error: fuzzops itself failed: {error!r}"
    print(f"fuzzops: {message}", file=sys.stderr)
    if not getattr(command, "reported", False):
        _replace_reports(arguments, corpus, message.removeprefix("error: "), old=False)
    return 2
