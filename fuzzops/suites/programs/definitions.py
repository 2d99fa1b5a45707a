"""The code of the user-defined primitives and helper networks that a program may need."""

from collections.abc import Iterator

from fuzzops.core.blueprint import Blueprint, Node
from fuzzops.suites.programs import spelling

VIRTUAL_LOSS = """\
class VirtualLossGrad(nn.Primitive):
    slope = nn.Attribute(float)

    def compute(self, x, out, dout):
        return jnp.full_like(x, self.slope) * dout


class VirtualLoss(nn.Primitive):
    slope = nn.Attribute(float)

    def infer_outputs(self, x):
        return nn.Spec((), x.dtype)

    def compute(self, x):
        return jnp.sum(x)

    def backward(self, x, out, dout):
        return (VirtualLossGrad(self.slope)(x, out, dout),)"""

_PROBE = """\
class Probe(nn.Primitive):
    def derive(self, first, second):
        return {"second_shape": second.shape}

    def compute(self, first, second, second_shape):
        return first + sum(second_shape)"""

_RECEIVER = """
def infer_outputs(self, *received):
    number = nn.Spec((2,), np.dtype("float32"))
    return tuple(x if isinstance(x, nn.Spec) else number for x in received)

def compute(self, *received):
    kinds = {bool: 0, int: 1, float: 2}
    return tuple(np.float32([kinds[type(x)], x]) if type(x) in kinds else x for x in received)"""

_APPLY = """\
class Apply(nn.Cell):
    def construct(self, operator, *inputs):
        return operator(*inputs)"""

_WRAPPER = """\
class Wrapper(nn.Cell):
    def __init__(self, operator):
        self.operator = operator

    def construct(self, *inputs):
        return self.operator(*inputs)"""

_INNER = """\
class Inner(nn.Cell):
    def __init__(self, operator):
        self.operator = operator

    def construct(self, *inputs):
        bound = partial(self.operator, *inputs[:-1])
        return bound(inputs[-1]), None"""

# Maps each definition to the kinds and styles of the nodes that need it.
_NEEDED_BY = {
    VIRTUAL_LOSS: {"VirtualLoss"},
    _PROBE: {"Probe"},
    _APPLY: {"argument", "wrapped", "partial-argument"},
    _WRAPPER: {"wrapped"},
    _INNER: {"subnetwork"},
}


def _receiver(node: Node) -> str:
    writable = node.attrs["writable"]
    inputs = (
        f"nn.Tensor('in{at}', group={group!r}{', writable=True' if at in writable else ''})"
        for at, group in enumerate(str(node.attrs["groups"]))
    )
    signature = "inputs = (\n" + "".join(f"    {each},\n" for each in inputs) + ")"
    return spelling.block("class Receiver(nn.Primitive)", [signature, _RECEIVER])


def definitions(blueprint: Blueprint) -> Iterator[str]:
    used = {word for node in blueprint.nodes for word in (node.kind, node.style)}
    yield from (code for code, needers in _NEEDED_BY.items() if needers & used)
    yield from (_receiver(node) for node in blueprint.nodes if node.kind == "Receiver")
