"""Which target a stored case belongs to, and what runs it.

A case of a user's target records its home, one of:

    kernels.py                       a file with Kernels at module level
    script.py::__main__              a script that calls `check` or `fuzz`
    tests/test_a.py::test_b          a test that does
    tests/test_a.py::fuzzops_targets
"""

import ast
import copy
import os
import re
from dataclasses import replace
from pathlib import Path

from fuzzops.core.finding import Finding

SCRIPT = "__main__"
MODULE_TARGETS = "fuzzops_targets"


def key(target: str) -> str:
    """Normalise a target's name for comparison, ignoring the spacing of any shapes in it.

    The name of a `check` in a test ends with its shapes.
    """
    if not test_in(target):
        return target
    test, _, call = target.rpartition("::")
    return test + "::" + " ".join(re.findall(r"\w+|\S", call))


def is_anonymous(target: str) -> bool:
    """Whether the target is a lambda outside a test, whose name unrelated functions share."""
    return target.rpartition("::")[2].startswith("<lambda>") and not test_in(target)


def test_in(target: str) -> str:
    """Return the test id that the name of a `check` begins with, or "" if there is none."""
    test = target.rpartition("::")[0]
    return test if ".py::" in test else ""


def of(finding: Finding) -> tuple[str, str]:
    """Split a finding's home into its file and what runs within that. Either may be empty."""
    file, _, inside = (test_in(finding.target) or finding.source.home).partition("::")
    return file, inside


def portable(file: str | Path) -> str:
    """Make a path relative to the working folder if it is inside: checkouts share a corpus."""
    path = Path(file).resolve()
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def located(file: str, finding: Finding) -> Path | None:
    """Find a file that the finding names, from any working folder. Return None if it is gone."""
    folders = [Path.cwd(), *Path.cwd().parents, *Path(finding.path or "").absolute().parents]
    return next((x / file for x in folders if os.path.isfile(x / file)), None)


def orphaned(finding: Finding, why: str) -> str:
    """Return the error message for a stored case that nothing would run."""
    return (
        f"{finding.path}: no target is named {finding.target!r} any more: {why}. To adopt the "
        'case, write the new name as its "target" and delete its "id". If it has only moved, '
        'correct its "home". To remove it, '
        "delete the file"
    )


def lost_from_files(finding: Finding, files: list[str]) -> str | None:
    """Return the error for a case with no target in these files, unless it belongs elsewhere."""
    file, inside = of(finding)
    file = file or finding.source.file
    if inside or (not file and finding.source.module):
        return None
    place = located(file, finding) if file else None
    if place is None or any(Path(each).resolve() == place.resolve() for each in files):
        return orphaned(finding, f"{', '.join(files)} has no such Kernel")
    return None


def lost_from_script(finding: Finding, script: Path) -> str | None:
    """Return an error if the case's target is gone from this script and from the kernel's file.

    A script makes its calls one by one, and so may yet reach any name that it spells or computes.
    """
    home = located(of(finding)[0] or finding.source.file, finding)
    code = located(finding.source.file, finding)
    if not home or not code or home.resolve() != script.resolve() or is_anonymous(finding.target):
        return None
    try:
        nodes = [x for file in {script, code} for x in ast.walk(ast.parse(file.read_bytes()))]
    except (SyntaxError, ValueError):
        return None
    given = (x.value for x in nodes if isinstance(x, ast.keyword) and x.arg == "name")
    computed = not all(isinstance(each, ast.Constant) for each in given)
    if computed and finding.source.attribute != finding.target:
        return None
    # Look for the name among definitions, imports, variables and strings.
    if any(finding.target == getattr(x, at, None) for x in nodes for at in ("name", "id", "value")):
        return None
    return orphaned(finding, f"{script.name} no longer has that name")


def rebased(finding: Finding, root: Path) -> Finding:
    """Return the finding with its test's id relative to `root`, if stored under another rootdir.

    Without a configuration file, pytest's rootdir follows the working folder.
    """
    file, inside = of(finding)
    there = Path(finding.path or "").absolute().parent.parent / file
    if not inside or (root / file).exists() or not os.path.isfile(there):
        return finding
    moved, file_here = copy.copy(finding), Path(os.path.relpath(there, root)).as_posix()
    moved.id = finding.id
    moved.source = replace(finding.source, home=f"{file_here}::{inside}")
    if test_in(finding.target):
        case = replace(finding.case, target=file_here + finding.target.removeprefix(file))
        moved.failure = replace(finding.failure, case=case)
    return moved
