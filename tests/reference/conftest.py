import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _quiet_floating_point():
    """References expect their caller to silence NumPy's warnings."""
    with np.errstate(all="ignore"):
        yield
