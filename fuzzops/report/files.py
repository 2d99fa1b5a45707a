"""Writes the reports that a command was asked for."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fuzzops.core.batch import ResultBatch
from fuzzops.core.errors import SetupError
from fuzzops.core.settings import Settings
from fuzzops.report import junit
from fuzzops.report.json_report import report_data
from fuzzops.report.results import Report


def _write(path: str, text: str) -> None:
    if path == "-":
        sys.stdout.write(text)
        return
    try:
        Path(path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


def write_json(command: Namespace, data: Any) -> None:
    if command.json:
        _write(command.json, json.dumps(data, indent=1) + "\n")


def write_reports(command: Namespace, report: Report) -> None:
    """Write every requested report, and only then raise for those that could not be written."""
    writers: list[Callable[[], None]] = [lambda: write_json(command, report_data(report))]
    if getattr(command, "junitxml", None):
        writers.append(lambda: _write(command.junitxml, junit.document(report)))
    if getattr(command, "html", None):
        from fuzzops.report.html_report import page

        writers.append(lambda: _write(command.html, page(report)))
    failures = []
    for write in writers:
        try:
            write()
        except SetupError as error:
            failures.append(str(error))
    if failures:
        raise SetupError("; ".join(failures))


def write_failure(paths: dict[str, str], error: str) -> None:
    """Write the reports of a run that has only this error. `paths` maps each flag to its file."""
    report = Report(Settings())
    report.add(ResultBatch("", errors=[error]))
    write_reports(Namespace(**{"json": None} | paths), report)
