"""The search in the shadow: what it reads from a program, and what it leaves to the device."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from benchmarks.searching import searched
from fuzzops.core.settings import Settings
from fuzzops.engine.search import Search
from fuzzops.execution.jitted import Jitted
from fuzzops.report.html_report import page
from fuzzops.report.json_report import report_data
from fuzzops.shadow import constants

TILE = 24


def scouted(kernel, count, seed=0, **settings):
    """Search as a timed run does, but for a count of signatures and with no clock."""
    search = Search(kernel._target, Settings(seed, time=1, checks=("output", "grad"), **settings))
    return search, searched(search, range(count), enough=lambda report: report.findings)


def padded(x):
    return jnp.pad(x, [(0, -len(x) % TILE), (0, 0)]).reshape(-1, TILE, x.shape[1])


def by_scan(x):
    return jax.lax.scan(lambda total, tile: (total + tile.sum(0), None), 0 * x[0], padded(x))[0]


def by_python_loop(x):
    return sum(x[start : start + TILE].sum(0) for start in range(0, len(x), TILE))


def by_slices(x):
    whole = padded(x).reshape(-1, x.shape[1])

    def add(at, total):
        return total + jax.lax.dynamic_slice_in_dim(whole, at * TILE, TILE).sum(0)

    return jax.lax.fori_loop(0, len(whole) // TILE, add, 0 * x[0])


def column_sums(x, **_):
    return x.sum(0)


@pytest.mark.parametrize("function", [by_scan, by_python_loop, by_slices])
def test_a_tile_is_read_from_the_program_and_given_to_its_dimension(function):
    search, report = scouted(fuzzops.Kernel(function, column_sums, "n d"), 3)
    assert report.findings == []
    assert search.plan._tiling.tiles == {"n": [TILE], "d": []}


def test_a_limit_on_positions_is_read_from_the_program():
    def first_rows(x):
        return jnp.where(jnp.arange(len(x))[:, None] < 50, x, 0).sum(0)

    search, _ = scouted(fuzzops.Kernel(first_rows, lambda x: x[:50].sum(0), "n d"), 3)
    assert search.plan._tiling.limits == {"n": [50], "d": []}


def with_backward_fault(is_wrong):
    def kernel(x, **attrs):
        function = jax.custom_vjp(by_scan)
        factor = 2 if is_wrong(len(x), **attrs) else 1
        function.defvjp(
            lambda y: (by_scan(y), None), lambda _, g: (factor * jnp.broadcast_to(g, x.shape),)
        )
        return function(x)

    return kernel


@pytest.mark.parametrize(
    ("is_wrong", "attrs"),
    [
        (lambda n, flag: flag and n == 2 * TILE, {"flag": [False, True]}),
        (lambda n, window: n == window + 1, {"window": [100]}),
    ],
)
def test_a_fault_at_one_size_with_one_attribute_is_found(is_wrong, attrs):
    kernel = fuzzops.Kernel(with_backward_fault(is_wrong), column_sums, "n d", attrs=attrs)
    (finding,) = scouted(kernel, 60)[1].findings
    assert (finding.check, finding.cause) == ("grad", "formula")


def test_a_sound_kernel_is_judged_on_more_signatures_than_are_compiled():
    kernel = fuzzops.Kernel(with_backward_fault(lambda n: False), column_sums, "n d")
    _, report = scouted(kernel, 8)
    (tally,) = report.tallies.values()
    assert (report.signatures, report.compiled, report.findings) == (8, 1, [])
    assert tally.ran["grad"] > tally.undecided["grad"] + 8


def test_what_only_the_shadow_shows_is_no_finding(monkeypatch):
    simulator = Jitted.simulator

    def wrong(self, *arguments):
        run = simulator(self, *arguments)
        return lambda *how: jax.tree.map(lambda x: x + 1, run(*how))

    monkeypatch.setattr(Jitted, "simulator", wrong)
    _, report = scouted(fuzzops.Kernel(jnp.tanh, np.tanh, "n"), 2)
    assert (report.compiled, report.findings) == (2, [])


@pytest.mark.parametrize("error", [0, 1])
def test_an_opaque_program_is_judged_on_the_device(error):
    def on_the_host(x):
        return jax.pure_callback(lambda y: np.tanh(y) + error, x, x)

    _, report = scouted(fuzzops.Kernel(on_the_host, np.tanh, "n"), 2)
    assert report.compiled == report.signatures
    assert len(report.findings) == error


def test_a_constant_that_is_compared_with_is_tried_as_a_value():
    def gap(x):
        return jnp.where(x < 17.3, x, 0) + jnp.where(x > 17.3, x, 0)

    kernel = fuzzops.Kernel(gap, np.positive, "n")
    (finding,) = fuzzops.fuzz(kernel, max_examples=1, checks=["output"], seed=0).findings
    assert finding.case.args[0].tolist() == [np.float32(17.3)]


def test_shrinking_compiles_only_its_result(monkeypatch):
    kernel = fuzzops.Kernel(with_backward_fault(lambda n: n > TILE), column_sums, "n d")
    search, report = scouted(kernel, 1)
    called, call = set(), Jitted.__call__
    monkeypatch.setattr(Jitted, "__call__", lambda x, *given: called.add(x) or call(x, *given))
    finding = search.shrunk(report.findings[0])
    assert finding.case.args[0].shape == (TILE + 1, 1)
    shapes = {jax.tree.leaves(each.example)[0].shape for each in called}
    assert shapes == {report.findings[0].case.args[0].shape, (TILE + 1, 1)}


def test_a_counted_search_does_not_depend_on_where_it_starts():
    def digests(indices):
        kernel = fuzzops.Kernel(by_scan, column_sums, "n d")
        search = Search(kernel._target, Settings(3, max_examples=20, checks=("output",)))
        return [searched(search, [at]).tallies["by_scan"].digest for at in indices]

    assert digests(range(8, 16))[-2:] == digests(range(14, 16))


def partly_dead(x):
    if x.ndim > 1:
        x = x.reshape(-1)
    if len(x) > 2:
        x = x + 0
    return jnp.where(x > 5000, 0, jnp.maximum(x, 0))


def test_reports_name_the_lines_and_branches_that_were_never_reached():
    kernel = fuzzops.Kernel(partly_dead, lambda x: np.maximum(x, 0), "n")
    report = fuzzops.fuzz(kernel, max_examples=2, checks=["output"], seed=0)
    (target,) = json.loads(json.dumps(report_data(report)))["targets"]
    lines, branches = (target["coverage"][x] for x in ("unreached_lines", "untaken_branches"))
    first = partly_dead.__code__.co_firstlineno
    assert lines == [{"file": __file__, "line": first + 2, "code": "x = x.reshape(-1)"}]
    assert [(each["code"], each["way"]) for each in branches] == [
        ("jnp.where(x > 5000, 0, jnp.maximum(x, 0))", "its first choice"),
        ("x > 5000", "true"),
    ]
    assert "x &gt; 5000" in page(report)


def test_a_line_that_only_an_unrecorded_scout_reaches_is_not_reported():
    def long_ones_apart(x):
        if len(x) == 263:
            half = len(x) // 2
            return jnp.concatenate([x[:half], x[half:]])
        return x + 0

    _, report = scouted(fuzzops.Kernel(long_ones_apart, np.positive, "n"), 2)
    (tally,) = report.tallies.values()
    assert tally.coverage.goals
    assert tally.coverage.unreached_lines == []


def test_the_constants_of_two_programs_are_kept_apart():
    def operations(function):
        jitted = Jitted(function)
        jitted.example = [np.ones(3, "f")]
        return jitted.operations()

    both = [*operations(lambda x: x + 7), *operations(lambda x: jnp.sin(jnp.sin(x)) > 3)]
    assert constants.compared(both) == {3}


def test_the_integer_that_a_narrow_dtype_cannot_pass_is_read_from_the_program():
    jitted = Jitted(lambda x: (x.astype(jnp.bfloat16), x.astype(jnp.int8), x.astype(jnp.float32)))
    jitted.example = [np.ones(3, np.int32)]
    assert set(constants.counting_limits(jitted.operations())) == {256, 127}


def test_sizes_that_fail_only_while_equal_shrink_together():
    def mixed_up(x):
        return x.T if x.shape[0] == x.shape[1] else x

    square = np.arange(49, dtype=np.float32).reshape(7, 7)
    kernel = fuzzops.Kernel(mixed_up, np.positive, "m n", examples=[(square,)])
    (finding,) = fuzzops.fuzz(kernel, max_examples=1, checks=["output"]).findings
    assert finding.case.args[0].shape == (2, 2)
