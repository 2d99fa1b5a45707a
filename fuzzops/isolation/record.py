"""A case as bytes that are quick to write, and the finding that they become after a death."""

import hashlib
import marshal
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fuzzops.case import Case, Layout
from fuzzops.corpus.arrays import dtype_named
from fuzzops.corpus.values import Unstorable, decode_case, encode_case
from fuzzops.dtypes import Array, DType, is_float
from fuzzops.failure import DIED, Failure
from fuzzops.finding import Finding
from fuzzops.isolation.journal import Death
from fuzzops.source import Source

_CANONICAL = 2  # the last version of marshal that gives equal bytes for equal values
_PHASES = {"tracing": "while tracing ", "compiling": "while compiling "}


@cache
def _name(dtype: DType) -> str:
    return dtype.name


def _raw(array: Array) -> dict[str, Any]:
    return {"dtype": _name(array.dtype), "shape": array.shape, "bytes": array.tobytes()}


def _array(raw: dict[str, Any]) -> Array:
    return np.frombuffer(raw["bytes"], dtype_named(raw["dtype"])).reshape(raw["shape"]).copy()


def record_of(case: Case, checks: Sequence[str]) -> bytes:
    try:
        encoded, unstorable = encode_case(case, _raw), ""
    except Unstorable as error:
        # Without addresses, so that the next process writes the same record.
        attrs = {name: re.sub(r" at 0x\w+", "", repr(x)) for name, x in case.attrs.items()}
        printable = replace(case, args=tuple(case.arrays), attrs=attrs)
        encoded, unstorable = encode_case(printable, _raw), str(error)
    fields = (case.target, encoded, int(case.probe), unstorable, tuple(checks))
    return marshal.dumps(fields, _CANONICAL)


def key_of(record: bytes) -> str:
    return hashlib.sha256(record).hexdigest()[:24]


def _case(record: bytes) -> tuple[Case, str]:
    target, encoded, probe, unstorable, _ = marshal.loads(record)
    return replace(decode_case(target, encoded, _array), probe=probe), unstorable  # type: ignore[arg-type]


def _what_happened(death: Death) -> str:
    if death.hung_for is not None:
        return f"no result within {death.hung_for:g} s"
    return f"the process died ({death.cause})" if death.cause else "the process died"


def finding_of(death: Death, source: Source) -> Finding:
    """All that can be said without the target, which only a new process could supply."""
    case, unstorable = _case(death.record)
    message = (
        f"{_what_happened(death)} {_PHASES.get(death.phase, '')}during the {death.check} check"
    )
    if death.last_words:
        message += f"; its last output:\n{death.last_words}"
    check, symptom = ("crash", f"{DIED} {death.cause}".strip())
    if death.hung_for is not None:
        check, symptom = "hang", ""
    arrays = case.arrays
    return Finding(
        Failure(check, case, message, symptom=symptom, during=death.check),
        Layout([f"arg{at}" for at in range(len(arrays))], [(None,) * x.ndim for x in arrays]),
        replace(
            source,
            wide=any(each.itemsize == 8 for each in arrays),
            differentiated=tuple(at for at, x in enumerate(arrays) if is_float(x.dtype)),
        ),
        order=0,
        unstorable=unstorable,
    )


def mishap(death: Death, target: str) -> str:
    """The message for a death that the code under test is not to blame for."""
    words = f": {death.last_words}" if death.last_words else ""
    if death.phase == "reference" and death.record:
        call = _case(death.record)[0].summary()
        return f"{_what_happened(death)} in the reference of {target} on {call}{words}"
    return f"{_what_happened(death)} in the reference or a strategy of {target}{words}"
