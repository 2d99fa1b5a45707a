"""The functions that run a target inside the caller's process."""

import functools
import os
import secrets
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import hypothesis
from hypothesis import strategies as st

from fuzzops.core import settings as options
from fuzzops.core.batch import ResultBatch
from fuzzops.core.case import Case
from fuzzops.core.errors import SetupError
from fuzzops.core.finding import Finding
from fuzzops.core.outcome import Verdict
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.guard import DeviceLost
from fuzzops.engine.target import Target
from fuzzops.kernel.kernel import Kernel, default_name
from fuzzops.report.results import Report
from fuzzops.report.text import describe, note_line, printable
from fuzzops.runner.in_process import DEVICE, DirectRun
from fuzzops.runner.run import RUNS
from fuzzops.runner.status_line import status_line
from fuzzops.runner.stored_for_call import home_of_call, stored_for_call
from fuzzops.strategies.base import CaseStrategy
from fuzzops.suites import registry

DEFAULT_SECONDS = 10.0
_VERIFIED = ("infer", "output", "grad")


def _settings(**stated: Any) -> Settings:
    """Merge settings: arguments win over pytest's options, which win over `[tool.fuzzops]`."""
    given = options.parsed(stated, lambda name: "seconds" if name == "time" else name)
    around = RUNS[-1].usable_settings() if RUNS else options.configured(Path.cwd())
    merged = options.layered({"seed": secrets.randbelow(2**32)}, around, given)
    if not merged.get("time") and not merged.get("max_examples"):
        merged["time"] = DEFAULT_SECONDS
    options.share_accelerators()
    return Settings.from_data(merged)


def _run(target: Target, settings: Settings, first_only: bool) -> Report:
    registry.set_home(target, home_of_call())
    call, corpus = DirectRun(target, settings, first_only), stored_for_call(target, settings)
    report, inferred = call.report, target.space.inferred
    if inferred:
        print(f"fuzzops: {printable(inferred)}")
    with status_line(target.name, report):
        call.search(corpus.findings)
    report.notices = [each for each in report.notices if each != inferred]
    report.add(ResultBatch("", errors=corpus.problems))
    for notice in (*report.notices, *(report.errors if report.exit_status == 1 else ())):
        warnings.warn(f"fuzzops: {notice}", stacklevel=3)
    if report.exit_status == 2:
        raise SetupError("; ".join(report.errors) or _nothing_ran(target, report))
    return report


def _nothing_ran(target: Target, report: Report) -> str:
    reasons = [f"{check} does not apply: {why}" for check, why in report.inapplicable.items()]
    return "; ".join([f"no case of {target.name} ran", *reasons])


def fuzz(
    target: str | Kernel,
    *,
    seconds: float | None = None,
    max_examples: int | None = None,
    seed: int | None = None,
    shrink: bool | None = None,
    checks: Iterable[str] | None = None,
    corpus: str | os.PathLike[str] | bool | None = None,
    device: str | None = None,
    strict: bool | None = None,
) -> Report:
    """Replay a target's stored cases, search it, and shrink and store what fails.

    Args:
        target: A Kernel, or the name of a built-in target.
        seconds: How long to search: 10 by default. Shrinking, and cases a pass needs, may overrun.
        max_examples: How many signatures to try. With a seed, the run repeats exactly.
        seed: The random seed. By default a new one, which the report holds.
        shrink: False leaves findings as they were found.
        checks: The names of the checks to run. By default, all that apply.
        corpus: The folder of stored cases, or False for none.
        device: A platform of JAX, such as "cuda", or one device, such as "cuda:1". By default,
            the platform that JAX uses.
        strict: True makes findings of the accuracy notes.

    Raises:
        SetupError: If the reference is broken, a check judged nothing, or the like.
    """
    settings = _settings(
        time=seconds,
        max_examples=max_examples,
        seed=seed,
        shrink=shrink,
        checks=checks,
        corpus=corpus,
        device=device,
        strict=strict,
    )
    return _run(registry.one(target), settings, first_only=False)


