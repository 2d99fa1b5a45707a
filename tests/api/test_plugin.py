def test_a_run_that_does_not_use_it_imports_no_jax(project):
    project.write("test_other.py", "import sys\ndef test(): assert 'jax' not in sys.modules")
    assert project.pytest().returncode == 0


def test_importing_changes_no_global_setting(project):
    program = """
import hypothesis, jax, os
state = lambda: (repr(hypothesis.settings()), dict(jax.config.values), dict(os.environ))
before = state()
from fuzzops import *
assert state() == before
"""
    result = project.python("-c", program)
    assert result.returncode == 0, result.stderr


def test_targets_are_tests_that_k_selects_and_pyproject_configures(project):
    project.write(
        "pyproject.toml", "[tool.fuzzops]\nseed = 77\nmax-examples = 6\nchecks = ['infer']"
    )
    project.write("test_ops.py", "fuzzops_targets = ['Gelu', 'Tanh']")
    result = project.pytest("-n", 2, "-v", "-k", "Gelu")
    assert result.returncode == 0, result.stdout
    for expected in ("test_ops.py::Gelu[0]", "test_ops.py::Gelu[1]", "Gelu[case-", "seed 77"):
        assert expected in result.stdout
    assert "Tanh" not in result.stdout
    patch = """
        from fuzzops import ops

        def infer(*arguments):
            raise RuntimeError("patched by conftest")

        ops.Sign.infer = infer
    """
    project.write("conftest.py", patch)
    by_option = project.pytest("--fuzzops", "Sign", "-k", "Sign[0]", "--fuzzops-seed", 78)
    assert "1 failed" in by_option.stdout
    assert "RuntimeError during the infer check: patched by conftest" in by_option.stdout
    assert "seed 78" in by_option.stdout


def test_a_bad_option_is_one_line_and_status_2(project):
    result = project.pytest("--fuzzops-time", "soon")
    assert result.returncode == 2
    (line,) = (result.stdout + result.stderr).strip().splitlines()
    assert "--fuzzops-time must be a duration" in line


def test_the_next_run_replays_a_failed_check_first(project):
    test = """
        import jax.numpy as jnp, numpy as np, fuzzops

        def test_sum():
            fuzzops.check(lambda x: jnp.sum(x[:16]), np.sum, "n", {})
    """
    project.write("test_sum.py", test.format("seed=0, max_examples=8"))
    first = project.pytest("-n", 2)
    assert "n=16 passes, n=17 fails" in first.stdout
    assert "replay: pytest test_sum.py::test_sum" in first.stdout
    (stored,) = (project.path / "fuzzops-corpus").iterdir()

    # Inference alone cannot find the fault, so only the stored case can fail the test.
    project.write("test_sum.py", test.format("max_examples=1, checks=['infer']"))
    assert stored.stem[-12:] in project.pytest().stdout
    project.write("test_sum.py", test.format("max_examples=1").replace("[:16]", ""))
    assert project.pytest().returncode == 0
    assert list((project.path / "fuzzops-corpus").iterdir()) == [stored]
