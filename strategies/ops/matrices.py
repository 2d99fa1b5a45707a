"""Products, diagonals, inverses and determinants."""

import math

from fuzzops.core.case import Call
from fuzzops.core.dtypes import FLOAT, NUM, DType
from fuzzops.core.trees import Tensor
from fuzzops.strategies.calls import flag, on_any_shape, one
from fuzzops.strategies.kinds import Shape
from fuzzops.strategies.ops.constant_rules import is_bool
from fuzzops.strategies.ops.define import define
from fuzzops.strategies.ops.operator import Operator, Rule
from fuzzops.strategies.ops.slots import Input, X, inputs, with_element
from fuzzops.strategies.ops.tensor_rules import (
    has_rank,
    has_rank_from,
    not_empty,
    other_shapes,
    other_sizes,
    reshaping,
    size_fits,
    typed,
)
from fuzzops.strategies.sizes import (
    MAX_RANK,
    Draw,
    element_budget,
    pick,
    rank,
    shape,
    shuffled,
    size,
    sizes,
)

_MOST_PRODUCTS = 3_000_000
_LARGEST_SQUARE = 33
_A, _B = inputs("a", "b")
_DIAGONAL = Input("diagonal", 1)


def _product(dtype: DType, dims: Shape, transpose_a: bool, transpose_b: bool) -> Call:
    m, k, n = dims
    a = Tensor((k, m) if transpose_a else (m, k), dtype)
    b = Tensor((n, k) if transpose_b else (k, n), dtype)
    return Call(a, b, transpose_a=transpose_a, transpose_b=transpose_b)


def _mat_mul(draw: Draw, dtype: DType) -> Call:
    room = element_budget(draw)
    first, second = sizes(draw, 2, room)
    third = size(draw, min(room // max(first, second), _MOST_PRODUCTS // (first * second)))
    return _product(dtype, tuple(shuffled(draw, (first, second, third))), flag(draw), flag(draw))


def _inner_sizes_differ(draw: Draw, call: Call) -> Call:
    b = _B.get(call)
    at = int(call.attrs["transpose_b"])
    wrong = with_element(b.shape, at, pick(draw, other_sizes(b.shape[at])))
    return _B.put(call, Tensor(wrong, b.dtype))


def _empty_product(draw: Draw, call: Call) -> Call:
    dims = with_element((2, 3, 4), pick(draw, range(3)), 0)
    return _product(_A.get(call).dtype, dims, **call.attrs)


def _batch_and_side(draw: Draw, most_batch_axes: int) -> tuple[Shape, int]:
    room = element_budget(draw)
    side = size(draw, min(math.isqrt(room), _LARGEST_SQUARE))
    batch_rank = pick(draw, (0, 1, 2, rank(draw, 0, most_batch_axes)))
    return sizes(draw, batch_rank, room // side**2), side


def _matrix_diag(draw: Draw, dtype: DType) -> Call:
    batch, side = _batch_and_side(draw, MAX_RANK - 1)
    return Call(Tensor((*batch, side), dtype))


def _matrix_set_diag(draw: Draw, dtype: DType) -> Call:
    *batch, rows, columns = shape(draw, 2)
    diagonal = Tensor((*batch, min(rows, columns)), dtype)
    return Call(Tensor((*batch, rows, columns), dtype), diagonal)


def _empty_batch(draw: Draw, call: Call) -> Call:
    return Call(*(Tensor((0, *each.shape), each.dtype) for each in call.args))


def _on_square_matrices() -> Operator:
    def build(draw: Draw, dtype: DType) -> Call:
        batch, side = _batch_and_side(draw, MAX_RANK - 2)
        return Call(Tensor((*batch, side, side), dtype))

    rules = [
        *typed(FLOAT, X),
        has_rank_from(2, X),
        size_fits(X, "is square", [-1, -2]),
        reshaping("no dimension of x is 0", lambda old: [(0, *old), (*old[:-2], 0, 0)], X),
    ]
    return define("x: ... n n", FLOAT, build, rules)


OPERATORS = {
    "MatMul": define(
        "a, b",
        NUM,
        _mat_mul,
        [
            is_bool("transpose_a"),
            is_bool("transpose_b"),
            *typed(NUM, _A, _B),
            has_rank(2, _A),
            has_rank(2, _B),
            Rule("inner sizes agree", ValueError, "call", _inner_sizes_differ),
            Rule("no dimension is 0", ValueError, "call", _empty_product),
        ],
        {"transpose_a": False, "transpose_b": False},
    ),
    "MatrixDiag": define(
        "x: ... n", NUM, _matrix_diag, [*typed(NUM, X), has_rank_from(1, X), not_empty(X)]
    ),
    "MatrixDiagPart": define(
        "x: ... m n",
        NUM,
        on_any_shape(one(), 2),
        [*typed(NUM, X), has_rank_from(2, X), not_empty(X)],
    ),
    "MatrixSetDiag": define(
        "x: ... m n, diagonal: ... k",
        NUM,
        _matrix_set_diag,
        [
            *typed(NUM, X, _DIAGONAL),
            has_rank_from(2, X),
            reshaping("diagonal fits x", other_shapes, _DIAGONAL),
            Rule("no dimension is 0", ValueError, "call", _empty_batch),
        ],
    ),
    "MatInverse": _on_square_matrices(),
    "MatDet": _on_square_matrices(),
}
