"""Folders of stored cases, one file each."""

import json
import os
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fuzzops.core.array_encoding import MAX_ARRAY_BYTES
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.large import LARGE
from fuzzops.core.value_encoding import Unstorable
from fuzzops.corpus.document import Unreadable, from_document, to_document

MAX_FILE_BYTES = 32 * 2**20
_EVIDENCE_BYTES = 25 * LARGE  # at most, since the evidence of a larger result is left out
_WAY_OUT = "Restore or repair the file, or delete it"
SHIPPED = Path(__file__).parent / "shipped"


def load(path: Path) -> Finding:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Unreadable(f"too large: a file may have {MAX_FILE_BYTES >> 20} MiB at most")
        # Given bytes, json finds the encoding and skips a byte order mark.
        document = json.loads(path.read_bytes())
    except Unreadable:
        raise
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"damaged: not JSON ({error})") from None
    finding = from_document(document)
    finding.path = str(path)
    return finding


def save(finding: Finding, folder: Path, overwrite: bool = False) -> Path:
    """Write the file whole or not at all. Raises OSError or Unstorable."""
    slug = re.sub(r"[^A-Za-z0-9_]+", "-", finding.target.rpartition("::")[2]).strip("-")[:60]
    path = folder / f"{slug or 'case'}-{finding.check}-{finding.id}.json"
    case = finding.case
    arrays = (*case.arrays, *(case.cotangents or ()), *(case.tangents or ()))
    if sum(each.nbytes for each in arrays if each is not None) > MAX_ARRAY_BYTES - _EVIDENCE_BYTES:
        raise Unstorable(f"its arrays are too near the limit of {MAX_ARRAY_BYTES >> 20} MiB")
    data = (json.dumps(to_document(finding), indent=1) + "\n").encode()
    if len(data) > MAX_FILE_BYTES:
        raise Unstorable(f"the case is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if path.exists() and not overwrite:
        try:
            load(path)
        except Unreadable as error:
            raise Unstorable(f"{path} is in the way, and is left as it is ({error})") from None
        return path
    folder.mkdir(parents=True, exist_ok=True)
    temporary = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()
    return path


@dataclass
class Contents:
    """The stored cases that were read from some files and folders."""

    findings: list[Finding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """One line for each file that could not be read."""

    def with_id(self, prefix: str) -> Finding:
        matches = [each for each in self.findings if prefix and each.id.startswith(prefix)]
        if len(matches) > 1:
            raise SetupError(
                f"{prefix!r} starts several ids: {', '.join(each.id for each in matches)}"
            )
        if not matches:
            damaged = [problem for problem in self.problems if f"-{prefix}" in problem]
            raise SetupError(damaged[0] if damaged else f"no stored case has the id {prefix!r:.80}")
        return matches[0]


def _files_in(folder: Path, problems: list[str]) -> list[Path]:
    def note(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            problems.append(f"{error.filename}: the folder cannot be read: {error.strerror}")

    listed = os.walk(folder, onerror=note)
    return sorted(
        Path(x, name) for x, _, names in listed for name in names if name.endswith(".json")
    )


def read(places: Iterable[Path | str | None]) -> Contents:
    """Read the cases in these files and folders, each once. A missing folder holds none."""
    contents, seen = Contents(), set()
    for place in map(Path, filter(None, places)):
        for file in [place] if os.path.isfile(place) else _files_in(place, contents.problems):
            if (real := file.resolve()) in seen or file.name.startswith("."):
                continue
            seen.add(real)
            try:
                contents.findings.append(load(file))
            except Unreadable as error:
                contents.problems.append(f"{file}: {error}. {_WAY_OUT}")
    first = {each.id: each for each in reversed(contents.findings)}
    contents.findings = [each for each in contents.findings if first[each.id] is each]
    return contents


def is_shipped(finding: Finding) -> bool:
    """Whether a stored case is one of the package's own."""
    return str(finding.path).startswith(str(SHIPPED))
