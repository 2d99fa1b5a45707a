"""Where cases ran, and what a kind of device does differently from a CPU."""

from dataclasses import dataclass

CPU, GPU, TPU = "cpu", "gpu", "tpu"

# The significant bits that a float32 product keeps of its operands, by the precision that it asks
# for. A GPU truncates them to TF32. A TPU makes one pass in bfloat16, or three.
_OPERAND_BITS = {CPU: {}, GPU: {"DEFAULT": 11, "HIGH": 11}, TPU: {"DEFAULT": 8, "HIGH": 16}}
_FORMAT_BITS = {"tf32": 11, "f16": 11, "bf16": 8}


@dataclass(frozen=True, order=True)
class Platform:
    """A kind of device, with the releases of JAX that drove it."""

    name: str
    """As JAX has it: "cpu", "gpu", "tpu" or a plugin's."""

    kind: str
    """The model, such as "NVIDIA H100 80GB HBM3"."""

    jax: str
    jaxlib: str

    def __str__(self) -> str:
        device = self.name if self.kind == self.name else f"{self.name} ({self.kind})"
        return f"{device} with jax {self.jax} and jaxlib {self.jaxlib}"


def operand_bits(platform: str) -> dict[str, int]:
    """Map each precision at which a float32 product loses bits of its operands to those it keeps.

    A plugin may do what JAX's documentation allows, of which a TPU does the coarsest.
    """
    return _OPERAND_BITS.get(platform, _OPERAND_BITS[TPU])


def algorithm_bits(operand_format: str, passes: int) -> int | None:
    """Return the bits of an operand that a named dot algorithm keeps, or None if it keeps all.

    Three passes multiply two pieces of each operand, and six or more the whole of it.
    """
    bits = _FORMAT_BITS.get(operand_format.lower())
    return bits and {1: bits, 3: 2 * bits}.get(passes)
