"""What a user states about a Kernel's results."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from fuzzops.core.dtypes import is_float, parse_dtype
from fuzzops.core.errors import SetupError
from fuzzops.core.precision import TF32, Precision, precision_of


class Promises:
    """The options that concern the results, validated."""

    def __init__(
        self,
        compute: Any,
        out_dtype: Any,
        nondiff: Iterable[Any],
        vjp: Any,
        accuracy: Any,
        ensures: Any,
    ) -> None:
        is_number = isinstance(accuracy, Real) and not isinstance(accuracy, bool)
        if accuracy is not None and not (is_number and 0 < accuracy < 1):
            raise SetupError(f"accuracy must be a number between 0 and 1, got {accuracy!r:.80}")
        self.accuracy = float(accuracy or 0)
        self.precision: Precision | None = None
        if isinstance(compute, str) and compute in ("tf32", "tensorfloat32"):
            self.precision = TF32
        elif compute is not None:
            if not is_float(dtype := parse_dtype(compute)):
                raise SetupError(f"compute must be a float dtype or 'tf32', got {compute!r}")
            self.precision = precision_of(dtype)
        stated = out_dtype if isinstance(out_dtype, tuple | list) else [out_dtype]
        self.out_dtypes = [None if each is None else parse_dtype(each) for each in stated]
        self.nondiff = dict.fromkeys([nondiff] if isinstance(nondiff, str | int) else nondiff, True)
        self.vjp, self.ensures = vjp, ensures
