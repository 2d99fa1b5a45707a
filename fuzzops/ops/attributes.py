"""Constructor arguments, declared once and checked in the contract's order."""

from typing import Any, ClassVar, Generic, TypeVar

from fuzzops.ops.inputs import REQUIRED
from fuzzops.ops.kinds import Kind, kind_of
from fuzzops.ops.validation import WrongType

T = TypeVar("T")


class Attribute(Generic[T]):
    """A read-only constructor argument. The order of declaration is the positional order.

    `kind` is bool, int, float, str, tuple (of ints) or np.dtype.
    """

    def __init__(self, kind: Kind[T] | type[T], default: Any = REQUIRED) -> None:
        self.kind = kind_of(kind)
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, holder: "Configured | None", owner: type) -> T:
        value: T = self if holder is None else holder._attributes[self.name]  # type: ignore[assignment]
        return value

    def __set__(self, holder: "Configured", value: T) -> None:
        raise AttributeError(f"{type(holder).__name__}: {self.name} is read-only")


class Configured:
    """An object whose constructor takes the `Attribute`s that its class declares."""

    _declared: ClassVar[dict[str, Attribute[Any]]] = {}
    _attributes: dict[str, Any]

    def __init_subclass__(cls) -> None:
        own = {name: item for name, item in vars(cls).items() if isinstance(item, Attribute)}
        cls._declared = cls._declared | own

    def __repr__(self) -> str:
        attributes = ", ".join(f"{name}={value!r}" for name, value in self._attributes.items())
        return f"{type(self).__name__}({attributes})"

    def check_attributes(self) -> None:
        """Check the rules that involve several attributes."""

    def _configure(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = self._bind_attributes(args, kwargs)
        vars(self)["_attributes"] = {
            name: attribute.kind.parse(name, given.get(name, attribute.default))
            for name, attribute in self._declared.items()
        }
        for name, attribute in self._declared.items():
            attribute.kind.check_value(name, self._attributes[name])
        self.check_attributes()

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


def fingerprint(value: Any) -> object:
    """Return a cache key that tells 1 from 1.0 and True, and 0.0 from -0.0, and matches NaNs."""
    if isinstance(value, tuple):
        return tuple(map(fingerprint, value))
    return type(value), value.hex() if isinstance(value, float) else value
