"""A search in this process, with no corpus, no watchdog and no shrinking."""

import math
from collections.abc import Callable, Iterable

from fuzzops.core.batch import ResultBatch
from fuzzops.core.finding import Finding
from fuzzops.engine.loop import SearchLoop
from fuzzops.engine.search import Search
from fuzzops.report.results import Report


def searched(
    search: Search,
    indices: Iterable[int],
    until: float = math.inf,
    enough: Callable[[Report], object] = lambda report: False,
) -> Report:
    report = Report(search.settings)

    def deliver(batch: ResultBatch) -> list[Finding]:
        report.add(batch)
        return report.standing(batch)

    search.until = until
    loop = SearchLoop(search.target.name, search, False, lambda: bool(enough(report)))
    loop.run(indices, deliver, until)
    return report
