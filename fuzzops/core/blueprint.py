"""A network and the steps that drive it, as data. A case holds it as `Record`s."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any, Self

from fuzzops.core import trees
from fuzzops.core.case import Case
from fuzzops.core.trees import Record, Tensor

LEAVES = ("input", "Parameter")
SUMMARIES = ("ScalarSummary", "HistogramSummary")
STEPS = ("call", "grad", "optimise", "infer", "set_train", "feed")
STYLES = (
    "argument",
    "wrapped",
    "partial",
    "nested-partial",
    "shared-partial",
    "partial-argument",
    "subnetwork",
)
"""The ways to reach an operator, besides a plain call and "infix"."""


@dataclass(frozen=True, repr=False)
class Slot(Tensor):
    """A placeholder for the tensor at this position of a case."""

    position: int


def with_slots(case: Case) -> tuple[Any, ...]:
    slots = (Slot(each.shape, each.dtype, at) for at, each in enumerate(case.arrays))
    args: tuple[Any, ...] = trees.with_tensors(case.args, slots)
    return args


@dataclass(frozen=True)
class _Stored:
    kind: str

    def record(self) -> Record:
        plain = type(self)(self.kind)
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        stated = {k: v for k, v in given.items() if trees.is_tensor(v) or v != getattr(plain, k)}
        return Record(self.kind, stated)

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(record.kind, **record.fields)


@dataclass(frozen=True)
class Node(_Stored):
    """A node of a network: an input or a Parameter (a leaf), or one line of `construct`.

    The `kind` of a line is an operator's name, `nn.<Layer>`, the user-defined "VirtualLoss",
    "Probe" or "Receiver", "depend", or "store", which assigns to a Parameter's attribute.
    """

    name: str = ""
    inputs: tuple[Any, ...] = ()
    """The arguments. A string names an earlier node, and anything else is a constant."""

    attrs: dict[str, Any] = field(default_factory=dict)
    """The attributes of the operator or layer. A layer's initialisers may be tensors."""

    value: Any = None
    """A leaf's tensor, the name of a Parameter made from the same tensor, or a summary's name."""

    reuses: str = ""
    """The name of the earlier node whose operator or layer this one calls again."""

    loaded: dict[str, Any] = field(default_factory=dict)
    """Tensors that replace the random initial values of a layer's Parameters."""

    others: tuple[str, ...] = ()
    """The names of the outputs after the first."""

    shard: tuple[tuple[int, ...], ...] | None = None

    style: str = ""

    @property
    def is_layer(self) -> bool:
        return self.kind.startswith("nn.")

    @property
    def runs(self) -> bool:
        """Whether the node is called: a network may own a layer that it never calls."""
        return bool(self.inputs)

    @property
    def reads(self) -> list[str]:
        return [each for each in self.inputs if isinstance(each, str)]


@dataclass(frozen=True)
class Step(_Stored):
    """One use of the network. "optimise" is ApplyMomentum with a Parameter's gradient."""

    compiled: bool = False
    get_all: bool = False

    tensors: tuple[Any, ...] = ()
    """The sensitivity of each output, or the new first input of "feed"."""

    mode: bool = False

    operands: tuple[Any, ...] = ()
    """ApplyMomentum's inputs but the gradient: two Parameters' names, the rate and the momentum."""

    attrs: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Blueprint:
    """A network's nodes and outputs, with the steps that use it."""

    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    steps: tuple[Step, ...] = ()

    records_sites: bool = False
    """Whether the program's results include the derived attributes of each call site."""

    @classmethod
    def of(cls, args: tuple[Any, ...]) -> "Blueprint":
        network, *steps = args
        nodes = tuple(map(Node.of, network.fields["nodes"]))
        return cls(**network.fields | {"nodes": nodes, "steps": tuple(map(Step.of, steps))})

    def args(self) -> tuple[Record, ...]:
        nodes = [each.record() for each in self.nodes]
        network: dict[str, Any] = {"nodes": nodes, "outputs": self.outputs}
        network |= {"records_sites": True} if self.records_sites else {}
        return (Record("network", network), *(each.record() for each in self.steps))

    @property
    def inputs(self) -> list[Node]:
        return [each for each in self.nodes if each.kind == "input"]

    @property
    def operators(self) -> list[Node]:
        return [each for each in self.nodes if each.kind not in LEAVES]

    def named_tensors(self) -> Iterator[tuple[str, Any]]:
        for node in self.nodes:
            if trees.is_tensor(node.value):
                yield node.name, node.value
            for key, value in (node.attrs | node.loaded).items():
                if trees.is_tensor(value):
                    yield f"{node.name}_{key.removesuffix('_init')}", value
        for number, step in enumerate(self.steps, 1):
            stem = "fed" if step.kind == "feed" else "sens"
            for at, tensor in enumerate(step.tensors):
                yield f"{stem}{number}{f'_{at}' if at else ''}", tensor
