"""What a pass claims about a target, and the gaps where a run did less than that.

Every entry point ends by comparing its tallies with their claims here.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

from fuzzops.core.outcome import WHOLE, Unjudged
from fuzzops.core.settings import BLOCK
from fuzzops.core.tally import JUDGED, Tally

_FIRST_RETRY = BLOCK * 10**9  # an index that no ordinary search reaches
_ATTEMPTS = 8  # extra signatures tried to close one gap
RETRIES = range(_FIRST_RETRY, 2 * _FIRST_RETRY)
"""The indices of the extra signatures that a target gets while a check has judged nothing.

The first block is for any call, and each later one for one of the claim's dtypes or listed inputs.
"""

_TELLING_CASES = 32  # With this many cases, a majority of unjudged ones is no accident.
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
    """What a run must have checked for a target to pass. It is plain data, to cross processes."""

    checks: list[str]
    """The checks that must judge at least one case, unless they do not apply."""

    optional: list[str]
    """The costly checks that a run may leave out, if it reports that it did not reach them."""

    dtypes: list[str]
    listed: list[str]
    """The largest sizes that the user listed, and the dtypes of single arguments."""

    signatures: int
    """How many signatures it takes to try all of `dtypes` and `listed`."""

    scouts: list[int]
    """The indices among those that only the shadow judges, and that a pass can do without."""

    timed: bool
    """Whether only lack of time, and not the count of signatures, could leave one untried."""

    left_open: list[str]
    """The outputs and arguments that no reference settles, and that a pass says nothing of."""

    fixed_parts: bool
    """Whether all calls have the same outputs and arguments. If not, rare ones may go unjudged."""

    telling_signatures: int
    """The fewest signatures from which mostly unjudged cases are a gap, and not just bad luck."""


@dataclass(frozen=True)
class Gap:
    """Work that a pass would claim, and that was not done."""

    text: str
    """The message. It omits the target, so that targets with the same gap are listed together."""

    fails_the_run: bool = True

    retries: range = range(0)
    """The indices of further signatures that may close it."""


def _retries(block: int = 0) -> range:
    return RETRIES[block * BLOCK :][:_ATTEMPTS]


def retried_input(index: int, inputs: Sequence[str]) -> str | None:
    """Return the one of a claim's dtypes and listed inputs that this retry must have, if any."""
    block = (index - _FIRST_RETRY) // BLOCK
    return inputs[block - 1] if block > 0 else None


def next_retry(found: Sequence[Gap], used: set[int]) -> int | None:
    """Return an unused signature index that may close one of the gaps, and add it to `used`."""
    index = next((index for gap in found for index in gap.retries if index not in used), None)
    if index is not None:
        used.add(index)
    return index


def gaps(claim: Claim, tally: Tally) -> list[Gap]:
    """List the work that the claim requires and that the tally does not show."""
    if not tally.cases and not tally.inapplicable and not tally.preempted and claim["checks"]:
        return [Gap(f"no case ran; {_why_none(tally)}", retries=_retries())]
    found = [gap for check in claim["checks"] for gap in _in_check(check, claim, tally)]
    if tally.ran["output"] and tally.ran["output"] == tally.undecided["output"]:
        found = [*_in_check("output", claim, tally)]  # The other checks build on it.
    found = found or [*_by_input(claim, tally)] or [*_mostly_unjudged(claim, tally)]
    if tally.signatures and not tally.compiled and not tally.rejected and not found:
        found.append(Gap(f"no signature was compiled; {_MORE_TIME}", retries=_retries()))
    untried = [x for x in (*claim["dtypes"], *claim["listed"]) if x not in tally.inputs_tried]
    if untried and claim["timed"]:
        found.append(Gap(f"no case had {', '.join(untried)}; {_MORE_TIME}"))
    if tally.rejected > tally.cases > 0:
        share = f"{tally.rejected:,} of {tally.rejected + tally.cases:,} cases"
        found.append(Gap(f"{share} were {_rejected(tally)}", fails_the_run=False))
    if unreached := unreached_checks(claim, tally):
        text = f"not checked: {', '.join(unreached)}; a longer run or naming them gets there"
        found.append(Gap(text, fails_the_run=False))
    return found


def _rejected(tally: Tally) -> str:
    return f"rejected ({tally.why_rejected}); declare what is legal with dims= or domain="


def _why_none(tally: Tally) -> str:
    return f"the cases were {_rejected(tally)}" if tally.rejected else _MORE_TIME


def _is_due(check: str, claim: Claim, own: Tally) -> bool:
    """Whether a check that did not run on some dtype or listed input should have."""
    return claim["timed"] or (check == "output" and own.rejected > 0)


def unreached_checks(claim: Claim, tally: Tally) -> list[str]:
    """List the optional checks that apply but judged no case."""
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
            yield Gap(f"the {check} check did not run; {_why_none(tally)}", retries=_retries())
        return
    nothing_judged = tally.ran[check] == tally.undecided[check]
    for part, counts in tally.parts.get(check, {}).items():
        owed = claim["fixed_parts"] or nothing_judged or counts.total() > tally.ran[check] / 2
        if owed and not counts[JUDGED] and part not in claim["left_open"]:
            yield _never_judged(check, part, counts)


def _by_input(claim: Claim, tally: Tally) -> Iterator[Gap]:
    """Yield a gap for each dtype or listed input that was tried but never judged.

    A timed run must also have run the `grad` check on each dtype.
    """
    for block, name in enumerate((*claim["dtypes"], *claim["listed"]), 1):
        if (own := tally.by_input.get(name)) is None:
            continue
        checks = ("output", "grad") if name in claim["dtypes"] else ("output",)
        for check in (x for x in checks if tally.ran[x] and (own.ran[x] or _is_due(x, claim, own))):
            for gap in _in_check(check, claim, own):
                retries = _retries(block) if gap.retries else gap.retries
                yield replace(gap, text=f"with {name}, {gap.text}", retries=retries)


def _never_judged(check: str, part: str, counts: Counter[str]) -> Gap:
    subject = f"the {check} check never judged {part or 'a case'}"
    if counts[Unjudged.KNOWN]:
        return Gap(f"{subject}: {_WAYS_OUT[Unjudged.KNOWN]}", fails_the_run=False)
    return Gap(f"{subject}, and was inconclusive: {_way_out(counts)}", retries=_retries())


def _mostly_unjudged(claim: Claim, tally: Tally) -> Iterator[Gap]:
    """Yield a gap for each output that most cases left unjudged, even if a few judged it.

    The declared domain is then mostly untested.
    """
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
