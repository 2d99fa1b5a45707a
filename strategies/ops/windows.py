"""The geometry of a window that slides over an image."""

import math
from dataclasses import dataclass, replace
from typing import Any

from fuzzops.strategies.sizes import Draw, element_budget, one_in, pick, shuffled, size

_KERNELS = (1, 2, 2, 3, 3, 3, 4, 5, 7)
_STRIDES = (1, 1, 2, 2, 3, 4)
_DILATIONS = (1, 1, 2, 2, 3)
_PADS = (0, 1, 1, 2, 3, 5)


@dataclass(frozen=True)
class Slide:
    """A window's geometry along one spatial axis. `before` and `after` are explicit padding."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def extent(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    @property
    def padded(self) -> int:
        return self.before + self.size + self.after


@dataclass(frozen=True)
class Window:
    """A sliding window over an image: the padding mode, and a `Slide` for each spatial axis."""

    mode: str
    slides: tuple[Slide, ...]
    room: int
    """How many elements a tensor of the call may have."""

    def both(self, field: str) -> tuple[int, ...]:
        return tuple(getattr(slide, field) for slide in self.slides)

    @property
    def pads(self) -> tuple[int, ...]:
        return tuple(pad for slide in self.slides for pad in (slide.before, slide.after))

    @property
    def output(self) -> tuple[int, ...]:
        """The output's spatial shape. Sizes are at least 1, even if the window does not fit.

        So an invalid call still has tensors to go with its window.
        """
        if self.mode == "same":
            return tuple(-(-each.size // each.stride) for each in self.slides)
        return tuple(max(each.padded - each.extent, 0) // each.stride + 1 for each in self.slides)

    @property
    def planes(self) -> int:
        """How many images, over batch and channels, there is room for."""
        area = max(math.prod(self.both("size")), math.prod(self.output))
        return max(self.room // area, 8)


def window(draw: Draw, mode: str, *, dilated: bool = True, square_steps: bool = False) -> Window:
    """Draw a window that fits its image. `square_steps` gives both axes one stride and dilation."""
    kernels = _repeated(draw, _KERNELS, 2)
    strides = _repeated(draw, _STRIDES, 2, always=square_steps)
    dilations = _repeated(draw, _DILATIONS, 2, always=square_steps) if dilated else (1, 1)
    pads = _repeated(draw, _PADS, 4) if mode == "pad" else (0,) * 4
    slides = [Slide(1, *each) for each in zip(kernels, strides, dilations, pads[::2], pads[1::2])]
    if mode != "same":
        slides = [replace(it, size=max(it.extent - it.before - it.after, 1)) for it in slides]
    room = max(element_budget(draw), 2000)
    for index in shuffled(draw, range(2)):
        across = max(slides[1 - index].padded, 4)
        growth = size(draw, max(room // (10 * across), 7)) - 1
        slides[index] = replace(slides[index], size=slides[index].size + growth)
    return Window(mode, tuple(slides), room)


def overhanging(draw: Draw, fitting: Window) -> Window:
    """Change a window so that it is one cell longer than the padded image, on one axis."""
    slides = list(fitting.slides)
    index = pick(draw, range(2))
    slide = slides[index]
    while slide.extent - slide.before - slide.after < 2:
        slide = replace(slide, kernel=slide.kernel + 1)
    slides[index] = replace(slide, size=slide.extent - slide.before - slide.after - 1)
    return replace(fitting, mode=fitting.mode.replace("same", "valid"), slides=tuple(slides))


def int_or_tuple(draw: Draw, values: tuple[int, ...]) -> Any:
    return values[0] if len(set(values)) == 1 and not one_in(draw, 3) else values


def _repeated(
    draw: Draw, options: tuple[int, ...], count: int, *, always: bool = False
) -> tuple[int, ...]:
    if always or pick(draw, range(4)) == 0:
        return (pick(draw, options),) * count
    return tuple(pick(draw, options) for _ in range(count))
