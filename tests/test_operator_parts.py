from fuzzops import ops
from fuzzops.reference import REFERENCES
from fuzzops.strategies.operators import OPERATORS


def test_every_operator_has_a_kernel_a_reference_and_a_strategy():
    assert sorted(ops.__all__) == sorted(REFERENCES) == sorted(OPERATORS)
