"""A Kernel that is declared by a real call."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Call, Domain, Kernel, SetupError
from fuzzops.kernel.inferred_shapes import inferred_terms
from tests.kernel.support import QUICK, assert_passes, drawn, lived_through

pytestmark = pytest.mark.filterwarnings("error:fuzzops")


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("example", "takes", "terms"),
    [
        ([(4, 4), (4, 4)], lambda x, y: x[1] == y[0], "a c, c b"),
        ([(3, 3), (3,)], lambda x, y: x[0] == x[1] == y[0], "a a, a"),
        ([(5, 8), (4,)], lambda x, y: x[1] == 2 * y[0], "a 2*b, b"),
        ([(6,), (7,)], lambda x, y: x[0] + 1 == y[0], "a, a+1"),
        ([(3, 32)], lambda x: x[1] % 8 == 0, "a 8*b"),
        ([(3, 1), (3, 7)], lambda x, y: x[0] == y[0] and y[1] == 7, "a 1, a 7"),
    ],
)
def test_sizes_that_belong_together_get_one_name(example, takes, terms):
    found = inferred_terms([example], lambda shapes: takes(*shapes))
    assert ", ".join(map(" ".join, found)) == terms


class Moments(NamedTuple):
    count: jax.Array
    second: dict


def step(grads, state):
    second = jax.tree.map(lambda v, g: 0.9 * v + 0.1 * g * g, state.second, grads)
    updates = jax.tree.map(lambda v, g: g / (v + 1e-6) ** 0.5, second, grads)
    return updates, Moments(state.count + 1, second)


STEP = ({"w": ones(2, 3)}, Moments(jnp.int32(0), {"w": jnp.zeros((2, 3))}))


@pytest.mark.slow
def test_the_printed_declaration_declares_the_same_calls(capsys):
    kernel = Kernel(step, step, examples=[STEP])
    assert_passes(kernel)
    printed = capsys.readouterr().out.partition("as\n")[2].partition("\nfuzzops")[0]
    options = eval(f"dict({printed})", {"Domain": Domain})
    assert options["shapes"] == {"grads.w": "a b", "state.count": "()", "state.second.w": "a b"}
    assert options["domain"] == {"state.count": Domain(low=0), "state.second.w": Domain(low=0)}
    pasted = Kernel(step, step, examples=[STEP], **options)
    assert [x.signature for x in drawn(pasted, 5)] == [x.signature for x in drawn(kernel, 5)]


def test_an_option_addresses_a_subtree_and_a_field():
    kernel = Kernel(step, step, examples=[STEP], domain={"state.second": Domain(2, 3)})
    assert all(2 <= x.min() <= x.max() <= 3 for x in (c.args[1].second["w"] for c in drawn(kernel)))
    with pytest.raises(SetupError, match=r"'state\.second'"):
        Kernel(step, step, examples=[STEP], domain={"second": Domain(2, 3)})


def test_values_are_near_the_example_and_far_from_it():
    kernel = Kernel(np.negative, np.negative, examples=[(123.5 * ones(3),)])
    values = [case.args[0] for case in drawn(kernel)]
    assert any(np.allclose(x, 123.5, rtol=0.01) for x in values)
    assert any(x.min() < 0 for x in values)


def test_integers_that_index_stay_in_range():
    def picked(logits, labels):
        return jnp.where(labels < 0, 0, logits[jnp.arange(len(labels)), labels])

    kernel = Kernel(picked, picked, examples=[(ones(3, 9).cumsum(1), np.array([7, -100, 0]))])
    calls = [case.args for case in drawn(kernel, 60)]
    assert all(set(labels) <= {-100, *range(logits.shape[1])} for logits, labels in calls)
    assert max(labels.max() for _, labels in calls) > 9


@pytest.mark.slow
def test_what_a_function_refuses_is_no_finding():
    def short_sum(x, axis):
        if len(x) > 40:
            raise ValueError("too long")
        return x.sum(axis)

    kernel = Kernel(short_sum, np.sum, examples=[Call(ones(5), axis=0)])
    report = fuzzops.fuzz(kernel, corpus=False, **QUICK | {"max_examples": 4})
    assert report.findings == []
    assert report.tallies["short_sum"].rejected > 0
    with pytest.raises(AssertionError, match="too long"):
        fuzzops.check(short_sum, np.sum, examples=[Call(ones(41), axis=0)], corpus=False, **QUICK)


def test_examples_must_have_one_structure():
    with pytest.raises(SetupError, match=r"examples\[1\]"):
        Kernel(abs, abs, examples=[(ones(2),), (ones(2, 2),)])
    with pytest.raises(SetupError, match=r"\[\(x,\)\]"):
        Kernel(abs, abs, examples=[ones(2)])


@jax.tree_util.register_pytree_node_class
class Scaled:
    def __init__(self, values, scale, label):
        self.label, self.scale, self.values = label, scale, values

    def tree_flatten(self):
        return (self.values, self.scale), self.label

    @classmethod
    def tree_unflatten(cls, label, children):
        return cls(*children, label)


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weight: Scaled
    activation: Callable = dataclasses.field(metadata={"static": True})


def apply(layer, x, frozen=lambda scale: scale):
    return {"y": layer.activation(x @ layer.weight.values * frozen(layer.weight.scale))}


def apply_with_frozen_scale(layer, x):
    return apply(layer, x, jax.lax.stop_gradient)


MODEL = [(Layer(Scaled(ones(3, 4), ones(4), "q"), jax.nn.softplus), ones(3))]
FROZEN_SCALE = Kernel(apply_with_frozen_scale, apply, examples=MODEL)


@pytest.mark.slow
def test_any_pytree_shrinks_is_stored_replays_and_is_scripted(tmp_path):
    finding = lived_through(FROZEN_SCALE, tmp_path, file_format=2)
    layer, x = finding.case.args
    assert (layer.weight.values.shape, layer.activation, x.size) == ((1, 1), jax.nn.softplus, 1)
    assert "cotangent of output y: " in str(finding)
    assert "respect to layer.weight.1" in finding.message


@pytest.mark.slow
def test_a_stored_case_cannot_choose_a_function_of_its_own(tmp_path):
    (finding,) = fuzzops.fuzz(FROZEN_SCALE, corpus=tmp_path, shrink=False, **QUICK).findings
    (path,) = tmp_path.glob("*.json")
    edited = path.read_text().replace('"softplus"', '"clear_caches"').replace('"jax.nn"', '"jax"')
    path.write_text(edited.replace(f'"id": "{finding.id}",', ""))
    with pytest.raises(SetupError, match="clear_caches"):
        fuzzops.fuzz(
            Kernel(apply, apply, examples=MODEL, name=FROZEN_SCALE.name), corpus=tmp_path, **QUICK
        )
