"""How much of their allowance outputs that passed have used."""

import numpy as np

from fuzzops.core.dtypes import FLOAT64
from fuzzops.oracle.allowance import one_rounding
from fuzzops.oracle.comparison import distance
from fuzzops.oracle.trial import Trial

_WORTH_REFINING = 0.25


def nearness(trial: Trial, record: float) -> float:
    """The highest error over allowance, both beyond the rounding that any result has.

    Later terms of the allowance are dear. They are left out once the share is below the record or
    a quarter, so such a share is an upper bound.
    """
    expectation, highest = trial.expectation, 0.0
    for position in trial.float_outputs:
        got, expected = trial.outputs[position], expectation.values[position].astype(FLOAT64)
        rounding = one_rounding(expected, got.dtype)
        excess = distance(got, expected) - rounding
        counted = (excess > 0) & np.isfinite(excess) & ~expectation.unspecified[position]
        if not counted.any():
            continue
        for allowed in expectation.allowances(position, got.dtype):
            shares = (excess / (allowed - rounding))[counted]
            if (shares <= max(record, _WORTH_REFINING)).all():
                break
        # An element beyond its allowance passed because it could not be judged.
        highest = max(highest, float(np.max(shares, where=shares <= 1, initial=0)))
    return highest
