"""The references of the operators that drawn programs define."""

import numpy as np
import pytest

from fuzzops.core.dtypes import FLOAT32
from fuzzops.reference.composition import Composition
from fuzzops.reference.defined import DEFINED


@pytest.mark.parametrize("cotangent", [np.array(3.0), np.array([[1.0, 2.0], [3.0, 4.0]])])
def test_the_only_member_of_a_group_gets_its_whole_cotangent(cotangent):
    composition = Composition()
    x = composition.given(np.ones(cotangent.shape), FLOAT32)
    outputs = DEFINED["Receiver"](composition, x, groups="a", writable=())
    (gradient,) = composition.gradients(outputs, [composition.given(cotangent, FLOAT32)], [x])
    assert gradient.data.tolist() == cotangent.tolist()
