"""The reference of a target: the source of every expected value, shape and dtype."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from hypothesis.errors import UnsatisfiedAssumption

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType
from fuzzops.core.errors import Rejected, SetupError
from fuzzops.core.precision import Precision

Function: TypeAlias = Callable[[Sequence[Array]], list[Array]]
Pullback: TypeAlias = Callable[[Sequence[Array], Sequence[Array | None]], list[Array | None]]
Invariant: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], list[Array]]


@dataclass(frozen=True)
class BoundReference:
    """A reference with the constants of one signature. Its functions raise only SetupError."""

    forward: Function
    """From the case's tensors to the flat list of outputs, masked where unspecified."""

    vjp: Pullback | None
    """From tensors and cotangents to a gradient per tensor. None: take differences."""

    differentiable: tuple[int, ...]
    """The positions of the tensors whose gradients are checked."""

    precision: Precision
    """That of the inputs, unless a finer one is `promised` for all intermediate results."""

    promised: bool = False

    accuracy: float = 0.0
    """The error of an intended approximation, relative to the result's scale."""

    prescribed: bool = False
    """The case spells the program out, as a graph does, so its own rounding is nobody's fault."""

    second_opinions: Sequence[Function] = ()
    """If `prescribed`: slower forms of `forward`, whose results also count as right."""

    trusts_rules: bool = False
    """Only the compiler is on trial for a derivative, which is held against its own exact run."""

    exact: bool = False
    """The function does no arithmetic, so only its result may be rounded."""

    elementwise: bool = False

    authoritative: bool = False
    """The reference is right for every value: its NaN is demanded, and its tails are exact."""

    signed_zeros: bool = False
    """The sign of a zero output is judged."""

    same_range: bool = False
    """The kernel is meant to overflow where the reference does in the working precision."""

    converts: bool = False
    """The function first converts its integer tensors to floats, so the reference gets floats."""

    arbiter: Callable[[Array], Function] | None = None
    """If `elementwise`: from a mask over the outputs, an exact `forward` of just those."""

    lacks_derivative: Callable[[Sequence[Array]], bool] = lambda arrays: False
    """Whether the function's contract promises no derivative at these tensors."""

    partners: Mapping[int, int] = field(default_factory=dict)
    """By each output that is a part of a complex one, the other part."""

    output_names: Sequence[str] = ()

    output_paths: Callable[[], list[tuple[Any, ...]]] | None = None
    """Once `forward` has run: where each output must stand in the result. None: anywhere."""

    coarse: tuple[int, ...] = ()
    """The outputs that the reference rounds to float32 on the way."""

    operand_partners: Mapping[int, int] = field(default_factory=dict)
    """Like `partners`, for the tensors that the call takes."""

    tangent_spaces: Mapping[int, str] = field(default_factory=dict)
    """By position, the structure that a tensor's derivatives keep: see `core.tangents`."""

    invariant: Invariant | None = None
    """From the flat outputs and the tensors, booleans that must all be true."""


class calling_reference:
    """A context in which an exception is the reference's, and so no fault of the kernel."""

    def __init__(self, case: Case, may_refuse: bool = False) -> None:
        """With `may_refuse`, nobody has stated that the call is legal."""
        self._case, self._may_refuse = case, may_refuse

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, SystemExit):
            raise SetupError(f"the reference called sys.exit({error.code!r})") from error
        if isinstance(error, UnsatisfiedAssumption):
            raise Rejected("the reference assumes something else") from error
        if isinstance(error, Exception) and not isinstance(error, SetupError):
            case = self._case
            raise (Rejected if self._may_refuse else SetupError)(
                f"the reference of {case.target} raised {type(error).__name__} on "
                f"{case.summary()}: {error}"
            ) from error


class Reference(ABC):
    """What the code under test should compute, for any of its calls."""

    left_open: Sequence[str] = ()
    """The outputs, and the arguments' gradients, for which the contract states no value."""

    fixed_parts: bool = False
    """Every call has the same outputs and arguments, so a pass must have judged each of them."""

    has_invariant: bool = False

    is_borrowed: bool = False
    """It is the subject's own formula, so it cannot answer a call that the subject refuses."""

    @abstractmethod
    def bind(self, case: Case) -> BoundReference:
        """Fix the case's constants, which leaves a function of its tensors."""

    @abstractmethod
    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        """Return the dtypes that the outputs must have; where none is stated, the observed one."""

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """Return what shape inference must report for outputs of these shapes."""
        return shapes

    def notices(self) -> Sequence[str]:
        """List what a run should say about the limits of the reference on this machine."""
        return ()

    def recover(self) -> bool:
        """Undo what may have made the kernel raise, and return whether there was anything."""
        return False

    def release(self) -> None:  # noqa: B027
        """Leave JAX fit for the caller's own use, after a run in the caller's process."""
