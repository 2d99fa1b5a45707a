"""What the pytest items of one process share: the link, the clock and the supervisors."""

import base64
import math
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fuzzops.core.batch import ResultBatch
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.runner import messages
from fuzzops.runner.link import Link, WorkerLink
from fuzzops.runner.origin import Origin
from fuzzops.runner.supervisor import Supervisor


class Worker:
    """The state that all the pytest items of one process share."""

    def __init__(
        self,
        settings: Settings,
        link: Link | WorkerLink,
        stop: threading.Event,
        workers: int,
        started: float | None,
    ) -> None:
        self.settings, self.link, self.stop, self.workers = settings, link, stop, workers
        self.id = uuid.uuid4().hex
        self._started = started
        self._command = started is not None
        self._supervisors: list[Supervisor] = []
        self._copies: tempfile.TemporaryDirectory[str] | None = None
        self._homes: dict[Path, str] = {}

    def deadline(self) -> float:
        """Return when the run's time is up. Under pytest, the clock starts with the first item."""
        if self.settings.time is None:
            return math.inf
        self._started = self._started or time.time()
        # The last compile and the report need a moment too.
        return self._started + self.settings.time - min(1.5, self.settings.time / 10)

    def supervise(self, origin: Origin) -> Supervisor:
        # pytest shows what a failed test printed. A command's output is its report alone.
        echo = None if self._command else lambda text: sys.stderr.write(text)
        self._supervisors.append(Supervisor(origin, self.settings, self.stop, echo))
        return self._supervisors[-1]

    def turn_to(self, supervisor: Supervisor) -> None:
        """Make this supervisor the active one, and close the others: one JAX process at a time."""
        supervisor.deadline = self.deadline()
        for other in self._supervisors:
            if other is not supervisor:
                other.close()

    def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.close()
        if self._copies is not None:
            self._copies.cleanup()

    def stored(self, shipped: bool, folders: Sequence[str] = ()) -> store.Contents:
        """Read the controller's cases, those in these folders, and with `shipped` the package's."""
        sent = self._sent
        corpus = store.read([store.SHIPPED if shipped else None, *folders])
        ids = {each.id for each in sent.findings}
        others = [each for each in corpus.findings if each.id not in ids]
        return store.Contents([*sent.findings, *others], [*sent.errors, *corpus.problems])

    @cached_property
    def _sent(self) -> ResultBatch:
        return messages.loads(self.link.call("stored"), ResultBatch)

    def local_words(self, words: list[str]) -> list[str]:
        """Point each file among the words to where this host has it, or else to a copy."""
        local = {}
        for number, (word, (path, encoded)) in enumerate(self.link.call("files").items()):
            content = base64.b64decode(encoded)
            same = (x for x in map(Path, (word, path)) if x.is_file() and x.read_bytes() == content)
            if (here := next(same, None)) is None:
                self._copies = self._copies or tempfile.TemporaryDirectory(prefix="fuzzops-")
                here = Path(self._copies.name, str(number), Path(word).name)
                here.parent.mkdir()
                here.write_bytes(content)
            local[word] = str(here)
            if here != Path(word):
                self._homes[here.resolve()] = word
        return [local.get(word, word) for word in words]

    def deliver(self, batch: ResultBatch) -> list[Finding]:
        for each in (*batch.findings, *batch.notes):
            if home := self._homes.get(Path(each.source.file).resolve()):
                each.source = replace(each.source, file=home)
            if home := self._homes.get(Path(each.source.home).resolve()):
                each.source = replace(each.source, home=home)
        standing = self.link.call("deliver", messages.dumps(batch))
        return [each for each in batch.findings if each.id in standing]
