"""Gathers what the workers find, as they find it. It alone reads and writes the corpus.

Workers reach its methods through a `Link`, so those take and return plain data.
"""

import base64
import os
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from fuzzops.core.batch import ResultBatch
from fuzzops.core.claim import Claim, next_retry
from fuzzops.core.finding import Finding
from fuzzops.core.settings import BLOCK, is_file
from fuzzops.corpus import store
from fuzzops.corpus.selection import stored_cases
from fuzzops.report.results import Report
from fuzzops.runner import messages
from fuzzops.runner.progress import Progress


class Controller:
    """Holds a run's report and progress, and hands out signatures to the workers."""

    def __init__(self, report: Report, words: list[str], replay: bool) -> None:
        self.report = report
        self.listeners: list[Callable[[list[Finding]], None]] = []
        self.used = False
        self.refusal: str | None = None
        self.on_collected: Callable[[int], None] = lambda count: None
        self._words, self._replay = words, replay
        self._progress = defaultdict[str, Progress](lambda: Progress(report.settings.shard))
        self._leases: dict[str, tuple[str, int]] = {}  # by worker: a target and a block
        # Read once: every worker must collect the same tests, also one that starts late.
        self.stored = cache(self._stored)

    def _stored(self) -> str:
        """Return the stored cases as JSON. Workers read the shipped ones, unless named."""
        settings = self.report.settings
        named = self._replay and not all(map(is_file, self._words))
        corpus = stored_cases(self._words, settings) if named else store.read([settings.corpus])
        return messages.dumps(ResultBatch("", findings=corpus.findings, errors=corpus.problems))

    def files(self) -> dict[str, list[str]]:
        """Map each file among the words to its whole path and its content."""
        paths = {word: Path(word).resolve() for word in filter(is_file, self._words)}
        return {
            word: [str(path), base64.b64encode(path.read_bytes()).decode()]
            for word, path in paths.items()
            if os.path.isfile(path)
        }

    def collected(self, count: int, by_user: list[str], absent: list[str]) -> None:
        """Note a worker's count of targets or cases, and which targets are the user's or absent."""
        self.report.users_targets.update(by_user)
        self.report.absent.update(absent)
        if absent:
            self.add(
                ResultBatch("", notices=[f"absent from the installed JAX: {', '.join(absent)}"])
            )
        self.on_collected(count)

    def refuse(self, reason: str) -> None:
        """Note that a worker cannot load the targets."""
        self.refusal = self.refusal or reason

    def deliver(self, payload: str) -> list[str]:
        """Take a batch as JSON, and return the ids of its findings that now represent a fault."""
        batch = messages.loads(payload, ResultBatch)
        self.add(batch)
        return [each.id for each in self.report.standing(batch)]

    def add(self, batch: ResultBatch) -> None:
        self.used = True
        if batch.index is not None:
            self._progress[batch.target].tried.add(batch.index)
        new = self.report.add(batch)
        for listener in self.listeners:
            listener(new)

    def begin(self, target: str, claim: Claim | None, start: int, stop: int) -> list[int]:
        """Begin a slice, and return its signatures, less any that a lost worker has tried."""
        self.add(ResultBatch(target))
        if claim is not None:
            self.report.claims[target] = claim
        return self._progress[target].untried(start, stop)

    def lease(self, worker: str, target: str, start: int) -> list[int]:
        """Give a worker the rest of a block, which stays its own until it asks for another."""
        self._leases.pop(worker, None)
        taken = [block for name, block in self._leases.values() if name == target]
        indices = self._progress[target].open_block(start, taken)
        self._leases[worker] = (target, indices[0] // BLOCK)
        return indices

    def conclude(self, target: str, number: int, slices: int) -> dict[str, Any]:
        """End a slice. After the last of `slices`, give one more signature, or the gaps left."""
        progress = self._progress[target]
        progress.finished_slices.add(number)
        gaps = self.report.gaps(target) if len(progress.finished_slices) >= slices else []
        errors = [f"{target}: {each.text}" for each in gaps if each.fails_the_run]
        return {"retry": next_retry(gaps, progress.retries), "errors": errors}
