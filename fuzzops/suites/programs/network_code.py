"""A blueprint's network as a subclass of `nn.Cell`."""

from collections.abc import Iterator

from fuzzops.core.blueprint import SUMMARIES, Blueprint, Node
from fuzzops.reference.defined import DEFINED
from fuzzops.suites.programs import spelling
from fuzzops.suites.programs.spelling import identifier

_INFIX = {"Add": "+", "Sub": "-", "Mul": "*", "LessEqual": "<=", "Greater": ">"}
_STYLES = {
    "": "{operator}({inputs})",
    "argument": "Apply()({operator}, {inputs})",
    "wrapped": "Apply()(Wrapper({operator}), {inputs})",
    "partial": "partial({operator}{leading})({last})",
    "nested-partial": "partial(partial({operator}){leading})({last})",
    "shared-partial": "{shared}({last})",
    "partial-argument": "Apply()({shared}, {last})",
    "subnetwork": "Inner({operator})({inputs})[0]",
}


class NetworkCode:
    """Writes the source of the class `Net` for one blueprint."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        named = sorted((slot.position, name) for name, slot in blueprint.named_tensors())
        self.names = {position: identifier(name) for position, name in named}
        """The names of the case's tensors, by position."""

        self._parameters = [identifier(x.name) for x in blueprint.nodes if x.kind == "Parameter"]
        self.inputs = [identifier(each.name) for each in blueprint.inputs]
        owned = Blueprint(tuple(x for x in blueprint.nodes if x.kind != "input"), ())
        self.initial = [name for name, _ in owned.named_tensors()]
        """The names of the tensors that the constructor takes."""

    def definition(self) -> str:
        nodes, partials = self._blueprint.nodes, dict[str, str]()
        members = (line for node in nodes for line in self._member(node))
        body = [line for node in nodes if node.runs for line in self._statement(node, partials)]
        body.append(f"return {', '.join(map(self._operand, self._blueprint.outputs))}")
        methods = [
            spelling.function("__init__", ["self", *self.initial], members),
            spelling.function("construct", ["self", *self.inputs], body),
        ]
        return spelling.block("class Net(nn.Cell)", ["\n\n".join(methods)])

    def _operand(self, operand: object) -> str:
        if not isinstance(operand, str):
            return spelling.spelled(operand, {})
        return f"self.{operand}" if operand in self._parameters else identifier(operand)

    def _member(self, node: Node) -> Iterator[str]:
        name = identifier(node.name)
        if node.kind == "Parameter":
            source = identifier(node.value) if isinstance(node.value, str) else name
            yield f"self.{name} = nn.Parameter({source}, {name!r})"
        elif not (
            node.kind in ("input", "depend", "store") or node.reuses or node.style == "infix"
        ):
            kind = node.kind if node.kind in DEFINED else spelling.library_class(node.kind)
            attrs = spelling.keywords({} if node.kind == "Receiver" else node.attrs, self.names)
            shard = "" if node.shard is None else f".shard({spelling.spelled(node.shard, {})})"
            yield spelling.call(f"self.{name} = {kind}", attrs) + shard
            for parameter, slot in node.loaded.items():
                yield f"self.{name}.{identifier(parameter)} = {self.names[slot.position]}"

    def _statement(self, node: Node, partials: dict[str, str]) -> Iterator[str]:
        inputs, operator = (
            list(map(self._operand, node.inputs)),
            identifier(node.reuses or node.name),
        )
        results = ", ".join(map(identifier, (node.name, *node.others)))
        if node.kind == "store":
            yield f"{inputs[0]} = {inputs[1]}"
        elif node.kind == "depend":
            yield f"{results} = nn.depend({', '.join(inputs)})"
        elif node.kind in SUMMARIES:
            yield f"assert self.{operator}({str(node.value)!r}, {inputs[0]}) is None"
        elif node.style == "infix":
            yield f"{results} = {f' {_INFIX[node.kind]} '.join(inputs)}"
        else:
            leading = "".join(f", {each}" for each in inputs[:-1])
            bound, template = f"partial(self.{operator}{leading})", _STYLES[node.style]
            if "{shared}" in template and bound not in partials:
                partials[bound] = f"bound{len(partials) + 1}"
                yield f"{partials[bound]} = {bound}"
            yield f"{results} = " + template.format(
                operator=f"self.{operator}",
                inputs=", ".join(inputs),
                leading=leading,
                last=inputs[-1],
                shared=partials.get(bound),
            )
