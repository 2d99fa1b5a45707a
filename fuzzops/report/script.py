"""Writes a finding as a standalone failing script, with its inputs and expected values inline."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent

from fuzzops.core import trees
from fuzzops.core.case import Case, Rejection, batch_axes
from fuzzops.core.errors import SetupError
from fuzzops.core.failure import Failure
from fuzzops.core.finding import Finding
from fuzzops.core.harm import Harm
from fuzzops.core.parts import split
from fuzzops.core.source import Listing, Source
from fuzzops.core.tangents import along
from fuzzops.report import snippets
from fuzzops.report.literals import literal
from fuzzops.report.text import verdict


def script(finding: Finding) -> str:
    case, source = finding.case, finding.source
    found = f" on {finding.platform}" if finding.platform else ""
    heading = f"{finding.target}: {finding.check} [{finding.id}]{found}\n{verdict(finding)}"
    listing = finding.listing()
    parts = [snippets.WATCHDOG] if finding.check == "hang" else []
    parts += _whole_program(case, listing) if listing else _one_call(case, source)
    if finding.platform:  # After the kernel's module, which may configure JAX.
        parts.append(snippets.PLACED.format(platform=finding.platform.name))
    if source.is_complex and not source.invariant:
        parts.append(snippets.IN_PARTS)
    # Code that jits itself also turns 64 bits on for itself, unless it is transformed.
    direct = _jits_itself(source, listing) and finding.failure.stage in (
        "output",
        "infer",
        "errors",
    )
    if source.needs_x64 and not direct:
        parts.append('jax.config.update("jax_enable_x64", True)')
    parts += _rejection(case.raises, source, listing) if case.raises else _test(finding, listing)
    body = "\n".join([*parts, 'print("passed")\n'])
    # Python reads an encoding from a comment in the first two lines, so their text is fixed.
    comment = "# Written by fuzzops.\n#\n" + "".join(
        f"# {ascii(x)[1:-1]}\n" for x in heading.splitlines()[:6]
    )
    return f"{comment}\n{snippets.IMPORTS}{snippets.UNPACK if 'unpack(' in body else ''}\n{body}"


def _jits_itself(source: Source, listing: Listing | None) -> bool:
    return listing.eager if listing else source.constructed


def _shipped(source: Source, listing: Listing | None) -> str:
    whole = "whole_" if (listing.complex if listing else source.is_complex) else ""
    options = f", donate_argnums=range(len({whole}arrays))" if listing and listing.donates else ""
    call = f"jax.jit({whole}function{options})(*{whole}arrays)"
    if whole:
        return f"split({call})"
    return "function(*arrays)" if _jits_itself(source, listing) else call


def _whole_program(case: Case, listing: Listing) -> Iterator[str]:
    yield listing.code.strip()
    if listing.precise:
        yield snippets.PRECISE
    yield snippets.PROGRAM
    yield "arrays = [\n" + "".join(f"    {literal(each)},\n" for each in case.arrays) + "]"
    if listing.complex:
        yield snippets.IN_PARTS


def _one_call(case: Case, source: Source) -> Iterator[str]:
    if source.invariant:
        yield from _reach(source.invariant, "ensures")
    yield from _reach(source, "kernel")
    call = f"attrs = {literal(case.attrs)}\nargs = {literal(case.args)}"
    helpers = {"instance(": snippets.INSTANCE, "named(": snippets.NAMED, "Key(": snippets.KEYS}
    yield from (snippet for use, snippet in helpers.items() if use in call)
    yield call
    bound = "kernel(**attrs)" if source.constructed else "functools.partial(kernel, **attrs)"
    yield snippets.FUNCTION.format(bound=_with_keys(bound, case))


def _with_keys(function: str, case: Case) -> str:
    leaves = (leaf for _, leaf in trees.walk(case.args, is_leaf=trees.is_key))
    return f"with_keys({function})" if any(map(trees.is_key, leaves)) else function


def _reach(source: Source, role: str) -> Iterator[str]:
    """Yield the lines that bind the variable `role` to one of the user's functions."""
    if not source.attribute and not source.definition:
        yield f'{role} = sys.exit("No module holds this {role}: import it here, as `{role}`.")'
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
    elif source.module:
        yield f"module = importlib.import_module({source.module!r})"
    if source.definition:
        around = "dict(vars(module))" if source.file or source.module else "{}"
        yield f"namespace = {around}\nexec({source.definition!r}, namespace)"
        yield f'{role} = namespace["kernel"]\n'
    elif all(part.isidentifier() for part in source.attribute.split(".")):
        yield f"{role} = module.{source.attribute}\n"
    else:
        raise SetupError(f"{source.attribute!r} is not the name of a function")


