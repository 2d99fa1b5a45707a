"""The strategies of programs reach every attribute, step and style, and every rule holds."""

import re

import pytest

import fuzzops
from fuzzops import nn, ops
from fuzzops.core import trees
from fuzzops.core.blueprint import STEPS, STYLES
from fuzzops.strategies.programs import FAMILIES, MASKS, SINGLES, STRATEGIES
from fuzzops.strategies.sampling import sample

MOST_DRAWS = 300
CALLED = [name for name in SINGLES | MASKS if not name.startswith("programs.")]


def declared(name):
    return (getattr(nn, name[3:]) if name.startswith("nn.") else getattr(ops, name))._declared


def never_drawn(name, wanted, found_in):
    missing, signatures = set(wanted), STRATEGIES[name].signatures(None)
    for index in range(MOST_DRAWS):
        if missing:
            missing -= set(found_in(sample(signatures, name, index)))
    return missing


@pytest.mark.parametrize("name", CALLED)
def test_every_attribute_is_varied_and_has_a_rule(name):
    def found_in(case):
        initial = [x.fields["attrs"] for x in case.args if getattr(x, "kind", "") == "initial"]
        given = case.attrs | next(iter(initial), {})
        varied = [key for key, value in given.items() if value != declared(name)[key].default]
        return [*varied, case.arrays[0].dtype]

    assert not never_drawn(name, [*declared(name), *STRATEGIES[name].dtypes], found_in)
    rules = STRATEGIES[name].operator.rules
    assert len({rule.name for rule in rules}) == len(rules)
    assert set(declared(name)) <= {word for rule in rules for word in re.findall(r"\w+", rule.name)}


@pytest.mark.parametrize("name", [name for name, space in STRATEGIES.items() if space.invalid()])
def test_each_rule_raises_its_class_at_its_stage(name):
    for rule, strategy in STRATEGIES[name].invalid().items():
        fuzzops.verify(sample(strategy, name, rule))


def test_every_step_is_drawn_eager_and_compiled():
    def found_in(case):
        return [(step.kind, step.fields.get("compiled", False)) for step in case.args[1:]]

    wanted = [*((kind, False) for kind in STEPS), *((kind, True) for kind in STEPS[:3])]
    assert not never_drawn("programs.steps", wanted, found_in)


def test_every_calling_style_is_drawn():
    def found_in(case):
        return [leaf for path, leaf in trees.walk(case.args) if path[-1] == "style"]

    assert not never_drawn("programs.call-sites", STYLES, found_in)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_key_always_gives_the_same_program(name):
    first, second = (sample(STRATEGIES[name].signatures(None), "key") for _ in range(2))
    assert first.signature == second.signature
