"""A blueprint as a whole program: its network, its steps, and what is read off afterwards."""

from collections.abc import Iterator, Sequence

from fuzzops.core.blueprint import SUMMARIES, Blueprint, Step
from fuzzops.core.source import Listing
from fuzzops.reference.layers import LAYERS
from fuzzops.suites.programs import spelling
from fuzzops.suites.programs.definitions import definitions
from fuzzops.suites.programs.network_code import NetworkCode
from fuzzops.suites.programs.spelling import identifier

COMPILED = """\
@nn.jit
def compiled(function, *inputs):
    return function(*inputs)"""

_OPTIMISE = """\
def optimise(net, optimiser, variable, accumulation, rate, momentum, *inputs):
    gradient = nn.GradOperation()(lambda variable: net(*inputs))(variable)
    return optimiser(variable, accumulation, rate, gradient, momentum)"""

_INFERENCE = """\
def inferred(*tensors):
    return nn.infer(program.__wrapped__, *tensors)"""

_RUNNING = ("call", "grad", "optimise")


def invocation(function: str, arguments: Sequence[str], compiled: bool) -> str:
    if compiled:
        return f"compiled({', '.join([function, *arguments])})"
    return f"{function}({', '.join(arguments)})"


class StepsCode:
    """Writes the source of the whole program for one blueprint."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self.network = NetworkCode(blueprint)
        self._summaries = [x for x in blueprint.nodes if x.kind in SUMMARIES and x.runs]

    def use(self, step: Step) -> tuple[str, list[str]]:
        """Return the source of the function that a step calls, and of its arguments."""
        inputs, names = self.network.inputs, self.network.names
        if step.kind == "optimise":
            held = [f"net.{identifier(each)}" for each in step.operands[:2]]
            rates = [spelling.spelled(each, {}) for each in step.operands[2:]]
            optimiser = f"ops.ApplyMomentum({', '.join(spelling.keywords(step.attrs, {}))})"
            return "optimise", ["net", optimiser, *held, *rates, *inputs]
        if step.kind != "grad":
            return "net", inputs
        flags = ["get_all=True"] * step.get_all + ["sens_param=True"] * bool(step.tensors)
        given = step.tensors if len(step.tensors) < 2 else (step.tensors,)
        sensitivity = [spelling.spelled(each, names) for each in given]
        return f"nn.GradOperation({', '.join(flags)})(net)", [*inputs, *sensitivity]

    def _results(self, step: Step, number: int) -> list[str]:
        if step.kind == "call":
            outputs = map(identifier, self._blueprint.outputs)
            return [f"step{number}_{each}" for each in outputs]
        if step.kind == "grad":
            inputs = self.network.inputs[: None if step.get_all else 1]
            return [f"step{number}_d{each}" for each in inputs]
        return [f"step{number}_{identifier(step.operands[0])}"] if step.kind == "optimise" else []

    def line(self, step: Step, number: int) -> str:
        if step.kind == "set_train":
            return f"net.set_train({bool(step.mode)})"
        if step.kind == "feed":
            return f"{self.network.inputs[0]} = {self.network.names[step.tensors[0].position]}"
        if step.kind == "infer":
            return f"net.infer({', '.join(self.network.inputs)})"
        if step.kind not in _RUNNING:
            raise ValueError(f"{step.kind!r} is no step")
        results = self._results(step, number)
        targets = f"({results[0]},)" if step.get_all and len(results) == 1 else ", ".join(results)
        return f"{targets} = {invocation(*self.use(step), step.compiled)}"

    def state(self) -> list[str]:
        """Return an expression for each Parameter of the state, in the order of `Network.state`."""
        nodes = [each for each in self._blueprint.nodes if not each.reuses]
        own = (f"net.{each.name}" for each in nodes if each.kind == "Parameter")
        layers = [each for each in nodes if each.is_layer]
        return [*own, *(f"net.{x.name}.{name}" for x in layers for name in LAYERS[x.kind].changing)]

    def _program(self) -> Iterator[str]:
        blueprint, runs = self._blueprint, sum(x.kind in _RUNNING for x in self._blueprint.steps)
        steps = list(enumerate(blueprint.steps, 1))
        lines = [self.line(step, number) for number, step in steps]
        results = [name for number, step in steps for name in self._results(step, number)]
        results += [f"{each}.value" for each in self.state()]
        yield spelling.call("net = Net", self.network.initial)
        if self._summaries or blueprint.records_sites:
            lines = [spelling.block("with nn.record() as log", lines)]
        yield from lines
        if self._summaries:
            names = [str(each.value) for each in self._summaries] * runs
            yield f"assert [each.name for each in log.summaries] == {names!r}, log.summaries"
            results += [f"log.summaries[{at}].value" for at in range(len(names))]
        if blueprint.records_sites:
            results.append("*(np.int32(x) for site in log.sites for x in site.derived.values())")
        yield spelling.returned(results)

    def listing(self) -> Listing:
        steps, tensors = self._blueprint.steps, list(self.network.names.values())
        program = spelling.function("program", tensors, self._program())
        parts = [
            *definitions(self._blueprint),
            self.network.definition(),
            COMPILED * any(each.compiled for each in steps),
            _OPTIMISE * any(each.kind == "optimise" for each in steps),
            f"@rehearsed\n{program}",
        ]
        imports = ["from functools import partial\n"] * any("partial(" in each for each in parts)
        imports += [
            "from fuzzops import nn, ops",
            "from fuzzops.suites.programs.support import rehearsed",
        ]
        return Listing(spelling.module(imports, *parts), eager=True, inference=_INFERENCE)
