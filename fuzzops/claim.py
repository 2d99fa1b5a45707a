"""Internal: what a pass claims of a target, and where a run has not earned that.

Every entry point ends by holding its tallies against their claims here.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypedDict

from fuzzops.outcome import WHOLE, Unjudged
from fuzzops.tally import JUDGED, Tally

RETRIES = range(24 * 10**9, 24 * 10**9 + 8)
"""The indices of the signatures that a target gets while a check has judged nothing.

No search comes this far, and they begin a block of the plan.
"""

_TELLING_CASES = 32  # from which a majority of unjudged cases is no accident
_MORE_TIME = "give the run more time or fewer targets"
_WAYS_OUT = {
    Unjudged.UNDEFINED: (
        "the reference is NaN or masked there; give a domain on which the reference is defined"
    ),
    Unjudged.ILL_CONDITIONED: (
        "rounding could explain any result there; give a domain on which the function is well "
        "conditioned, or a wider dtype"
    ),
    Unjudged.NO_SLOPE: (
        "differences of the reference find no slope there; give a domain on which it is finite "
        "and smooth, write its vjp=, or list the argument in nondiff="
    ),
    Unjudged.COARSE: (
        "the reference rounds to float32 on the way, which is too coarse to judge by; keep it in "
        "the dtype of its arguments, which is float64"
    ),
    Unjudged.TOO_LARGE: "without reverse mode, only small tensors can be judged; list small dims",
    Unjudged.KNOWN: "a known failure covers every case",
}


class Claim(TypedDict):
    """Plain data, since it travels between processes."""

    checks: list[str]
    """Those that must judge a case, unless they do not apply."""

    optional: list[str]
    """The costly checks, of which a run may say instead that it did not reach them."""

    inputs: list[str]
    """The dtypes and the listed sizes that must be tried."""

    signatures: int
    """How many it takes to try those."""

    left_open: list[str]
    """The outputs and arguments that no reference settles, and that a pass says nothing of."""

    fixed_parts: bool
    """Every call has the same outputs and arguments. Otherwise only the usual ones are owed."""

    telling_signatures: int
    """With fewer, one unlucky signature may leave most cases unjudged."""


@dataclass(frozen=True)
class Gap:
    """Work that a pass would claim, and that was not done."""

    text: str
    """It does not name the target, so that targets with the same gap can be listed together."""

    fails_the_run: bool = True

    retry: bool = False
    """Another signature may close it."""


def gaps(claim: Claim, tally: Tally) -> list[Gap]:
    if not tally.cases and not tally.inapplicable and not tally.preempted and claim["checks"]:
        return [Gap(f"no case ran; {_MORE_TIME}", retry=True)]
    found = [gap for check in claim["checks"] for gap in _in_check(check, claim, tally)]
    if tally.ran["output"] and tally.ran["output"] == tally.undecided["output"]:
        found = [*_in_check("output", claim, tally)]  # The other checks build on it.
    if not found:
        found += _mostly_unjudged(claim, tally)
    if untried := [each for each in claim["inputs"] if each not in tally.inputs_tried]:
        found.append(Gap(f"no case had {', '.join(untried)}; {_MORE_TIME}"))
    if unreached := unreached_checks(claim, tally):
        text = f"not checked: {', '.join(unreached)}; a longer run or naming them gets there"
        found.append(Gap(text, fails_the_run=False))
    return found


def unreached_checks(claim: Claim, tally: Tally) -> list[str]:
    """The optional checks that apply, and judged no case."""
    return [
        check
        for check in claim["optional"]
        if tally.ran[check] == tally.undecided[check] and check not in tally.never_applied()
    ]


def _in_check(check: str, claim: Claim, tally: Tally) -> Iterator[Gap]:
    if not tally.ran[check]:
        if check in tally.preempted:
            yield _never_judged(check, WHOLE, Counter([Unjudged.KNOWN]))
        elif check not in tally.inapplicable:
            yield Gap(f"the {check} check did not run; {_MORE_TIME}", retry=True)
        return
    nothing_judged = tally.ran[check] == tally.undecided[check]
    for part, counts in tally.parts.get(check, {}).items():
        owed = claim["fixed_parts"] or nothing_judged or counts.total() > tally.ran[check] / 2
        if owed and not counts[JUDGED] and part not in claim["left_open"]:
            yield _never_judged(check, part, counts)


def _never_judged(check: str, part: str, counts: Counter[str]) -> Gap:
    subject = f"the {check} check never judged {part or 'a case'}"
    if counts[Unjudged.KNOWN]:
        return Gap(f"{subject}: {_WAYS_OUT[Unjudged.KNOWN]}", fails_the_run=False)
    return Gap(f"{subject}, and was inconclusive: {_way_out(counts)}", retry=True)


def _mostly_unjudged(claim: Claim, tally: Tally) -> Iterator[Gap]:
    """The declared domain is then mostly untested, though some corner of it was judged."""
    if tally.signatures < claim["telling_signatures"]:
        return
    parts = tally.parts.get("output", {})
    if not claim["fixed_parts"]:
        parts = {"the outputs": sum(parts.values(), Counter())}
        if tally.undecided["output"] <= tally.ran["output"] / 2:
            return
    for part, counts in parts.items():
        total, missed = counts.total(), counts.total() - counts[JUDGED]
        if tally.ran["output"] >= _TELLING_CASES and missed > total / 2:
            yield Gap(f"{missed} of {total} cases were inconclusive in {part}: {_way_out(counts)}")


def _way_out(counts: Counter[str]) -> str:
    commonest = next(reason for reason, _ in counts.most_common() if reason != JUDGED)
    return _WAYS_OUT[Unjudged(commonest)]
