"""The reference of a target: the source of every expected value, shape and dtype."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from fuzzops.core.case import Case
from fuzzops.core.dtypes import Array, DType
from fuzzops.core.errors import SetupError
from fuzzops.core.precision import Precision

Function: TypeAlias = Callable[[Sequence[Array]], list[Array]]
Pullback: TypeAlias = Callable[[Sequence[Array], Sequence[Array | None]], list[Array | None]]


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
    exact: bool = False
    elementwise: bool = False

    authoritative: bool = False
    """The reference is right for every value: its NaN is demanded, and its tails are exact."""

    normwise: bool = False
    """Errors scale with the largest element of an array, as in a factorization or a transform."""

    signed_zeros: bool = False
    """The sign of a zero output is judged."""

    same_range: bool = False
    """Where the reference itself overflows in the working precision, the kernel may too."""

    summed: int = 0
    """The length of a sum that the call states, which the shapes alone may not show."""

    slack: Callable[[Sequence[Array]], Array] | None = None
    """From the reference's outputs, further roundings of the first, relative to its size."""

    converted: DType | None = None
    """The float dtype that the kernel first converts its integer tensors to."""

    arbiter: Callable[[Array], Function] | None = None
    """If `elementwise`: from a mask over the outputs, an exact `forward` of just those."""

    rough: Callable[[Sequence[Array]], Array] | None = None
    """From the tensors, the outputs whose slopes differences cannot resolve. One bool for all."""

    wavy: bool = False
    """As a stage of a `Flow`, the function may swing or wrap between its sampled points."""

    partners: Mapping[int, int] = field(default_factory=dict)
    """By each output that is a part of a complex one, the other part."""

    output_names: Sequence[str] = ()

    output_paths: Callable[[], list[tuple[Any, ...]]] | None = None
    """Once `forward` has run: where each output must stand in the result. None: anywhere."""

    coarse: tuple[int, ...] = ()
    """The outputs that the reference rounds to float32 on the way."""

    logarithmic: bool = False
    """The output is the logarithm of a sum, whose relative error becomes an absolute one."""

    sequential: bool = False
    """The kernel rounds its sum after each term, even in 16 bits, so equal errors add up."""

    operand_partners: Mapping[int, int] = field(default_factory=dict)
    """Like `partners`, for the tensors that the call takes."""

    staged: bool = False
    """The program rounds between stages, and the allowance follows each rounding: see `Flow`."""

    composite: bool = False
    """JAX derives the gradient through inner steps that divide, and round to the result's dtype."""


class calling_reference:
    """A context in which an exception is the reference's, and so no fault of the kernel."""

    def __init__(self, case: Case) -> None:
        self._case = case

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, SystemExit):
            raise SetupError(f"the reference called sys.exit({error.code!r})") from error
        if isinstance(error, Exception) and not isinstance(error, SetupError):
            case = self._case
            raise SetupError(
                f"the reference of {case.target} raised {type(error).__name__} on "
                f"{case.summary()}: {error}"
            ) from error


class Reference(ABC):
    """What the code under test should compute, for any of its calls."""

    left_open: Sequence[str] = ()
    """The outputs, and the arguments' gradients, for which the contract states no value."""

    fixed_parts: bool = False
    """Every call has the same outputs and arguments, so a pass must have judged each of them."""

    @abstractmethod
    def bind(self, case: Case) -> BoundReference:
        """Fix the case's constants, which leaves a function of its tensors."""

    @abstractmethod
    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        """Return the dtypes that the outputs must have; where none is stated, the observed one."""

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """Return what shape inference must report for outputs of these shapes."""
        return shapes

    def recover(self) -> bool:
        """Undo what may have made the kernel raise, and return whether there was anything."""
        return False

    def release(self) -> None:  # noqa: B027
        """Leave JAX fit for the caller's own use, after a run in the caller's process."""
