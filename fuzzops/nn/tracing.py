"""What compilation, gradients and inference share: splitting values, and tracing in a frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from fuzzops.nn.holders import parts
from fuzzops.ops import dtypes
from fuzzops.ops.execution import CallSite
from fuzzops.ops.state import (
    RECORDINGS,
    WIDE_VARIABLES,
    Frame,
    Padded,
    Summary,
    Variable,
    allowing_64_bits,
    has_full_contract,
    needs_x64,
    record_summary,
)
from fuzzops.ops.validation import UNKNOWN_SIZE, Spec, as_structs, describe

_TENSOR: Any = object()
_PADDED: Any = object()


def is_array(value: object) -> bool:
    """Whether this is an array that JAX can hold. Operators reject others with their own errors."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype in dtypes.FLOAT or (value.dtype.kind in "biu" and value.dtype.isnative)
    return isinstance(value, jax.Array)


def is_traced_input(value: object) -> bool:
    """Whether to trace a value: any array but a NumPy integer, which may be an axis or a size."""
    return is_array(value) and not isinstance(value, np.integer)


def flatten(tree: Any) -> tuple[list[Any], Any]:
    return jax.tree.flatten(tree, is_leaf=lambda each: isinstance(each, Variable))


def children(node: Any) -> tuple[list[Any], Any]:
    """Flatten a pytree by one level, and return its children and its structure."""
    return jax.tree.flatten(node, is_leaf=lambda each: each is not node)


def read_parameters(tree: Any) -> Any:
    """Replace each Parameter in a tree by its value. A tree without any is returned as it is."""
    leaves, structure = flatten(tree)
    if not any(isinstance(each, Variable) for each in leaves):
        return tree
    return structure.unflatten(x.value if isinstance(x, Variable) else x for x in leaves)


def wants_64_bits(network: object, inputs: Any) -> bool:
    """Whether a network runs with x64: the user enabled it, or an input or Parameter needs it."""
    if jax.enable_x64.value:
        return True
    leaves = flatten(inputs)[0]
    held = parts((network, leaves), through_functions=True) if WIDE_VARIABLES else ()
    is_needed = any(map(needs_x64, leaves)) or any(
        isinstance(each, Variable) and needs_x64(each) for each in held
    )
    return is_needed and has_full_contract()


def check_callable(who: str, network: object) -> None:
    if not callable(network) or isinstance(network, type):
        expected = "a network, an operator or a function"
        raise TypeError(f"{who}: the argument must be {expected}, got {describe(network)}")


@dataclass(frozen=True)
class Template:
    """A pytree with placeholders in place of its tensors."""

    structure: Any
    leaves: tuple[Any, ...]

    def filled(self, tensors: Iterable[Any], padded: Callable[[Any, Any], Any] = Padded) -> Any:
        take = iter(tensors).__next__
        return self.structure.unflatten(
            take() if leaf is _TENSOR else padded(take(), take()) if leaf is _PADDED else leaf
            for leaf in self.leaves
        )


def split(tree: Any, is_taken: Callable[[object], bool]) -> tuple[Template, list[Any]]:
    leaves, structure = flatten(tree)
    tensors = []
    for at, leaf in enumerate(leaves):
        if isinstance(leaf, Padded):
            leaves[at] = _PADDED
            tensors += [leaf.elements, leaf.length]
        elif is_taken(leaf) or isinstance(leaf, jax.ShapeDtypeStruct):
            leaves[at] = _TENSOR
            tensors.append(leaf)
    return Template(structure, tuple(leaves)), tensors


class Effects:
    """The writes, summaries and call sites that a frame deferred, without their tensors."""

    def __init__(self) -> None:
        self.written: list[Variable] = []
        self.names: list[str] = []
        self.sites: list[CallSite] = []

    def take(self, frame: Frame) -> tuple[list[Any], list[Any]]:
        """Take over the frame's effects, and return the tensors of its writes and summaries.

        This empties the frame. The tensors must leave the trace as results.
        """
        summaries = frame.recording.summaries
        self.written, self.sites = list(frame.written), frame.recording.sites
        self.names = [each.name for each in summaries]
        tensors = list(frame.written.values()), [each.value for each in summaries]
        for held in frame.values, frame.written, summaries:
            held.clear()
        return tensors

    def report_sites(self) -> None:
        for recording in RECORDINGS.get():
            recording.sites += self.sites

    def apply(self, who: str, written: Sequence[Variable], tensors: Sequence[Any]) -> None:
        values, summaries = tensors
        self.report_sites()
        for name, value in zip(self.names, summaries, strict=True):
            record_summary(Summary(name, value), who)
        for variable, value in zip(written, values, strict=True):
            variable._store(value, who)


@dataclass(frozen=True)
class Trace:
    """A call as a pure function from (tensors, variables) to (outputs, tensors of the effects)."""

    jaxpr: Any
    results: Any
    outputs: Template
    effects: Effects
    frame: Frame


def trace(
    network: Callable[..., Any],
    inputs: tuple[Sequence[Any], Mapping[str, Any]],
    variables: Sequence[Variable] = (),
    *,
    infers: bool = False,
) -> Trace:
    frame, wide = Frame(abstract=True, infers=infers), wants_64_bits(network, inputs)
    template, tensors = split(inputs, is_traced_input)
    outputs, effects = [], Effects()

    def pure(tensors: list[Any], values: list[Any]) -> Any:
        frame.values.update(zip(variables, values))
        args, kwargs = template.filled(tensors)
        with frame.entered(), jax.enable_x64(wide):
            returned, results = split(read_parameters(network(*args, **kwargs)), is_array)
        outputs.append(returned)
        return results, effects.take(frame)

    with allowing_64_bits():
        values = [each.value for each in variables]
        jaxpr, results = jax.make_jaxpr(pure, return_shape=True)(tensors, values)
    inner = jaxpr.jaxpr
    made = (each for equation in inner.eqns for each in equation.outvars)
    atoms = (*inner.invars, *inner.constvars, *inner.outvars, *made)
    frame.has_64_bits |= wide or any(needs_x64(each.aval) for each in atoms)
    return Trace(jaxpr, results, outputs[0], effects, frame)


def infer(network: Callable[..., Any], /, *inputs: Any, **keywords: Any) -> Any:
    """Return each output's shape and dtype, from arrays or structs. Runs and writes nothing."""
    check_callable("infer", network)
    traced = trace(network, (inputs, keywords), infers=True)
    traced.effects.report_sites()
    structs = as_structs(traced.results[0])
    return traced.outputs.filled(structs, lambda x, _: as_structs(Spec((UNKNOWN_SIZE,), x.dtype)))