def check(
    implementation: Callable[..., Any] | Kernel,
    reference: Callable[..., Any] | None = None,
    shapes: str | Sequence[Any] | Mapping[Any, str] | None = None,
    *,
    seconds: float | None = None,
    max_examples: int | None = None,
    seed: int | None = None,
    shrink: bool | None = None,
    checks: Iterable[str] | None = None,
    corpus: str | os.PathLike[str] | bool | None = None,
    device: str | None = None,
    strict: bool | None = None,
    **declaration: Any,
) -> Report:
    """Fuzz a function until its first serious finding. Any finding raises AssertionError.

    Takes the arguments of Kernel, or a Kernel, and the keywords of `fuzz`.
    """
    __tracebackhide__ = True
    if isinstance(implementation, Kernel):
        if reference is not None or shapes is not None or declaration:
            raise SetupError("check() takes a Kernel or the arguments of one, not both")
        kernel = implementation
    else:
        name = declaration.pop("name", None) or default_name(implementation)
        if test := os.environ.get("PYTEST_CURRENT_TEST"):
            name = f"{test.rpartition(' (')[0]}::{name}({shapes or ''})"
        kernel = Kernel(implementation, reference, shapes, name=name, **declaration)
    settings = _settings(
        time=seconds,
        max_examples=max_examples,
        seed=seed,
        shrink=shrink,
        checks=checks,
        corpus=corpus,
        device=device,
        strict=strict,
    )
    report = _run(registry.one(kernel), settings, first_only=True)
    if new := [each for each in report.findings if not each.known]:
        raise AssertionError("\n\n".join([*map(str, new), f"seed {report.seed}"]))
    for name, reason in report.inapplicable.items():
        print(f"fuzzops: {kernel.name}: the {name} check did not apply: {reason}")
    for note in report.notes:
        print(f"fuzzops: {note_line(note)}")
    for caveat in report.caveats:
        print(f"fuzzops: {caveat}")
    return report


def verify(case: Case) -> None:
    """Check one case of `fuzzops.strategies`, and raise AssertionError if it fails.

    A valid case gets the infer, output and grad checks, an invalid one the errors check. A
    case on which nothing can be judged does not pass: Hypothesis is told to draw another.

    Raises:
        SetupError: If an output or a gradient cannot be judged on any case.
    """
    __tracebackhide__ = True
    if not isinstance(case, Case):
        raise SetupError(f"verify() takes a case of fuzzops.strategies, got {case!r:.80}")
    target = registry.one(case.owner or case.target)
    around = RUNS[-1].settings if RUNS else {}
    settings = Settings(device=around.get("device"), strict=around.get("strict", False))
    runner = CaseRunner(target, settings)
    endings = (x for x in runner.triage.known if x._ends_the_process)
    if any(each._catalogued and each.when(case) for each in endings):
        return  # It is known to end the process, or never to end.
    if DEVICE.why_lost:
        raise SetupError(DEVICE.why_lost)
    try:
        verdict = runner.examine(case, _VERIFIED, thorough=True)
    except DeviceLost as lost:
        DEVICE.lose(lost.failure)
        verdict = Verdict([lost.failure])
    finally:
        target.reference.release()
    if (failure := verdict.failure) is not None and runner.triage.reason(failure) is None:
        finding = Finding(
            runner.explained(failure), target.space.layout(case), target.subject.source()
        )
        raise AssertionError(describe(finding))
    if verdict.rejected:
        _draw_another(f"{case.summary()} is no legal call of {target.name}: {verdict.rejected}")
    outcomes = [verdict.outcomes[each] for each in ("output", "grad") if each in verdict.outcomes]
    if failure is not None or not any(any(each.parts.values()) for each in outcomes):
        return
    if registry.is_users(target) and (errors := _what_cannot_be_judged(target, runner.settings)):
        raise SetupError(errors)
    if not any(each.conclusive for each in outcomes):
        _draw_another(f"nothing could be judged of {target.name} on {case.summary()}")


def _draw_another(why: str) -> None:
    if hypothesis.currently_in_test_context():
        hypothesis.reject()
    raise SetupError(why)


@functools.lru_cache(maxsize=64)
def _what_cannot_be_judged(target: Target, settings: Settings) -> str:
    """Run the shortest search, and return its errors about parts that no case could judge.

    One case alone cannot tell such a part from bad luck.
    """
    call = DirectRun(
        target, replace(settings, max_examples=1, checks=_VERIFIED, shrink=False), True
    )
    call.search(stored=())
    return "; ".join(call.report.errors)


def _strategy_of(target: str | Kernel) -> CaseStrategy:
    return registry.one(target).space.strategy


def cases(target: str | Kernel) -> st.SearchStrategy[Case]:
    """Draw valid calls of a target, given by name or as a Kernel, for `fuzzops.verify`."""
    return _strategy_of(target).cases()


def invalid_cases(target: str | Kernel) -> st.SearchStrategy[Case]:
    """Draw calls that break exactly one rule, each carrying the exception that it must raise."""
    rules = _strategy_of(target).invalid()
    if not rules:
        raise SetupError(f"{target!r} declares no invalid calls")
    return st.one_of(list(rules.values()))
