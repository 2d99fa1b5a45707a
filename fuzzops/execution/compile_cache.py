"""JAX's persistent compilation cache, for replays: they compile the same programs every time."""

import hashlib
import os
import platform
import shutil
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import jax

_MOST_BYTES = 2**30  # Past this size, the whole cache is deleted.


def _compiler() -> str:
    """Return a hash of the host's name and the installed compiler's binaries.

    JAX's own key knows versions only, and a compiler engineer rebuilds under the same one.
    """
    specs = filter(None, map(find_spec, ("jaxlib", "jax_plugins", "libtpu")))
    folders = [Path(each) for spec in specs for each in spec.submodule_search_locations or ()]
    libraries = sorted(file for folder in folders for file in folder.rglob("*.so"))
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in libraries]
    return hashlib.sha256(repr((platform.node(), stamps)).encode()).hexdigest()[:16]


def keep_compiles() -> None:
    """Turn on the persistent cache, unless the user has configured it or it cannot be written."""
    stated = jax.config.values
    if stated["jax_compilation_cache_dir"] or not stated["jax_enable_compilation_cache"]:
        return
    with suppress(OSError, RuntimeError):
        root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fuzzops")
        if sum(file.stat().st_size for file in root.glob("*/*")) > _MOST_BYTES:
            shutil.rmtree(root)
        folder = root / _compiler()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
