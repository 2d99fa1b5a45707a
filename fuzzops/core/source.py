"""Where the code under test lives and how it is called, for a script to follow."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fuzzops.core.case import Case


@dataclass(frozen=True)
class Listing:
    """A case's program as Python. It may use `jax`, `jnp`, `np`, `inf` and `nan` unimported."""

    code: str
    """Python that imports the code under test, and defines `program`.

    `program` takes the case's tensors by position, in the order of `Case.arrays`, and returns the
    outputs, as the target's `function` does.
    """

    eager: bool = False
    """Whether `program` does its own compiling, and so is never called under `jax.jit`."""

    inference: str = ""
    """Python that defines `inferred`, `program`'s shape inference. Empty means `jax.eval_shape`."""

    complex: bool = False
    """Whether it takes or returns complex numbers, whose parts are judged as separate tensors."""

    precise: bool = False
    """Whether matrix products default to full precision when it runs on an accelerator."""

    donates: bool = False
    """Whether it is compiled with its arguments donated."""


@dataclass(frozen=True)
class Source:
    """How a reproducer script imports and calls the code under test."""

    module: str = ""
    file: str = ""
    """The file to run in place of importing `module`, for code that is not installed."""

    attribute: str = ""
    """A dotted path from the module to the code. Empty if it has no name there."""

    constructed: bool = False
    """Whether the attributes go to a constructor, and not to the call."""

    needs_x64: bool = False

    differentiated: tuple[int, ...] = ()
    """The positions of the tensors that derivatives are taken for."""

    tangent_spaces: tuple[tuple[int, str], ...] = ()
    """By position, the structure that a tensor's derivatives keep: see `core.tangents`."""

    is_complex: bool = False
    """Whether a Kernel takes or gives complex numbers, whose parts are judged as tensors."""

    outputs: tuple[str, ...] = ()
    """The names of the outputs."""

    invariant: "Source | None" = None
    """Where the Kernel's `ensures` lives, if that is what failed."""

    home: str = field(default="", compare=False)
    """The file, script or test that runs a user's target, in the form of `corpus.homes`."""

    definition: str = field(default="", compare=False)
    """Python that defines `kernel` in the module's namespace, if it has no name. Not stored."""

    listing: Callable[[Case], Listing] | None = field(default=None, compare=False)
    """Writes out a case that is a whole program, in place of `attribute`. Not stored.

    The case may come from a file. So the function checks every name in it, writes every other
    value with `report.literals.literal`, and raises SetupError if the case is malformed.
    """
