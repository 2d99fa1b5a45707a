"""Writes, summaries and random draws happen once and in order, or raise."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from fuzzops import nn, ops
from tests.nn.network_tools import Counter, Sequence, eager, grad, grad_all, modes, noise, ones

ONE = np.float32(1)
NESTINGS = {
    "eager": eager,
    "jit": nn.jit,
    "grad": grad,
    "jit-grad": lambda f: nn.jit(grad(f)),
    "grad-jit": lambda f: grad(nn.jit(f)),
    "grad-of-inner-jit": lambda f: grad(Sequence(nn.jit(f))),
    "jit-jit": lambda f: nn.jit(Sequence(nn.jit(f))),
    "grad-grad": lambda f: grad(grad(lambda x: f(x) * x / 2)),
    "jit-grad-jit-grad": lambda f: nn.jit(grad(Sequence(nn.jit(grad(lambda x: f(x) * x / 2))))),
}
nestings = pytest.mark.parametrize("nesting", NESTINGS.values(), ids=NESTINGS)
FOREIGN = {
    "jit": jax.jit,
    "grad": jax.grad,
    "vmap": lambda f: lambda x: jax.vmap(f)(x[None])[0],
    "cond-in-nn.jit": lambda f: nn.jit(lambda x: jax.lax.cond(x > 0, f, jnp.negative, x)),
    "jit-of-nn.jit": lambda f: jax.jit(nn.jit(f)),
    "jit-of-nn-grad": lambda f: jax.jit(grad(f)),
}
foreign = pytest.mark.parametrize("transform", FOREIGN.values(), ids=FOREIGN)


@nestings
def test_writes_and_summaries_happen_once_and_in_order(nesting):
    counter = Counter()
    network = nesting(Sequence(counter, counter))
    with nn.record() as log:
        nn.infer(network, ONE)
        assert [network(ONE) for _ in range(3)] == [1 * 2, 3 * 4, 5 * 6]
    assert log.summaries == [("count", step) for step in range(1, 7)]
    assert counter.count == 6


@pytest.mark.parametrize("nesting", ["eager", "jit", "grad", "jit-grad-jit-grad"])
def test_masks_are_fresh_and_do_not_depend_on_the_mode(nesting):
    dropout, x = nn.Dropout().set_train(), ones(64)
    network = NESTINGS[nesting](dropout)
    with nn.seeded(3):
        wanted = [dropout(x).tolist() for _ in range(3)]
    with nn.seeded(3):
        nn.infer(network, x)
        assert [network(x).tolist() for _ in range(3)] == wanted
    with nn.seeded(4):
        assert len({str(each) for each in (*wanted, network(x).tolist())}) == 4


def test_generated_masks_follow_their_seeds():
    def masks(*seeds, mode=eager):
        generate = mode(ops.DropoutGenMask(*seeds))
        return [bytes(np.asarray(generate((3, 43), np.float32(0.5)))) for _ in range(2)]

    assert masks(1, -2) == masks(1, -2, mode=nn.jit)
    assert len({*masks(1, -2), *masks(-2, 1)}) == 4
    full = ops.DropoutGenMask()((3, 43), ONE)
    assert full.tolist() == [255] * 16 + [1] + [0] * 15


@pytest.mark.parametrize("nesting", ["grad", "jit-grad"])
def test_no_tracer_outlives_its_trace(nesting):
    counter = Counter()
    network = NESTINGS[nesting](lambda x: counter(x) + nn.Parameter(x))
    with jax.checking_leaks():
        assert network(ONE) == 2


class Opaque:
    __slots__ = ("held",)


@modes
@pytest.mark.parametrize("way", ["closure", "list", "argument", "default", "opaque"])
def test_a_parameter_is_found_by_any_way(mode, way):
    p, opaque = nn.Parameter(ONE, "p"), Opaque()
    opaque.held, held = p, [{"p": p}]

    def double(parameter):
        return ops.Assign()(parameter, parameter * 2)

    network, *inputs = {
        "closure": [lambda: double(p)],
        "list": [lambda: double(held[0]["p"])],
        "argument": [lambda held: double(held[0]["p"]), held],
        "default": [lambda p=p: double(p)],
        "opaque": [lambda: double(opaque.held)],
    }[way]
    network = mode(network)
    assert [network(*inputs), network(*inputs)] == [2, 4]
    ops.Assign()(p, 10.0)
    assert (network(*inputs), float(p)) == (20, 20)


@modes
def test_aliased_parameters_are_one(mode):
    network = mode(lambda a, b: (ops.Assign()(a, a + 1), b.value)[1])
    p, q = nn.Parameter(ONE), nn.Parameter(ONE)
    assert [network(p, q), network(p, p), network(q, p)] == [1, 3, 3]


@foreign
@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: lambda x, p=nn.Parameter(ONE): ops.Assign()(p, x), "write"),  # noqa: B008
        (lambda: nn.Dropout().set_train(), "write|random draw"),
        (lambda: lambda x: nn.depend(x, ops.ScalarSummary()("x", x)), "summary"),
    ],
    ids=["write", "draw", "summary"],
)
def test_no_effect_is_lost_under_a_callers_transformation(transform, make, name):
    with pytest.raises(TypeError, match=rf"({name}).* would be lost .*use nn\.jit"):
        transform(make())(ONE)


@foreign
def test_state_that_is_made_inside_a_callers_transformation_works(transform):
    def program(x):
        counter = Counter()
        with nn.record() as log, nn.seeded(0):
            y = counter(counter(x))
            nn.Dropout().set_train()(x)
        return y * log.summaries[-1].value

    assert transform(program)(ONE) == 4


@modes
def test_a_parameter_copies_what_it_is_given(mode):
    initial, later = ones(64), 2 * ones(64)
    p = nn.Parameter(initial, "p")
    initial[:] = np.asarray(p)[:] = 7
    assert set(p.tolist()) == {1}
    jax.block_until_ready(mode(ops.Assign())(p, later))
    later[:] = 7
    assert set(p.tolist()) == {2}


def test_a_parameter_is_a_tensor():
    p, x = nn.Parameter(np.int8([1, 2]), "p"), np.uint8([200, 1])
    for other in x, jnp.asarray(x):
        results = [p + other, other + p, other - p, p * other]
        assert [each.dtype for each in results] == [np.int16] * 4
        assert (other - p).tolist() == [199, -1]
        assert (p <= other).tolist() == (other > p).tolist() == [True, False]
        assert (p >= other).tolist() == (other < p).tolist() == [False, True]
    assert ((2 - p).tolist(), (-p)[0], (p / 2)[0], p @ p, len(p)) == ([1, 0], -1, 0.5, 5, 2)
    assert ops.Stack()([p, p]).shape == (2, 2)
    assert (jnp.sum(p), jnp.asarray(p)[1], jax.jit(jnp.max)(p)) == (3, 2, 2)
    with pytest.raises(ValueError, match="Add: the input shapes must be broadcastable"):
        jnp.ones(3) + p


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_network_has_its_own_state(clone):
    network = nn.jit(Counter())
    network(ONE)
    twin = clone(network)
    assert [twin(ONE), twin(ONE), network(ONE)] == [2, 3, 2]


@modes
@pytest.mark.parametrize(("nesterov", "step"), [(False, 7), (True, 9.5)])
def test_apply_momentum(mode, nesterov, step):
    variable, accumulation = (nn.Parameter(np.float64([x])) for x in (1 + 2**-40, 2))
    op = mode(ops.ApplyMomentum(nesterov, gradient_scale=2.0))
    result = op(variable, accumulation, 0.25, np.int32([3]), np.float16([[0.5]]))
    assert result.tolist() == variable.tolist() == [1 + 2**-40 - 0.25 * step]
    assert accumulation.tolist() == [7]


@modes
def test_a_parameters_gradient_counts_the_reads_before_its_write(mode):
    p = nn.Parameter(np.float32(3))

    def program(same, x):
        before = p * same * x
        return before + ops.Assign()(p, x) + p

    assert mode(grad_all(program))(p, np.float32(2)) == (12, 9)
    assert p == 2


@modes
def test_a_backward_rule_may_have_effects(mode):
    class Watch(nn.Primitive):
        def compute(self, x):
            return x

        def backward(self, x, output, sensitivity):
            ops.HistogramSummary()("gradient", sensitivity)
            return (sensitivity,)

    network = mode(grad(lambda x: Watch()(x) * x))
    with nn.record() as log:
        network(noise(2)), network(ones(2))
    assert [x.value.tolist() for x in log.summaries] == [noise(2).tolist(), [1, 1]]
