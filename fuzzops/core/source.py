"""Where the code under test lives and how it is called, for a script to follow."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fuzzops.core.case import Case


@dataclass(frozen=True)
class Listing:
    """A case's program as Python. It may use `jax`, `jnp`, `np`, `inf` and `nan` unimported."""

    code: str
    """Imports the code under test, and defines `program`.

    That takes the case's tensors by position, in the order of `Case.arrays`, and returns the
    outputs, as the target's `function` does.
    """

    eager: bool = False
    """`program` compiles what it wants to, and is called as it is, never under `jax.jit`."""

    inference: str = ""
    """Defines `inferred`, which is like `program` but infers. Empty: `jax.eval_shape` does that."""

    complex: bool = False
    """It takes or gives complex numbers, whose parts are judged as tensors of their own."""

    precise: bool = False
    """On an accelerator, it runs with full precision as the default of matrix products."""


@dataclass(frozen=True)
class Source:
    module: str = ""
    file: str = ""
    """Run in place of importing `module`, for code that is not installed."""

    attribute: str = ""
    """A dotted path from the module to the code. Empty if it has no name there."""

    constructed: bool = False
    """The attributes go to a constructor, not to the call."""

    needs_x64: bool = False

    differentiated: tuple[int, ...] = ()
    """The positions of the tensors that derivatives are taken for."""

    home: str = field(default="", compare=False)
    """What runs a user's target, in the form that `corpus.homes` describes."""

    definition: str = field(default="", compare=False)
    """Python that defines `kernel` in the module's namespace, if it has no name. Not stored."""

    listing: Callable[[Case], Listing] | None = field(default=None, compare=False)
    """Writes out a case that is a whole program, in place of `attribute`. Not stored.

    The case may come from a file. So the function checks every name in it, writes every other
    value with `report.literals.literal`, and raises SetupError if the case is malformed.
    """
