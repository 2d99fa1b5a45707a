"""What a user of `fuzz` sees while it runs, and afterwards."""

import io
import linecache
import sys
import threading
from html import unescape
from textwrap import dedent
from types import ModuleType

import jax.numpy as jnp
import numpy as np
import pytest

import fuzzops
from fuzzops import Kernel, SetupError
from fuzzops.core.settings import Settings
from fuzzops.engine import programs
from fuzzops.report.results import Report
from fuzzops.runner import status_line
from tests.kernel.support import QUICK, run_script


@pytest.mark.slow
def test_a_column_takes_a_few_lines_and_a_report_shows_as_html():
    kernel = Kernel(jnp.negative, np.positive, "33 1", name="<b>")
    report = fuzzops.fuzz(kernel, corpus=False, shrink=False, **QUICK)
    (finding,) = report.findings
    assert len(str(finding).splitlines()) < 14
    assert "<b>" not in finding._repr_html_()
    frame = report._repr_html_()
    assert frame.count("<") == 2
    assert "1 new finding" in unescape(frame)


@pytest.mark.slow
def test_an_elementwise_failure_shrinks_to_its_element_at_once(monkeypatch):
    def wrong_at_one_value(x, y):
        return jnp.where(x == 77.5, 0, x + y)

    x = np.arange(20**3, dtype=np.float32).reshape(20, 20, 20) / 2
    kernel = Kernel(wrong_at_one_value, np.add, "..., ...", examples=[(x, x)])
    shapes, usual = [], programs.program_of
    monkeypatch.setattr(
        programs,
        "program_of",
        lambda *call: shapes.append(call[1].arrays[0].shape) or usual(*call),
    )
    with pytest.raises(AssertionError, match=r"x: float32\[\] = 77.5"):
        fuzzops.check(kernel, corpus=False, **QUICK)
    assert shapes == [x.shape, ()]


def test_a_case_beyond_the_limit_is_refused_before_it_is_allocated():
    kernel = Kernel(abs, abs, "m n", dims={"m": [10**6], "n": [10**6]})
    with pytest.raises(SetupError, match="the limit is 40,000,000"):
        fuzzops.fuzz(kernel, corpus=False, **QUICK)


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.flushed = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        self.flushed.set()


def test_a_terminal_shows_progress_and_is_left_blank(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(status_line, "_QUIET_SECONDS", 0)
    with status_line.status_line("norm", Report(Settings(time=60))):
        assert terminal.flushed.wait(60)
    _, first, *_, last, end = terminal.getvalue().split("\r")
    assert first.endswith("of 60 s, 0 signatures, 0 cases, 0 findings")
    assert (last, end) == (" " * len(first), "")


def test_the_script_of_a_function_from_a_notebook_holds_its_source(monkeypatch, tmp_path):
    cell = dedent("""\
        import jax, numpy, fuzzops
        OFFSET = 1

        def shifted(x):
            return x + OFFSET

        @jax.jit
        def square(x):
            return jax.numpy.square(shifted(x))

        report = fuzzops.fuzz(fuzzops.Kernel(square, numpy.square, "n"), max_examples=1)
        """)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
        patch.setitem(linecache.cache, "cell", (len(cell), None, cell.splitlines(True), "cell"))
        exec(compile(cell, "cell", "exec"), vars(notebook))
        text = notebook.report.findings[0].script()
    with pytest.raises(AssertionError, match="elements are wrong"):
        run_script(text, tmp_path)
