"""The budget of a user's Kernel, which may get only a few compiles in its ten seconds."""

from fuzzops.core.settings import BLOCK
from fuzzops.engine.budget import Budget, CheckSet

# Faults that depend on values show on any signature, and cases are cheapest on a light (small)
# one that is compiled. Long sums, and a compiler's other kernels, need the heavy (large) ones.
_LIGHT = CheckSet(("grad",), light=True, case_time=1)
_HEAVY = CheckSet(("grad",), light=False)
_SCOUT = CheckSet(("grad",), case_time=0.3)

BUDGET = Budget(
    schedule=[
        *(_LIGHT, _HEAVY, _LIGHT, _HEAVY),
        CheckSet(("vmap",), light=True),
        _HEAVY,
        CheckSet(("grad", "jvp", "grad2"), light=True),
        CheckSet(("jit",), light=False),
    ],
    scouting=[
        *[_SCOUT] * 9,
        CheckSet(("vmap",)),
        *[_SCOUT] * 9,
        CheckSet(("grad", "jvp", "grad2"), light=True),
    ],
    signatures=3 * BLOCK,
    candidates=4,
)
