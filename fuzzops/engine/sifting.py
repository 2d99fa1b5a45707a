"""Sorts the wrong elements of one failure, so that a known or a slight fault hides no other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzops.failure import SLIGHT, Failure
from fuzzops.harm import Harm, harms
from fuzzops.known import KnownFailure


def is_explained(failure: Failure, known: KnownFailure) -> bool:
    explained = known._explains(failure)
    return bool(np.all(explained | ~failure.evidence.bad if failure.evidence else explained))


def is_named(failure: Failure) -> bool:
    """`sifted` has put it down to one of the faults."""
    return failure.evidence is not None and failure.symptom not in ("", SLIGHT)


def sifted(failure: Failure, faults: Sequence[KnownFailure]) -> Failure:
    """The failure of the elements that none of the faults explains, or else of one fault's.

    Its symptom tells the faults of one function apart.
    """
    if (evidence := failure.evidence) is None:
        return failure
    explained = ((each.reason, evidence.bad & each._explains(failure)) for each in faults)
    present = [(reason, elements) for reason, elements in explained if elements.any()]
    left = evidence.bad & ~np.any([elements for _, elements in present], axis=0)
    if not left.any():
        # A common fault has many other chances to show.
        reason, rarest = min(present, key=lambda each: np.count_nonzero(each[1]))
        return replace(failure, evidence=evidence.only(rarest), symptom=reason)
    harm = harms(evidence.got, evidence.expected)
    worst = harm[left].min()
    symptom = SLIGHT if worst >= Harm.ACCURACY else ""
    return replace(failure, evidence=evidence.only(left & (harm == worst)), symptom=symptom)
