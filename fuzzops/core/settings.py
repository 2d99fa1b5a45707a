"""The options of a run, from arguments, flags or `[tool.fuzzops]`."""

import os
import re
import sys
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from fuzzops.core.baseline import read_baseline
from fuzzops.core.errors import SetupError, unknown_name

# In the order in which they run on a case. A crash or a hang can happen in any of them.
CHECKS = ("infer", "errors", "output", "ensures", "grad", "jvp", "grad2", "vmap", "jit")
ENDINGS = ("crash", "hang")
BLOCK = 24
"""The size of a block: consecutive signatures that are chosen to differ, and run best in order."""

DEFAULT_CORPUS = "fuzzops-corpus"
DEFAULT_TIMEOUT = 30.0  # seconds, after which a running case counts as hung
_LEAST_TIMEOUT = 5.0  # seconds; the floor of the default timeout in a short run
_DEVICES = "a platform of JAX, such as cpu, cuda or tpu, or one of its devices, such as cuda:1"
_LONGEST = sys.float_info.max  # the limit on a duration, since a TOML integer may overflow a float


@dataclass(frozen=True)
class Settings:
    """The options of a run. They are plain data, since they travel to the workers."""

    seed: int = 0
    time: float | None = None
    max_examples: int | None = None
    checks: tuple[str, ...] = CHECKS
    dtypes: tuple[str, ...] = ()
    device: str | None = None
    corpus: str | None = None
    """The folder of stored cases. With None, none of the user's cases is stored or replayed."""

    known: bool = True
    baseline: str = "{}"
    """The findings of an earlier run that count as known, as `read_baseline` returns them."""

    surveys: bool = False
    """Whether to map each fault's region, for a JSON report that may become a baseline."""

    strict: bool = False
    """Whether accuracy notes are findings too."""

    shrink: bool = True
    case_timeout: float | None = None
    shard: tuple[int, ...] = (1, 1)
    """Which part of the run this is, from 1, and of how many."""

    tx: tuple[str, ...] = ()

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Settings":
        """Build settings from JSON data, turning its lists back into tuples."""
        stated: dict[str, Any] = {
            k: tuple(x) if isinstance(x, list) else x for k, x in data.items()
        }
        return cls(**stated)

    @property
    def timeout(self) -> float:
        return self.case_timeout or DEFAULT_TIMEOUT

    @property
    def first_index(self) -> int:
        """The index of a search's first signature. Timed shards take turns at whole blocks."""
        return 0 if self.max_examples or not self.time else (self.shard[0] - 1) * BLOCK

    def with_timeout_in_time(self) -> "Settings":
        """Return a copy whose default timeout is short enough to detect a hang within the run."""
        if self.case_timeout or not self.time:
            return self
        return replace(self, case_timeout=min(max(self.time / 4, _LEAST_TIMEOUT), DEFAULT_TIMEOUT))


def is_file(word: str) -> bool:
    """Whether a command-line argument names a Python file of Kernels."""
    return word.endswith(".py")


