"""Declarations of an operator's inputs, and the checks that follow from them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import jax
import numpy as np

from fuzzops.ops.dtypes import ANY, DType
from fuzzops.ops.kinds import Kind, kind_of
from fuzzops.ops.state import Padded, Variable, has_full_contract, is_tensor
from fuzzops.ops.validation import UNKNOWN_SIZE, Spec, WrongType, WrongValue, describe, one_of

REQUIRED: Any = object()


@dataclass(frozen=True)
class Context:
    """The settings that decide how a call's inputs are read."""

    accepts_structs: bool
    narrows_64_bits: bool

    @classmethod
    def current(cls, *, accepts_structs: bool = False) -> "Context":
        return cls(accepts_structs, not (has_full_contract() or jax.enable_x64.value))

    def canonical(self, dtype: DType) -> DType:
        return np.dtype(jax.dtypes.canonicalize_dtype(dtype)) if self.narrows_64_bits else dtype

    def spec(self, name: str, value: Any) -> Spec:
        is_struct = self.accepts_structs and isinstance(value, jax.ShapeDtypeStruct)
        if not (is_struct or is_tensor(value)):
            if isinstance(value, Padded):
                return Spec((UNKNOWN_SIZE,), value.dtype)
            raise WrongType(name, "a tensor", describe(value))
        dtype = value.dtype
        return Spec(value.shape, self.canonical(dtype) if isinstance(dtype, np.dtype) else dtype)


def is_python_number(value: object) -> bool:
    # np.float64 derives from float, but is a rank-0 tensor.
    return isinstance(value, int | float) and not isinstance(value, np.generic)


@dataclass(frozen=True)
class Input:
    """One position in a call. Inputs that share a `group` are converted to one dtype."""

    name: str
    _: KW_ONLY
    default: Any = REQUIRED
    group: str | None = None

    def read(self, value: Any, context: Context) -> Any:
        """Check the kind, and return what inference sees: a Spec or a hashable constant."""
        raise NotImplementedError

    def check_dtype(self, argument: Any, arguments: Mapping[str, Any]) -> None:
        pass

    def check_value(self, argument: Any) -> None:
        pass


@dataclass(frozen=True)
class Constant(Input):
    """A Python value that is fixed at compile time."""

    kind: Kind[Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", kind_of(self.kind))

    def read(self, value: Any, context: Context) -> Any:
        constant = self.kind.parse(self.name, value)
        return context.canonical(constant) if isinstance(constant, np.dtype) else constant

    def check_value(self, argument: Any) -> None:
        self.kind.check_value(self.name, argument)


@dataclass(frozen=True)
class Tensor(Input):
    """A tensor of one of `dtypes`, and of the same dtype as the input that `like` names.

    A member of a group may also be a Python number. A `writable` one must be a Parameter.
    """

    dtypes: tuple[DType, ...] = ANY
    _: KW_ONLY
    like: str | None = None
    writable: bool = False
    accepts_number: bool = False
    accepts_none: bool = False
    accepts_unknown_size: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtypes", tuple(map(np.dtype, self.dtypes)))

    def read(self, value: Any, context: Context) -> Any:
        if self.writable and not isinstance(value, Variable):
            raise WrongType(self.name, "a Parameter", describe(value))
        if self.accepts_none and value is None:
            return None
        if (self.accepts_number or self.group is not None) and is_python_number(value):
            return value
        return context.spec(self.name, value)

    def check_dtype(self, argument: Any, arguments: Mapping[str, Any]) -> None:
        if not isinstance(argument, Spec):
            return
        if argument.dtype not in self.dtypes:
            raise WrongType(f"the dtype of {self.name}", one_of(self.dtypes), argument.dtype)
        model = arguments[self.like] if self.like else None
        if isinstance(model, Spec) and argument.dtype != model.dtype:
            expected = f"that of {self.like} ({model.dtype})"
            raise WrongType(f"the dtype of {self.name}", expected, argument.dtype)

    def check_value(self, argument: Any) -> None:
        if not isinstance(argument, Spec):
            return
        for size in argument.shape:
            if size < 1 and not (self.accepts_unknown_size and size == UNKNOWN_SIZE):
                subject = f"every dimension of {self.name}"
                hint = ", a length that only an eager call knows" if size == UNKNOWN_SIZE else ""
                raise WrongValue(subject, "at least 1", f"shape {argument.shape}{hint}")


@dataclass(frozen=True)
class TensorSequence(Tensor):
    """A non-empty tuple or list of tensors of one dtype."""

    def read(self, value: Any, context: Context) -> Any:
        if not isinstance(value, tuple | list):
            raise WrongType(self.name, "a tuple or list of tensors", describe(value))
        return tuple(context.spec(f"{self.name}[{i}]", item) for i, item in enumerate(value))

    def check_dtype(self, argument: Any, arguments: Mapping[str, Any]) -> None:
        for item in argument:
            super().check_dtype(item, arguments)
            if item.dtype != argument[0].dtype:
                given = f"{argument[0].dtype} and {item.dtype}"
                raise WrongType(f"the dtypes of {self.name}", "equal", given)

    def check_value(self, argument: Any) -> None:
        if not argument:
            raise WrongValue(self.name, "non-empty", "no tensors")
        for item in argument:
            super().check_value(item)


def tensors(names: str, dtypes: tuple[DType, ...] = ANY) -> tuple[Input, ...]:
    """Declare tensor inputs of one shared dtype, from their space-separated names."""
    first, *others = names.split()
    return (Tensor(first, dtypes), *(Tensor(name, dtypes, like=first) for name in others))
