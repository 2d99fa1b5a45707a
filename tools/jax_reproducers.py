"""The pinned case of a fault in JAX as a table's cell, and as a program of a few lines."""

import numpy as np

from fuzzops.core import trees
from fuzzops.core.dtypes import is_complex, is_float
from fuzzops.report.literals import literal
from fuzzops.strategies.graphs.graph import Graph, is_graph
from fuzzops.suites import registry
from fuzzops.suites.jax import code

_SHOWN = 12  # elements, in a cell
_ORDINARY = (1e-3, 1e3)  # magnitudes, besides 0
_DERIVATIVES = {
    "grad": "jax.jacrev(program, {0})",
    "jvp": "jax.jacfwd(program, {0})",
    "grad2": "jax.jacrev(jax.jacrev(program, {0}), {0})",
}


def is_ordinary(case):
    """Whether its numbers are of moderate size, in dtypes of 32 bits or more, and none is empty."""
    graph = Graph.of(case) if is_graph(case) else Graph()
    leaves = [x for _, x in trees.walk((case.args, case.attrs))] + [*graph.constants.values()]
    dtypes = [x.dtype if isinstance(x, np.ndarray) else x for x in leaves]
    if any(isinstance(x, np.dtype) and x.itemsize < 4 and x.kind != "b" for x in dtypes):
        return False
    sizes = (np.abs(x) for x in leaves if isinstance(x, np.ndarray | float | int | complex))
    return all(
        np.size(x) and np.all((x == 0) | ((x >= _ORDINARY[0]) & (x <= _ORDINARY[1]))) for x in sizes
    )


def _array(array):
    if array.size > _SHOWN:
        return f"{array.dtype}{list(array.shape)}"
    wide = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    return f"{array.dtype}({np.array2string(wide, separator=', ', floatmode='unique')})"


def one_line(case, target):
    if not is_graph(case):
        return code.written_call(target.subject.declared, case, list(map(_array, case.arrays)))
    graph = Graph.of(case)
    steps = [f"{name} = {_array(x)}" for name, x in (graph.inputs | graph.constants).items()]
    for each in graph.control.wrappers if graph.control else ():
        stated = "".join(f", {name}={value}" for name, value in each.parameters.items())
        steps.append(f"within {each.kind}({graph.control.counter}{stated})")
    for node in graph.nodes:
        function = registry.library()[node.call.target].subject.declared
        call = code.written_call(function, node.call, node.operands)
        steps.append(f"{', '.join(node.outputs)} = {call}")
    return "; ".join(steps)


def reproducer(known, case, target):
    """Return a program that prints the wrong result, or None if that takes more than a few lines.

    It needs `jax`, `jnp`, `np`, `inf` and `nan`.
    """
    stage = known.seen.during if known.check in ("crash", "hang") else known.check
    function = "program"
    if stage in _DERIVATIVES:
        varying = target.reference.bind(case).differentiable
        results = target.subject.infer(case)
        if any(is_complex(x.dtype) for x in case.arrays) or not all(
            is_float(x.dtype) for x in results
        ):
            return None
        function = _DERIVATIVES[stage].format(varying[0] if len(varying) == 1 else varying)
    elif stage not in ("infer", "output"):
        return None
    arguments = ", ".join(map(literal, case.arrays))
    if "unpack(" in arguments:
        return None
    lines = [x for x in target.subject.listing(case).code.splitlines() if x and x != "import jax"]
    if target.subject.needs_x64(case):
        lines.append('jax.config.update("jax_enable_x64", True)')
    return "\n".join([*lines, f"print(jax.jit({function})({arguments}))"])
