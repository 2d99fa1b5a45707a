from fuzzops import nn, ops
from fuzzops.reference import REFERENCES
from fuzzops.strategies.ops import OPERATORS
from fuzzops.strategies.programs import STRATEGIES
from fuzzops.suites import registry


def test_every_operator_has_a_kernel_a_reference_and_a_strategy():
    with_effects = [name for name in STRATEGIES if "." not in name]
    assert sorted(REFERENCES) == sorted(OPERATORS)
    assert sorted(ops.__all__) == sorted([*OPERATORS, *with_effects]) == registry.suites()["ops"]


def test_every_layer_is_in_the_suite_of_programs():
    classes = [each for each in map(vars(nn).get, nn.__all__) if isinstance(each, type)]
    layers = {f"nn.{each.__name__}" for each in classes if each in _descendants(nn.Cell)}
    assert {*layers, "graphs", "programs.steps"} <= set(registry.suites()["programs"])
    assert "nn.Conv2d" in layers


def _descendants(base):
    return [each for child in base.__subclasses__() for each in (child, *_descendants(child))]
