"""Operators that write Parameters or record summaries."""

from typing import Any

from jax import Array, lax

from fuzzops.ops import kinds
from fuzzops.ops.base import Attribute, Primitive
from fuzzops.ops.conversion import cast_number, working_dtype
from fuzzops.ops.dtypes import FLOAT, NUM
from fuzzops.ops.execution import CallSite
from fuzzops.ops.inputs import Constant, Context, Tensor
from fuzzops.ops.state import Summary, as_array, record_summary
from fuzzops.ops.validation import (
    Spec,
    WrongType,
    WrongValue,
    check_min_rank,
    check_shape,
    describe,
)

__all__ = ["ApplyMomentum", "Assign", "HistogramSummary", "ScalarSummary"]


class Assign(Primitive):
    """Stores value in the Parameter and returns it, with no gradient."""

    inputs = (
        Tensor("variable", NUM, group="value", writable=True),
        Tensor("value", NUM, group="value"),
    )
    widens_floats = False

    def infer_outputs(self, variable: Spec, value: Spec) -> Spec:
        check_shape("value", value, variable.shape)
        return variable

    def compute(self, variable: Array, value: Array) -> Array:
        return lax.stop_gradient(value)

    def update(self, variable: Array, value: Array, output: Array) -> dict[str, Array]:
        return {"variable": output}


class ApplyMomentum(Primitive):
    """One step of gradient descent with momentum on two Parameters. Returns the new variable."""

    use_nesterov = Attribute(kinds.BOOL, False)
    use_locking = Attribute(kinds.BOOL, False)
    gradient_scale = Attribute(kinds.FLOAT, 1.0)
    inputs = (
        Tensor("variable", FLOAT, group="state", writable=True),
        Tensor("accumulation", FLOAT, group="state", writable=True),
        Tensor("learning_rate", FLOAT, accepts_number=True),
        Tensor("gradient", FLOAT, group="state"),
        Tensor("momentum", FLOAT, accepts_number=True),
    )
    _RATES = (2, 4)

    def convert(self, values: list[Any], arguments: list[Any], context: Context) -> None:
        # Rates become tensors, so that all the rates of a schedule share one compiled program.
        dtype = working_dtype(arguments)
        for at in self._RATES:
            if isinstance(rate := arguments[at], float):
                values[at], arguments[at] = cast_number(rate, dtype), Spec((), dtype)
            elif not isinstance(rate, Spec):
                raise WrongType(self.inputs[at].name, "a float or a tensor", describe(rate))
        super().convert(values, arguments, context)

    def infer_outputs(self, *arguments: Spec) -> Spec:
        variable, accumulation, _, gradient, _ = arguments
        check_shape("accumulation", accumulation, variable.shape)
        check_shape("gradient", gradient, variable.shape)
        for at in self._RATES:
            if arguments[at].size != 1:
                given = f"shape {arguments[at].shape}"
                raise WrongValue(self.inputs[at].name, "of one element", given)
        return variable

    def arrange(self, *arguments: Array) -> tuple[Array, ...]:
        shaped = (x.reshape(()) if at in self._RATES else x for at, x in enumerate(arguments))
        return lax.stop_gradient(tuple(shaped))

    def _accumulated(self, accumulation: Array, gradient: Array, momentum: Array) -> Array:
        return momentum * accumulation + gradient * self.gradient_scale

    def compute(
        self, variable: Array, accumulation: Array, rate: Array, gradient: Array, momentum: Array
    ) -> Array:
        step = self._accumulated(accumulation, gradient, momentum)
        if self.use_nesterov:
            step = self._accumulated(step, gradient, momentum)
        return variable - rate * step

    def update(self, *arguments: Array) -> dict[str, Array]:
        _, accumulation, _, gradient, momentum, output = arguments
        accumulated = self._accumulated(accumulation, gradient, momentum)
        return {"accumulation": accumulated, "variable": output}


class _Summary(Primitive):
    inputs = (Constant("name", kinds.STRING.where("non-empty", bool)), Tensor("value", NUM))

    def execute(self, site: CallSite, values: list[Any]) -> None:
        summary = Summary(site.arguments[0], lax.stop_gradient(as_array(values[1])))
        record_summary(summary, type(self).__name__)


class ScalarSummary(_Summary):
    """Records a named number, for `nn.record`."""

    def infer_outputs(self, name: str, value: Spec) -> None:
        check_shape("value", value, (), (1,))


class HistogramSummary(_Summary):
    """Records a named tensor of rank 1 or more, for `nn.record`."""

    def infer_outputs(self, name: str, value: Spec) -> None:
        check_min_rank("value", value, 1)
