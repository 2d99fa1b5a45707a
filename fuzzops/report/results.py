"""Collects a run's results: one finding for each fault, stored as soon as it arrives."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fuzzops.core.baseline import REASON
from fuzzops.core.batch import ResultBatch
from fuzzops.core.claim import Claim, Gap, gaps
from fuzzops.core.finding import Finding, fault_key, stands_for
from fuzzops.core.platform import Platform
from fuzzops.core.settings import Settings
from fuzzops.core.tally import Tally
from fuzzops.core.value_encoding import Unstorable
from fuzzops.corpus import store
from fuzzops.report.replay_command import replay_command
from fuzzops.report.reported_finding import ReportedFinding

_NAMED_IN_A_CAVEAT = 8  # targets


class Report:
    """The outcome of a run.

    `seed`, `cases`, `signatures`, `compiled`, `inconclusive`, `inapplicable`, `findings` and
    `notes` are public.
    """

    def __init__(self, settings: Settings, files: Sequence[str] = ()) -> None:
        self.settings = settings
        self.seed = settings.seed
        self.tallies: dict[str, Tally] = {}
        self.claims: dict[str, Claim] = {}
        """Maps each searched target to what a pass would claim about it."""

        self.platforms: set[Platform] = set()
        """Where the cases ran. The hosts of one run may differ."""

        self.interrupted = False
        self.notices: list[str] = []
        self.absent: set[str] = set()
        self.users_targets: set[str] = set()
        self.started = time.time()
        self._files = files
        self._errors: list[str] = []
        self._broken: set[str] = set()
        self._faults: dict[tuple[str, ...], Finding] = {}
        self._notes: dict[tuple[str, str], Finding] = {}
        self._written: set[str] = set()

    @property
    def cases(self) -> int:
        return sum(each.cases + each.replayed for each in self.tallies.values())

    @property
    def signatures(self) -> int:
        return sum(each.signatures for each in self.tallies.values())

    @property
    def compiled(self) -> int:
        """How many of the signatures ran on the device. The shadow alone judged the others."""
        return sum(each.compiled for each in self.tallies.values())

    @property
    def inconclusive(self) -> int:
        return sum(each.inconclusive for each in self.tallies.values())

    @property
    def inapplicable(self) -> dict[str, str]:
        """Maps each check that could not run on any case to the reason."""
        return {
            check: reason
            for tally in self.tallies.values()
            for check, reason in tally.never_applied().items()
        }

    @property
    def findings(self) -> list[ReportedFinding]:
        """The findings, sorted new before known, and then serious before slight."""
        return sorted(
            map(ReportedFinding.of, self._faults.values()),
            key=lambda x: (x.known, x.failure.slight, x.failure.harm, x.target, x.check, x.id),
        )

    @property
    def notes(self) -> list[ReportedFinding]:
        """The accuracy notes: the earliest of each target and check."""
        return [ReportedFinding.of(self._notes[key]) for key in sorted(self._notes)]

    @property
    def mended(self) -> list[tuple[str, str]]:
        """The target and the id of each finding of the baseline that has not shown again."""
        shown = {each.reason for each in self._faults.values()}
        passing = ((name, id) for name, tally in self.tallies.items() for id in tally.mended)
        return sorted(each for each in passing if f"{REASON} {each[1]}" not in shown)

    @property
    def errors(self) -> list[str]:
        """Messages on what could not run, and on the gaps in coverage that fail the run."""
        grouped = self._targets_by_gap(failing=True)
        return [*self._errors, *(f"{_listed(names)}: {gap}" for gap, names in grouped.items())]

    @property
    def caveats(self) -> list[str]:
        """Messages on what the run did not check, where that does not fail the run."""
        return [
            f"{_listed(names, _NAMED_IN_A_CAVEAT)}: {gap}"
            for gap, names in self._targets_by_gap(failing=False).items()
        ]

    def gaps(self, target: str) -> list[Gap]:
        """List what a pass would claim and the run did not do. A target that failed has no gaps."""
        failed = any(x.target == target and not x.known for x in self._faults.values())
        if failed or target in self._broken or target not in self.claims or self.interrupted:
            return []
        return gaps(self.claims[target], self.tallies.get(target) or Tally())

    def _targets_by_gap(self, failing: bool) -> dict[str, list[str]]:
        grouped = defaultdict(list)
        for target in sorted(self.claims):
            for gap in self.gaps(target):
                if gap.fails_the_run == failing:
                    grouped[gap.text].append(target)
        return grouped

    @property
    def exit_status(self) -> int:
        """The verdict on the run: 1 for a new finding, 2 for work left undone, and else 0."""
        if not all(each.known for each in self.findings):
            return 1
        return 2 if self.errors or not self.cases else 0

    def add(self, batch: ResultBatch) -> list[Finding]:
        """Take in a batch, store its findings, and return those of faults not seen before."""
        if batch.errors:
            self._broken.add(batch.target)
        batch.findings = list(map(ReportedFinding.of, batch.findings))
        for note in batch.notes:
            note.only_a_note, key = True, (note.target, note.check)
            self._notes[key] = min(self._notes.get(key, note), note, key=lambda each: each.order)
        self.platforms.update(filter(None, [batch.platform]))
        if batch.target:
            self.tallies.setdefault(batch.target, Tally()).add(batch.tally)
        self.notices += [each for each in batch.notices if each not in self.notices]
        # Drop repeats: each slice of a search meets the same broken reference, on another case.
        self._errors += [x for x in batch.errors if not any(_alike(x, y) for y in self._errors)]
        if batch.replaces is not None:
            self._revise(batch.replaces, *batch.findings)
            return []
        return [each for each in batch.findings if self._file(each)]

    def standing(self, batch: ResultBatch) -> list[Finding]:
        """Return the findings of an added batch that the report kept to represent their fault."""
        return [each for each in batch.findings if each in self._faults.values()]

    def _revise(self, earlier: str, finding: Finding) -> None:
        # Several faults may show in one case. Each is shrunk by itself.
        same = [k for k, x in self._faults.items() if (x.id, x.order) == (earlier, finding.order)]
        if not same:
            return
        own = fault_key(finding.failure, finding.reason)
        key = own if own in same else same[0]
        each = self._faults[key]
        self._store(finding, overwrite=each.id == finding.id and each.path in self._written)
        if finding.path is None and each.path is not None:
            finding.notes = [*finding.notes, f"stored before shrinking: {each.path}"]
        if len(same) == 1:
            self._supersede(each, finding)
        finding.found_after = each.found_after
        self._faults[key] = finding

    def _supersede(self, finding: Finding, successor: Finding) -> None:
        """Remove a finding's file if its successor, of the same fault, is stored in another."""
        if successor.path not in (None, finding.path):
            self.discard(finding)

    def discard(self, finding: Finding) -> None:
        """Removes the finding's file, if this run wrote it."""
        if finding.path in self._written:
            with suppress(OSError):
                Path(finding.path).unlink()

    def _file(self, finding: Finding) -> bool:
        key = fault_key(finding.failure, finding.reason)
        replayed = finding.order < 0
        rivals = [] if replayed else [x for x in self._faults.values() if stands_for(x, finding)]
        # The earliest case wins, so that the outcome does not depend on which worker was faster.
        # But a timed run never repeats, and a fatal case is too costly to shrink twice.
        order = math.inf if self.settings.time or finding.failure.fatal else finding.order
        if any(fault_key(x.failure, x.reason) != key or x.order <= order for x in rivals):
            return False
        self._store(finding)
        finding.found_after = round(time.time() - self.started, 1)
        outdone = [k for k, x in self._faults.items() if x.order >= 0 and stands_for(finding, x)]
        for each in outdone:
            self._supersede(self._faults.pop(each), finding)
        self._faults[(*key, finding.id) if replayed else key] = finding
        return not outdone

    def _store(self, finding: Finding, overwrite: bool = False) -> None:
        corpus = self.settings.corpus
        if finding.path is None and corpus and not finding.known and not finding.unstorable:
            try:
                existed = set(Path(corpus).glob(f"*-{finding.id}.json"))
                finding.path = str(store.save(finding, Path(corpus), overwrite))
                if not existed:
                    self._written.add(finding.path)
            except OSError as error:
                finding.unstorable = f"cannot write to {corpus}: {error.strerror}"
            except Unstorable as error:
                finding.unstorable = str(error)
        if finding.path is not None:
            finding.replay = replay_command(finding, self.settings, self._files)

    def __repr__(self) -> str:
        return (
            f"<Report: {self.cases} cases, {self.signatures} signatures, {self.compiled} compiled, "
            f"{self.inconclusive} inconclusive, findings {self.findings}, "
            f"not applicable {self.inapplicable}"
            f"{''.join(f'; {each}' for each in self.caveats)}>"
        )


def _listed(targets: Sequence[str], most: float = math.inf) -> str:
    if len(targets) == 1:
        return targets[0]
    names = f" ({', '.join(targets)})" if len(targets) <= most else ""
    return f"{len(targets)} targets{names}"


def _alike(first: str, second: str) -> bool:
    return first.partition(" on (")[0] == second.partition(" on (")[0]
