"""A Hypothesis state machine that drives a stateful network against a NumPy model.

    TestNetwork = NetworkMachine.TestCase

The target `programs.steps` takes the same steps, and also stores and prints what fails.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from fuzzops import nn, ops
from fuzzops.checks.output import output
from fuzzops.core.blueprint import Blueprint, Slot, Step
from fuzzops.core.case import Case
from fuzzops.core.dtypes import FLOAT, Array
from fuzzops.core.failure import Failure
from fuzzops.engine.filling import ordinary_values
from fuzzops.execution.program import Program, to_numpy
from fuzzops.oracle.trial import Trial
from fuzzops.strategies.programs import FAMILIES
from fuzzops.strategies.programs.family import TAME
from fuzzops.strategies.programs.state import TRAINED, VELOCITY
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.values import arrays, recipes
from fuzzops.suites.programs.base import ProgramSubject
from fuzzops.suites.programs.network import NetworkSpace
from fuzzops.suites.programs.network_reference import NetworkReference
from fuzzops.suites.programs.steps_code import StepsCode

__all__ = ["NetworkMachine"]

_SPACE = NetworkSpace(FAMILIES["programs.steps"])
_SUBJECT, _REFERENCE = ProgramSubject(_SPACE), NetworkReference(_SPACE.blueprint)
_RATE, _MOMENTUM = 0.125, 0.9


@dataclass(frozen=True)
class _Design:
    """One network. The examples that draw it share its compiled code."""

    signature: Case
    blueprint: Blueprint
    code: StepsCode
    build: Callable[..., Any]
    compiled: Callable[..., Any]


@cache
def _design(number: int) -> _Design:
    drawn = sample(_SPACE.strategy.signatures(FLOAT[number % len(FLOAT)]), "machine", number)
    signature = replace(drawn, args=drawn.args[:1])
    blueprint, compiled = _SPACE.blueprint(signature), nn.jit(lambda f, *inputs: f(*inputs))
    build = _SUBJECT.load(signature)["Net"]
    return _Design(signature, blueprint, StepsCode(blueprint), build, compiled)


def _optimise(net: Any, x: Array) -> Any:
    weight, velocity = getattr(net, TRAINED), getattr(net, VELOCITY)
    gradient = nn.GradOperation()(lambda weight: net(x))(weight)
    return ops.ApplyMomentum()(weight, velocity, _RATE, gradient, _MOMENTUM)


class NetworkMachine(RuleBasedStateMachine):
    """Calls, differentiates and trains a network, and checks each step against the NumPy model.

    After each step the model takes over the state that it approved, so no rounding builds up.
    """

    networks = 4
    """How many networks the examples share, one float dtype after another."""

    @initialize(data=st.data())
    def build(self, data: st.DataObject) -> None:
        self._design = design = _design(
            data.draw(st.integers(0, self.networks - 1), label="network")
        )
        recipe = data.draw(recipes(len(design.signature.arrays)), label="values")
        names = design.code.network.names.values()
        self._tensors = dict(zip(names, _SPACE.strategy.fill(design.signature, recipe).arrays))
        self._training = False
        self._net = design.build(*(self._tensors[name] for name in design.code.network.initial))

    def _like_input(self, data: st.DataObject, label: str) -> Array:
        x = self._tensors["x"]
        return data.draw(arrays(x.shape, x.dtype, TAME), label=label)

    def _state(self) -> dict[str, Array]:
        """Return each Parameter's value, by the name of the tensor that initialised it."""
        held = (attrgetter(x.removeprefix("net."))(self._net) for x in self._design.code.state())
        own = [each.name for each in self._design.blueprint.nodes if each.kind == "Parameter"]
        names = [*own, *(name for name in self._tensors if "_moving_" in name)]
        return dict(zip(names, map(np.asarray, held), strict=True))

    def _take(
        self, step: Step, function: Callable[..., Any], *inputs: Any, given: Sequence[Array] = ()
    ) -> None:
        design = self._design
        with nn.record() as log:
            result = design.compiled(function, *inputs) if step.compiled else function(*inputs)
        slots = tuple(Slot(x.shape, x.dtype, len(self._tensors)) for x in given)
        steps = (Step("set_train", mode=self._training), replace(step, tensors=slots))
        source = Case(_SPACE.name, (*self._tensors.values(), *given), {})
        case = _SPACE.case_of(replace(design.blueprint, steps=steps), source)
        program = Program(_SUBJECT, case, lambda: _SPACE.layout(case).tensors, dict)
        ordinary = partial(ordinary_values, _SPACE.strategy, case)
        trial, state = Trial(program, _REFERENCE, case, ordinary), self._state()
        trial.outputs = to_numpy([result, [*state.values()], [x.value for x in log.summaries]])
        with np.errstate(all="ignore"):
            outcome = output(trial)
        if failure := next((each for each in outcome.failures if not each.is_note), None):
            raise AssertionError(_describe(step, failure))
        self._tensors |= state

    @rule(compiled=st.booleans())
    def call(self, compiled: bool) -> None:
        self._take(Step("call", compiled), self._net, self._tensors["x"])

    @rule(compiled=st.booleans(), data=st.data())
    def differentiate(self, compiled: bool, data: st.DataObject) -> None:
        given = [self._like_input(data, "sensitivity")]
        gradient = nn.GradOperation(sens_param=True)(self._net)
        self._take(Step("grad", compiled), gradient, self._tensors["x"], *given, given=given)

    @rule(compiled=st.booleans())
    def optimise(self, compiled: bool) -> None:
        step = Step("optimise", compiled, operands=(TRAINED, VELOCITY, _RATE, _MOMENTUM))
        self._take(step, _optimise, self._net, self._tensors["x"])

    @rule(mode=st.booleans())
    def set_train(self, mode: bool) -> None:
        self._net.set_train(mode)
        self._training = mode

    @rule(data=st.data())
    def feed(self, data: st.DataObject) -> None:
        self._tensors["x"] = self._like_input(data, "x")

    @rule()
    def infer(self) -> None:
        x = self._tensors["x"]
        inferred = self._net.infer(x)
        assert (inferred.shape, inferred.dtype) == (x.shape, x.dtype)

    @invariant()
    def only_steps_write(self) -> None:
        for name, held in self._state().items():
            assert held.tobytes() == self._tensors[name].tobytes(), f"{name} has changed"


def _describe(step: Step, failure: Failure) -> str:
    text = f"{step.kind}: {failure.message}; the step's result is output 0, and the state follows"
    if evidence := failure.evidence:
        text += f"\ngot {evidence.got.tolist()}\nexpected {evidence.expected.tolist()}"
    return text


# A step that compiles takes longer than Hypothesis expects of any.
NetworkMachine.TestCase.settings = settings(
    max_examples=20, stateful_step_count=20, deadline=None, suppress_health_check=list(HealthCheck)
)
