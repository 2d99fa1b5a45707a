"""How many wrong rewrites of the lowered program one run of `jax.graphs` finds, and how small.

python -m benchmarks.miscompiles --time 10m

All rewrites are planted at once, between the program that the shadow reads and the device. They
are printed by number, so that whoever tunes the generators need not see them.
"""

import argparse
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import jax

from benchmarks.command import fuzzops
from benchmarks.rewrites import REWRITES, miscompiled
from fuzzops.core.finding import Finding
from fuzzops.core.settings import Settings
from fuzzops.corpus import store
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.execution.jitted import Jitted
from fuzzops.report.text import describe
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.suites import registry

_SMALL = 4  # operations, of which a loop or a branch is one
_ROOT = Path(__file__).parents[1]
_sound_call = Jitted.__call__
_fired: set[str] = set()


def plant(only: Collection[str] | None = None) -> None:
    """Have the device run the rewritten form of every program that the shadow can read."""

    def call(self: Jitted, *arguments: Any) -> Any:
        if "rewritten" not in vars(self):
            self.example = arguments if self.example is None else self.example
            ops = self.operations()
            self.rewritten, names = miscompiled(str(ops[0].module), only) if ops else (None, [])
            _fired.update(names)
        if not self.rewritten:
            return _sound_call(self, *arguments)
        return self._result_types[1].unflatten(self.rewritten(*jax.tree.leaves(arguments)))

    Jitted.__call__ = call


def _culprits(finding: Finding) -> list[int] | None:
    """List the rewrites that alone make a finding fail. None: it fails without any."""

    def fails(only: list[str] | None) -> bool:
        plant(only)
        runner = CaseRunner(registry.one("jax.graphs"), Settings())
        return bool(runner.examine(finding.case, ["output", finding.failure.stage]).failures)

    if finding.failure.fatal or fails([]):
        return None
    _fired.clear()
    fails(None)
    suspects = [(at, each.name) for at, each in enumerate(REWRITES) if each.name in _fired]
    return [at for at, name in suspects if fails([name])]


def _operations(finding: Finding) -> int:
    graph = Graph.of(finding.case)
    return len(graph.nodes) + (len(graph.control.wrappers) if graph.control else 0)


def score(findings: list[Finding]) -> None:
    smallest: dict[int, int] = {}
    for finding in findings:
        if (culprits := _culprits(finding)) is None:
            print("not planted:", describe(finding))
        for at in culprits or ():
            smallest[at] = min(_operations(finding), smallest.get(at, _operations(finding)))
    print("operations, by rewrite:", dict(sorted(smallest.items())))
    small = sum(each <= _SMALL for each in smallest.values())
    print(
        f"{len(findings)} findings show {len(smallest)} of {len(REWRITES)} rewrites, "
        f"{small} of them in at most {_SMALL} operations"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", default="10m")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the run's files")
    parser.add_argument("-n", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        hook = "from benchmarks.miscompiles import plant\n\nplant()\n"
        (folder / "sitecustomize.py").write_text(hook)
        run = ("run", "jax.graphs", "--time", options.time, "--seed", options.seed, "-n", options.n)
        report = fuzzops(folder, *run, env={"PYTHONPATH": f"{folder}:{_ROOT}"}).report
        print(f"{report['signatures']:,} graphs in {report['seconds']:.0f} s", *report["errors"])
        score(store.read([folder / "fuzzops-corpus"]).findings)


if __name__ == "__main__":
    main()
