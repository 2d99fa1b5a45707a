"""Findings as plain text."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from fuzzops.core import parts, trees
from fuzzops.core.array_encoding import number_text
from fuzzops.core.diagnosis import Cause
from fuzzops.core.dtypes import Array
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Evidence
from fuzzops.core.finding import Finding
from fuzzops.core.harm import Harm

_SHOWN = 40  # elements of an array that are printed whole
_MEANINGS = {
    Cause.FORMULA: "it is wrong in exact arithmetic too",
    Cause.ROUNDING: "in exact arithmetic the kernel is right",
    Cause.COMPILER: "the program as written is right, and its rounding cannot explain this",
    Cause.UNKNOWN: "",
}


def printable(text: str) -> str:
    """Escape unprintable characters, so that text from users or files cannot control a terminal."""
    return "".join(x if x.isprintable() or x == "\n" else repr(x)[1:-1] for x in text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def describe(finding: Finding) -> str:
    label = "KNOWN" if finding.known else "NOTE" if finding.only_a_note else "FAILED"
    heading = f"{label} {finding.target}: {finding.check} [{finding.id}]"
    body = "\n".join(_details(finding))
    return printable(f"{heading}\n{textwrap.indent(body, '  ')}")


def verdict(finding: Finding) -> str:
    """Say in one sentence what is wrong, why, and by how much."""
    failure, diagnosis = finding.failure, finding.failure.diagnosis
    what = (
        f"{finding.message}: {failure.harm.label}" if failure.harm > Harm.VALUE else finding.message
    )
    if diagnosis is None:
        return what
    evidence = failure.evidence
    values = "got {}, expected {}".format(*element_text(evidence)) if evidence else ""
    clauses = (what, diagnosis.event, values, _MEANINGS[diagnosis.cause])
    is_diagnosed = diagnosis.cause != Cause.UNKNOWN or diagnosis.event
    return (f"{diagnosis.cause}: " if is_diagnosed else "") + "; ".join(filter(None, clauses))


def note_line(note: Finding) -> str:
    return printable(f"accuracy note: {note.target}: {verdict(note)}")


def _details(finding: Finding) -> Iterator[str]:
    case, layout, diagnosis = finding.case, finding.layout, finding.failure.diagnosis
    yield verdict(finding)
    if diagnosis and diagnosis.code:
        yield f"{diagnosis.where}:  {diagnosis.code}"
    if finding.reason:
        yield f"known: {finding.reason}"
    if evidence := finding.failure.evidence:
        yield from _elements(evidence)
    if diagnosis and diagnosis.accuracy and not finding.source.listing:
        accuracy = _rounded_up(diagnosis.accuracy)
        yield f"if this approximation is intended, accuracy={accuracy:g} accepts it"
    yield from finding.notes
    if finding.platform:
        yield f"on {finding.platform}"
    if finding.unstorable:
        yield f"NOT STORED: {finding.unstorable}"
    if finding.path:
        yield f"stored: {finding.path}"
    if finding.replay:
        yield f"replay: {finding.replay}"
    if sizes := layout.sizes(case):
        yield "dims: " + ", ".join(f"{name}={size}" for name, size in sizes.items())
    yield from _call(finding)
    for name, array in zip(layout.tensors, case.arrays):
        yield f"{name}: {array.dtype}{list(array.shape)}" if case.raises else _named(name, array)
    outputs = dict(enumerate(finding.source.outputs))
    for at, cotangent in enumerate(case.cotangents or ()):
        if cotangent is not None:
            yield _named(f"cotangent of {outputs[at]}" if at in outputs else "cotangent", cotangent)
    if evidence and evidence.view.endswith(("-sum", "grad2")):
        ways = zip(parts.names(layout.tensors, case.arrays), case.tangents or ())
        yield from (_named(f"direction of {name}", way) for name, way in ways if way is not None)


def _rounded_up(error: float) -> float:
    """Return a number of one digit, with room for cases that err somewhat more."""
    return float(f"{2 * error:.0e}")


def _call(finding: Finding) -> Iterator[str]:
    case = finding.case
    try:
        if listing := finding.listing():
            yield "code:\n" + textwrap.indent(re.sub(r"\n{3,}", "\n\n", listing.code.strip()), "  ")
            return
    except SetupError as error:
        yield f"no code: {error}"
    if case.attrs:
        yield "attrs: " + ", ".join(f"{name}={value!r}" for name, value in case.attrs.items())
    # The tensors' names show the structure, but not the other leaves.
    if not all(trees.is_tensor(leaf) for _, leaf in trees.walk(case.args)) or not case.arrays:
        yield f"args: {' '.join(repr(trees.without_values(case.args)).split())}"


def _number(value: Any) -> str:
    return str(value) if value.dtype.kind in "bc" else number_text(value).partition(":")[0]


def _named(name: str, array: Array) -> str:
    def written(indices: Array) -> str:
        return np.array2string(
            indices,
            formatter={"int": lambda index: _number(array.flat[index])},
            separator=", ",
            threshold=_SHOWN,
            edgeitems=2,
            max_line_width=96,
        )

    shown = written(np.arange(array.size).reshape(array.shape))
    is_a_column = "\n" in shown and array.shape[-1] == 1 and len(" ".join(shown.split())) >= 90
    if is_a_column:  # The heading has the shape, and a line for each number helps nobody.
        shown = written(np.arange(array.size).reshape(array.shape).squeeze())
    if shown.count("\n") > _SHOWN:  # The edges of many axes add up to pages.
        shown = f"{written(np.arange(array.size))} (flattened)"
    if "\n" in shown and len(flat := " ".join(shown.split())) < 90:
        shown = flat
    heading = f"{name}: {array.dtype}{list(array.shape)} ="
    return f"{heading}\n{textwrap.indent(shown, '  ')}" if "\n" in shown else f"{heading} {shown}"


def element_text(evidence: Evidence) -> tuple[str, str]:
    """Format the actual and the expected value of the worst element."""
    got, expected = evidence.got[evidence.worst], evidence.expected[evidence.worst]
    if expected.dtype.kind != "f":
        return _number(got), str(expected)
    return _number(got), f"{float(expected):.{17 if evidence.got.itemsize == 8 else 9}g}"


def _elements(evidence: Evidence) -> Iterator[str]:
    index, bad = evidence.worst, evidence.bad
    got, expected = element_text(evidence)
    yield (
        f"{f'worst element {list(index)}: ' if index else ''}got {got}, "
        f"expected {expected}, allowed ±{float(evidence.allowed[index]):.2g}"
    )
    if bad.size > 1:
        spans = ", ".join(f"{axis.min()}:{axis.max() + 1}" for axis in np.nonzero(bad))
        judged = np.count_nonzero(bad | np.isfinite(evidence.allowed))
        among = f"{bad.size}" if judged == bad.size else f"the {judged} judged"
        yield f"{np.count_nonzero(bad)} of {among} elements are wrong, within [{spans}]"
