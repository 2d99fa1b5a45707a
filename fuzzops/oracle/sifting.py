"""Sorts the wrong elements of one failure, so that a known or a slight fault hides no other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzops.core.failure import ECHOES, NOTE, SLIGHT, Failure
from fuzzops.core.harm import harms, is_slight
from fuzzops.core.known import KnownFailure

_ECHO_GAIN = 100  # A derivative magnifies an error that varies quickly.


def is_explained(failure: Failure, known: KnownFailure) -> bool:
    explained = known._explains(failure)
    return bool(np.all(explained | ~failure.evidence.bad if failure.evidence else explained))


def is_named(failure: Failure) -> bool:
    """`sifted` has put it down to one of the faults."""
    return failure.evidence is not None and failure.symptom not in ("", SLIGHT, NOTE)


def is_echo(failure: Failure, earlier: Sequence[Failure]) -> bool:
    """A slight error in the outputs makes slight errors in all that is derived from them.

    The run passes if the first is known, so that one stands only for errors of about its size.
    """
    return failure.symptom in (SLIGHT, NOTE) and any(
        each.slight
        and (failure.is_note or not each.is_note)
        and failure.check in ECHOES.get(each.check, ())
        and (not is_named(each) or failure.severity <= _ECHO_GAIN * each.severity)
        for each in earlier
    )


def sifted(failure: Failure, faults: Sequence[KnownFailure]) -> list[Failure]:
    """The worst of the elements that no fault explains, and then those of each fault.

    Their symptoms tell the faults of one function apart.
    """
    if (evidence := failure.evidence) is None:
        return [failure]
    explained = [(each.reason, evidence.bad & each._explains(failure)) for each in faults]
    left, named = evidence.bad, []
    # An element that two faults explain goes to the rarer: the other has more chances to show.
    for reason, elements in sorted(explained, key=lambda each: np.count_nonzero(each[1])):
        if (elements & left).any():
            named.append(replace(failure, evidence=evidence.only(elements & left), symptom=reason))
            left = left & ~elements
    if not left.any():
        return named
    failure = replace(failure, unexplained=evidence.only(left))
    serious = left & ~is_slight(evidence.got, evidence.expected)
    left, symptom = (serious, "") if serious.any() else (left, SLIGHT)
    symptom = NOTE if failure.is_note else symptom
    harm = harms(evidence.got, evidence.expected)
    worst = evidence.only(left & (harm == harm[left].min()))
    return [replace(failure, evidence=worst, symptom=symptom), *named]
