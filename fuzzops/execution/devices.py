"""Placing the work on a device."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax

from fuzzops.core.errors import SetupError


def find_device(name: str | None) -> Any:
    """Return the device of this name, such as "gpu" or "gpu:1", or JAX's default for None."""
    if name is None:
        return next(iter(jax.device_put(0).devices()))
    platform, _, number = name.partition(":")
    try:
        devices = jax.local_devices(backend=platform)
    except (RuntimeError, AssertionError):
        devices = []
    if int(number or 0) >= len(devices):
        raise SetupError(
            f"device {name} is not available: JAX sees {len(devices)} {platform} device(s)"
        )
    return devices[int(number or 0)]


def require_device(name: str | None) -> None:
    if name is not None:
        find_device(name)


def placed_on(name: str | None) -> AbstractContextManager[object]:
    return nullcontext() if name is None else jax.default_device(find_device(name))
