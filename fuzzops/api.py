"""The functions that run a target inside the caller's process."""

import os
import secrets
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from fuzzops import settings as options
from fuzzops.case import Case
from fuzzops.engine.devices import require_device
from fuzzops.engine.examiner import Examiner
from fuzzops.errors import SetupError
from fuzzops.finding import Finding
from fuzzops.ledger import Report
from fuzzops.plugin import RUNS
from fuzzops.runner.in_process import Call
from fuzzops.settings import Settings
from fuzzops.targets import registry
from fuzzops.targets.base import Target
from fuzzops.targets.kernel import Kernel, default_name

DEFAULT_SECONDS = 10.0


def _settings(**stated: Any) -> Settings:
    """Arguments win over pytest's options, which win over `[tool.fuzzops]`."""
    given = options.parsed(stated, lambda name: "seconds" if name == "time" else name)
    around = RUNS[-1].settings if RUNS else options.configured(Path.cwd())
    merged = options.layered({"seed": secrets.randbelow(2**32)}, around, given)
    if not merged.get("time") and not merged.get("max_examples"):
        merged["time"] = DEFAULT_SECONDS
    options.share_accelerators()
    require_device(merged.get("device"))
    return Settings.from_data(merged)


def _run(target: Target, settings: Settings, first_only: bool) -> Report:
    call = Call(target, settings, first_only)
    call.make()
    report = call.report
    for notice in (*call.problems, *report.notices):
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
) -> Report:
    """Replay a target's stored cases, search it, and shrink and store what fails.

    Args:
        target: A Kernel, or the name of a built-in target.
        seconds: How long to search: 10 by default. Shrinking a late finding may run over.
        max_examples: How many signatures to try. With a seed, the run repeats exactly.
        seed: By default a new one, which the report holds.
        shrink: False leaves findings as they were found.
        checks: By default, all that apply.
        corpus: The folder of stored cases, or False for none.
        device: "cpu", "gpu" or "tpu". By default, the one that JAX uses.

    Raises:
        SetupError: If the run cannot be made, as with a broken reference.
    """
    settings = _settings(
        time=seconds,
        max_examples=max_examples,
        seed=seed,
        shrink=shrink,
        checks=checks,
        corpus=corpus,
        device=device,
    )
    return _run(registry.one(target), settings, first_only=False)


def check(
    implementation: Callable[..., Any] | Kernel,
    reference: Callable[..., Any] | None = None,
    shapes: str | Sequence[Any] | None = None,
    *,
    seconds: float | None = None,
    max_examples: int | None = None,
    seed: int | None = None,
    shrink: bool | None = None,
    checks: Iterable[str] | None = None,
    corpus: str | os.PathLike[str] | bool | None = None,
    device: str | None = None,
    **declaration: Any,
) -> Report:
    """Fuzz a function until its first finding, which raises AssertionError.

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
        kernel = Kernel(implementation, reference, shapes, name=name, **declaration)  # type: ignore[arg-type]
    settings = _settings(
        time=seconds,
        max_examples=max_examples,
        seed=seed,
        shrink=shrink,
        checks=checks,
        corpus=corpus,
        device=device,
    )
    report = _run(registry.one(kernel), settings, first_only=True)
    if new := [each for each in report.findings if not each.known]:
        raise AssertionError("\n\n".join([*map(str, new), f"seed {report.seed}"]))
    for name, reason in report.inapplicable.items():
        print(f"fuzzops: {kernel.name}: the {name} check did not apply: {reason}")
    return report


def verify(case: Case) -> None:
    """Check one case of `fuzzops.strategies`, and raise AssertionError if it fails.

    A valid case gets the infer, output and grad checks, an invalid one the errors check.
    """
    __tracebackhide__ = True
    if not isinstance(case, Case):
        raise SetupError(f"verify() takes a case of fuzzops.strategies, got {case!r:.80}")
    target = registry.one(case.owner or case.target)
    examiner = Examiner(target, Settings(device=RUNS[-1].settings.get("device") if RUNS else None))
    endings = (x for x in examiner.known_failures if x.fatal or x.check == "hang")
    if target.in_library and any(each.when(case) for each in endings):
        return  # It is known to end the process, or never to end.
    failure = examiner.examine(case, ("infer", "output", "grad"), thorough=True).failure
    if failure is not None and examiner.known_reason(failure) is None:
        raise AssertionError(str(Finding(failure, target.layout(case), target.source())))
