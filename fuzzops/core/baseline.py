"""Reads the JSON report that `--baseline` names. `fuzzops/oracle/baseline.py` applies it."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

from fuzzops.core.errors import SetupError

REASON = "in the baseline as"
"""The start of the reason of a known failure that stands for a finding of the baseline."""

_MOST_BYTES = 128 * 2**20


def is_for_a_baseline(reason: str | None) -> bool:
    """Whether a finding with this reason is new, or known only from a baseline."""
    return reason is None or reason.startswith(REASON)


def read_baseline(path: Any) -> str:
    """Return the findings to accept, by target, as JSON. Workers may not share this disk."""
    try:
        if os.path.getsize(path) > _MOST_BYTES:
            raise SetupError(f"{path} is larger than the limit of {_MOST_BYTES >> 20} MiB")
        content = Path(path).read_bytes()
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    by_target = defaultdict(list)
    try:
        for finding in json.loads(content)["findings"]:
            if finding["footprint"] is not None:
                kept = {name: finding[name] for name in ("id", "check", "footprint")}
                by_target[finding["target"]].append(kept)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise SetupError(
            f"{path} is no report that --json of this release wrote: {cause}"
        ) from None
    return json.dumps(by_target)
