"""Internal: where the code under test lives and how it is called, for a script to follow."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    module: str = ""
    file: str = ""
    """Run in place of importing `module`, for code that is not installed."""

    attribute: str = ""
    """A dotted path from the module to the code. Empty if it has no name there."""

    constructed: bool = False
    """The attributes go to a constructor, not to the call."""

    wide: bool = False
    """The case needs 64-bit types."""

    differentiated: tuple[int, ...] = ()
    """The positions of the tensors that derivatives are taken for."""

    definition: str = field(default="", compare=False)
    """Python that defines `kernel` in the module's namespace, if it has no name. Not stored."""
