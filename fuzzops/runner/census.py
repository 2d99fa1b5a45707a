"""Finds the stored cases that a pytest run should have replayed, and did not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Census:
    """What one process has seen. The controller adds up those of the workers."""

    targets: list[str] = field(default_factory=list)
    """Those whose stored cases were looked up."""

    folders: list[str] = field(default_factory=list)
    children: dict[str, list[str]] = field(default_factory=dict)
    """By the id of each module or class that was collected, those of all that it holds."""

    passed: list[str] = field(default_factory=list)

    def reach(self, targets: Iterable[str], folders: Iterable[str]) -> None:
        self.targets += targets
        self.folders += folders

    def add(self, other: "Census") -> None:
        self.reach(other.targets, other.folders)
        self.children |= other.children
        self.passed += other.passed

    def orphans(self, root: Path, narrowed: bool) -> Iterator[str]:
        """An error for each. `narrowed`: the run chose among the tests of its files."""
        from fuzzops.corpus import homes, store  # NumPy is slow to import.

        reached, passed = set(map(homes.key, self.targets)), set(self.passed)
        for stored in store.read(dict.fromkeys(self.folders)).findings:
            file, inside = homes.of(stored)
            if inside == homes.SCRIPT or homes.key(stored.target) in reached:
                continue
            if not inside:
                # Without a home, only the file of its function can tell.
                code = None if file or narrowed else homes.located(stored.source.file, stored)
                yield from filter(None, [code and homes.lost_from_script(stored, code)])
                continue
            # A Kernel with a name of its own may have moved to a test that was not selected.
            may_have_moved = narrowed and not homes.test_in(stored.target)
            if (test := f"{file}::{inside}") in passed:
                yield homes.orphaned(stored, f"{test} ran without it")
            elif not may_have_moved and (not (root / file).exists() or self._is_gone(test)):
                yield homes.orphaned(stored, f"{test} is gone")

    def _is_gone(self, test: str) -> bool:
        def leads_to_it(node: str) -> bool:
            return test == node or test.startswith(f"{node}::")

        holders = [node for node in self.children if node != test and leads_to_it(node)]
        return any(not any(map(leads_to_it, self.children[each])) for each in holders)
