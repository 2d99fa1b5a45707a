"""The base class of all primitives: attributes, the order of checks, and compilation."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

import jax
from jax.extend.core import get_opaque_trace_state

from fuzzops import dtypes
from fuzzops.ops.conversion import cast_tensor, convert_groups
from fuzzops.ops.inputs import REQUIRED, Context, Input, TensorSequence
from fuzzops.ops.kinds import Kind
from fuzzops.ops.validation import Spec, WrongType, reported_as

T = TypeVar("T")

_trace_state: Callable[[], object] = get_opaque_trace_state
_struct: Callable[..., jax.ShapeDtypeStruct] = jax.ShapeDtypeStruct

with jax.core.eval_context():
    _NO_TRACE = _trace_state()


def is_direct_call() -> bool:
    """Whether no `jit`, `grad` or `vmap` is in progress, even one that traces no input of ours."""
    return _trace_state() == _NO_TRACE


class Attribute(Generic[T]):
    """A read-only constructor argument. The order of declaration is the positional order."""

    def __init__(self, kind: Kind[T], default: Any = REQUIRED) -> None:
        self.kind = kind
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, operator: "Primitive | None", owner: type) -> T:
        value: T = self if operator is None else operator._attributes[self.name]  # type: ignore[assignment]
        return value

    def __set__(self, operator: "Primitive", value: T) -> None:
        raise AttributeError(f"{type(operator).__name__}: {self.name} is read-only")


@dataclass(frozen=True, eq=False)
class CallSite:
    """One checked use of an operator. What depends on the inputs is kept here, not on it."""

    operator: "Primitive"
    arguments: tuple[Any, ...]
    derived: Mapping[str, Any]
    outputs: Any
    key: object
    # Whether a tensor has 64 bits as given, which conversion may hide from `arguments`.
    has_wide_input: bool

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CallSite) and self.key == other.key


class Primitive:
    """An operator: validated attributes, its own inference, and a jitted kernel.

    A subclass declares `Attribute`s and `inputs`, defines `compute`, and overrides the other
    hooks as needed. Hooks see a `Spec` for each tensor, except that `compute` sees the array, and
    they raise `WrongType` or `WrongValue`. They may depend on nothing but attributes and
    arguments, because equal operators share their compiled code.
    """

    inputs: ClassVar[tuple[Input, ...]] = ()
    # Whether `compute` gets its floats in the widest dtype among them, float32 at the least.
    widens_floats: ClassVar[bool] = True
    _declared: ClassVar[dict[str, Attribute[Any]]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: item for name, item in vars(cls).items() if isinstance(item, Attribute)}
        cls._declared = cls._declared | own

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        with reported_as(self):
            given = self._bind_attributes(args, kwargs)
            self._attributes: dict[str, Any] = {
                name: attribute.kind.parse(name, given.get(name, attribute.default))
                for name, attribute in self._declared.items()
            }
            for name, attribute in self._declared.items():
                attribute.kind.check_value(name, self._attributes[name])
            self.check_attributes()
        self._key = (type(self), _fingerprint(tuple(self._attributes.values())))

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        site, values = self.check_call(inputs, keywords, accepts_structs=False)
        needs_scope = self.needs_64_bits(site) and is_direct_call()
        with jax.enable_x64(True) if needs_scope else nullcontext():
            return self.execute(site, values)

    def infer(self, /, *inputs: Any, **keywords: Any) -> Any:
        """The shape and dtype of each output, from arrays or structs. Compiles nothing."""
        site, _ = self.check_call(inputs, keywords, accepts_structs=True)
        return jax.tree.map(lambda spec: _struct(spec.shape, spec.dtype), site.outputs)

    def derived_attributes(self, /, *inputs: Any) -> dict[str, Any]:
        """The attributes, such as `pad_list`, that inference derives for these inputs."""
        site, _ = self.check_call(inputs, {}, accepts_structs=True)
        return dict(site.derived)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Primitive) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        attributes = ", ".join(f"{name}={value!r}" for name, value in self._attributes.items())
        return f"{type(self).__name__}({attributes})"

    # Hooks, in the order in which they run. They take the inputs one by one, so each subclass
    # has its own parameter list.

    def check_attributes(self) -> None:
        """Check the rules that involve several attributes."""

    def convert(self, values: list[Any], arguments: list[Any], context: Context) -> None:
        """Apply implicit conversion to both lists, in place."""
        convert_groups(self.inputs, values, arguments, context)

    def check_types(self, *arguments: Any, **unused: Any) -> None:
        """Check the type rules that `inputs` cannot express."""

    def derive(self, *arguments: Any, **unused: Any) -> Mapping[str, Any]:
        """Attributes of the call site, which the next two hooks get as keywords."""
        return {}

    def infer_outputs(self, *arguments: Any, **derived: Any) -> Spec | tuple[Spec, ...]:
        """Check ranks and shapes, and describe the outputs. By default, like the first input."""
        first: Spec = arguments[0]
        return first

    def arrange(self, *arguments: Any, **unused: Any) -> tuple[Any, ...]:
        """The arguments in the shapes that `compute` is to see, their elements in order."""
        return arguments

    def compute(self, *arguments: Any, **derived: Any) -> Any:
        """The JAX kernel. Its results are given the inferred dtypes and shapes."""
        raise NotImplementedError(f"{type(self).__name__} has no implementation")

    def needs_64_bits(self, site: CallSite) -> bool:
        return site.has_wide_input or _any_wide((site.arguments, site.outputs))

    def execute(self, site: CallSite, values: list[Any]) -> Any:
        """Run a checked call. This is the place for work that cannot be compiled."""
        return _run(site, list(map(_operand, self.inputs, site.arguments, values)))

    def check_call(
        self, inputs: tuple[Any, ...], keywords: Mapping[str, Any], *, accepts_structs: bool
    ) -> tuple[CallSite, list[Any]]:
        """Make every check, in the contract's order. Also returns the inputs as converted."""
        narrows = not (is_direct_call() or jax.enable_x64.value)
        context = Context(accepts_structs, narrows_64_bits=narrows)
        with reported_as(self):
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
        if narrows:
            outputs = jax.tree.map(lambda o: Spec(o.shape, context.canonical(o.dtype)), outputs)
        key = (self._key, _fingerprint(tuple(arguments)))
        return CallSite(self, tuple(arguments), derived, outputs, key, has_wide_input), values

    def _bind_attributes(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        names = list(self._declared)
        if len(args) > len(names):
            raise WrongType("the number of attributes", f"at most {len(names)}", len(args))
        given = dict(zip(names, args))
        for name in kwargs:
            if name not in names:
                expected = f"one of {', '.join(names)}" if names else "absent"
                raise WrongType("a keyword", expected, repr(name))
            if name in given:
                raise WrongType(name, "given once", "it by position and by keyword")
        given |= kwargs
        for name, attribute in self._declared.items():
            if attribute.default is REQUIRED and name not in given:
                raise WrongType(name, f"given, as {attribute.kind.type_name}", "nothing")
        return given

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
    return any(isinstance(x, Spec) and x.dtype.itemsize == 8 for x in jax.tree.leaves(tree))


def _fingerprint(value: Any) -> object:
    """A cache key that tells 1 from 1.0 and True, and 0.0 from -0.0, and finds NaN again."""
    if isinstance(value, tuple):
        return tuple(map(_fingerprint, value))
    return type(value), value.hex() if isinstance(value, float) else value


def _operand(declared: Input, argument: Any, value: Any) -> Any:
    """The part of an input that is passed at run time: its tensors, if it has any."""
    if isinstance(declared, TensorSequence):
        return tuple(value)
    return value if isinstance(argument, Spec) else None


# One jitted function serves all operators, so JAX's own bounded caches hold every executable.
@partial(jax.jit, static_argnums=0)
def _run(site: CallSite, operands: list[Any]) -> Any:
    operator = site.operator
    specs = [spec for spec in jax.tree.leaves(site.arguments) if isinstance(spec, Spec)]
    is_wide = any(spec.dtype == dtypes.FLOAT64 for spec in specs)
    working = dtypes.FLOAT64 if is_wide else dtypes.FLOAT32

    def prepare(spec: Spec, tensor: jax.Array) -> jax.Array:
        widens = operator.widens_floats and dtypes.is_float(spec.dtype)
        tensor = cast_tensor(tensor, spec.dtype)
        return tensor.astype(working) if widens else tensor

    arguments = [
        argument if operand is None else jax.tree.map(prepare, argument, operand)
        for argument, operand in zip(site.arguments, operands)
    ]
    with jax.named_scope(type(operator).__name__):
        results = operator.compute(*operator.arrange(*arguments), **site.derived)
    return jax.tree.map(
        lambda spec, result: result.astype(spec.dtype).reshape(spec.shape), site.outputs, results
    )
