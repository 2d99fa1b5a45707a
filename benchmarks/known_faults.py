"""Plants gross errors inside the regions of JAX's known faults, and counts those that are reported.

python -m benchmarks.known_faults [GLOB] [--seed N] [--regions]

For each fault of each function, the result gets a flipped sign, and separately a factor of 2, on
just the elements of the fault's region. For a fault of a derivative, the derivative does. The cases
are drawn as in a run, and the fault's pinned case comes last. An error is reported if a check
fails, no known fault excuses that, and the same case without the error has no such failure. A
function counts if each error is reported in one of its regions, and the others are listed. Where
its regions hold only zeros and NaNs, which neither error changes, the result becomes 1 instead.
"""

import argparse
import time
import warnings
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatch
from importlib.metadata import version
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np

from fuzzops.core.dtypes import is_inexact
from fuzzops.core.settings import Settings
from fuzzops.engine.case_runner import CaseRunner
from fuzzops.engine.filling import filled
from fuzzops.oracle.perturbation import sum_to, widened
from fuzzops.oracle.sifting import sifted
from fuzzops.strategies.sampling import sample
from fuzzops.suites import registry
from fuzzops.suites.jax.target import FunctionSubject

SOUND, FLIPPED, DOUBLED, ONE = range(4)
ERRORS = {FLIPPED: "flipped sign", DOUBLED: "factor of 2"}
LAST_RESORT = {ONE: "1 in place of the result"}
# What became of an error, the best first. Twice a boolean, a zero or a NaN is no error.
REPORTED, EXCUSED, UNSEEN, NO_ERROR = OUTCOMES = (
    "reported",
    "excused",
    "not judged by the check",
    "changes no result",
)
DERIVATIVES = ("grad", "jvp", "grad2")
DRAWS = 300  # signatures, of which most may miss the region
SIGNATURES = 3  # that are compiled for one fault
FILLS = 12
CASES = 6
LARGEST = 6000  # elements


def spoilt(x, errors, xp):
    """`errors` holds SOUND, FLIPPED, DOUBLED or ONE for each element."""
    if xp is np:  # A constant cannot stand in a tangent.
        x = np.where(errors == ONE, np.ones_like(x), x)
    flipped = ~x if x.dtype == bool else -x
    return xp.where(errors == FLIPPED, flipped, xp.where(errors == DOUBLED, x + x, x))


def spread(region, shape):
    """The elements of an array that the region reaches: all, if their shapes do not broadcast."""
    try:
        return sum_to(np.broadcast_to(region, np.broadcast_shapes(region.shape, shape)), shape) > 0
    except ValueError:
        return np.full(shape, region.any())


def right_outputs(target, case):
    model = target.reference.bind(case)
    floats = [each.astype(float) for each in case.arrays] if model.converts else case.arrays
    return model.forward(widened(floats))


@jax.custom_jvp
def with_spoilt_slope(x, errors):
    return x


@with_spoilt_slope.defjvp
def _spoilt_slope(primals, tangents):
    return primals[0], spoilt(tangents[0], primals[1], jnp)


class Planted(FunctionSubject):
    """A function whose error is set for each case, so that one compile serves them all."""

    def __init__(self, target):
        super().__init__(target.subject.declared)
        self._target = target
        self.check, self.error, self.region = "output", SOUND, np.zeros((), bool)
        self.changed = False

    def _errors(self, shape, checks):
        inside = spread(self.region, shape)
        return np.asarray(inside * self.error * (self.check in checks), np.int32)

    def _traced_errors(self, x, checks):
        struct = jax.ShapeDtypeStruct(x.shape, np.int32)
        return jax.pure_callback(lambda: self._errors(x.shape, checks), struct)

    def function(self, case):
        """What the checks other than `output` transform."""
        real = super().function(case)

        def planted(*arrays):
            arrays = [
                with_spoilt_slope(x, self._traced_errors(x, DERIVATIVES))
                if is_inexact(x.dtype) and self.check not in ("jit", "vmap")
                else x
                for x in arrays
            ]
            outputs = jax.tree.leaves(real(*arrays))
            if self.check in DERIVATIVES:
                return outputs
            return [spoilt(x, self._traced_errors(x, ("jit", "vmap")), jnp) for x in outputs]

        return planted

    def ship(self, case):
        real = super().ship(case)

        def planted(*arrays):
            outputs = [np.asarray(x) for x in jax.tree.leaves(real(*arrays))]
            if self.check != "output" or self.error == SOUND:
                return outputs
            right = right_outputs(self._target, case.with_arrays(arrays))
            return [self._spoilt_output(*each) for each in zip(outputs, right)]

        return planted

    def _spoilt_output(self, got, right):
        """Where the fault leaves nothing to flip or double, the right value gets the error."""
        errors = self._errors(got.shape, ("output",))
        lost = (errors != SOUND) & (~np.isfinite(got) | (got == 0)) & (got.dtype != bool)
        start = np.where(lost, np.ma.getdata(right).astype(got.dtype), got)
        result = spoilt(start, errors, np)
        is_new = (result != got) & (result != start) & ~np.isnan(result) & (errors != SOUND)
        self.changed |= bool(is_new.any())
        return result


