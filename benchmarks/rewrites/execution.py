"""This module runs the text of a StableHLO module on the CPU backend."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.extend import backend


def runner(mlir_text: str) -> Callable[..., list[np.ndarray]]:
    """The function returned maps flat arguments to flat results, and compiles only once."""
    client = backend.get_backend("cpu")
    device = client.local_devices()[0]

    @functools.cache
    def executable() -> Any:
        options = backend.get_compile_options(num_replicas=1, num_partitions=1)
        return client.compile_and_load(mlir_text, [device], options)

    def run(*arguments: np.ndarray) -> list[np.ndarray]:
        with jax.enable_x64(True):  # Otherwise JAX narrows 64-bit arrays on their way in.
            buffers = [jax.device_put(_as_lowered(argument), device) for argument in arguments]
            return [np.array(result) for result in executable().execute(buffers)]

    return run


def _as_lowered(argument: np.ndarray) -> np.ndarray:
    """JAX lowers float0, the tangent type of integers, to bool."""
    array = np.asarray(argument)
    return np.zeros(array.shape, bool) if array.dtype == jax.dtypes.float0 else array
