"""A second opinion on a failure, from a reference that is exact but slow."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from fuzzops.checks.trial import Trial
from fuzzops.failure import Evidence, Failure

_WORST, _OTHERS = 2, 2  # elements that are heard


def arbitrated(
    trial: Trial, failure: Failure, check: Callable[[Trial], Failure | bool]
) -> Failure | bool:
    """The check again, on a few of the disputed elements, with the model's arbiter as reference."""
    arbiter, evidence = trial.model.arbiter, failure.evidence
    if arbiter is None or evidence is None or evidence.view.endswith(("grad2", "-sum")):
        return failure  # Those are sums over many elements.
    again = copy(trial)
    vars(again).pop("expectation", None)
    again.model = replace(trial.model, forward=arbiter(_heard(trial, evidence)), arbiter=None)
    again.expectation.unspecified = list(
        map(np.logical_or, again.expectation.unspecified, trial.expectation.unspecified)
    )
    return check(again) or True  # The other elements had passed.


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
