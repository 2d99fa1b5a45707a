"""All that the engine and the checks know of the code under test."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import jax

from fuzzops.core import trees
from fuzzops.core.case import Call, Case, Layout
from fuzzops.core.dtypes import Array, DType, is_wide
from fuzzops.core.errors import SetupError
from fuzzops.core.known import KnownFailure
from fuzzops.core.source import Listing, Source
from fuzzops.core.trees import Tensor
from fuzzops.oracle.precision import Precision
from fuzzops.strategies.base import Space

if TYPE_CHECKING:
    from fuzzops.oracle.flow import Flow

Function: TypeAlias = Callable[[Sequence[Array]], list[Array]]
Pullback: TypeAlias = Callable[[Sequence[Array], Sequence[Array | None]], list[Array | None]]


@dataclass(frozen=True)
class Model:
    """The reference, bound to one case's constants. It raises SetupError if it breaks."""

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
    """As a stage: it may swing or wrap between the points at which it is sampled."""

    partners: Mapping[int, int] = field(default_factory=dict)
    """By each output that is a part of a complex one, the other part."""

    output_names: Sequence[str] = ()

    output_paths: Callable[[], list[tuple[Any, ...]]] | None = None
    """Once `forward` has run: where each output must stand in the result. None: anywhere."""

    coarse: tuple[int, ...] = ()
    """The outputs that the reference rounds to float32 on the way."""

    flow: "Flow | None" = None
    """The reference stage by stage, for a program that rounds its intermediate values.

    The allowance of outputs and gradients then follows each rounding through the later stages.
    Do not set it by hand: describe the program as a `Flow`, and return its `model()`.
    """

    logarithmic: bool = False
    """It is the logarithm of a sum, whose relative error becomes an absolute one."""

    sequential: bool = False
    """It rounds its sum after each term, in 16 bits too, so the errors of equal terms add up."""

    operand_partners: Mapping[int, int] = field(default_factory=dict)
    """Like `partners`, for the tensors that it takes."""


class calling_reference:
    """A context in which an exception is the reference's, and so no fault of the kernel."""

    def __init__(self, case: Case) -> None:
        self._case = case

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, SetupError):
            case = self._case
            raise SetupError(
                f"the reference of {case.target} raised {type(error).__name__} on "
                f"{case.summary()}: {error}"
            ) from error


