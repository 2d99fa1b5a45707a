"""What a family of graphs is made of."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace

from fuzzops.core.case import Case
from fuzzops.core.dtypes import EVERY, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.graphs.operands import NodeKind
from fuzzops.strategies.sizes import Draw, one_in, pick

_UNFUSED_ONE_IN = 5  # producers, after which no consumer comes


@dataclass(frozen=True)
class Core:
    """A small set of operators, all of whose pairs are soon drawn. Repeat a name to favour it."""

    operators: Sequence[str]

    consumers: Sequence[str] = ()
    """Those into which a compiler fuses the others. If there are any, the two kinds take turns."""

    dtypes: Container[DType] = EVERY
    """Those of the graphs that may be drawn from it."""

    def among(self, present: Container[str]) -> "Core":
        return replace(
            self,
            operators=[each for each in self.operators if each in present],
            consumers=[each for each in self.consumers if each in present],
        )

    def after(self, draw: Draw, producer: str | None) -> str:
        """Draw the operator that takes a value which `producer` has made."""
        is_fusible = producer is not None and producer not in self.consumers
        if self.consumers and is_fusible and not one_in(draw, _UNFUSED_ONE_IN):
            return pick(draw, self.consumers)
        return pick(draw, self.operators)


@dataclass(frozen=True)
class Vocabulary:
    """The operators of a family of graphs, and what else its graphs may have."""

    kinds: Mapping[str, NodeKind]
    most_elements: int = 5000
    most_nodes: int = 8

    cast: Callable[[Tensor, DType], Case] | None = None
    """Makes the call that converts a loop's counter. Without it, no control flow is drawn."""

    may_donate: bool = False
