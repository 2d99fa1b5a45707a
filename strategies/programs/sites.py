"""One operator called at several sites, in every style, with inputs of different shapes."""

from dataclasses import replace

from fuzzops.core.blueprint import STYLES, Blueprint, Node, Step
from fuzzops.core.dtypes import FLOAT32, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.programs import parts
from fuzzops.strategies.programs.family import Family
from fuzzops.strategies.programs.sketch import Sketch
from fuzzops.strategies.sizes import Draw, one_in, pick, shuffled


def _probes(draw: Draw, net: Sketch, dtype: DType) -> list[str]:
    """Add calls of Probe in all styles at once, since sites of equal shapes share kernels."""
    lengths = shuffled(draw, range(1, 9))
    x, *others = (
        net.input(name, Tensor((pick(draw, (1, 2)),) * pick(draw, range(3)) + (length,), dtype))
        for name, length in zip("xyz", lengths)
    )
    sites: list[str] = []
    for number, style in enumerate(shuffled(draw, ["", *STYLES, "shared-partial"])):
        inputs = (x, others[number % 2])
        # In this order, the second input is the same at two sites.
        inputs = inputs[::-1] if "partial" not in style and one_in(draw, 3) else inputs
        sites.append(net.put(Node("Probe", "", inputs, reuses="".join(sites[:1]), style=style)))
    return sites


def _convolutions(draw: Draw, net: Sketch) -> list[str]:
    """Call a convolution layer and its twin on widths that need different padding."""
    stride, first = pick(draw, (2, 3, 4)), parts.image(draw, FLOAT32)
    *rest, width = first.shape
    wider = replace(first, shape=(*rest, width + pick(draw, range(1, stride))))
    narrow, wide = net.input("narrow", first), net.input("wide", wider)
    kernel = (pick(draw, (1, 2)), stride + pick(draw, range(3)))
    layer = parts.conv(net, narrow, 2, kernel, stride=(1, stride), bias=one_in(draw, 2))
    twin = net.put(replace(net.nodes[-1], name="twin", inputs=(wide,)))
    again = Node("nn.Conv2d", inputs=(wide,), reuses=layer, style=pick(draw, ("argument", *STYLES)))
    return [layer, twin, net.put(again)]


def _call_sites(draw: Draw, dtype: DType) -> Blueprint:
    net = Sketch()
    outputs = (*_probes(draw, net, dtype), *_convolutions(draw, net))
    steps = shuffled(draw, [*net.steps(draw, outputs), Step("infer")])
    return Blueprint(tuple(net.nodes), outputs, tuple(steps), records_sites=True)


FAMILIES = {"call-sites": Family(_call_sites)}
