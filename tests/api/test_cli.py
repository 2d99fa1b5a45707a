import json

import pytest

from fuzzops.cli import main
from fuzzops.corpus import store
from tests.report.made_up_runs import finding

KERNELS = """
    import jax.numpy as jnp
    import numpy as np

    import fuzzops

    def total(x):
        return jnp.sum(x[:16])

    blocked = fuzzops.Kernel(total, np.sum, "n -> ()")
"""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run Softmx", "did you mean Softmax"),
        ("run conv2d", "did you mean Conv2D"),
        ("rnu", "did you mean run"),
        ("run --time soon", "--time must be a duration"),
        ("run --time 0", "--time must be a duration above zero"),
        ("run --seed -1", "--seed must be a whole number"),
        ("run --max-examples 0", "--max-examples must be a whole number from 1"),
        ("run --checks grads", "did you mean grad"),
        ("run --dtypes flaot32", "did you mean float32"),
        ("run --device rocm", "device rocm is not available"),
        ("run --device cpu:99", "device cpu:99 is not available"),
        ("run --device cpu:one", "--device must be a platform of JAX"),
        ("run -n many", "-n must be a whole number or auto"),
        ("run --json no/such/folder.json", "--json needs a file"),
        ("run --html no/such/folder.html", "--html needs a file"),
        ("replay --junitxml r --json r", "name the same file"),
        ("run --shard 0/2", "--shard must be I/N"),
        ("run --shard 3/2", "--shard must be I/N"),
        ("run --case-timeout never", "--case-timeout must be a duration"),
        ("run --tx host", "--tx must be a gateway"),
        ("run --frobnicate", "unrecognized arguments"),
        ("run missing.py", "no such file"),
        ("replay 0123abcd", "no stored case has the id"),
        ("replay no-such-folder", "is not a file, a folder or the id"),
        ("show", "takes the id"),
    ],
)
@pytest.mark.slow
def test_bad_usage_is_one_line_and_status_2(arguments, message, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sede = 1", "did you mean seed"),
        ("seed = 1.5", "seed must be a whole"),
        ("seed = ", "cannot read"),
    ],
)
def test_a_bad_setting_names_its_file(setting, message, capsys, monkeypatch, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f"[tool.fuzzops]\n{setting}\n")
    monkeypatch.chdir(tmp_path)
    assert main(["list"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert "pyproject.toml" in line


def test_help_needs_no_jax(project):
    result = project.python("-X", "importtime", "-m", "fuzzops", "run", "--help")
    assert "--max-examples" in result.stdout
    assert " jax" not in result.stderr


def test_the_cases_depend_on_the_seed_and_not_on_the_workers(project):
    project.write("strategies.py", "raise ImportError('the user has a module of this name')")

    def targets(seed, workers):
        status, report = project.report(
            "run", "ReLU", "--max-examples", 6, "--seed", seed, "-n", workers
        )
        assert status == 0
        return report["targets"]

    alone = targets(5, 0)
    assert alone == targets(5, 2)
    assert alone[0]["digest"] != targets(6, 0)[0]["digest"]
    assert alone[0]["signatures"] == 6
    assert len(alone[0]["coverage"]["dtypes"]) == 6
    assert alone[0]["coverage"]["rules"]


def test_the_work_runs_on_the_chosen_device(project):
    project.env["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    project.write(
        "where.py",
        """
        import jax, numpy as np, fuzzops

        def negate(x):
            with jax.ensure_compile_time_eval():
                (device,) = jax.numpy.zeros(1).devices()
            return -x if device.id == 1 else x

        kernel = fuzzops.Kernel(negate, np.negative, "3")
        """,
    )
    common = ("run", "where.py", "--max-examples", 1, "--checks", "output")
    assert project.fuzzops(*common, "--device", "cpu:1").returncode == 0
    assert project.fuzzops(*common, "--device", "cpu").returncode == 1


def test_a_users_file_through_every_command(project):
    project.write("kernels.py", KERNELS)
    status, report = project.report("run", "kernels.py", "-n", 2, "--seed", 0, "--max-examples", 6)
    (finding,) = report["findings"]
    assert (status, finding["check"], finding["dims"]) == (1, "output", {"n": 17})
    assert "n=16 passes, n=17 fails" in finding["text"]
    assert finding["replay"] == f"fuzzops replay {finding['id']} kernels.py"
    assert finding["id"] in project.fuzzops("list", "kernels.py").stdout
    assert project.report("shrink", finding["id"][:6], "kernels.py")[1]["findings"][0]["dims"] == {
        "n": 17
    }

    status, again = project.report("run", "kernels.py", "--seed", 1, "--max-examples", 3)
    assert finding["id"] in [each["id"] for each in again["findings"]]

    project.write("kernels.py", KERNELS.replace("[:16]", ""))
    without_its_file = project.fuzzops("replay", finding["id"])
    assert without_its_file.returncode == 2
    assert "add the FILE.py" in without_its_file.stdout

    (project.path / "fuzzops-corpus" / "newer.json").write_text(json.dumps({"format": 99}))
    status, report = project.report("replay", "fuzzops-corpus", "kernels.py")
    assert (status, report["findings"]) == (2, [])
    assert report["cases"] >= 1
    assert "newer.json: format 99 is newer" in report["errors"][0]


def test_a_broken_reference_and_a_run_of_nothing_are_status_2(project):
    project.write("kernels.py", KERNELS.replace("np.sum,", "lambda x: 1 / 0,"))
    broken = project.fuzzops("run", "kernels.py", "-n", 2, "--max-examples", 6)
    assert broken.returncode == 2
    assert broken.stdout.count("the reference of total raised ZeroDivisionError") == 1
    nothing = project.fuzzops("run", "Tanh", "--dtypes", "int8")
    assert (nothing.returncode, nothing.stderr) == (2, "fuzzops: error: no case ran\n")


def test_workers_agree_on_the_order_of_a_replay_of_many_targets(project):
    names = "abcdefgh"
    kernels = f"""
    import fuzzops
    {", ".join(names)} = (fuzzops.Kernel(abs, abs, "3", name=name) for name in {names!r})
    """
    project.write("k.py", kernels)
    for name in names:
        store.save(finding(name), project.path / "fuzzops-corpus")
    project.env["PYTHONHASHSEED"] = "random"
    status, report = project.report("replay", "k.py", "-n", 2)
    assert (status, report["cases"]) == (0, len(names))


def test_a_finding_prints_in_an_ascii_locale(project):
    path = store.save(finding(got=[9, 0, 0]), project.path)
    project.env["PYTHONIOENCODING"] = "ascii"
    result = project.fuzzops("show", path)
    assert result.returncode == 0, result.stderr
    assert "got 9.0, expected 0, allowed \\xb11" in result.stdout
