"""A user's function as the subject of a target."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import jax
from cachetools import LRUCache

from fuzzops.core.case import Case
from fuzzops.core.dtypes import is_complex
from fuzzops.core.source import Source
from fuzzops.core.trees import Tensor
from fuzzops.execution.lines import LineRecorder
from fuzzops.execution.subject import Subject
from fuzzops.execution.x64 import switch_to
from fuzzops.kernel.arguments import taking_keys
from fuzzops.kernel.locate import locate
from fuzzops.kernel.operators import is_operator, is_operator_class
from fuzzops.kernel.reference_call import own_copy

_SIGNATURES_KEPT = 256


class KernelSubject(Subject):
    """A Kernel's implementation, as the code under test."""

    def __init__(self, kernel: Any, namespace: dict[str, Any]) -> None:
        """`namespace` holds the globals of the code that made the Kernel."""
        self.name = kernel.name
        self.home = ""
        """The test or script that runs the Kernel, in the form that `corpus.homes` describes."""

        self.lines = LineRecorder()
        self._kernel, self._namespace = kernel, namespace
        self._located: Source | None = None
        self._gives_complex = LRUCache[str, bool](_SIGNATURES_KEPT)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the code's location in place of the namespace, which only serves to find it."""
        return vars(self) | {"_namespace": {}, "_located": self.source()}

    def neighbours(self) -> dict[str, list[str]]:
        """Map the file in which the Kernel was made to the names of its module-level Kernels."""
        names = [x.name for x in self._namespace.values() if type(x) is type(self._kernel)]
        file = self._namespace.get("__file__")
        return {os.path.realpath(file): names} if file else {}

    def construct(self, case: Case) -> Callable[..., Any]:
        implementation: Callable[..., Any] = self._kernel.implementation
        if not is_operator_class(implementation):
            return taking_keys(functools.partial(implementation, **own_copy(case.attrs)), case.args)
        constructed: Callable[..., Any] = implementation(**own_copy(case.attrs))
        return taking_keys(constructed, case.args)

    def scope(self, case: Case) -> AbstractContextManager[object]:
        switch_to(self.needs_x64(case))
        return super().scope(case)

    def infer(self, case: Case) -> list[Tensor]:
        implementation = self._kernel.implementation
        with self.scope(case):
            if is_operator_class(implementation):
                inferred = implementation(**case.attrs).infer(*case.args)
            elif is_operator(implementation):
                inferred = implementation.infer(*case.args, **case.attrs)
            else:
                inferred = jax.eval_shape(self.function(case), *case.arrays)
        return [Tensor(each.shape, each.dtype) for each in jax.tree.leaves(inferred)]

    def is_complex(self, case: Case) -> bool:
        """Real inputs rarely give complex outputs, so one trace answers for all their shapes."""
        dtypes = [each.dtype for each in case.arrays]
        takes_complex = any(map(is_complex, dtypes))
        key = case.signature if takes_complex else repr(([x.char for x in dtypes], case.attrs))
        if case.raises is None and key not in self._gives_complex:
            with suppress(Exception, SystemExit):  # The check that meets the error reports it.
                outputs = self.infer(case)
                self._gives_complex[key] = takes_complex or any(
                    is_complex(x.dtype) for x in outputs
                )
        return case.raises is None and self._gives_complex.get(key, False)

    def notices(self) -> Sequence[str]:
        if self._kernel.reference is not None:
            return ()
        return [
            f"{self.name} has no reference, so its forward formula is taken to be right. Its "
            "derivatives, its rounding and its compiled code are checked"
        ]

    def source(self) -> Source:
        constructed = is_operator_class(self._kernel.implementation)
        return replace(self._located or self._locate(), constructed=constructed, home=self.home)

    def _locate(self) -> Source:
        kernel, namespace = self._kernel, self._namespace
        invariant = locate(kernel, "ensures", namespace) if kernel.ensures else None
        return replace(locate(kernel, "implementation", namespace), invariant=invariant)
