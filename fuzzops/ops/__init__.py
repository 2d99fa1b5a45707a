"""The built-in primitives: `op = ops.Conv2D(2, (3, 3))`, then `op(x, w)` or `op.infer(x, w)`."""

from fuzzops.ops import (
    arrays,
    blocks,
    channels,
    convolution,
    dropout,
    dynamic,
    effects,
    elementwise,
    losses,
    matrices,
    normalization,
    pooling,
    reductions,
    special,
)
from fuzzops.ops.arrays import *  # noqa: F403
from fuzzops.ops.blocks import *  # noqa: F403
from fuzzops.ops.channels import *  # noqa: F403
from fuzzops.ops.convolution import *  # noqa: F403
from fuzzops.ops.dropout import *  # noqa: F403
from fuzzops.ops.dynamic import *  # noqa: F403
from fuzzops.ops.effects import *  # noqa: F403
from fuzzops.ops.elementwise import *  # noqa: F403
from fuzzops.ops.losses import *  # noqa: F403
from fuzzops.ops.matrices import *  # noqa: F403
from fuzzops.ops.normalization import *  # noqa: F403
from fuzzops.ops.pooling import *  # noqa: F403
from fuzzops.ops.reductions import *  # noqa: F403
from fuzzops.ops.special import *  # noqa: F403

__all__ = []
__all__ += arrays.__all__
__all__ += blocks.__all__
__all__ += channels.__all__
__all__ += convolution.__all__
__all__ += dropout.__all__
__all__ += dynamic.__all__
__all__ += effects.__all__
__all__ += elementwise.__all__
__all__ += losses.__all__
__all__ += matrices.__all__
__all__ += normalization.__all__
__all__ += pooling.__all__
__all__ += reductions.__all__
__all__ += special.__all__
