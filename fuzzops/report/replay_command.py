"""The command that runs a stored finding again, from the working folder."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.platform import CPU
from fuzzops.core.settings import DEFAULT_CORPUS, Settings, configured
from fuzzops.corpus import homes, store


def replay_command(finding: Finding, settings: Settings, files: Sequence[str]) -> str:
    """Return the command that replays a finding, or "" if there is none, as in a notebook."""
    file, inside = homes.of(finding)
    place = homes.located(file, finding) if file else None
    file = os.path.relpath(place) if place else file
    if inside == homes.SCRIPT:
        return shlex.join(["python", file]) if file else ""
    if inside:
        chosen = [f"{file}::{inside}"]
        if inside == homes.MODULE_TARGETS:
            chosen = [file, "-k", f"case-{finding.id}"]
        # Under pytest, a corpus with the default name is read in any folder above the test.
        usual = [each / DEFAULT_CORPUS for each in Path(file).absolute().parents]
        return shlex.join(["pytest", *chosen, *_flags("--fuzzops-", finding, settings, usual)])
    path = Path(finding.path or "").absolute()
    by_id = any(path.is_relative_to(x) for x in (settings.corpus, store.SHIPPED) if x)
    flags = _flags("--", finding, settings, [Path(DEFAULT_CORPUS).absolute()])
    if place or not files:
        files = [each for each in [file or finding.source.file] if each]
    return shlex.join(["fuzzops", "replay", finding.id if by_id else str(path), *files, *flags])


def _flags(
    prefix: str, finding: Finding, settings: Settings, usual_corpora: Sequence[Path]
) -> list[str]:
    with suppress(SetupError):
        if "corpus" in (table := configured(Path.cwd())):
            usual_corpora = [Path(table["corpus"] or "")]
    flags = [] if settings.known else [f"{prefix}no-known"]
    if finding.failure.is_note:
        flags.append(f"{prefix}strict")
    # Without the flag, a replay might fall back to the CPU, and pass.
    ran_on = finding.platform.name if finding.platform else CPU
    if settings.device or ran_on != CPU:
        flags.append(f"{prefix}device={settings.device or ran_on}")
    if settings.corpus and Path(settings.corpus).resolve() not in map(Path.resolve, usual_corpora):
        flags.append(f"{prefix}corpus={settings.corpus}")
    return flags
