"""Each option of Kernel: a sound kernel passes with it, and what it promises is checked."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from hypothesis import strategies as st
from jax.experimental import pallas as pl

import fuzzops
from fuzzops import Call, Domain, Kernel, KnownFailure, SetupError
from fuzzops.strategies.sampling import sample

pytestmark = pytest.mark.slow


def fuzz(*args, max_examples=3, checks=("output", "grad"), shrink=False, **options):
    kernel = Kernel(*args, **options)
    return fuzzops.fuzz(
        kernel, max_examples=max_examples, checks=checks, shrink=shrink, corpus=False
    )


def found(*args, **options):
    return [each.check for each in fuzz(*args, **options).findings]


def drawn(function, shapes, **options):
    cases = fuzzops.strategies.cases(Kernel(function, function, shapes, **options))
    return [sample(cases, number) for number in range(80)]


def test_every_token_of_a_shape_string():
    shapes = [
        [x.shape for x in case.args] for case in drawn(lambda *a: a, "... m 3, ... #m _, *b m, ()")
    ]
    for first, second, third, scalar in shapes:
        assert (first[:-2], first[-1], third[-1], scalar) == (second[:-2], 3, first[-2], ())
        assert second[-2] in (1, first[-2])
    assert any(second[-2] == 1 < first[-2] for first, second, _, _ in shapes)
    assert any(third[:-1] != first[:-2] for first, _, third, _ in shapes)


def test_sizes_attributes_indices_and_masks_follow_the_declaration():
    cases = drawn(
        lambda x, labels, mask, axis: x,
        "m h, g, m h",
        dims={"m": range(16, 129, 16), "h": lambda g: [g, 2 * g]},
        attrs={"axis": lambda x: range(-x.ndim, x.ndim)},
        indices={"labels": "h"},
        dtypes={"mask": "bool", "*": ["float16", "bfloat16"]},
    )
    for x, labels, mask in (case.args for case in cases):
        assert x.shape[0] % 16 == x.shape[1] % labels.size == 0
        assert 0 <= labels.min() <= labels.max() < x.shape[1]
        assert (labels.dtype, mask.dtype, x.itemsize) == (np.int32, bool, 2)
    assert {case.attrs["axis"] for case in cases} == {-2, -1, 0, 1}


def test_special_values_are_opt_in():
    assert all(np.abs(case.args[0]).max() <= 1000 for case in drawn(np.abs, "n"))
    values = np.concatenate(
        [x.args[0] for x in drawn(np.abs, "n", domain=Domain(special=[-np.inf]))]
    )
    assert set(values[~np.isfinite(values)]) == {-np.inf}


def test_pytrees_in_and_out():
    def dense(params, x, bias=1):
        y = x @ params["w"] + bias * params["b"]
        return {"y": y, "norms": [(y * y).sum(1)]}

    shapes = ({"w": "d e", "b": "e"}, "n d")
    assert found(dense, dense, shapes) == []
    assert found(lambda params, x: dense(params, x, 0.9), dense, shapes) == ["output"]


def test_the_output_dtype_is_the_inputs_unless_stated():
    def widening(x):
        return x.astype(np.float32).sum()

    assert found(widening, np.sum, "n", dtypes="bfloat16") == ["output"]
    assert found(widening, np.sum, "n", dtypes="bfloat16", out_dtype="float32") == []


def test_an_argument_that_is_not_differentiated():
    def scale(x, w):
        return x * jax.lax.stop_gradient(w)

    assert found(scale, np.multiply, "n, n") == ["grad"]
    assert found(scale, np.multiply, "n, n", nondiff=["w"]) == []


def test_a_reference_vjp_is_the_law():
    def straight_through(x):
        return x + jax.lax.stop_gradient(jnp.tanh(x) - x)

    options = {"domain": Domain(0.5, 2)}
    assert found(straight_through, np.tanh, "n", **options) == ["grad"]
    assert found(straight_through, np.tanh, "n", vjp=lambda g, x: g, **options) == []
    assert found(jnp.tanh, np.tanh, "n", vjp=lambda g, x: g / np.cosh(x) ** 2) == []


def test_an_example_runs():
    def flawed(x):
        return jnp.where(x - 123.25 == 0, 0, x)

    assert found(flawed, np.positive, "n") == []
    assert found(flawed, np.positive, "n", examples=[([123.25],)]) == ["output"]


def test_invalid_calls_must_raise_their_exception():
    mismatched = Call(np.ones((2, 3), "f"), np.ones((2, 3), "f"))
    options = {"checks": ["errors"], "shapes": "m k, k n"}
    assert found(jnp.matmul, np.matmul, invalid=[(mismatched, TypeError)], **options) == []
    assert found(jnp.matmul, np.matmul, invalid=[(mismatched, KeyError)], **options) == ["errors"]


def test_a_strategy_of_whole_calls_is_searched_and_shrunk():
    calls = st.integers(1, 40).map(lambda n: Call(np.arange(1, n + 1, dtype=np.float32), axis=0))
    report = fuzz(
        lambda x, axis: x[:5].sum(axis), np.sum, calls=calls, shrink=True, checks=["output"]
    )
    assert report.findings[0].case.args[0].tolist() == [1, 2, 3, 4, 5, 6]


def test_missing_derivatives_are_reported_and_are_no_finding():
    def body(x, out):
        out[...] = 2 * x[...]

    def bare(x):
        return pl.pallas_call(body, jax.ShapeDtypeStruct(x.shape, x.dtype), interpret=True)(x)

    reverse_only = jax.custom_vjp(bare)
    reverse_only.defvjp(lambda x: (bare(x), None), lambda _, g: (2 * g,))
    for function, missing in ((bare, "grad"), (reverse_only, "jvp")):
        report = fuzz(function, lambda x: 2 * x, "n", checks=["output", missing], max_examples=7)
        assert (report.findings, set(report.inapplicable)) == ([], {missing})


def test_a_backward_rule_that_raises_is_a_crash():
    broken = jax.custom_vjp(jnp.negative)
    broken.defvjp(lambda x: (-x, None), lambda _, g: (g[0, 0],))
    assert found(broken, np.negative, "n") == ["crash"]


def test_the_search_goes_on_around_a_known_failure():
    def flawed(x):
        return x[:16].sum() * (2 if x.dtype == jnp.float16 else 1)

    known = KnownFailure(
        "long rows", "output", lambda case: case.args[0].size > 16, Call(np.ones(17))
    )
    options = {"known": [known], "max_examples": 10, "checks": ["output"], "shrink": True}
    assert [x.known for x in fuzz(flawed, np.sum, "n", **options).findings] == [True]
    new, old = fuzz(flawed, np.sum, "n", dtypes=["float32", "float16"], **options).findings
    assert (new.known, new.case.args[0].dtype, old.known) == (False, np.float16, True)
    with pytest.warns(UserWarning, match="'long rows' passes now"):
        fuzz(jnp.sum, np.sum, "n", known=[known], max_examples=1)
    elsewhere = KnownFailure("long rows", "output", known.when, known.pinned, jax="<0.1")
    assert [
        x.known for x in fuzz(flawed, np.sum, "n", **options | {"known": [elsewhere]}).findings
    ] == [False]


def test_a_finding_that_cannot_be_stored_is_still_reported(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(AssertionError, match=r"(?s)got .*NOT STORED"):
        fuzzops.check(jnp.sin, np.cos, "()", corpus=tmp_path / "file" / "below")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": "m k, k n -> m n -> m"}, "more than one ->"),
        ({"shapes": "m k,, k n"}, "a term is empty"),
        ({"shapes": "m (k), k n"}, "'\\(k\\)' is not a name"),
        ({"shapes": "... *b k, k n"}, "more than one"),
        ({"shapes": "m k"}, "cannot take the 1 argument"),
        ({"shapes": "m k, k n -> n m"}, "contradicts the shape string"),
        ({"shapes": "m k, n j"}, "the reference of matmul raised ValueError"),
        ({"domain": {"c": Domain()}}, "unknown argument in domain: 'c'"),
        ({"domain": (0, 1)}, "must be a fuzzops.Domain"),
        ({"nondiff": ["c"]}, "unknown argument in nondiff"),
        ({"dims": {"q": [1]}}, "unknown dimension in dims"),
        ({"dims": {"m": []}}, "no values to choose from"),
        ({"dims": {"m": [1.5]}}, "must hold sizes"),
        ({"dims": {"m": lambda n: [n], "n": lambda m: [m]}}, "in a circle"),
        ({"attrs": {"axis": [0]}}, "unexpected keyword argument 'axis'"),
        ({"dtypes": ["float33"]}, "did you mean float32"),
        ({"compute": "int8"}, "compute must be a float"),
        ({"examples": [(np.ones(2), np.ones(2))]}, "does not match"),
        ({"vjp": lambda g, a, b: (g, g)}, "the vjp of matmul is wrong"),
        ({"reference": lambda a, b: None}, "returned nothing"),
        ({"reference": lambda a, b: a @ b * np.nan}, "inconclusive"),
    ],
)
def test_a_mistake_in_the_declaration_is_a_setup_error(options, message):
    sound = {"implementation": jnp.matmul, "reference": np.matmul, "shapes": "m k, k n"}
    with pytest.raises(SetupError, match=message):
        fuzz(**sound | options)


def test_a_textbook_reference_that_overflows_raises_no_alarm():
    def textbook(x):
        return np.log(np.exp(x).sum(-1))

    assert found(lambda x: jax.nn.logsumexp(x, -1), textbook, "m n") == []
    assert found(
        lambda x: jnp.log(jnp.exp(x).sum(-1)),
        lambda x: scipy.special.logsumexp(x, -1),
        "m n",
        checks=["output"],
    ) == ["output"]
