"""The rules of the calls into LAPACK. Each is backward stable in the norm of its matrices."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.linalg

from fuzzops.core.dtypes import Array, is_inexact, part_dtype, widen
from fuzzops.shadow.arithmetic import Error
from fuzzops.shadow.module import Operation
from fuzzops.shadow.run import RULES, Run

Routine = Callable[..., Sequence[Any]]
"""From the options, as letters, and one member of the batch, to the results. None is left at 0."""


def _normwise(run: Run, op: Operation, x: Array, batch_rank: int) -> Array:
    """Round each member of a batch by up to n * u times its largest element."""
    if x.dtype.kind not in "fc":
        return x
    axes, dtype = tuple(range(batch_rank, x.ndim)), part_dtype(op.dtype)

    def bound(unit: float) -> Array:
        return np.asarray(x.shape[-1] * unit * np.abs(x).max(axes, keepdims=True, initial=0))

    return run.arithmetic.rounded(op, x, dtype, Error(bound, dtype))


def _routine(names: str) -> Callable[[Routine], Routine]:
    def register(routine: Routine) -> Routine:
        def apply(run: Run, op: Operation, *operands: Array) -> list[Array]:
            run.trace.normwise = True
            batch = operands[0].shape[:-2]
            options = {name: chr(x) for name, x in op["mhlo.backend_config"].items()}
            if triangle := {"L": np.tril, "U": np.triu}.get(options.get("uplo", "")):
                operands = (triangle(operands[0]), *operands[1:])  # The other is never read.
            given = [_normwise(run, op, each, len(batch)) for each in operands]
            results = [widen(np.zeros(each.shape, each.dtype)) for each in op.types]
            for index in np.ndindex(batch):
                members = [each[index] for each in given]
                found: Sequence[Any] = [np.nan if is_inexact(x.dtype) else None for x in results]
                if all(each.size and np.isfinite(each).all() for each in members):
                    with suppress(np.linalg.LinAlgError):
                        found = routine(options, *members)
                for result, value in zip(results, found):
                    result[index] = 0 if value is None else value
            return [_normwise(run, op, each, len(batch)) for each in results]

        RULES.update(dict.fromkeys(names.split(), apply))
        return routine

    return register


def _call(name: str, a: Array, *arguments: Any, **options: Any) -> Any:
    return scipy.linalg.get_lapack_funcs(name, (a,))(a, *arguments, **options)


@_routine("getrf")
def lu(options: dict[str, str], a: Array) -> Sequence[Any]:
    factors, pivots, info = _call("getrf", a)
    return factors, pivots + 1, info


@_routine("potrf")
def cholesky(options: dict[str, str], a: Array) -> Any:
    return _call("potrf", a, lower=options["uplo"] == "L", clean=False)


@_routine("geqrf")
def qr(options: dict[str, str], a: Array) -> Any:
    return _call("geqrf", a)[:2]


@_routine("geqp3")
def pivoted_qr(options: dict[str, str], a: Array, pivots: Array) -> Any:
    return _call("geqp3", a)[:3]


@_routine("orgqr ungqr")
def householder_product(options: dict[str, str], a: Array, taus: Array) -> Any:
    return _call("orgqr", a, taus)[:1]


@_routine("gesdd gesvd")
def svd(options: dict[str, str], a: Array) -> Sequence[Any]:
    if options["mode"] == "N":
        return None, np.linalg.svdvals(a)
    u, values, vh = np.linalg.svd(a, full_matrices=options["mode"] == "A")
    return None, values, u, vh


@_routine("syevd heevd")
def eigh(options: dict[str, str], a: Array) -> Sequence[Any]:
    return np.linalg.eigh(a, "L" if options["uplo"] == "L" else "U")[::-1]


@_routine("geev")
def eig(options: dict[str, str], a: Array) -> Sequence[Any]:
    values, left, right = scipy.linalg.eig(a, left=True)
    return *([values] if a.dtype.kind == "c" else [values.real, values.imag]), left, right


@_routine("trsm")
def triangular_solve(options: dict[str, str], a: Array, b: Array) -> Sequence[Any]:
    solve = scipy.linalg.get_blas_funcs("trsm", (a,))
    flags = options["side"] == "R", options["uplo"] == "L", "NTC".index(options["trans_x"])
    return [solve(1, a, b, *flags, options["diag"] == "U")]
