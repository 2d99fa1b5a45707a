"""Calls of the solvers, decompositions and matrix functions that only jax.scipy.linalg has."""

from collections.abc import Sequence

from fuzzops.core.case import Call
from fuzzops.core.dtypes import INT32
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import DEFAULT, FLAG, Builder, Option, chosen, flag, stretched
from fuzzops.strategies.jax.matrices import rectangles, squares, systems
from fuzzops.strategies.sizes import Draw, one_in, pick

SELDOM = (DEFAULT, DEFAULT, DEFAULT, True)
UNCHECKED = (DEFAULT, DEFAULT, DEFAULT, False)
HINTS = {"overwrite_a": SELDOM, "check_finite": UNCHECKED}
"""Options of SciPy's that JAX takes and ignores."""

# These functions loop over the elements of a matrix, which makes a large one slow to judge.
_SMALL_SIDES = (1, 2, 2, 3, 3, 4, 5, 7)
# The Sturm sequence of a tridiagonal matrix runs in blocks of 16.
_TRIDIAGONAL_SIDES = (*_SMALL_SIDES, 18)


def _batch(draw: Draw) -> tuple[int, ...]:
    return pick(draw, ((), (), (), (1,), (2,), (2, 3)))


def _beside(draw: Draw, a: Tensor, *core: int) -> Tensor:
    """Draw a stack of the shape `core`, whose leading axes broadcast to those of the stack `a`."""
    return Tensor((*stretched(draw, Tensor(a.shape[:-2], a.dtype)).shape, *core), a.dtype)


def small_square(*constants: Sequence[str], **options: Option) -> Builder:
    def build(draw: Draw, x: Tensor) -> Call:
        a = Tensor((pick(draw, _SMALL_SIDES),) * 2, x.dtype)
        return Call(a, *(pick(draw, each) for each in constants), **chosen(draw, x, **options))

    return build


def pencil(draw: Draw, x: Tensor) -> Call:
    """Draw an eigenproblem, which is a generalized one half of the time."""
    call = squares(lower=(DEFAULT, True, False), eigvals_only=FLAG, turbo=UNCHECKED, **HINTS)(
        draw, x
    )
    if flag(draw):
        return call
    (a,) = call.args
    kind = chosen(draw, x, type=(DEFAULT, 1, 2, 3), overwrite_b=SELDOM)
    return Call(a, _beside(draw, a, *a.shape[-2:]), **call.attrs, **kind)


def tridiagonal(draw: Draw, x: Tensor) -> Call:
    side = pick(draw, _TRIDIAGONAL_SIDES)
    attrs = chosen(
        draw, x, eigvals_only=FLAG, select=(DEFAULT, "a", "i"), tol=(DEFAULT, DEFAULT, 0.0)
    )
    if attrs.get("select") == "i":
        attrs["select_range"] = tuple(sorted(pick(draw, range(side)) for _ in range(2)))
    return Call(Tensor((side,), x.dtype), Tensor((side - 1,), x.dtype), **attrs)


def lu_system(draw: Draw, x: Tensor) -> Call:
    call = systems(trans=(DEFAULT, 0, 1, 2), overwrite_b=SELDOM, check_finite=UNCHECKED)(draw, x)
    factors, b = call.args
    return Call((factors, Tensor(factors.shape[:-1], INT32)), b, **call.attrs)


def qr_product(draw: Draw, x: Tensor) -> Call:
    options = {"pivoting": FLAG, "conjugate": FLAG, "overwrite_a": SELDOM, "overwrite_c": SELDOM}
    call = rectangles(mode=(DEFAULT, "right", "left", "left"), **options)(draw, x)
    (a,), left, other = call.args, call.attrs.get("mode") == "left", pick(draw, (1, 2, 3, 5))
    inner = min(a.shape[-2:]) if left else a.shape[-2]
    if one_in(draw, 4):
        return Call(a, Tensor((inner,), a.dtype), **call.attrs)
    return Call(a, _beside(draw, a, *((inner, other) if left else (other, inner))), **call.attrs)


def schur_pair(draw: Draw, x: Tensor) -> Call:
    t = Tensor((*_batch(draw), *[pick(draw, _SMALL_SIDES)] * 2), x.dtype)
    return Call(t, _beside(draw, t, *t.shape[-2:]), **chosen(draw, x, check_finite=UNCHECKED))


def direction(draw: Draw, x: Tensor) -> Call:
    a = Tensor((*_batch(draw), *[pick(draw, _SMALL_SIDES)] * 2), x.dtype)
    methods = (DEFAULT, "SPS", "blockEnlarge")
    return Call(a, a, **chosen(draw, x, compute_expm=(DEFAULT, True, False), method=methods))


def sylvester(draw: Draw, x: Tensor) -> Call:
    rows, columns = pick(draw, _SMALL_SIDES), pick(draw, _SMALL_SIDES)
    c = Tensor((*_batch(draw), rows, columns), x.dtype)
    attrs = chosen(draw, x, method=(DEFAULT, "schur", "eigen"), tol=(DEFAULT, DEFAULT, 0.0, 0.5))
    return Call(_beside(draw, c, rows, rows), _beside(draw, c, columns, columns), c, **attrs)