def excuses_values(known):
    return not known.seen.saying and known.check not in ("crash", "hang")


def region_of(seen, target, case):
    """Where the fault is stated by its result, the elements that it could claim."""
    if not seen.needs_evidence:
        return seen.region(case)
    right = np.ones(())
    if seen.check not in DERIVATIVES:
        right = np.ma.getdata(right_outputs(target, case)[0])
    results = (right, np.zeros(right.shape), np.full(right.shape, np.nan))
    return np.any(np.broadcast_arrays(*(seen.region(case, (x, right)) for x in results)), axis=0)


def can_be_spoilt(seen, target, case, region):
    """A zero or a NaN has no flipped or doubled value, and an infinity no doubled one."""
    if not region.any() or seen.check in DERIVATIVES:
        return region.any()
    right = np.ma.filled(right_outputs(target, case)[0], 0)
    ordinary = (right.dtype == bool) | (np.isfinite(right) & (right != 0))
    return (ordinary & spread(region, right.shape)).any()


def cases_inside(runner, known, seed):
    """Cases with their regions, from several signatures. The pinned dtype comes first."""
    target, seen = runner.target, known.seen
    pinned = [each.dtype for each in target.space.written(known.pinned).arrays]
    dtypes = [each for each in target.space.strategy.dtypes if each in seen.dtypes] or [None]
    dtypes.sort(key=lambda each: (each not in pinned[:1], each is None or not is_inexact(each)))
    endings = [each for each in runner.triage.faults if not excuses_values(each)]
    found = 0
    for draw in range(DRAWS):
        dtype = dtypes[(found + draw // 10) % len(dtypes)]
        signature = sample(target.space.strategy.signatures(dtype), seed, target.name, draw)
        if sum(each.size for each in signature.arrays) > LARGEST:
            continue
        drawn = map(runner.without_known_hangs, islice(filled(target, signature, seed), FILLS))
        safe = (x for x in drawn if not any(each.fatal and each.when(x) for each in endings))
        safe = (x for x in safe if not any(each._covers("hang", x) for each in endings))
        regions = ((x, region_of(seen, target, x)) for x in safe)
        inside = ((x, region) for x, region in regions if can_be_spoilt(seen, target, x, region))
        taken = 0
        for case, region in islice(inside, CASES if signature.arrays else 1):
            failure = runner.examine(case, ["infer"]).failure if not taken else None
            if failure is not None:
                break  # The call is refused, or gives the wrong types.
            taken += 1
            yield case, region
        if (found := found + bool(taken)) == SIGNATURES:
            break
    case = target.space.written(known.pinned)
    yield case, region_of(seen, target, case)


def with_lost_slopes_spoilt(failure, error, faults):
    """A slope that the fault makes 0 or NaN stays so under any rule that is planted around it.

    So the check's evidence gets the right slope with the error, where that is beyond the allowance.
    """
    if (evidence := failure.evidence) is None:
        return [failure]
    wrong = spoilt(evidence.expected, error, np).astype(evidence.got.dtype)
    visible = np.isfinite(wrong) & (np.abs(wrong - evidence.expected) > evidence.allowed)
    lost = evidence.bad & visible & (~np.isfinite(evidence.got) | (evidence.got == 0))
    evidence = replace(evidence, got=np.where(lost, wrong, evidence.got))
    return sifted(replace(failure, evidence=evidence), faults)


def are_alike(failure, other):
    """The elements that fail have the same values in both."""
    if failure.evidence is None or other.evidence is None:
        return False
    wrong = (x.evidence.got[x.evidence.bad].astype(float) for x in (failure, other))
    return np.array_equal(*wrong, equal_nan=True)


def outcome(runner, case, error):
    planted = runner.target.subject

    def failures_with(error):
        planted.error = error
        return runner.examine(case, [planted.check]).failures

    def any_new(failures):
        return any(runner.triage.reason(each) is None for each in failures)

    planted.changed = planted.check != "output"
    failures = failures_with(error)
    if not planted.changed:
        return NO_ERROR
    if planted.check in DERIVATIVES and not any_new(failures):
        faults = runner.triage.faults
        failures = [x for each in failures for x in with_lost_slopes_spoilt(each, error, faults)]
    if any_new(failures):
        return UNSEEN if any_new(failures_with(SOUND)) else REPORTED
    if not failures:
        return UNSEEN
    sound = failures_with(SOUND)
    unchanged = all(any(are_alike(each, other) for other in sound) for each in failures)
    return NO_ERROR if unchanged else EXCUSED


def outcomes(runner, known, seed, errors=ERRORS):
    """What became of each error in the region of one fault."""
    planted, found = runner.target.subject, dict.fromkeys(errors, NO_ERROR)
    planted.check = known.check
    for case, planted.region in cases_inside(runner, known, seed):
        for error in [each for each in errors if found[each] != REPORTED]:
            found[error] = min(found[error], outcome(runner, case, error), key=OUTCOMES.index)
        if set(found.values()) == {REPORTED}:
            break
    return found


def is_reported(found):
    """Both errors are, unless one of them changes nothing."""
    return set(found.values()) - {NO_ERROR} == {REPORTED}


def case_runners(pattern):
    for name, target in registry.library().items():
        if (
            isinstance(target.subject, FunctionSubject)
            and not target.subject.is_absent()
            and fnmatch(name, pattern)
        ):
            runner = CaseRunner(replace(target, subject=Planted(target)), Settings())
            if runner.triage.faults:
                yield runner


def share(count, total):
    return f"{count} of {total} ({count / max(total, 1):.1%})"


def best_of(found):
    return {x: min((each[x] for each in found), key=OUTCOMES.index) for x in found[0]}


def described(found):
    return "; ".join(f"{(ERRORS | LAST_RESORT)[error]}: {each}" for error, each in found.items())


def in_each_region(runner, errors, options):
    found = []
    for known in filter(excuses_values, runner.triage.faults):
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            found.append(outcomes(runner, known, options.seed, errors))
        if options.regions and not is_reported(found[-1]):
            name = runner.target.name
            print(f"  a region of {name} ({known.reason}): {described(found[-1])}", flush=True)
        if not options.regions and set(best_of(found).values()) == {REPORTED}:
            break
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("pattern", nargs="?", default="*", metavar="GLOB")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--regions", action="store_true", help="try every region, and list misses")
    options = parser.parse_args()
    counts = Counter()
    for runner in case_runners(options.pattern):
        if not (found := in_each_region(runner, ERRORS, options)):
            counts["valueless"] += 1
            continue
        counts.update(functions=1, regions=len(found), in_regions=sum(map(is_reported, found)))
        is_unchanged = set(best_of(found).values()) == {NO_ERROR}
        if is_unchanged:
            found = in_each_region(runner, LAST_RESORT, options)
        if is_reported(best_of(found)):
            counts.update(reported=1, by_last_resort=int(is_unchanged))
        else:
            print(f"{runner.target.name}: {described(best_of(found))}", flush=True)
    print(f"JAX {version('jax')}, seed {options.seed}, {time.process_time():.0f} s of CPU")
    print(f"Functions with the errors reported: {share(counts['reported'], counts['functions'])}")
    print(f"Of those, {counts['by_last_resort']} had nothing to flip or double, and got a 1")
    if options.regions:
        print(f"Regions with the errors reported: {share(counts['in_regions'], counts['regions'])}")
    print(f"Not counted: {counts['valueless']} functions with only crashes, hangs or wrong types")


if __name__ == "__main__":
    main()
