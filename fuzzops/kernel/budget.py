"""The budget of a user's Kernel, which may get only a few signatures in its ten seconds."""

from fuzzops.core.settings import BLOCK
from fuzzops.engine.budget import Budget, CheckSet

# A VJP takes twice as long to compile as its function. A gradient that JAX derives goes wrong at
# certain values, which light (small) signatures reach. A custom rule has tail blocks and masks of
# its own, so it needs the heavy (large) signatures too.
_HEAVY = CheckSet(if_own_rule=("grad",), light=False)

BUDGET = Budget(
    schedule=[
        CheckSet(("grad",), light=True),
        _HEAVY,
        CheckSet(if_own_rule=("vmap",), light=True),
        _HEAVY,
        CheckSet(("grad",), light=True),
        _HEAVY,
        CheckSet(("vmap",), light=True),
        CheckSet(("grad",), light=False),
        CheckSet(("grad", "jvp", "grad2"), light=True),
        CheckSet(("jit",), if_own_rule=("grad",), light=False),
        CheckSet(light=True),
        _HEAVY,
    ],
    signatures=2 * BLOCK,
    candidates=24,
    pairwise=True,
    climbs_every=2,
)
