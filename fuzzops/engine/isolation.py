"""Tells apart the faults of drawn programs, by the operators that each failure needs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fuzzops.core.case import Case
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import SLIGHT, Failure
from fuzzops.engine.case_runner import CaseRunner


def isolated(runner: CaseRunner, failure: Failure, suspects: Iterable[str]) -> Failure:
    """Cut a failing program down to the operators that matter, and name them as its site.

    The `suspects` are the sites of earlier findings. A fault that shows often is one of those,
    and then costs one compile.
    """
    space, tried = runner.target.space, {failure.case.signature}
    # An operator that only magnifies a slight error is not needed.
    wanted = replace(failure, symptom=failure.symptom or SLIGHT) if failure.evidence else failure

    def failures(cases: Iterable[Case | None]) -> Iterator[Failure]:
        for case in filter(None, map(space.admit, filter(None, cases))):
            if case.signature not in tried:
                tried.add(case.signature)
                with suppress(SetupError):  # The reference takes no such call.
                    yield from filter(None, [runner.again(wanted, case)])

    with np.errstate(all="ignore"):
        for site in suspects:
            for again in failures([space.cut_to(failure.case, site)]):
                return replace(again, site=site)
        while smaller := next(failures(space.simpler_programs(failure.case)), None):
            failure = smaller
    return replace(failure, site=space.site(failure.case))
