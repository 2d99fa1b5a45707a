"""What the items of one process share."""

import base64
import math
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fuzzops.core.batch import Harvest
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.runner.entry import Origin
from fuzzops.runner.link import Link, WorkerLink
from fuzzops.runner.supervised_search import Foreman


class Worker:
    def __init__(
        self,
        settings: Settings,
        link: Link | WorkerLink,
        stop: threading.Event,
        workers: int,
        started: float | None,
    ) -> None:
        self.settings, self.link, self.stop, self.workers = settings, link, stop, workers
        self._started = started
        self._command = started is not None
        self._foremen: list[Foreman] = []
        self._copies: tempfile.TemporaryDirectory[str] | None = None
        self._homes: dict[Path, str] = {}

    def deadline(self) -> float:
        """Under pytest, time begins to count with the first item."""
        if self.settings.time is None:
            return math.inf
        self._started = self._started or time.time()
        # The last compile and the report need a moment too.
        return self._started + self.settings.time - min(1.5, self.settings.time / 10)

    def hire(self, origin: Origin) -> Foreman:
        # pytest shows what a failed test printed. A command's output is its report alone.
        echo = None if self._command else lambda text: sys.stderr.write(text)
        self._foremen.append(Foreman(origin, self.settings, self.stop, echo))
        return self._foremen[-1]

    def turn_to(self, foreman: Foreman) -> None:
        """A worker has one process with JAX at a time."""
        foreman.deadline = self.deadline()
        for other in self._foremen:
            if other is not foreman:
                other.close()

    def close(self) -> None:
        for foreman in self._foremen:
            foreman.close()
        if self._copies is not None:
            self._copies.cleanup()

    def stored(self, shipped: bool, folders: Sequence[str] = ()) -> store.Contents:
        """The controller's cases, those in these folders, and with `shipped` the package's."""
        sent = self._sent
        corpus = store.read([store.SHIPPED if shipped else None, *folders])
        ids = {each.id for each in sent.findings}
        others = [each for each in corpus.findings if each.id not in ids]
        return store.Contents([*sent.findings, *others], [*sent.errors, *corpus.problems])

    @cached_property
    def _sent(self) -> Harvest:
        return Harvest.from_json(self.link.call("stored"))

    def local_words(self, words: list[str]) -> list[str]:
        """With each file where this host has it, or else with a copy of it."""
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

    def deliver(self, harvest: Harvest) -> list[Finding]:
        if not harvest.findings:
            self.link.tell("deliver", harvest.to_json())
            return []
        for each in harvest.findings:
            if home := self._homes.get(Path(each.source.file).resolve()):
                each.source = replace(each.source, file=home)
            if home := self._homes.get(Path(each.source.home).resolve()):
                each.source = replace(each.source, home=home)
        standing = self.link.call("deliver", harvest.to_json())
        return [each for each in harvest.findings if each.id in standing]