def _whole(least: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if isinstance(value, str) and re.fullmatch(r"[0-9]{1,30}", value):
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise ValueError(f"a whole number from {least} up")
        return int(value)

    return parse


def _duration(value: Any) -> float:
    if isinstance(value, str) and (found := re.fullmatch(r"([0-9]*\.?[0-9]+) ?([smh]?)", value)):
        value = float(found[1]) * {"": 1, "s": 1, "m": 60, "h": 3600}[found[2]]
    if isinstance(value, bool) or not isinstance(value, Real) or value <= 0 or not value < _LONGEST:
        raise ValueError("a duration above zero, such as 90s, 10m or 2h")
    return float(value)


def _names(value: Any) -> list[Any]:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    if not isinstance(names, Iterable) or isinstance(names, Mapping) or not (names := list(names)):
        raise ValueError("a list of names")
    return names


def _checks(value: Any) -> tuple[str, ...]:
    names = _names(value)
    for name in names:
        if name not in (*CHECKS, *ENDINGS):
            raise unknown_name("check", name, (*CHECKS, *ENDINGS))
    names = [*names, "output"] if "ensures" in names else names  # It runs on the cases of that.
    # Every check watches for a crash and a hang. Asked for alone, they still need something to run.
    return tuple(each for each in CHECKS if each in names) or ("output",)


def _dtypes(value: Any) -> tuple[str, ...]:
    from fuzzops.core.dtypes import (  # NumPy is slow to import, and often not needed.
        parse_dtype,
    )

    return tuple(parse_dtype(each).name for each in _names(value))


def _device(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z][\w-]*(:[0-9]{1,9})?", value):
        raise ValueError(_DEVICES)
    return value


def _corpus(value: Any) -> str | None:
    if value is False or value == "false":
        return None
    if not isinstance(value, str | os.PathLike) or not str(value) or "\0" in str(value):
        raise ValueError("the path of a folder, or false")
    folder = _expanded(value)
    if os.path.isfile(folder):
        raise ValueError("a folder, not a file")
    return str(folder.absolute())


def _expanded(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise ValueError("a path whose ~ stands for a home folder") from None


def _shard(value: Any) -> tuple[int, int]:
    found = isinstance(value, str) and re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", value)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise ValueError("I/N with I from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def _gateways(value: Any) -> tuple[str, ...]:
    specs = [value] if isinstance(value, str) else value
    kind = re.compile(r"(^([1-9][0-9]*\*)?|//)(popen(//|$)|(ssh|socket|vagrant_ssh)=[^/])")
    if not isinstance(specs, list) or not all(isinstance(x, str) and kind.search(x) for x in specs):
        raise ValueError("a gateway of xdist, such as ssh=HOST//python=PATH or 2*popen")
    return tuple(specs)


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "seed": _whole(0),
    "time": _duration,
    "max_examples": _whole(1),
    "checks": _checks,
    "dtypes": _dtypes,
    "device": _device,
    "corpus": _corpus,
    "known": _flag,
    "baseline": read_baseline,
    "strict": _flag,
    "shrink": _flag,
    "case_timeout": _duration,
    "shard": _shard,
    "tx": _gateways,
}
NAMES = tuple(name for name in _PARSERS if name != "baseline")  # the keys of [tool.fuzzops]


def parsed(stated: Mapping[str, Any], spelling: Callable[[str], str]) -> dict[str, Any]:
    """Parse and check the options that are not None. `spelling` gives the name the user wrote."""
    options = {}
    for name, value in stated.items():
        if value is None:
            continue
        try:
            options[name] = _PARSERS[name](value)
        except SetupError as error:
            raise SetupError(f"{spelling(name)}: {error}") from None
        except ValueError as error:
            raise SetupError(f"{spelling(name)} must be {error}, got {value!r:.100}") from None
    return options


def configured(start: Path) -> dict[str, Any]:
    """Read the `[tool.fuzzops]` table of the nearest pyproject.toml at or above a folder."""
    files = (folder / "pyproject.toml" for folder in (start, *start.parents))
    file = next(filter(os.path.isfile, files), None)
    if file is None:
        return {}
    try:
        tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})
    except (OSError, ValueError) as error:
        raise SetupError(f"cannot read {file}: {error}") from None
    table = tools.get("fuzzops", {}) if isinstance(tools, dict) else {}
    if not isinstance(table, dict):
        raise SetupError(f"{file}: [tool.fuzzops] must be a table")
    stated = {key.replace("-", "_"): value for key, value in table.items()}
    for name in stated:
        if name not in NAMES:
            raise SetupError(f"{file}: [tool.fuzzops]: {unknown_name('setting', name, NAMES)}")
    corpus = stated.get("corpus")
    if isinstance(corpus, str) and corpus not in ("", "false") and not corpus.startswith("~"):
        stated["corpus"] = file.parent / corpus
    return parsed(stated, lambda name: f"{file}: [tool.fuzzops] {name}")


def layered(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge layers of options, of which later ones win.

    `time` and `max_examples` are one choice: a layer that sets either drops both earlier values.
    """
    merged: dict[str, Any] = {"corpus": str(Path(DEFAULT_CORPUS).absolute())}
    for layer in layers:
        if "time" in layer or "max_examples" in layer:
            merged |= {"time": None, "max_examples": None}
        merged |= layer
    return merged


def share_accelerators() -> None:
    """Stop JAX from preallocating most of a GPU's memory, which leaves none for a second worker."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


FLAGS = {
    "seed": ("N", "the seed; a new one by default"),
    "time": ("DURATION", "the time for the whole run, such as 90s or 10m"),
    "max_examples": ("N", "signatures per target; with a seed, the run repeats exactly"),
    "checks": ("NAMES", f"comma-separated, of: {', '.join(CHECKS)}"),
    "dtypes": ("NAMES", "comma-separated; only calls whose leading tensor has one of them"),
    "device": ("DEVICE", _DEVICES),
    "corpus": ("DIR", f"the folder of stored cases, or false; ./{DEFAULT_CORPUS} by default"),
    "baseline": ("REPORT", "accept the findings in an earlier run's JSON report, and no others"),
    "case_timeout": ("S", f"when a running case counts as hung; {DEFAULT_TIMEOUT:g}s by default"),
    "shard": ("I/N", "run only part I of N, from 1; give every part the same seed"),
}
"""The options that the command and pytest share, each with its placeholder and its help."""
