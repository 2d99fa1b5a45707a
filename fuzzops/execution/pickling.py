"""Sends a user's target to a spawned process. Only our own processes ever read these pickles."""

import pickle
from typing import Any

import cloudpickle
import jax

from fuzzops.core.errors import SetupError


def pack(target: object) -> bytes:
    """Pickle the target together with JAX's options, which the caller may have set anywhere."""
    plain = (bool, int, float, str)
    options = {name: x for name, x in jax.config.values.items() if type(x) in plain}
    try:
        return pickle.dumps((options, cloudpickle.dumps(target)))
    except Exception as error:
        raise SetupError(f"it cannot be pickled: {error}") from None


def unpack(packed: bytes) -> Any:
    """Unpickle a target. JAX's options are set first, since code that it imports may read them."""
    try:
        options, target = pickle.loads(packed)
        for name, value in options.items():
            if jax.config.values.get(name, value) != value:
                jax.config.update(name, value)
        return pickle.loads(target)
    except Exception as error:
        raise SetupError(f"it cannot be unpickled: {error!r}") from None
