"""One of JAX's own functions as a target."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from fuzzops.core.case import Call, Case, Layout
from fuzzops.core.dtypes import DType
from fuzzops.core.errors import SetupError
from fuzzops.core.source import Listing, Source
from fuzzops.core.trees import Tensor
from fuzzops.engine.target import Model, Target
from fuzzops.execution.x64 import switch_to
from fuzzops.oracle.perturbation import widened
from fuzzops.suites.jax import code
from fuzzops.suites.jax.fault import BakedCall, JaxFailure
from fuzzops.suites.jax.function import Function
from fuzzops.suites.jax.signature import Modelled
from fuzzops.suites.jax.traced import look_up
from fuzzops.suites.ops.target import simpler_calls

_SIGNATURES = 4  # in a default run
_SIGNATURES_KEPT = 64
_recent: dict[tuple[Function, object, str], Modelled] = {}


class FunctionTarget(Target):
    built_in = in_library = True
    telling_signatures = 16
    known: Sequence[JaxFailure]

    def __init__(self, function: Function, known: Sequence[JaxFailure] = ()) -> None:
        self.declared, self.name, self.known = function, function.name, known
        self.space, self.share = function.space(), function.share

    @property
    def absent(self) -> bool:  # type: ignore[override]
        return look_up(self.declared.needs or self.name) is None

    def _modelled(self, case: Case) -> Modelled:
        key = (self.declared, look_up(self.name), case.signature)  # It may have been patched.
        if key not in _recent:
            if len(_recent) == _SIGNATURES_KEPT:
                del _recent[next(iter(_recent))]
            _recent[key] = Modelled(self.declared, case)
        switch_to(_recent[key].is_wide)
        return _recent[key]

    def written(self, call: Call) -> Case:
        case = super().written(call)
        baked = isinstance(call, BakedCall)
        return replace(case, constants=(len(case.arrays) - 1,)) if baked else case

    def construct(self, case: Case) -> Callable[..., Any]:
        return self._modelled(case).call

    def ship(self, case: Case) -> Callable[..., Any]:
        jitted, wide = jax.jit(self._modelled(case).of_tensors()), self.is_wide(case)

        def run(*arrays: Any) -> Any:
            with jax.enable_x64(wide):
                return jitted(*arrays)

        return run

    def infer(self, case: Case) -> list[Tensor]:
        modelled = self._modelled(case)
        return modelled.results or modelled.infer()

    def model(self, case: Case) -> Model:
        return self._modelled(case).model

    def output_dtypes(self, case: Case, observed: Sequence[DType]) -> list[DType]:
        return self._modelled(case).due_dtypes or list(observed)

    def is_wide(self, case: Case) -> bool:
        return self._modelled(case).is_wide

    def is_complex(self, case: Case) -> bool:
        return self._modelled(case).is_complex

    def scope(self, case: Case) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = jax.enable_x64(self.is_wide(case))
        return scope

    def layout(self, case: Case) -> Layout:
        names = code.tensor_names(self.declared, case)
        return Layout(names, [(None,) * each.ndim for each in case.arrays])

    def source(self) -> Source:
        return Source(listing=self.listing)

    def listing(self, case: Case) -> Listing:
        names = code.tensor_names(self.declared, case)
        call = code.written_call(self.declared, case, names)
        program = f"def program({', '.join(names)}):\n    return {call}"
        text = f"{code.preamble([self.declared])}\n\n\n{program}"
        return Listing(text, complex=self.is_complex(case), precise=True)

    def default_signatures(self) -> int:
        return _SIGNATURES

    def admit(self, case: Case) -> Case | None:
        """A call that JAX refuses is admitted too, since that may be the very failure."""
        ranks = [each.ndim for each in case.arrays]
        if ranks and max(ranks) < self.declared.ranks[0]:
            return None
        try:
            with np.errstate(all="ignore"):
                self._modelled(case).plain(widened(case.arrays))
        except SetupError:
            return None
        return case

    def simpler_constants(self, case: Case) -> Iterator[Case]:
        if case.args and type(named := case.args[-1]) is dict:
            for name in named:
                others = {key: each for key, each in named.items() if key != name}
                yield replace(case, args=(*case.args[:-1], others) if others else case.args[:-1])
        yield from simpler_calls(case)
