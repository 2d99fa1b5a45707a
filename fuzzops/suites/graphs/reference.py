"""What one signature of a graph must compute: its operators' references, stage by stage."""

from collections.abc import Mapping, Sequence

import numpy as np

from fuzzops.core.dtypes import Array
from fuzzops.engine.target import Target
from fuzzops.oracle.flow import Flow
from fuzzops.strategies.graphs.graph import Graph
from fuzzops.suites.graphs.nodes import stage_model, stand_ins


class Reference:
    def __init__(self, graph: Graph, targets: Mapping[str, Target]) -> None:
        self._flow = flow = Flow(graph.inputs.values())
        self._values = values = dict(zip(graph.inputs, flow.inputs))
        values |= {name: flow.constant(array) for name, array in graph.constants.items()}
        self.is_wide = False
        for node in graph.nodes:
            target, operands = targets[node.call.target], [values[x] for x in node.operands]
            dtypes = [each.dtype for each in node.outputs.values()]
            values.update(
                zip(node.outputs, flow.add(stage_model(target, node.call), operands, dtypes))
            )
            self.is_wide |= target.is_wide(node.call.with_arrays(stand_ins(node.call.arrays)))
        ruled = any(stage.model.vjp for stage in flow.stages)
        self.model = flow.model([values[name] for name in graph.results], None if ruled else ())
        self.result_dtypes = [each.dtype for each in flow.results]

    def computed(self, arrays: Sequence[Array]) -> dict[str, Array]:
        """Every value by its name, in its own dtype."""
        found = self._flow.evaluate(arrays)
        return {name: np.asarray(found[x]).astype(x.dtype) for name, x in self._values.items()}
