"""One function for each check. It takes a Trial and returns an Outcome.

A check raises Inapplicable where it cannot run. docs/guides/extending.md says how to add one.
"""

from collections.abc import Callable

from fuzzops.checks import ensures, errors, grad, grad2, infer, jit, jvp, output, vmap
from fuzzops.core.outcome import Outcome
from fuzzops.oracle.trial import Trial

BY_NAME: dict[str, Callable[[Trial], Outcome]] = {
    "infer": infer.infer,
    "errors": errors.errors,
    "output": output.output,
    "ensures": ensures.ensures,
    "grad": grad.grad,
    "jvp": jvp.jvp,
    "grad2": grad2.grad2,
    "vmap": vmap.vmap,
    "jit": jit.jit,
}
