"""A second opinion on a failure, from a reference that is exact but slow."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from fuzzops.core.failure import Evidence, Failure
from fuzzops.core.outcome import Outcome
from fuzzops.oracle.trial import Trial

_WORST, _OTHERS = 2, 2  # elements that are heard


def arbitrated(
    trial: Trial, failure: Failure, check: Callable[[Trial], Outcome]
) -> Sequence[Failure]:
    """What fails among a few disputed elements, with the reference's arbiter as the reference."""
    arbiter, evidence = trial.reference.arbiter, failure.evidence
    if arbiter is None or evidence is None or evidence.view.endswith(("grad2", "-sum")):
        return [failure]  # Those are sums over many elements.
    again = copy(trial)
    del again.expectation
    again.reference = replace(
        trial.reference, forward=arbiter(_heard(trial, evidence)), arbiter=None
    )
    again.expectation.unspecified = list(
        map(np.logical_or, again.expectation.unspecified, trial.expectation.unspecified)
    )
    return [x for x in check(again).failures if _array(x) in (_array(failure), None)]


def _array(failure: Failure) -> object:
    return failure.evidence and (failure.evidence.view, failure.evidence.position)


def _heard(trial: Trial, evidence: Evidence) -> np.ndarray:
    """Among the outputs' elements. The worst may all be the fast reference's errors."""
    shape = trial.outputs[0].shape
    excess = np.broadcast_to(evidence.excess, shape)
    disputed = np.flatnonzero(np.broadcast_to(evidence.bad, shape))
    worst_first = disputed[np.argsort(-excess.flat[disputed], kind="stable")]
    others = np.random.default_rng(0).permutation(worst_first[_WORST:])[:_OTHERS]
    heard = np.zeros(shape, bool)
    heard.flat[[*worst_first[:_WORST], *others]] = True
    return heard
