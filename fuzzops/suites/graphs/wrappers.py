"""A graph's control flow in JAX. `strategies/graphs/control.py` says what each kind must compute.

Each function runs `body(counter, state)`, and returns the state. Its source is copied into
scripts, so it uses only `jax` and `jnp`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

Body: TypeAlias = Callable[[Any, Any], Any]


def fori_loop(body: Body, start: Any, state: Any, trips: int) -> Any:
    def step(counter: Any, state: Any) -> Any:
        return body(jnp.asarray(counter, start.dtype), state)

    return jax.lax.fori_loop(start, start + trips, step, state)


def while_loop(body: Body, start: Any, state: Any, span: int, step: int) -> Any:
    def goes_on(carry: Any) -> Any:
        return carry[0] < start + span if step > 0 else carry[0] >= start + -step

    def once(carry: Any) -> Any:
        return carry[0] + step if step > 0 else carry[0] - -step, body(*carry)

    return jax.lax.while_loop(goes_on, once, (start if step > 0 else start + span, state))[1]


def scan(
    body: Body, start: Any, state: Any, trips: int, step: int, reverse: int, unroll: int, kept: int
) -> Any:
    def once(state: Any, counter: Any) -> Any:
        return (body(counter, state),) * 2

    counters = start + (step * jnp.arange(trips)).astype(start.dtype)
    last, stacked = jax.lax.scan(once, state, counters, reverse=bool(reverse), unroll=unroll)
    return last if kept >= trips else tuple(each[kept] for each in stacked)


def cond(body: Body, start: Any, state: Any) -> Any:
    return jax.lax.cond(start % 2 == 1, body, lambda _, state: state, start, state)


def switch(body: Body, start: Any, state: Any) -> Any:
    branches = [lambda _, state: state, body, lambda x, state: body(x, body(x, state))]
    return jax.lax.switch(start.astype("int32") % 5 - 1, branches, start, state)


def specialised(body: Body, start: Any, state: Any) -> Any:
    branches = [lambda state, n=n: body(jnp.asarray(n, start.dtype), state) for n in (1, 2, 3)]
    return jax.lax.switch(start % 3, branches, state)


def vmap(body: Body, start: Any, state: Any, lanes: int, kept: int, axis: int) -> Any:
    shifts = [lane - kept % lanes for lane in range(lanes)]  # The kept lane has the true state.
    batch = tuple(jnp.stack([jnp.roll(x, n) if n else x for n in shifts], axis) for x in state)
    batch = jax.vmap(body, (0, axis))(start + jnp.arange(lanes, dtype=start.dtype), batch)
    return tuple(each[kept % lanes] for each in batch)


def checkpoint(body: Body, start: Any, state: Any) -> Any:
    return jax.checkpoint(body)(start, state)


BY_KIND: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (fori_loop, while_loop, scan, cond, switch, specialised, vmap, checkpoint)
}
