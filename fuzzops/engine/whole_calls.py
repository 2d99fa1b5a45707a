"""Shrinks with Hypothesis, where only a user's strategy knows which calls are legal."""

import random
from collections.abc import Callable
from contextlib import suppress

from hypothesis import Phase, Verbosity, find, settings
from hypothesis.errors import HypothesisException

from fuzzops.core.case import Case
from fuzzops.core.failure import Failure
from fuzzops.engine.target import Target

_SETTINGS = {"max_examples": 300, "database": None, "deadline": None, "verbosity": Verbosity.quiet}


def smaller_calls(
    target: Target,
    current: Callable[[], Case],
    fails: Callable[[Case], Failure | None],
    adopt: Callable[[Failure], None],
) -> None:
    def bulk(case: Case) -> int:
        return sum(each.size for each in case.arrays)

    stopped: list[Exception] = []

    def failing(case: Case) -> bool:
        try:
            failure = None if stopped else fails(case)
        except Exception as error:  # Hypothesis would take it for a failure to shrink.
            stopped.append(error)
            return False
        if failure is not None and bulk(case) <= bulk(current()):
            adopt(failure)
        return failure is not None

    quiet = settings(phases=[Phase.generate, Phase.shrink], **_SETTINGS)  # type: ignore[arg-type]
    # Not finding the failure again, or stopping midway, leaves the best case so far.
    with suppress(HypothesisException):
        find(
            target.space.strategy.signatures(None), failing, settings=quiet, random=random.Random(0)
        )
    if stopped:
        raise stopped[0]
