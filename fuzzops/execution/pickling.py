"""Sends a user's target to a spawned process. Only our own processes ever read these pickles."""

import base64
import io
import pickle
from typing import IO, TYPE_CHECKING

import cloudpickle

from fuzzops.core.errors import SetupError

if TYPE_CHECKING:
    from fuzzops.engine.target import Target


def pack(target: "Target", file: IO[bytes]) -> None:
    """Write the target with JAX's options, which the caller may have set anywhere."""
    import jax

    plain = (bool, int, float, str)
    options = {name: x for name, x in jax.config.values.items() if type(x) in plain}
    try:
        pickle.dump(options, file)
        cloudpickle.dump(target, file)
    except Exception as error:
        raise SetupError(f"it cannot be pickled: {error}") from None


def as_text(file: IO[bytes]) -> str:
    """What `pack` wrote, for an Origin."""
    file.seek(0)
    return base64.b64encode(file.read()).decode()


def unpacked(text: str) -> dict[str, "Target"]:
    import jax

    file = io.BytesIO(base64.b64decode(text))
    try:
        for name, value in pickle.load(file).items():
            if jax.config.values.get(name, value) != value:
                jax.config.update(name, value)
        target = pickle.load(file)
    except Exception as error:
        raise SetupError(f"it cannot be unpickled: {error!r}") from None
    return {target.name: target}
