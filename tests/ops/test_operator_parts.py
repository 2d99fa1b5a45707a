import pytest

from fuzzops import SetupError, nn, ops
from fuzzops.reference import REFERENCES
from fuzzops.suites import registry


def test_every_operator_is_a_target():
    assert registry.suites()["ops"] == sorted(ops.__all__)


def test_an_operator_that_lacks_a_part_is_named_with_that_part(monkeypatch):
    monkeypatch.delitem(REFERENCES, "Gelu")
    with pytest.raises(SetupError, match=r"Gelu has no reference in fuzzops/reference/$"):
        registry.built_in.__wrapped__()


def test_every_layer_is_in_the_suite_of_programs():
    classes = [each for each in map(vars(nn).get, nn.__all__) if isinstance(each, type)]
    layers = {f"nn.{each.__name__}" for each in classes if each in _descendants(nn.Cell)}
    assert {*layers, "graphs", "programs.steps"} <= set(registry.suites()["programs"])
    assert "nn.Conv2d" in layers


def _descendants(base):
    return [each for child in base.__subclasses__() for each in (child, *_descendants(child))]
