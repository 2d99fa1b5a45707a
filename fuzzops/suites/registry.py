"""Resolves the names, globs, suites and files on a command line to targets."""

import fnmatch
import hashlib
import importlib.util
import os
import sys
from collections.abc import Container, Iterable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

from fuzzops import ops
from fuzzops.core.errors import SetupError, unknown_name
from fuzzops.core.settings import is_file
from fuzzops.corpus import homes
from fuzzops.engine.target import Target
from fuzzops.kernel.kernel import Kernel
from fuzzops.kernel.subject import KernelSubject
from fuzzops.reference import REFERENCES
from fuzzops.strategies.ops import OPERATORS
from fuzzops.suites.ops.graphs import graph_target
from fuzzops.suites.ops.target import primitive_target
from fuzzops.suites.programs import suite as programs

DEFAULT = ("ops", "programs")
SUITES = (*DEFAULT, "jax")


def _by_name(targets: Iterable[Target]) -> dict[str, Target]:
    return {each.name: each for each in sorted(targets, key=lambda each: each.name)}


@cache
def built_in() -> dict[str, Target]:
    """Return the targets of the package's own operators and programs."""
    with_effects = _by_name(programs.targets())
    _require_all_parts({*ops.__all__, *REFERENCES, *OPERATORS} - with_effects.keys())
    return _by_name([*map(primitive_target, OPERATORS), *with_effects.values(), graph_target()])


def _require_all_parts(operators: Iterable[str]) -> None:
    parts: dict[str, Container[str]] = {
        "kernel in fuzzops/ops/": ops.__all__,
        "reference in fuzzops/reference/": REFERENCES,
        "strategy in strategies/ops/": OPERATORS,
    }
    for name in sorted(operators):
        if missing := [part for part, names in parts.items() if name not in names]:
            raise SetupError(f"the operator {name} has no {' and no '.join(missing)}")


@cache
def library() -> dict[str, Target]:
    """Return the targets of JAX's own functions. A user's Kernel of the same name hides one."""
    from fuzzops.suites.jax import suite  # It takes a second to import.

    return _by_name(suite.targets())


def is_users(target: Target) -> bool:
    """Whether the target is a user's Kernel. The others have stored cases in the package."""
    return isinstance(target.subject, KernelSubject)


def set_home(target: Target, home: str) -> None:
    """Record what runs a user's Kernel, for the cases that it stores."""
    if isinstance(target.subject, KernelSubject):
        target.subject.home = home


def neighbours(target: Target) -> dict[str, list[str]]:
    return target.subject.neighbours() if isinstance(target.subject, KernelSubject) else {}


def suites() -> dict[str, list[str]]:
    """List the names in each suite of the package's own code."""
    return {
        "ops": [name for name in built_in() if name in ops.__all__],
        "programs": [name for name in built_in() if name not in ops.__all__],
    }


def one(target: object) -> Target:
    """Return the target that a Kernel or an exact name stands for."""
    if isinstance(target, Kernel):
        return target._target
    if not isinstance(target, str):
        raise SetupError(f"a target is a name or a fuzzops.Kernel, got {target!r:.80}")
    if target in built_in():
        return built_in()[target]
    if target not in library():
        raise unknown_name("target", target, built_in() | library())
    if library()[target].subject.is_absent():
        raise SetupError(f"{target} is absent from the installed JAX")
    return library()[target]


def select(words: Sequence[str]) -> list[Target]:
    """Return the targets that the words select. Each is a name, a glob, a suite or a file.

    A file selects all its Kernels, unless another word picks some of them.
    """
    own = kernels_in(filter(is_file, words))
    usual = built_in() | own
    chosen: dict[str, Target] = {}
    for word in (each for each in words if not is_file(each)):
        chosen |= _meant(word, usual)
    return list((chosen if chosen.keys() & own.keys() else chosen | own).values())


def listed(stated: object) -> list[Target]:
    """Look up words and Kernels, as in `fuzzops_targets`. None means the default suites."""
    stated = DEFAULT if stated is None else stated
    each = (
        list(stated) if isinstance(stated, Iterable) and not isinstance(stated, str) else [stated]
    )
    words = [x for x in each if isinstance(x, str)]
    return [*select(words), *(one(x) for x in each if not isinstance(x, str))]


def named(names: Iterable[str], words: Sequence[str]) -> dict[str, Target]:
    """Look these names up among all suites and the files of `words`, and skip unknown ones."""
    usual = built_in() | kernels_in(filter(is_file, words))
    found = {name: usual.get(name) or library().get(name) for name in names}
    return {name: target for name, target in found.items() if target is not None}


def _meant(word: str, usual: dict[str, Target]) -> dict[str, Target]:
    """Return the targets that one word selects.

    A glob such as *norm* selects JAX's functions only if it matches nothing else.
    """
    if word in usual:
        return {word: usual[word]}
    if word == "jax":
        return library()
    names = suites().get(word) or fnmatch.filter(usual, word)
    if names and not word.startswith("jax"):
        return {name: usual[name] for name in names}
    known = library() | usual
    if not (names := fnmatch.filter(known, word)):
        raise unknown_name("target", word, [*known, *SUITES])
    return {name: known[name] for name in names}


def kernels_in(files: Iterable[str]) -> dict[str, Target]:
    found: dict[str, Target] = {}
    for file in files:
        kernels = [
            each for each in vars(_load(Path(file).resolve())).values() if isinstance(each, Kernel)
        ]
        if not kernels:
            raise SetupError(f"{file} has no fuzzops.Kernel at module level")
        for kernel in kernels:
            claim(found, kernel._target)
            set_home(kernel._target, homes.portable(file))
    return found


def claim(taken: dict[str, Target], target: Target) -> None:
    """Record a user's target under its name, which stored cases are filed by."""
    if target.name in built_in() or taken.setdefault(target.name, target) is not target:
        raise SetupError(f"two targets are named {target.name!r}; give the Kernel another name=")


@cache
def _load(path: Path) -> ModuleType:
    if not os.path.isfile(path):
        raise SetupError(f"no such file: {path}")
    name = path.stem
    if not name.isidentifier() or name in sys.modules:
        name = f"fuzzops_user_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # As with `python FILE.py` and `python -m`, the file can import its siblings and its project.
    sys.path[:0] = [
        folder for folder in (str(path.parent), str(Path.cwd())) if folder not in sys.path
    ]
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise SetupError(f"importing {path.name} raised {type(error).__name__}: {error}") from error
    return module
