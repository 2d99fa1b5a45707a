"""The budget of the built-in operators, which the programs and the graphs start from too."""

from fuzzops.core.settings import BLOCK
from fuzzops.engine.budget import COSTLY, Budget, CheckSet

_GRAD = CheckSet(("grad",))
_COSTLY = [CheckSet(("grad", x) if x in ("jvp", "grad2") else (x,)) for x in COSTLY]


def _half_block(turn: int) -> list[CheckSet]:
    """Return half a block's schedule, led by the costly checks in an order that `turn` rotates.

    Every check is thus reached in the first four signatures.
    """
    return [*_COSTLY[turn:], *_COSTLY[:turn], *[_GRAD] * (BLOCK // 2 - len(COSTLY))]


BUDGET = Budget(
    schedule=[each for turn in range(len(COSTLY)) for each in 2 * _half_block(turn)],
    signatures=len(COSTLY),
    case_share=0.5,
    most_exact_cases=12,
    most_op_by_op_steps=12,
)
