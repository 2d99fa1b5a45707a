"""Whether fuzzops names the right cause and line for each seeded fault, on the fault's witness.

python -m benchmarks.causes

The right cause is model-labelled, in `kernels/rounding_faults.py`. A faulty line is one whose
operations differ from those of the correct kernel, or that names the fault. A line that uses its
results counts too.
"""

import linecache
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import jax

from benchmarks.kernels import SUBJECTS
from benchmarks.kernels.rounding_faults import ROUNDING_FAULTS
from benchmarks.subjects import BY_NAME, kernel, on_cores
from fuzzops import Call
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.programs import program_of
from fuzzops.oracle.shadowed import on_device
from fuzzops.report.text import element_text

PROBES = 4  # cotangents


def operations(target, case, check):
    program = program_of(target, case)
    if check == "output":
        return program.forward.operations()
    on_device(program.jitted_vjp, case.arrays, [x for x in case.cotangents if x is not None])
    return program.jitted_vjp.operations()


def by_line(found):
    lines = defaultdict(Counter)
    for op in found:
        if op.line and op.name != "constant":
            lines[op.line][op.name, op.dtype] += 1
    return lines


def faulty_lines(faulty, sound, name):
    usual = by_line(sound)
    changed = {line for line, counts in by_line(faulty).items() if counts != usual[line]}
    changed |= {line for line in by_line(faulty) if f'"{name}"' in linecache.getline(*line)}
    results = {each for op in faulty if op.line in changed for each in op.results}
    users = {op.line for op in faulty if op.line and results.intersection(op.operands)}
    return {f"{Path(file).name}:{number}" for file, number in changed | users}


def run(job):
    name, fault = job[0], next(x for x in BY_NAME[job[0]].faults if x.name == job[1])
    jax.clear_caches()
    target = kernel(BY_NAME[name], fault.name)._target
    args, attrs = fault.witness()
    case, runner = (
        target.space.written(Call(*args, **attrs)),
        CaseRunner(target, Settings(strict=True)),
    )
    verdicts = (
        runner.examine(replace(case, probe=n), ["output", "grad"], True) for n in range(PROBES)
    )
    failures = [each.failure for each in verdicts if each.failure]
    due = "rounding" if f"{name}/{fault.name}" in ROUNDING_FAULTS else "formula"
    if not failures:
        return f"{name}/{fault.name} ({fault.kind}): missed", due, False, False
    failure = runner.explained(min(failures, key=lambda each: each.is_note))
    where, is_located = failure.diagnosis.where if failure.diagnosis else "", False
    if due == "rounding":
        programs = (target, kernel(BY_NAME[name])._target)
        is_located = where in faulty_lines(
            *(operations(x, failure.case, failure.check) for x in programs), fault.name
        )
    values = (
        "got {}, expected {}".format(*element_text(failure.evidence)) if failure.evidence else ""
    )
    text = f"{name}/{fault.name} ({fault.kind}): {failure.cause} at {where or '-'}, {values}"
    return text + ", a note" * failure.is_note, due, failure.cause == due, is_located


def main():
    jobs = [(subject.name, fault.name) for subject in SUBJECTS for fault in subject.faults]
    results = sorted(on_cores(run, jobs, 2))
    for text, due, is_right, is_located in results:
        if not is_right or (due == "rounding" and not is_located) or text.endswith("note"):
            print(text)
    located = [is_located for _, due, _, is_located in results if due == "rounding"]
    print(f"the right cause: {sum(each[2] for each in results)} of {len(results)}")
    print(f"the right line: {sum(located)} of {len(located)} rounding faults")


if __name__ == "__main__":
    main()
