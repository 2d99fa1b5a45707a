"""The cases of one signature, each under the checks that are due."""

import math
import time

from fuzzops.engine.examiner import Examiner
from fuzzops.engine.plan import Plan
from fuzzops.failure import ECHOES, Failure
from fuzzops.tally import Tally

_VALUE_SECONDS = 0.4  # for the cases of one signature, unless it was very slow to compile


def sweep(examiner: Examiner, plan: Plan, index: int, tally: Tally, until: float) -> list[Failure]:
    step = plan.step(index)
    checks = [each for each in ("output", "grad") if each in examiner.settings.checks]
    checks += step.costly
    if not checks:
        return []
    tally.cover(step.signature)
    failures: list[Failure] = []
    limits = plan.cases_per_check(step.signature)
    started = time.time()
    for number, case in enumerate(plan.cases(step.signature, index)):
        due = [each for each in checks if number < limits[each]]
        if not due or (number and time.time() >= until):
            break
        verdict = examiner.examine(case, due)
        tally.count(case, verdict.judged, verdict.inapplicable)
        if number == 0 and until < math.inf:
            # Against the clock, a slow reference must not starve the next signatures.
            until = min(until, time.time() + max(_VALUE_SECONDS, (time.time() - started) / 2))
        dropped = set(verdict.inapplicable)
        if failure := verdict.failure:
            failures.append(failure)
            if examiner.known_reason(failure) is None:
                dropped |= {failure.stage, *ECHOES.get(failure.stage, ())}
        checks = [each for each in checks if each not in dropped]
    new = {each.stage for each in failures if examiner.known_reason(each) is None}
    echoes = {echo for stage in new for echo in ECHOES.get(stage, ())}
    return [each for each in failures if each.stage not in echoes]
