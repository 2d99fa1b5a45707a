"""A call of one of JAX's functions as Python, for reports and scripts."""

import ast
import inspect
import keyword
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.report.calls import written_arguments
from fuzzops.report.literals import literal
from fuzzops.strategies.parameters import Parameters
from fuzzops.suites.jax.function import Function
from fuzzops.suites.jax.traced import by_keyword, look_up

_TAKEN = ("jax", "jnp", "np", "inf", "nan", "sys", "program", "unpack")


def tensor_names(function: Function, case: Case) -> list[str]:
    """Name the tensors after the function's parameters, or x0, x1, ... if a script cannot."""
    parameters = Parameters(function.adapter or look_up(function.name) or print)
    keywords = len(by_keyword(case.args, {})[0])
    names = [
        "_".join(map(str, path[1:]))
        if path[0] == keywords
        else parameters.label(path).replace(".", "")
        for path, leaf in trees.walk(case.args)
        if trees.is_tensor(leaf)
    ]
    usable = {x for x in names if x.isidentifier() and not keyword.iskeyword(x) and x not in _TAKEN}
    return names if len(usable) == len(names) else [f"x{at}" for at in range(len(names))]


def written_call(function: Function, case: Case, operands: Sequence[str]) -> str:
    args, keywords = by_keyword(case.args, {})
    written = written_arguments(function.name, args, case.attrs, iter(operands), keywords)
    called = function.adapter.__name__ if function.adapter else function.name
    return f"{called}({', '.join(written)})"


def preamble(functions: Iterable[Function], helpers: Iterable[Callable[..., Any]] = ()) -> str:
    """Return the source of the imports and adapters of these functions, and of helpers."""
    imports = {"import jax"}
    definitions = [text for each in helpers for text in _definitions(each)]
    for function in functions:
        path = function.needs or function.name
        if look_up(path) is not None and path.startswith(("jax.scipy", "jax.ops")):
            modules = [path.rsplit(".", cut)[0] for cut in range(1, path.count(".") + 1)]
            imports.add(f"import {next(each for each in modules if each in sys.modules)}")
        definitions += _definitions(function.adapter) if function.adapter else ()
    return "\n\n\n".join(["\n".join(sorted(imports)), *dict.fromkeys(definitions)])


def _definitions(adapter: Callable[..., Any]) -> Iterator[str]:
    tree = ast.parse(textwrap.dedent(inspect.getsource(adapter)))
    reachable = adapter.__globals__ | dict(inspect.getclosurevars(adapter).nonlocals)
    for node in ast.walk(tree):
        # An annotation may name what a script has not imported.
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    used = dict.fromkeys(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    for name in (x for x in used if x in reachable and x not in (*_TAKEN, adapter.__name__)):
        if not inspect.isfunction(value := reachable[name]):
            yield f"{name} = {literal(value)}"
            continue
        yield from _definitions(value)
        if value.__name__ != name:
            yield f"{name} = {value.__name__}"
    yield ast.unparse(tree)
