"""The kernel of local response normalisation, scaled so that no square overflows."""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fuzzops.ops.dtypes import finfo
from fuzzops.ops.floats import largest_magnitude, unit_scale


class Response(NamedTuple):
    radius: int
    bias: float
    alpha: float
    beta: float


def _neighbours(x: Array, radius: int) -> Array:
    """Gather the other channels of each channel's window along a new axis 2, padded with zeros."""
    channels = x.shape[1]
    width = min(2 * radius + 1, channels)
    centres = np.arange(channels)[:, None]
    radius = min(radius, channels)
    members = np.clip(centres - radius, 0, channels - width) + np.arange(width)
    is_neighbour = (abs(members - centres) <= radius) & (members != centres)
    return jnp.where(is_neighbour[..., None, None], x[:, members], 0)


class _Window:
    """Each element's window, scaled so that the terms of bias + alpha * sum(x²) are near 1."""

    def __init__(self, response: Response, x: Array) -> None:
        radius, bias, alpha, beta = response
        root_alpha, root_bias = math.sqrt(abs(alpha)), math.sqrt(abs(bias))
        neighbours = _neighbours(x, radius)
        largest = jnp.maximum(largest_magnitude(neighbours, (2,))[:, :, 0], jnp.abs(x))
        scale = unit_scale(jnp.maximum(largest * root_alpha, root_bias))
        if 0 < root_alpha < 1:
            # XLA may multiply the two factors first, so their product must not underflow.
            least = finfo(x.dtype).minexp + 1 - math.frexp(root_alpha)[1]
            scale = jnp.maximum(scale, 2.0 ** min(least, 0))

        def rescale(values: Array, scale: Array) -> Array:
            if 0 < root_alpha < 1:
                # Scale up first and down last, so that no step underflows.
                return values * jnp.maximum(scale, 1) * root_alpha * jnp.minimum(scale, 1)
            return values * scale * root_alpha if root_alpha else values * root_alpha

        self.sign = math.copysign(1, alpha)
        self.centre = rescale(x, scale)
        self.neighbours = rescale(neighbours, scale[:, :, None])
        self.base_without_centre = math.copysign(1, bias) * jnp.square(root_bias * scale)
        self.base_without_centre += self.sign * jnp.sum(jnp.square(self.neighbours), 2)
        self.base = self.base_without_centre + self.sign * jnp.square(self.centre)
        # Undoing the scale takes this factor twice. A large power magnifies the rounding of
        # beta, so the part that rounding drops is applied too.
        rounded_beta = float(x.dtype.type(beta))
        self.half_unscale = scale**rounded_beta * scale ** (beta - rounded_beta)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def local_response(response: Response, x: Array) -> Array:
    window = _Window(response, x)
    return x * window.half_unscale * window.base**-response.beta * window.half_unscale


@local_response.defjvp
def _local_response_jvp(
    response: Response, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    window, beta, (tangent,) = _Window(response, *primals), response.beta, tangents
    # An element's two effects on its own output are merged: at beta = 1/2 they cancel exactly.
    own = window.base_without_centre + (1 - 2 * beta) * window.sign * jnp.square(window.centre)
    others = jnp.sum(window.neighbours * _neighbours(tangent, response.radius), 2)
    change = own * tangent - 2 * beta * window.sign * window.centre * others
    slope = window.half_unscale * window.base**-beta / window.base
    return local_response(response, *primals), change * window.half_unscale * slope
