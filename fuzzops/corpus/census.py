"""Finds the stored cases that a pytest run should have replayed, and did not."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Census:
    """The targets and tests that one process has seen. The controller adds up the workers'."""

    targets: list[str] = field(default_factory=list)
    """The names of the targets whose stored cases were looked up."""

    folders: list[str] = field(default_factory=list)
    children: dict[str, list[str]] = field(default_factory=dict)
    """Maps the node id of each collected module or class to the node ids of its children."""

    passed: list[str] = field(default_factory=list)

    kernels: dict[str, list[str]] = field(default_factory=dict)
    """Maps each file in which a target was made to the names of its module-level Kernels."""

    def reach(self, target: str, folders: Iterable[str], kernels: dict[str, list[str]]) -> None:
        """Note that a target's stored cases were looked up in these folders."""
        self.add(Census([target], list(folders), kernels=kernels))

    def add(self, other: "Census") -> None:
        self.targets += other.targets
        self.folders += other.folders
        self.children |= other.children
        self.passed += other.passed
        self.kernels |= other.kernels

    def orphans(self, root: Path, narrowed: bool) -> Iterator[str]:
        """Yield an error for each stored case whose test or Kernel is gone, or no longer runs it.

        `narrowed` says that the run selected among the tests of its files, as with `-k`.
        """
        from fuzzops.corpus import homes, store  # NumPy is slow to import.

        reached, passed = set(map(homes.key, self.targets)), set(self.passed)
        for as_stored in store.read(dict.fromkeys(self.folders)).findings:
            stored = homes.rebased(as_stored, root)
            file, inside = homes.of(stored)
            if inside == homes.SCRIPT or homes.key(stored.target) in reached:
                continue
            # A Kernel with a name of its own may have moved to a test that was not selected.
            may_have_moved = narrowed and not homes.test_in(stored.target)
            above_the_root = Path(str(stored.path)).parent.parent in root.parents
            place = homes.located(file or stored.source.file, stored)
            if (test := f"{file}::{inside}") in passed:
                yield homes.orphaned(as_stored, f"{test} ran without it")
            elif may_have_moved or (above_the_root and not place):
                continue
            elif inside:
                if not (root / file).exists() or self._is_gone(test):
                    yield homes.orphaned(as_stored, f"{test} is gone")
            elif place and not file:  # Without a home, only the file of its function can tell.
                yield from filter(None, [homes.lost_from_script(stored, place)])
            elif place and stored.target not in self.kernels.get(
                str(place.resolve()), [stored.target]
            ):
                yield homes.orphaned(stored, f"{file} has no such Kernel")

    def _is_gone(self, test: str) -> bool:
        def leads_to_it(node: str) -> bool:
            return test == node or test.startswith(f"{node}::")

        holders = [node for node in self.children if node != test and leads_to_it(node)]
        return any(not any(map(leads_to_it, self.children[each])) for each in holders)
