"""A case as bytes that are quick to write, and the finding that they become after a crash."""

import hashlib
import marshal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fuzzops.core import parts
from fuzzops.core.array_encoding import dtype_named
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import Array, is_float, needs_x64
from fuzzops.core.failure import DIED, Failure
from fuzzops.core.finding import Finding
from fuzzops.core.source import Source
from fuzzops.core.value_encoding import Unstorable, decode_case, encode_case, printable_form
from fuzzops.runner.journal import Death, Limits

_CANONICAL = 2  # the last version of marshal that gives equal bytes for equal values
_PHASES = {"tracing": "while tracing ", "compiling": "while compiling "}
_NOT_THE_KERNELS = {"reference": "in the reference", "between": "in the making"}


class _Record(NamedTuple):
    target: str
    case: dict[str, Any]
    probe: int
    checks: list[str]
    unstorable: str
    foreseen: dict[str, str]
    excused: bool

    @classmethod
    def read(cls, record: bytes) -> "_Record":
        return cls(*marshal.loads(record))

    def decoded(self) -> Case:
        return replace(decode_case(self.target, self.case, _array), probe=self.probe)  # type: ignore[arg-type]


def _raw(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "shape": array.shape, "bytes": array.tobytes()}


def _array(raw: dict[str, Any]) -> Array:
    return np.frombuffer(raw["bytes"], dtype_named(raw["dtype"])).reshape(raw["shape"]).copy()


def record_of(
    case: Case, checks: Sequence[str], foreseen: Mapping[str, str] = {}, excused: bool = True
) -> bytes:
    """Encode a case that is about to run.

    `foreseen` maps "crash" and "hang" to the reason of a fault that would explain them. Unless
    `excused`, that reason only tells one new finding from another.
    """
    try:
        encoded, unstorable = encode_case(case, _raw), ""
    except Unstorable as error:
        encoded, unstorable = encode_case(printable_form(case), _raw), str(error)
    record = _Record(
        case.target, encoded, int(case.probe), list(checks), unstorable, dict(foreseen), excused
    )
    return marshal.dumps(tuple(record), _CANONICAL)


def key_of(record: bytes) -> str:
    return hashlib.sha256(record).hexdigest()[:24]


def _what_happened(death: Death) -> str:
    if death.hung_for is not None:
        return f"no result within {death.hung_for:g} s"
    return f"the process died ({death.cause})" if death.cause else "the process died"


def describe_crash(death: Death, source: Source | None = None) -> Finding:
    """Make a finding of a crash or a hang, as far as that can be done without the target."""
    record = _Record.read(death.record)
    case, phase = record.decoded(), _PHASES.get(death.phase, "")
    message = f"{_what_happened(death)} {phase}during the {death.check} check"
    if death.last_words:
        message += f"; its last output:\n{death.last_words}"
    check, symptom = ("crash", f"{DIED} {death.cause}".strip())
    if death.hung_for is not None:
        check, symptom = "hang", ""
    reason = record.foreseen.get(check)
    if not record.excused:
        symptom, reason = "; ".join(filter(None, (symptom, reason))), None
    arrays = case.arrays
    floats = tuple(at for at, each in enumerate(parts.split(arrays)) if is_float(each.dtype))
    x64 = any(needs_x64(each.dtype) for each in arrays)
    return Finding(
        Failure(check, case, message, symptom=symptom, during=death.check),
        Layout([f"arg{at}" for at in range(len(arrays))], [(None,) * x.ndim for x in arrays]),
        replace(source or Source(), invariant=None, needs_x64=x64, differentiated=floats),
        reason=reason,
        order=0,
        unstorable=record.unstorable,
    )


def unfinished(wait: Death, target: str, limits: Limits) -> str:
    """Describe work that had lasted long when the run ended, but not past its limit."""
    what = _Record.read(wait.record).decoded().summary() if wait.record else "a case"
    doing = _NOT_THE_KERNELS.get(wait.phase, wait.phase)
    return (
        f"{target}: {what} had been {doing} for {wait.hung_for:.0f} s when the run ended; "
        f"it would have counted as hung after {getattr(limits, wait.phase):g} s"
    )


def setup_crash(death: Death, target: str) -> str:
    """Describe a crash that the code under test is not to blame for."""
    words = f": {death.last_words}" if death.last_words else ""
    if death.phase == "reference" and death.record:
        call = _Record.read(death.record).decoded().summary()
        return f"{_what_happened(death)} in the reference of {target} on {call}{words}"
    return f"{_what_happened(death)} in the reference or a strategy of {target}{words}"
