"""The allowance from both sides: sound kernels pass, and small uniform errors do not."""

import pytest

import fuzzops
from benchmarks.newcomers import first_try
from benchmarks.subjects import BY_NAME, kernel

pytestmark = pytest.mark.slow

NAMES = ["softmax", "gelu", "matmul", "cumsum", "var"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", [*NAMES, "logsumexp", "sort"])
def test_a_first_try_raises_no_alarm(name, dtype):
    report = fuzzops.fuzz(first_try(name, dtype), max_examples=3)
    assert report.findings == []
    assert report.inconclusive < report.cases / 20


@pytest.mark.parametrize(
    ("dtype", "error"), [("bfloat16", 0.05), ("float16", 0.01), ("float32", 1e-4)]
)
@pytest.mark.parametrize("name", NAMES)
def test_a_small_uniform_error_is_caught(name, dtype, error):
    # A slight error does not end a search, so the short ones come first.
    faulty, options = first_try(name, dtype, error), {"shrink": False, "checks": ["output"]}
    reports = (fuzzops.fuzz(faulty, max_examples=count, **options) for count in (3, 8, 24))
    assert any(each.check == "output" for report in reports for each in report.findings)


def test_attention_that_forgets_to_rescale_shrinks_to_one_query_and_17_keys():
    faulty = kernel(BY_NAME["attention"], "no_rescale")
    (finding,) = fuzzops.fuzz(faulty, max_examples=4, checks=["output"]).findings
    queries, keys, _ = finding.case.args
    assert (len(queries), len(keys)) == (1, 17)


def test_a_larger_error_that_passes_comes_nearer_to_the_allowance():
    def nearest(error):
        report = fuzzops.fuzz(
            first_try("relu", "float32", error), max_examples=1, checks=["output"]
        )
        assert report.findings == []
        return report.tallies["relu"].nearest

    assert nearest(0) == 0 < nearest(5e-7) < nearest(2e-6) <= 1
