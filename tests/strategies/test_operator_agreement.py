"""The strategies, the primitives and the references read the contract alike."""

import jax
import numpy as np
import pytest

from fuzzops import ops
from fuzzops.core import trees
from fuzzops.core.dtypes import FLOAT64, is_float
from fuzzops.reference import REFERENCES
from fuzzops.strategies.ops import OPERATORS
from fuzzops.strategies.ops.operator import OperatorStrategy
from fuzzops.strategies.sampling import sample

SIGNATURES = 15
REFERENCE_CALLS = 5
CASES_PER_RULE = 2
STORABLE = np.ndarray | np.generic | np.dtype | bool | int | float | str | None


def outcome(case):
    """The exception's class and stage, or None if inference accepts the call."""
    stage = "constructor"
    try:
        operator = getattr(ops, case.target)(**case.attrs)
        stage = "call"
        operator.infer(*case.args)
    except (TypeError, ValueError) as error:
        assert case.target in str(error), case  # noqa: PT017
        return type(error).__name__, stage
    return None


@pytest.mark.parametrize("name", OPERATORS)
def test_valid_calls_are_accepted(name):
    signatures = OperatorStrategy(name, OPERATORS[name]).signatures(None)
    for index in range(SIGNATURES):
        signature = sample(signatures, name, index)
        case = signature.with_arrays(
            jax.ShapeDtypeStruct(each.shape, each.dtype) for each in signature.arrays
        )
        getattr(ops, name)(**case.attrs).infer(*case.args)


@pytest.mark.parametrize("name", OPERATORS)
def test_references_take_valid_calls(name):
    reference = REFERENCES[name]
    signatures = OperatorStrategy(name, OPERATORS[name]).signatures(None)
    for index in range(REFERENCE_CALLS):
        signature = sample(signatures, name, index)
        case = signature.with_arrays(np.zeros(each.shape, each.dtype) for each in signature.arrays)
        with np.errstate(all="ignore"):
            args = reference.convert(*case.args) if reference.convert else case.args
            wide = (it.astype(FLOAT64) if is_float(it.dtype) else it for it in trees.tensors(args))
            reference.forward(*trees.with_tensors(args, wide), **case.attrs)


@pytest.mark.parametrize("name", OPERATORS)
def test_each_rule_raises_its_class_at_its_stage(name):
    for rule, strategy in OperatorStrategy(name, OPERATORS[name]).invalid().items():
        for index in range(CASES_PER_RULE):
            case = sample(strategy, name, rule, index)
            leaves = (leaf for _, leaf in trees.walk((case.args, case.attrs)))
            assert all(isinstance(leaf, STORABLE) for leaf in leaves)
            assert outcome(case) == (case.raises.error, case.raises.stage), (rule, case.signature)
