"""Networks that write to their Parameters, and long sequences of steps on them."""

from fuzzops.core.blueprint import Blueprint, Node, Step
from fuzzops.core.dtypes import NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag
from fuzzops.strategies.programs import parts
from fuzzops.strategies.programs.family import Family
from fuzzops.strategies.programs.sketch import Sketch
from fuzzops.strategies.sizes import Draw, one_in, pick, rank, shuffled, sizes

TRAINED, VELOCITY = "weight", "velocity"


def _arithmetic(draw: Draw, net: Sketch, kind: str, *inputs: str) -> str:
    return net.put(Node(kind, inputs=inputs, style=pick(draw, ("", "infix"))))


def _two_counters(draw: Draw, tensor: Tensor) -> tuple[Sketch, str]:
    net, x = parts.starting_with(tensor)
    first = net.parameter(tensor, "s1")
    second = net.parameter(tensor if one_in(draw, 3) else first, "s2")
    y = net.call("depend", x, net.call("Assign", first, _arithmetic(draw, net, "Add", x, first)))
    for each in (first, second):
        net.call("store", each, _arithmetic(draw, net, "Sub", each, y))
    return net, y


def _state(draw: Draw, dtype: DType) -> Blueprint:
    net, y = _two_counters(draw, Tensor(sizes(draw, rank(draw, 0, 4), 200), dtype))
    return net.finish(draw, y, repeats=2)


def _state_grad(draw: Draw, dtype: DType) -> Blueprint:
    net, y = _two_counters(draw, Tensor(sizes(draw, rank(draw, 2, 4), 200), dtype))
    return net.finish(draw, parts.entropy(net, y), training=True, repeats=2)


def stateful_network(draw: Draw, dtype: DType) -> tuple[Sketch, str]:
    """Draw a network that depends on the mode, a trained weight, and the order of its writes."""
    shape = (pick(draw, (2, 1)), pick(draw, (1, 2, 3)), pick(draw, (2, 3)), pick(draw, (1, 2)))
    net, y = parts.starting_with(Tensor(shape, dtype))
    weight, _, *memories = (net.parameter(net[y], name) for name in (TRAINED, VELOCITY, "s1", "s2"))
    moves = ["weigh", "normalise", "accumulate", "recall", pick(draw, ["replace", "log", "relu"])]
    for move in shuffled(draw, moves):
        memory = pick(draw, memories)
        if move == "weigh":
            y = net.call("Tanh", _arithmetic(draw, net, "Mul", y, weight))
        elif move == "normalise":
            y = parts.norm(draw, net, y)
        elif move == "accumulate":
            net.call("store", memory, _arithmetic(draw, net, "Add", memory, y))
        elif move == "recall":
            y = _arithmetic(draw, net, "Sub", y, net.call("Tanh", memory))
        elif move == "replace":
            y = net.call("depend", y, net.call("Assign", memory, y))
        elif move == "log":
            net.put(Node("HistogramSummary", inputs=(memory,), value=memory))
        else:
            y = net.call("nn.ReLU", y)
    return net, y


def optimiser_step(draw: Draw, compiled: bool) -> Step:
    operands = (TRAINED, VELOCITY, pick(draw, (0.125, 0.01)), pick(draw, (0.5, 0.9)))
    attrs = {"use_nesterov": True} if flag(draw) else {}
    return Step("optimise", compiled, operands=operands, attrs=attrs)


def _steps(draw: Draw, dtype: DType) -> Blueprint:
    net, y = stateful_network(draw, dtype)
    # Each compiled use costs a compile in each mode, so only two of the three are compiled.
    uses = [
        [Step("call", way), net.gradient_step(draw, [y], way), optimiser_step(draw, way)]
        for way in (False, True)
    ]
    menu = [*uses[0], *shuffled(draw, uses[1])[:2]]
    extras = [*menu, Step("infer"), Step("feed", tensors=(net["x"],))]
    steps = shuffled(draw, [*menu, *(pick(draw, extras) for _ in range(pick(draw, range(1, 5))))])
    on, off = sorted(shuffled(draw, range(len(steps)))[:2])
    if flag(draw):
        steps.insert(off, Step("set_train", mode=False))
    steps.insert(on, Step("set_train", mode=True))
    return Blueprint(tuple(net.nodes), (y,), tuple(steps))


FAMILIES = {
    "state": Family(_state, NUM),
    "state-grad": Family(_state_grad),
    "steps": Family(_steps),
}
