"""Makes the weights, labels and sensitivities of a cut-down blueprint fit again."""

from dataclasses import replace
from typing import Any

from fuzzops.core import trees
from fuzzops.core.blueprint import LEAVES, Blueprint, Node, Step
from fuzzops.core.trees import Tensor
from fuzzops.reference.composition import Composition
from fuzzops.reference.layers import LAYERS
from fuzzops.reference.windows import pair
from fuzzops.strategies.programs.sketch import Sketch

Shape = tuple[int, ...]

_INITIALISED = {"moving_variance": "moving_var"}


def refitted(blueprint: Blueprint) -> Blueprint:
    """Resize the blueprint's tensors and attributes to fit each node's first operand.

    Raise if the network cannot be repaired.
    """
    net = Sketch()
    for node in blueprint.nodes:
        if node.is_layer and node.runs and not node.reuses:
            node = _fitted_layer(node, net[node.reads[0]].shape)
        elif len(node.reads) == 2:
            node = _fitted_operator(net, node)
        net.put(node)
    outputs = [net[name] for name in blueprint.outputs]
    steps = (_fitted_step(each, net, outputs) for each in blueprint.steps)
    return replace(blueprint, nodes=tuple(net.nodes), steps=tuple(steps))


def _with_kernel(attrs: dict[str, Any], weight: Shape) -> dict[str, Any]:
    return (
        attrs if pair(attrs["kernel_size"]) == weight[2:] else attrs | {"kernel_size": weight[2:]}
    )


def _fitted_layer(node: Node, x: Shape) -> Node:
    attrs, loaded = dict(node.attrs), dict(node.loaded)
    if node.kind == "nn.BatchNorm2d":
        attrs["num_features"] = x[1]
    elif node.kind == "nn.Conv2d":
        attrs["in_channels"] = x[1]
        if isinstance(weight := loaded.get("weight", attrs.get("weight_init")), Tensor):
            attrs = _with_kernel(attrs, weight.shape) | {"out_channels": weight.shape[0]}
    for name, (shape, _) in LAYERS[node.kind](Composition(), attrs, {}).initialisers().items():
        for holder, key in ((loaded, name), (attrs, f"{_INITIALISED.get(name, name)}_init")):
            if trees.is_tensor(holder.get(key)):
                holder[key] = replace(holder[key], shape=shape)
    return replace(node, attrs=attrs, loaded=loaded)


def _second_shape(node: Node, x: Shape, second: Shape) -> Shape:
    if node.kind in ("Conv2D", "DepthwiseConv2dNative"):
        return (second[0], x[1], *second[2:])
    if node.kind == "MatMul":
        inner = x[0 if node.attrs.get("transpose_a") else 1]
        return (second[0], inner) if node.attrs.get("transpose_b") else (inner, second[1])
    if node.kind == "BiasAdd":
        return x[1:2]
    return x if node.kind in ("SmoothL1Loss", "nn.SoftmaxCrossEntropyWithLogits") else second


def _fitted_operator(net: Sketch, node: Node) -> Node:
    x, second = (net[name].shape for name in node.reads)
    leaf = next(each for each in net.nodes if each.name == node.reads[1])
    shape = _second_shape(node, x, second)
    if shape != second and leaf.kind in LEAVES:
        net.resize(leaf, shape)
    if "kernel_size" not in node.attrs:
        return node
    filters = {"out_channel": shape[0]} if node.kind == "Conv2D" else {}
    return replace(node, attrs=_with_kernel(node.attrs, shape) | filters)


def _fitted_step(step: Step, net: Sketch, outputs: list[Tensor]) -> Step:
    models = (
        [next(x.value for x in net.nodes if x.kind == "input")] if step.kind == "feed" else outputs
    )
    fitted = (
        replace(old, dtype=model.dtype)
        if (model.shape, old.shape) == ((), (1,))
        else replace(old, shape=model.shape, dtype=model.dtype)
        for old, model in zip(step.tensors, models)
    )
    return replace(step, tensors=tuple(fitted))
