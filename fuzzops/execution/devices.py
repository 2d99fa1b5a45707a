"""Chooses the device that a process works on, and tells what it lacks."""

import os
import re
from contextlib import AbstractContextManager
from functools import cache
from importlib.metadata import version
from typing import Any

import jax
import numpy as np

from fuzzops.core.dtypes import DECLARABLE, DType, needs_x64
from fuzzops.core.errors import SetupError
from fuzzops.core.platform import CPU, GPU, TPU, Platform
from fuzzops.core.settings import Settings

_ONE_PROCESS = "a TPU belongs to one process, so several workers cannot share it; leave out -n"
# With these statuses XLA declines a program before it runs.
_REFUSAL = re.compile("UNIMPLEMENTED|INVALID_ARGUMENT|RESOURCE_EXHAUSTED")
_DRIVER_ERROR = re.compile("CUDA_ERROR|cudaError|HIP_ERROR|hipError")


def find_device(name: str | None) -> Any:
    """Return the device of a name such as "cuda" or "gpu:1", or for None one of JAX's default kind.

    Unless a number is given, the workers of pytest-xdist take the devices in turn.
    """
    stated = jax.default_device.value
    if name is None and isinstance(stated, jax.Device):
        return stated
    platform, _, number = (name or stated or "").partition(":")
    try:
        devices = jax.local_devices(backend=platform or None)
    except (RuntimeError, AssertionError) as error:
        raise SetupError(f"device {name or 'of JAX'} is not available: {error}") from None
    if int(number or 0) >= len(devices):
        raise SetupError(
            f"device {name} is not available: JAX sees {len(devices)} {platform} device(s)"
        )
    return devices[int(number) if number else _worker_number() % len(devices)]


def _worker_number() -> int:
    found = re.fullmatch(r"gw([0-9]+)", os.environ.get("PYTEST_XDIST_WORKER", ""))
    return int(found[1]) if found else 0


def claim_device(settings: Settings) -> Any:
    """Start the backend for a process that runs cases, and return its device."""
    # The workers of `--tx` may each have a host of their own.
    is_shared = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) > 1 and not settings.tx
    is_named = (settings.device or "").partition(":")[0] == TPU
    if is_shared and (is_named or find_device(settings.device).platform == TPU):
        raise SetupError(_ONE_PROCESS)
    return find_device(settings.device)


def placed_on(device: Any) -> AbstractContextManager[object]:
    placed: AbstractContextManager[object] = jax.default_device(device)
    return placed


def current_platform() -> str:
    """Name the platform on which a program would now run."""
    return str(find_device(None).platform)


def names_of(device: Any) -> set[str]:
    """Return the names of a device's platform: a GPU's is also "cuda" or "rocm"."""
    return {device.platform, str(device).partition(":")[0]}


def platform_of(device: Any) -> Platform:
    return Platform(device.platform, device.device_kind, *_releases())


@cache
def _releases() -> tuple[str, str]:
    return version("jax"), version("jaxlib")


def lacked_dtypes(device: Any) -> frozenset[DType]:
    """Return the dtypes in which a device cannot compute. A TPU only emulates 64 bits, in part."""
    if device.platform in (CPU, GPU):
        return frozenset()
    if device.platform == TPU:
        return frozenset(filter(needs_x64, DECLARABLE))
    return frozenset(each for each in DECLARABLE if not _holds(device, each))


@cache
def _holds(device: Any, dtype: DType) -> bool:
    try:
        with placed_on(device), jax.enable_x64(needs_x64(dtype)):
            return bool(np.asarray(jax.jit(jax.numpy.flip)(np.ones(2, dtype))).dtype == dtype)
    except Exception:  # A plugin may refuse in any way.
        return False


def loses_the_device(error: BaseException) -> bool:
    """Whether later calls in this process may fail because of the error.

    After an illegal access, CUDA fails them all. Code that runs on a CPU may call CUDA too.
    """
    if not isinstance(error, jax.errors.JaxRuntimeError) or _REFUSAL.match(str(error)):
        return False
    return current_platform() != CPU or bool(_DRIVER_ERROR.search(str(error)))