def _rejection(rejection: Rejection, source: Source, listing: Listing | None) -> Iterator[str]:
    if listing or not source.constructed:
        yield snippets.REJECTED.format(depth="", error=rejection.error, name="")
        yield f'must_reject("call", lambda: {_shipped(source, listing)})'
        return
    yield snippets.REJECTED.format(depth=1, error=rejection.error, name=source.attribute)
    if rejection.stage == "constructor":
        yield 'must_reject("constructor", lambda: kernel(**attrs))'
    else:
        yield "operator = kernel(**attrs)"
        yield 'must_reject("call", lambda: operator(*args))'
        yield 'must_reject("inference", lambda: operator.infer(*args))'


def _test(finding: Finding, listing: Listing | None) -> Iterator[str]:
    failure, evidence = finding.failure, finding.failure.evidence
    if failure.paths:
        yield f"expected = {list(failure.paths)!r}{snippets.TREE}"
        return
    if finding.source.invariant:
        yield snippets.ENSURED.format(ensures=_with_keys("ensures", finding.case))
        return
    if failure.diagnosis and evidence is None:
        raise SetupError("its expected values were too many to store; `fuzzops replay` runs it")
    view = _view(failure)
    yield from _results(finding, listing, view)
    if evidence is None:
        if failure.outputs:
            yield f"expected = {list(failure.outputs)!r}{snippets.TYPES}"
        return
    if view in ("grad2", "grad-sum", "jvp-sum"):
        yield snippets.SUMMED
    elif view in ("grad", "jvp"):
        yield f"got = np.asarray(results[differentiated.index({evidence.position})])"
    elif view == "primal":
        outputs = "enumerate(jax.eval_shape(function, *arrays))"
        yield f"positions = [at for at, y in {outputs} if jnp.issubdtype(y.dtype, jnp.floating)]"
        yield f"got = np.asarray(results[positions.index({evidence.position})])"
    else:
        yield f"got = np.asarray(results[{evidence.position}])"
    yield f"expected = {literal(evidence.expected)}"
    comparison = snippets.COMPARISON.replace(
        "{signs}", snippets.SIGNS if failure.harm == Harm.SIGN else ""
    )
    yield f"allowed = {literal(evidence.allowed)}  # inf: not judged{comparison}"


def _view(failure: Failure) -> str:
    if failure.evidence is not None:
        return failure.evidence.view
    ended = failure.check in ("crash", "hang")
    return failure.stage if ended or failure.symptom == "types" else failure.symptom


def _results(finding: Finding, listing: Listing | None, view: str) -> Iterator[str]:
    """Yield the lines that compute `results` in the way in which the case failed."""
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
            yield snippets.BAKED.format(
                baked=case.constants or (case.probe % count,),
                constant="np.asarray" if listing else "jnp.asarray",
            )
    elif batched := re.fullmatch(r"vmap(?::([01]):([\d, ()Noe]*))?", view):
        yield snippets.BATCHED.format(
            member=batched[1] or 0, axes=batched[2] or batch_axes(split(case.arrays))
        )
    else:
        yield from _derivatives(case, finding.source, view)
    yield "jax.block_until_ready(results)"


def _derivatives(case: Case, source: Source, view: str) -> Iterator[str]:
    tangents, differentiated = dict(enumerate(case.tangents or ())), source.differentiated
    yield f"differentiated = {list(differentiated)}"
    yield f"cotangents = {literal([each for each in case.cotangents or () if each is not None])}"
    yield f"tangents = {literal([tangents.get(at) for at in differentiated])}"
    yield snippets.DIFFERENTIATED
    if source.tangent_spaces:
        yield f"from typing import Any\n\nspaces = {dict(source.tangent_spaces)!r}\n\n"
        yield inspect.getsource(along) + snippets.ALONG
    if view.startswith("jvp"):
        yield snippets.FORWARD_MODE
    elif view == "grad2":
        yield snippets.SECOND_ORDER
    else:
        yield f"results = jax.jit(vjp)(arrays, cotangents, *varying)[{int(view != 'primal')}]"