class Target(ABC):
    name: str
    space: Space
    known: Sequence[KnownFailure] = ()

    examples: Sequence[Case] = ()

    left_open: Sequence[str] = ()
    """The outputs, and the arguments' gradients, for which its contract states no value."""

    home: str = ""
    """For a user's target: what runs it, in the form that `corpus.homes` describes."""

    reshapeable: bool = True
    """Its calls are described well enough for the shrinker to make new ones."""

    built_in: bool = False
    """It ships with fuzzops: it has stored cases in the package, and every rule of JAX applies."""

    in_library: bool = False
    """It is one of a library's hundreds of functions: it gets few signatures, may lack a rule for
    a transformation, and may have several faults at once."""

    absent: bool = False
    """The installed library has no such function."""

    share: int = 1
    """How many targets' worth of a timed run it gets."""

    telling_signatures: int = 0
    """With fewer, one unlucky signature may make most of its cases inconclusive."""

    choosy: bool = True
    """Its signatures are cheap to draw, so each is the best of several."""

    few_cases: bool = False
    """Its faults lie in a signature's structure more than in its values."""

    validates: bool = False
    """It has a constructor and an inference of its own, whose errors name the target."""

    @abstractmethod
    def construct(self, case: Case) -> Callable[..., Any]:
        """The implementation with the case's attributes, ready for its arguments."""

    @abstractmethod
    def infer(self, case: Case) -> list[Tensor]:
        """The outputs' shapes and dtypes by the implementation, which compiles nothing."""

    @abstractmethod
    def model(self, case: Case) -> Model: ...

    @abstractmethod
    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        """The dtypes that the outputs must have. Where none is stated, the observed one."""

    @abstractmethod
    def layout(self, case: Case) -> Layout: ...

    @abstractmethod
    def source(self) -> Source:
        """How a script reaches the implementation.

        A target with a `listing` returns `Source(listing=self.listing)`.
        """

    def listing(self, case: Case) -> Listing | None:
        """The case's program as Python, which reports print and scripts run. None: it is one call.

        The case may come from a file. So check every name in it against what the target knows,
        write all other values with `report.literals.literal`, and raise SetupError if the case
        is no program of this target. For stored cases to find it, the target's module also calls
        `report.listings.register(name, target.listing)` when it is imported.
        """
        return None

    @abstractmethod
    def ship(self, case: Case) -> Callable[..., Any]:
        """The jitted function of the case's tensors that a user would run."""

    def function(self, case: Case) -> Callable[..., Any]:
        """The traceable function of the case's tensors."""
        implementation, template = self.construct(case), trees.without_values(case.args)
        return lambda *arrays: implementation(*trees.with_tensors(template, arrays))

    def is_wide(self, case: Case) -> bool:
        """Whether the call involves a 64-bit dtype."""
        return any(is_wide(each.dtype) for each in case.arrays)

    def is_complex(self, case: Case) -> bool:
        """Whether the call takes or gives complex numbers."""
        return False

    def scope(self, case: Case) -> AbstractContextManager[object]:
        """The setting in which the case is traced: the user's own, unless it needs 64 bits."""
        return jax.enable_x64(True) if self.is_wide(case) else nullcontext()

    def recover(self) -> bool:
        """After the kernel has raised: True if the reference may be to blame, and no longer is."""
        return False

    def release(self) -> None:  # noqa: B027
        """After a run in the caller's process: leave JAX fit for the caller's own use."""

    def traceable(self, case: Case) -> bool:
        """False if an output's shape depends on the data."""
        return True

    def inferred_shapes(self, shapes: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """What inference must report for outputs of these shapes."""
        return shapes

    def written(self, call: Call) -> Case:
        """The case of a call that someone wrote out."""
        return Case(self.name, call.args, call.attrs)

    def neighbours(self) -> dict[str, list[str]]:
        """By the file in which a user made it, the names of all the Kernels at that file's top."""
        return {}

    def restored(self, case: Case) -> Case:
        """A case from a file or from another process, ready to run."""
        return case

    def declares(self, case: Case) -> bool:
        """Whether a stored case is still a legal call."""
        return True

    def names_in_errors(self, case: Case) -> Sequence[str]:
        """If it `validates`: the names of which the error of an invalid call must hold one."""
        return [self.name]

    def absent_from(self, case: Case) -> Sequence[str]:
        """The functions that a stored program calls, and that the installed library lacks."""
        return ()

    def notices(self) -> Sequence[str]:
        """What a run should say about the limits of its search on this machine."""
        return ()

    def default_signatures(self) -> int | None:
        """How many signatures a run without a budget gives it. None: the usual number."""
        return None

    def simpler_programs(self, case: Case) -> Iterator[Case]:
        """For the shrinker: legal cases with fewer operators or steps, the boldest cut first."""
        return iter(())

    def admit(self, case: Case) -> Case | None:
        """For the shrinker: the changed case, mended if need be, or None if it is not legal."""
        return case

    def legal_sizes(self, case: Case, dimension: str) -> Sequence[int] | None:
        """For the shrinker: a named dimension's sizes, ascending. None: any may be tried."""
        return None

    def dependent_sizes(self, case: Case, sizes: dict[str, int]) -> dict[str, int]:
        """For the shrinker: these new sizes, and those that must change with them."""
        return sizes

    @abstractmethod
    def simpler_constants(self, case: Case) -> Iterator[Case]:
        """For the shrinker: the case with one attribute or constant made plainer."""
