"""A case as bytes that are quick to write, and the finding that they become after a death."""

import hashlib
import marshal
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzops.core import parts
from fuzzops.core.array_encoding import dtype_named
from fuzzops.core.case import Case, Layout
from fuzzops.core.dtypes import Array, is_float, is_wide
from fuzzops.core.failure import DIED, Failure
from fuzzops.core.finding import Finding
from fuzzops.core.source import Source
from fuzzops.core.value_encoding import Unstorable, decode_case, encode, encode_case
from fuzzops.runner.journal import Death, Limits

_CANONICAL = 2  # the last version of marshal that gives equal bytes for equal values
_PHASES = {"tracing": "while tracing ", "compiling": "while compiling "}
_NOT_THE_KERNELS = {"reference": "in the reference", "between": "in the making"}


def _blank(array: Array) -> dict[str, Any]:
    return {"dtype": array.dtype.name, "shape": array.shape}


def _raw(array: Array) -> dict[str, Any]:
    return _blank(array) | {"bytes": array.tobytes()}


def _array(raw: dict[str, Any]) -> Array:
    dtype = dtype_named(raw["dtype"])
    if "bytes" not in raw:
        return np.empty(raw["shape"], dtype)
    return np.frombuffer(raw["bytes"], dtype).reshape(raw["shape"]).copy()


def _frame(case: Case, unstorable: str = "") -> bytes:
    """All of the case but the values of its tensors."""
    tensors = set(map(id, case.arrays))
    try:
        encoded = encode_case(replace(case, args=()), _raw)
        encoded["args"] = encode(
            list(case.args), lambda x: (_blank if id(x) in tensors else _raw)(x)
        )
    except Unstorable as error:
        # Without addresses, so that the next process writes the same record.
        attrs = {name: re.sub(r" at 0x\w+", "", repr(x)) for name, x in case.attrs.items()}
        return _frame(replace(case, args=tuple(case.arrays), attrs=attrs), str(error))
    return marshal.dumps((case.target, encoded, unstorable), _CANONICAL)


class Records:
    """Cases in a row mostly differ in their values alone, which spares encoding the rest."""

    def __init__(self) -> None:
        self._attrs: object = None
        self._key: object = None
        self._frame = b""

    def of(self, case: Case, checks: Sequence[str], known: dict[str, str] | None = None) -> bytes:
        """`known` holds, by check, the reason of a known failure that covers the case."""
        plain = not (case.cotangents or case.tangents or case.constants or case.raises)
        key = plain and (case.target, case.signature)
        if not key or key != self._key or case.attrs is not self._attrs:
            self._attrs, self._key, self._frame = case.attrs, key, _frame(case)
        values = [each.tobytes() for each in case.arrays]
        fields = (self._frame, values, int(case.probe), list(checks), known or {})
        return marshal.dumps(fields, _CANONICAL)


def named(check: str) -> str:
    """The key for the reason of a fault that counts as new, but is told apart from others."""
    return f"named {check}"


def key_of(record: bytes) -> str:
    return hashlib.sha256(record).hexdigest()[:24]


def _case(record: bytes) -> tuple[Case, str, dict[str, str]]:
    frame, values, probe, _, known = marshal.loads(record)
    target, encoded, unstorable = marshal.loads(frame)
    blank = replace(decode_case(target, encoded, _array), probe=probe)  # type: ignore[arg-type]
    arrays = (_array(_blank(x) | {"bytes": each}) for x, each in zip(blank.arrays, values))
    return blank.with_arrays(arrays), unstorable, known


def _what_happened(death: Death) -> str:
    if death.hung_for is not None:
        return f"no result within {death.hung_for:g} s"
    return f"the process died ({death.cause})" if death.cause else "the process died"


def finding_of(death: Death, source: Source) -> Finding:
    """All that can be said without the target, which only a new process could supply."""
    case, unstorable, known = _case(death.record)
    message = (
        f"{_what_happened(death)} {_PHASES.get(death.phase, '')}during the {death.check} check"
    )
    if death.last_words:
        message += f"; its last output:\n{death.last_words}"
    check, symptom = ("crash", f"{DIED} {death.cause}".strip())
    if death.hung_for is not None:
        check, symptom = "hang", ""
    symptom = "; ".join(filter(None, (symptom, known.get(named(check)))))
    arrays = case.arrays
    return Finding(
        Failure(check, case, message, symptom=symptom, during=death.check),
        Layout([f"arg{at}" for at in range(len(arrays))], [(None,) * x.ndim for x in arrays]),
        replace(
            source,
            wide=any(is_wide(each.dtype) for each in arrays),
            differentiated=tuple(
                at for at, x in enumerate(parts.split(arrays)) if is_float(x.dtype)
            ),
        ),
        reason=known.get(check),
        order=0,
        unstorable=unstorable,
    )


def unfinished(wait: Death, target: str, limits: Limits) -> str:
    """The notice for work that had lasted long when the run ended, but not past its limit."""
    what = _case(wait.record)[0].summary() if wait.record else "a case"
    doing = _NOT_THE_KERNELS.get(wait.phase, wait.phase)
    return (
        f"{target}: {what} had been {doing} for {wait.hung_for:.0f} s when the run ended; "
        f"it would have counted as hung after {getattr(limits, wait.phase):g} s"
    )


def mishap(death: Death, target: str) -> str:
    """The message for a death that the code under test is not to blame for."""
    words = f": {death.last_words}" if death.last_words else ""
    if death.phase == "reference" and death.record:
        call = _case(death.record)[0].summary()
        return f"{_what_happened(death)} in the reference of {target} on {call}{words}"
    return f"{_what_happened(death)} in the reference or a strategy of {target}{words}"
