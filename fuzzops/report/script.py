"""A finding as a program that fails by itself, with its inputs and expected values inline."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent

from fuzzops.case import Case, Rejection, batch_axes
from fuzzops.errors import SetupError
from fuzzops.failure import Failure
from fuzzops.finding import Finding
from fuzzops.harm import Harm
from fuzzops.parts import split
from fuzzops.report.listings import listing_of
from fuzzops.report.literals import literal
from fuzzops.source import Listing, Source

_IMPORTS = """\
import base64
import faulthandler
import functools
import importlib.util
import sys
import zlib

import jax
import jax.numpy as jnp
import numpy as np
from numpy import inf, nan
"""

_UNPACK = """
def unpack(text, dtype, shape):
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape)
"""

_FUNCTION = """
leaves, structure = jax.tree.flatten(args)
arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]


def function(*arrays):
    given = iter(arrays)
    filled = [next(given) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
    outputs = jax.tree.leaves({bound}(*structure.unflatten(filled)))
    return [np.array(outputs)] if all(type(each) is int for each in outputs) else outputs
"""

_PROGRAM = """

def function(*arrays):
    return jax.tree.leaves(program(*arrays))

"""

_IN_PARTS = """
# Real and imaginary parts are judged one by one.
split = lambda xs: [y for x in xs for y in ((x.real, x.imag) if jnp.iscomplexobj(x) else (x,))]
whole_function, whole_arrays, arrays = function, arrays, split(arrays)


def function(*parts):
    given = iter(parts)
    join = lambda: jax.lax.complex(next(given), next(given))
    take = lambda x: join() if jnp.iscomplexobj(x) else next(given)
    return split(whole_function(*map(take, whole_arrays)))

"""

_WATCHDOG = "faulthandler.dump_traceback_later(60, exit=True)  # A hang ends with status 1."

_DIFFERENTIATED = """
def floats(arrays, *varying):
    given = dict(zip(differentiated, varying))
    outputs = function(*(given.get(at, each) for at, each in enumerate(arrays)))
    return [each for each in outputs if jnp.issubdtype(each.dtype, jnp.floating)]


def vjp(arrays, cotangents, *varying):
    outputs, pullback = jax.vjp(functools.partial(floats, arrays), *varying)
    return outputs, pullback(cotangents or [jnp.ones_like(each) for each in outputs])


varying = [arrays[at] for at in differentiated]
"""

_FORWARD_MODE = """
jvp = jax.jit(lambda arrays, *point: jax.jvp(functools.partial(floats, arrays), *point)[1])
results = [np.zeros(each.shape) for each in varying]
for at, result in enumerate(results):
    for index in np.ndindex(result.shape):
        unit = [np.zeros_like(each) for each in varying]
        unit[at][index] = 1
        pairs = zip(jvp(arrays, varying, unit), cotangents)
        result[index] = sum(np.sum(np.float64(x) * np.float64(y)) for x, y in pairs)
"""

_SECOND_ORDER = """
directions = tuple(jnp.ones_like(x) if y is None else y for x, y in zip(varying, tangents))


def hvp(arrays, cotangents, directions):
    gradients = lambda *varying: vjp(arrays, cotangents, *varying)[1]
    return jax.vjp(gradients, *(arrays[at] for at in differentiated))[1](directions)


results = jax.jit(hvp)(arrays, cotangents, directions)
"""

_BATCHED = """
axes = {axes}
batch = [x if axis is None else np.stack([x, np.flip(x)], axis) for x, axis in zip(arrays, axes)]
results = [each[{member}] for each in jax.jit(jax.vmap(function, axes))(*batch)]
"""

_BAKED = """
passed = [None if at in {baked} else each for at, each in enumerate(arrays)]
baked = lambda *given: function(*(y if x is None else x for x, y in zip(given, arrays)))
results = jax.jit(baked)(*passed)
"""

_SUMMED = """
pairs = [(np.float64(x), np.float64(y)) for x, y in zip(results, tangents) if y is not None]
got = np.array(sum(np.sum(np.where(y != 0, x * y, 0)) for x, y in pairs))
"""

_COMPARISON = """
assert got.shape == expected.shape, f"shape {got.shape}, expected {expected.shape}"
with np.errstate(all="ignore"):
    same = (got == expected.astype(got.dtype)) | ((got != got) & (expected != expected))
    error = np.abs(got.astype(np.float64) - expected)
    wrong = ~(same | np.isinf(allowed) | ((error <= allowed) & (allowed > 0))){signs}
for index in map(tuple, np.argwhere(wrong)[:10].tolist()):
    print(f"{list(index)}: got {got[index]}, expected {expected[index]} +- {allowed[index]:.2g}")
assert not wrong.any(), f"{wrong.sum()} of {wrong.size} elements are wrong"
"""
_SIGNS = (
    "\n    wrong |= (expected == 0) & (allowed == 0) & (np.signbit(got) != np.signbit(expected))"
)

_TYPES = """
got = [(tuple(each.shape), each.dtype.name) for each in results]
assert got == expected, f"got {got}, expected {expected}"
"""

_REJECTED = """
def must_reject(stage, step):
    try:
        step()
    except Exception as error:
        classes = [each.__name__ for each in type(error).__mro__[:{depth}]]
        assert {error!r} in classes, f"the {{stage}} raised {{error!r}}"
        assert {name!r} in str(error), f"the message does not name the operator: {{error}}"
    else:
        raise AssertionError(f"the {{stage}} raised nothing")

"""


def script(finding: Finding) -> str:
    case, source = finding.case, finding.source
    heading = f"{finding.target}: {finding.check} [{finding.id}]\n{finding.message}"
    listing = listing_of(finding)
    parts = [_WATCHDOG] if finding.check == "hang" else []
    parts += _whole_program(case, listing) if listing else _one_call(case, source)
    # Code that jits itself also turns 64 bits on for itself, unless it is transformed.
    direct = _jits_itself(source, listing) and finding.failure.stage in (
        "output",
        "infer",
        "errors",
    )
    if source.wide and not direct:
        parts.append('jax.config.update("jax_enable_x64", True)')
    parts += _rejection(case.raises, source, listing) if case.raises else _test(finding, listing)
    body = "\n".join([*parts, 'print("passed")\n'])
    # Python reads an encoding from a comment in the first two lines, so those are ours.
    comment = "# Written by fuzzops.\n#\n" + "".join(
        f"# {ascii(x)[1:-1]}\n" for x in heading.splitlines()[:6]
    )
    return f"{comment}\n{_IMPORTS}{_UNPACK if 'unpack(' in body else ''}\n{body}"


def _jits_itself(source: Source, listing: Listing | None) -> bool:
    return listing.eager if listing else source.constructed


def _shipped(source: Source, listing: Listing | None) -> str:
    if listing and listing.complex:
        return "split(jax.jit(whole_function)(*whole_arrays))"
    return "function(*arrays)" if _jits_itself(source, listing) else "jax.jit(function)(*arrays)"


def _whole_program(case: Case, listing: Listing) -> Iterator[str]:
    yield listing.code.strip()
    yield _PROGRAM
    yield "arrays = [\n" + "".join(f"    {literal(each)},\n" for each in case.arrays) + "]"
    if listing.complex:
        yield _IN_PARTS


def _one_call(case: Case, source: Source) -> Iterator[str]:
    yield from _reach(source)
    yield f"attrs = {literal(case.attrs)}"
    yield f"args = {literal(case.args)}"
    bound = "kernel(**attrs)" if source.constructed else "functools.partial(kernel, **attrs)"
    yield _FUNCTION.format(bound=bound)


def _reach(source: Source) -> Iterator[str]:
    """Lines that bind `kernel` to the code under test."""
    if not source.attribute and not source.definition:
        yield 'kernel = sys.exit("No module holds this kernel: import it here, as `kernel`.")'
        return
    if source.file:
        path = Path(source.file).absolute()
        name = source.module if source.module not in ("", "__main__") else "code_under_test"
        root = path.parents[min(name.count("."), len(path.parents) - 1)]
        yield dedent(f"""\
            sys.path[:0] = {list(dict.fromkeys([str(root), str(Path.cwd())]))!r}
            spec = importlib.util.spec_from_file_location({name!r}, {str(path)!r})
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)""")
    else:
        yield f"module = importlib.import_module({source.module!r})"
    if source.definition:
        yield f"namespace = dict(vars(module))\nexec({source.definition!r}, namespace)"
        yield 'kernel = namespace["kernel"]\n'
    elif all(part.isidentifier() for part in source.attribute.split(".")):
        yield f"kernel = module.{source.attribute}\n"
    else:
        raise SetupError(f"{source.attribute!r} is not the name of a function")


def _rejection(rejection: Rejection, source: Source, listing: Listing | None) -> Iterator[str]:
    if listing or not source.constructed:
        yield _REJECTED.format(depth="", error=rejection.error, name="")
        yield f'must_reject("call", lambda: {_shipped(source, listing)})'
        return
    yield _REJECTED.format(depth=1, error=rejection.error, name=source.attribute)
    if rejection.stage == "constructor":
        yield 'must_reject("constructor", lambda: kernel(**attrs))'
    else:
        yield "operator = kernel(**attrs)"
        yield 'must_reject("call", lambda: operator(*args))'
        yield 'must_reject("inference", lambda: operator.infer(*args))'


def _test(finding: Finding, listing: Listing | None) -> Iterator[str]:
    failure, evidence = finding.failure, finding.failure.evidence
    view = _view(failure)
    yield from _results(finding, listing, view)
    if evidence is None:
        if failure.outputs:
            yield f"expected = {list(failure.outputs)!r}{_TYPES}"
        return
    if view in ("grad2", "grad-sum", "jvp-sum"):
        yield _SUMMED
    elif view in ("grad", "jvp"):
        yield f"got = np.asarray(results[differentiated.index({evidence.position})])"
    elif view == "primal":
        outputs = "enumerate(jax.eval_shape(function, *arrays))"
        yield f"positions = [at for at, y in {outputs} if jnp.issubdtype(y.dtype, jnp.floating)]"
        yield f"got = np.asarray(results[positions.index({evidence.position})])"
    else:
        yield f"got = np.asarray(results[{evidence.position}])"
    yield f"expected = {literal(evidence.expected)}"
    comparison = _COMPARISON.replace("{signs}", _SIGNS * (failure.harm == Harm.SIGN))
    yield f"allowed = {literal(evidence.allowed)}  # inf: not judged{comparison}"


def _view(failure: Failure) -> str:
    if failure.evidence is not None:
        return failure.evidence.view
    ended = failure.check in ("crash", "hang")
    return failure.stage if ended or failure.symptom == "types" else failure.symptom


def _results(finding: Finding, listing: Listing | None, view: str) -> Iterator[str]:
    """Lines that compute `results` in the way in which the case failed."""
    case, constructed = finding.case, finding.source.constructed
    count = max(len(split(case.arrays)), 1)
    if view == "infer" and listing and listing.inference:
        yield listing.inference
        yield "results = jax.tree.leaves(inferred(*arrays))"
    elif view == "infer":
        inferred = (
            "kernel(**attrs).infer(*args)" if constructed else "jax.eval_shape(function, *arrays)"
        )
        yield f"results = jax.tree.leaves({inferred})"
    elif view == "output":
        yield f"results = {_shipped(finding.source, listing)}"
    elif view in ("eager", "constant", "jit"):
        if view == "eager" or (view == "jit" and not case.constants):
            yield f"with jax.disable_jit({constructed}):"
            yield "    results = function(*map(jnp.asarray, arrays))"
        if view != "eager":
            yield _BAKED.format(baked=case.constants or (case.probe % count,))
    elif batched := re.fullmatch(r"vmap(?::([01]):([\d, ()Noe]*))?", view):
        yield _BATCHED.format(
            member=batched[1] or 0, axes=batched[2] or batch_axes(split(case.arrays))
        )
    else:
        yield from _derivatives(case, finding.source.differentiated, view)
    yield "jax.block_until_ready(results)"


def _derivatives(case: Case, differentiated: tuple[int, ...], view: str) -> Iterator[str]:
    tangents = dict(enumerate(case.tangents or ()))
    yield f"differentiated = {list(differentiated)}"
    yield f"cotangents = {literal([each for each in case.cotangents or () if each is not None])}"
    yield f"tangents = {literal([tangents.get(at) for at in differentiated])}"
    yield _DIFFERENTIATED
    if view.startswith("jvp"):
        yield _FORWARD_MODE
    elif view == "grad2":
        yield _SECOND_ORDER
    else:
        yield f"results = jax.jit(vjp)(arrays, cotangents, *varying)[{int(view != 'primal')}]"
