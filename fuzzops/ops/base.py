"""The base class of all primitives: its hooks, and the order of checks."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax

from fuzzops.ops import execution, sharding
from fuzzops.ops.attributes import Attribute, Configured, fingerprint
from fuzzops.ops.conversion import convert_groups
from fuzzops.ops.execution import CallSite
from fuzzops.ops.inputs import REQUIRED, Context, Input, Tensor
from fuzzops.ops.state import FRAME, RECORDINGS, allowing_64_bits, needs_x64, next_serial
from fuzzops.ops.validation import Spec, WrongType, as_specs, as_structs, reported_as

__all__ = ["Attribute", "Primitive"]


class Primitive(Configured):
    """An operator: validated attributes, its own inference, and a jitted kernel.

    A subclass declares `Attribute`s and `inputs`, defines `compute`, and overrides the other
    hooks as needed. Hooks see a `Spec` for each tensor, except that `compute`, `update` and
    `backward` see the array. They may depend on nothing but attributes and arguments, because
    equal operators share their compiled code. docs/guides/networks.md has examples.
    """

    # The inputs default to a tensor for each required positional parameter of the first hook that
    # the class defines, among `derive`, `compute` and `infer_outputs`.
    inputs: ClassVar[tuple[Input, ...]] = ()
    # Whether `compute` gets its floats in the widest dtype among them, float32 at the least.
    widens_floats: ClassVar[bool] = False
    # Built-in operators widen floats, and their results are reshaped to the inferred shapes.
    _is_built_in: ClassVar[bool] = False
    _writable: ClassVar[dict[str, int]] = {}
    _key: object
    strategy: sharding.Strategy | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.__module__.startswith("fuzzops.ops.") and not cls._is_built_in:
            cls._is_built_in = True
            cls.widens_floats = vars(cls).get("widens_floats", True)
        if not cls._is_built_in:
            cls.inputs = _declared_inputs(cls)
        cls._writable = {
            item.name: position
            for position, item in enumerate(cls.inputs)
            if isinstance(item, Tensor) and item.writable
        }

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        with reported_as(self, any_error=not self._is_built_in):
            self._configure(args, kwargs)
        key = (type(self), fingerprint(tuple(self._attributes.values())))
        vars(self).update(_key=key, _serial=next_serial())

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        site, values = self.check_call(inputs, keywords, accepts_structs=False)
        has_64_bits = self.needs_64_bits(site)
        for recording in RECORDINGS.get():
            recording.sites.append(site)
        if (frame := FRAME.get()) is not None:
            frame.used[id(self)] = self
            frame.has_64_bits |= has_64_bits
        with allowing_64_bits(has_64_bits):
            return self.execute(site, values)

    def infer(self, /, *inputs: Any, **keywords: Any) -> Any:
        """Return each output's shape and dtype, from arrays or structs. Compiles nothing."""
        site, _ = self.check_call(inputs, keywords, accepts_structs=True)
        return as_structs(site.outputs)

    def derived_attributes(self, /, *inputs: Any) -> dict[str, Any]:
        """The attributes, such as `pad_list`, that inference derives for these inputs."""
        site, _ = self.check_call(inputs, {}, accepts_structs=True)
        return dict(site.derived)

    def shard(self, strategy: sharding.Strategy) -> Self:
        """Shard later calls over devices. `strategy` counts the slices of each input's axes."""
        with reported_as(self):
            vars(self)["strategy"] = sharding.parse(strategy)
        return self

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Primitive) and self._key == other._key
        return is_alike and self.strategy == getattr(other, "strategy", None)

    def __hash__(self) -> int:
        return hash(self._key)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(
            f"{type(self).__name__}: {name} is read-only, since equal operators share compiled"
            " code; declare an Attribute, or return the value from derive"
        )

    # Hooks, in the order in which they run. They take the inputs one by one, so each subclass
    # has its own parameter list.

    def convert(self, values: list[Any], arguments: list[Any], context: Context) -> None:
        """Apply implicit conversion to both lists, in place."""
        convert_groups(self.inputs, values, arguments, context)

    def check_types(self, *arguments: Any, **unused: Any) -> None:
        """Check the type rules that `inputs` cannot express."""

    def derive(self, *arguments: Any, **unused: Any) -> Mapping[str, Any]:
        """Return derived attributes, which `infer_outputs` and `compute` get as keywords."""
        return {}

    def infer_outputs(self, *arguments: Any, **derived: Any) -> Spec | tuple[Spec, ...] | None:
        """Check ranks and shapes, and return the output Specs: by default, the first input's."""
        first: Spec = arguments[0]
        return first

    def check_strategy(self, *arguments: Any, **strategy: Any) -> None:
        """Check the rules of the keyword `strategy` that involve several inputs."""

    def arrange(self, *arguments: Any, **unused: Any) -> tuple[Any, ...]:
        """Reshape the arguments for `compute`, keeping their elements in order."""
        return arguments

    def compute(self, *arguments: Any, **derived: Any) -> Any:
        """The JAX kernel. Its results are given the inferred dtypes and shapes."""
        raise NotImplementedError(f"{type(self).__name__} has no implementation")

    def update(self, *arguments_and_output: Any) -> Mapping[str, jax.Array]:
        """Return the new values of the writable inputs, by name."""
        return {}

    # An optional VJP rule: maps the inputs, the output and its cotangent to a gradient per input.
    backward: ClassVar[Any] = None

    @property
    def _has_kernel(self) -> bool:
        return type(self).compute is not Primitive.compute

    def needs_64_bits(self, site: CallSite) -> bool:
        return site.has_wide_input or _any_wide((site.arguments, site.outputs))

    def execute(self, site: CallSite, values: list[Any]) -> Any:
        """Run a checked call. Override this for work that cannot be compiled."""
        return execution.execute(site, values)

    def check_call(
        self, inputs: tuple[Any, ...], keywords: Mapping[str, Any], *, accepts_structs: bool
    ) -> tuple[CallSite, list[Any]]:
        """Run every check in the contract's order. Return the call site and converted inputs."""
        context = Context.current(accepts_structs=accepts_structs)
        with reported_as(self, any_error=not self._is_built_in):
            values = self._bind_inputs(inputs, keywords)
            arguments = [item.read(value, context) for item, value in zip(self.inputs, values)]
            has_wide_input = _any_wide(arguments)
            self.convert(values, arguments, context)
            by_name = {item.name: argument for item, argument in zip(self.inputs, arguments)}
            for item, argument in zip(self.inputs, arguments):
                item.check_dtype(argument, by_name)
            self.check_types(*arguments)
            for item, argument in zip(self.inputs, arguments):
                item.check_value(argument)
            derived = self.derive(*arguments)
            outputs = self.infer_outputs(*arguments, **derived)
            if not self._is_built_in:
                derived, outputs = dict(derived), as_specs(outputs)
            if (strategy := self.strategy) is not None:
                sharding.check(strategy, dict(list(by_name.items())[: len(inputs)]))
                self.check_strategy(*arguments, strategy=strategy)
        if context.narrows_64_bits:
            outputs = jax.tree.map(lambda o: Spec(o.shape, context.canonical(o.dtype)), outputs)
        key = (self._key, fingerprint(tuple(arguments)), strategy)
        site = CallSite(self, tuple(arguments), derived, outputs, strategy, key, has_wide_input)
        return site, values

    def _bind_inputs(self, inputs: tuple[Any, ...], keywords: Mapping[str, Any]) -> list[Any]:
        if keywords:
            raise WrongType("inputs", "positional", f"the keyword {next(iter(keywords))!r}")
        defaults = [item.default for item in self.inputs[len(inputs) :]]
        if len(inputs) > len(self.inputs) or any(default is REQUIRED for default in defaults):
            most = len(self.inputs)
            fewest = sum(item.default is REQUIRED for item in self.inputs)
            count = most if fewest == most else f"{fewest} to {most}"
            names = ", ".join(item.name for item in self.inputs)
            raise WrongType("the number of inputs", f"{count} ({names})", len(inputs))
        return [*inputs, *defaults]


def _any_wide(tree: Any) -> bool:
    return any(map(needs_x64, jax.tree.leaves(tree)))


def _declared_inputs(cls: type[Primitive]) -> tuple[Input, ...]:
    """Return a user's `inputs`, checked, or derive them from the parameters of its hooks."""
    if not isinstance(cls.inputs, tuple | list) or not all(
        isinstance(x, Input) for x in cls.inputs
    ):
        raise TypeError(f"{cls.__name__}: inputs must be a tuple of nn.Tensor and nn.Constant")
    hooks = [name for name in ("derive", "compute", "infer_outputs") if name in vars(cls)]
    if cls.inputs or not hooks:
        return tuple(cls.inputs)
    bound = getattr(object.__new__(cls), hooks[0])
    return tuple(
        Tensor(name)
        for name, each in inspect.signature(bound).parameters.items()
        if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    )
