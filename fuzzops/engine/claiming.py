"""What a pass would say of a target: the checks, dtypes and sizes that its plan owes."""

from itertools import chain

from fuzzops.core.claim import Claim
from fuzzops.core.settings import Settings
from fuzzops.engine.budget import COSTLY, owed_checks
from fuzzops.engine.plan import Plan
from fuzzops.engine.target import Target


def claim_of(target: Target, settings: Settings) -> Claim | None:
    """Return what a pass would say of the target, or None if none of its dtypes is selected."""
    plan, selected = Plan(target, settings), settings.checks
    if plan.empty:
        return None
    static = [x for x in ("infer", "errors") if x in selected]
    checks = [
        *(x for x in static if x == "infer" or target.space.strategy.invalid()),
        *owed_checks(selected),
        *(["ensures"] if target.reference.has_invariant and "ensures" in selected else []),
    ]
    counted = settings.max_examples
    timed = settings.time and (not counted or (counted >= plan.owed and settings.shard[1] == 1))
    return Claim(
        checks=checks,
        optional=[each for each in COSTLY if each in selected and each not in checks],
        dtypes=[each.name for each in plan.dtypes],
        listed=[*chain(*target.space.strategy.listed_inputs())],
        timed=bool(timed),
        signatures=plan.owed,
        scouts=[x for x in range(plan.first + 1, plan.first + plan.owed) if not plan.is_owed(x)],
        left_open=list(target.reference.left_open),
        fixed_parts=target.reference.fixed_parts,
        telling_signatures=target.budget.telling_signatures,
    )
