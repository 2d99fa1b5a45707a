"""Workers that share accelerators, and a device that one illegal access leaves unusable."""

import json
import sys
from types import SimpleNamespace

import jax
import psutil
import pytest

from fuzzops.execution.devices import loses_the_device
from fuzzops.runner.child import Child
from tests.devices.stand_ins import STANDING_IN, pose_as

QUICK = ("--seed", 0, "--checks", "output", "--max-examples", 2)
POISONED = """
    from fuzzops.execution.jitted import Jitted

    if not hasattr(Jitted, "is_poisoned"):
        Jitted.is_poisoned, sound_call = False, Jitted.__call__

        def call(self, x):
            Jitted.is_poisoned |= x.size > 16
            if Jitted.is_poisoned:
                raise jax.errors.JaxRuntimeError("INTERNAL: CUDA_ERROR_ILLEGAL_ADDRESS")
            return sound_call(self, x)

        Jitted.__call__ = call

    def overrun(x):
        return -x

    def sound(x):
        return -x

    a = kernel(overrun, dims={"n": [2, 16, 17, 300]}, examples=[(np.ones(300, np.float32),)])
    b = kernel(sound)
"""


def test_an_illegal_access_is_shrunk_in_new_processes_and_spares_the_next_kernel(project):
    project.write("kernels.py", STANDING_IN + POISONED)
    status, report = project.report("run", "kernels.py", *QUICK)
    (finding,) = report["findings"]
    assert (status, finding["target"], finding["dims"]) == (1, "overrun", {"n": 17})
    assert "a runtime error of the device" in finding["message"]
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in finding["message"]
    assert {x["name"]: x["cases"] for x in report["targets"]}["sound"] > 0


def test_after_an_illegal_access_check_goes_on_in_another_process(project):
    project.write("kernels.py", STANDING_IN + POISONED)
    # The other process imports the stand-in with the first function that it unpickles.
    tests = """
    import fuzzops, pytest, kernels

    def test_overrun():
        with pytest.raises(AssertionError, match="dims: n=17"):
            fuzzops.check(kernels.a)

    def test_sound():
        assert fuzzops.check(kernels.b).cases
    """
    project.write("test_kernels.py", tests)
    result = project.pytest("--fuzzops-max-examples=1", "--fuzzops-checks=output")
    assert result.returncode == 0, result.stdout
    (stored,) = (project.path / "fuzzops-corpus").glob("*.json")
    assert json.loads(stored.read_text())["target"] == "overrun"


@pytest.mark.parametrize(
    ("platform", "message", "is_lost"),
    [
        ("gpu", "INTERNAL: failed to synchronize the stream", True),
        ("gpu", "UNIMPLEMENTED: no such convolution", False),
        ("cpu", "INTERNAL: CpuCallback error calling callback", False),
    ],
)
def test_only_an_error_of_an_accelerator_costs_a_process(monkeypatch, platform, message, is_lost):
    pose_as(monkeypatch, platform)
    assert loses_the_device(jax.errors.JaxRuntimeError(message)) == is_lost
    assert not loses_the_device(ValueError(message))


def test_workers_take_the_devices_in_turn_and_preallocate_nothing(project):
    project.env["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    kernels = """
    def negate(x):
        with jax.ensure_compile_time_eval(), open("seen", "a") as seen:
            (device,) = jnp.zeros(1).devices()
            print(device.id, os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"], file=seen)
        return -x

    a = kernel(negate)
    """
    project.write("kernels.py", STANDING_IN + kernels)
    # A remote worker has none of the controller's environment.
    project.write(
        "bare", f'#!/bin/sh\nunset XLA_PYTHON_CLIENT_PREALLOCATE\nexec {sys.executable} "$@"\n'
    )
    (project.path / "bare").chmod(0o755)
    workers = f"2*popen//python={project.path / 'bare'}"
    result = project.fuzzops("run", "kernels.py", *QUICK[:-1], 12, "--tx", workers)
    assert result.returncode == 0, result.stdout + result.stderr
    assert set((project.path / "seen").read_text().splitlines()) == {"0 false", "1 false"}


def test_a_tpu_gets_one_process(project):
    kernels = """
    pose_as("tpu")
    a = kernel(jnp.negative)
    """
    project.write("kernels.py", STANDING_IN + kernels)
    result = project.fuzzops("run", "kernels.py", *QUICK, "-n", 2)
    assert result.returncode == 2
    assert "a TPU belongs to one process" in result.stderr


def test_no_parent_starts_the_backend(project):
    tests = """
    started, local_devices = [], jax.local_devices
    jax.local_devices = lambda *args, **kw: started.append(1) or local_devices(*args, **kw)
    pinned = fuzzops.Call(np.ones(3, np.float32))
    fatal = fuzzops.KnownFailure("it may die", "crash", lambda case: False, pinned, fatal=True)
    fuzzops_targets = [kernel(jnp.negative)]

    def test_supervised():
        assert fuzzops.fuzz(kernel(jnp.negative, name="other", known=[fatal])).cases
        assert not started
        jax.config.update("jax_num_cpu_devices", 2)  # JAX refuses this once it has started.
    """
    project.write("test_kernels.py", STANDING_IN + tests)
    options = ("--fuzzops-device=cpu", "--fuzzops-max-examples=1", "--fuzzops-checks=output")
    result = project.pytest(*options)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(("mebibytes", "renewed"), [((3000, 3300), False), ((3000, 3500), True)])
def test_a_process_is_renewed_for_its_growth_after_the_first_compiles(
    monkeypatch, mebibytes, renewed
):
    sizes = (SimpleNamespace(rss=each * 2**20) for each in mebibytes)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: next(sizes))
    child = object.__new__(Child)
    vars(child).update(_compiles_seen=0, _settled_bytes=0, _process=psutil.Process())
    assert [child._worn_out(compiles) for compiles in (50, 100)] == [False, renewed]
