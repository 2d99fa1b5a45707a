"""The reasons of the faults that several families, or several records, show."""

BOOLEAN_PRODUCT = (
    "XLA turns a product with a boolean into a selection, so False times NaN or inf is 0"
)
RECIPROCAL_OF_DIVISOR = (
    "XLA multiplies by the reciprocal of a broadcast or constant divisor, which may leave the range"
)
CHAINED_DIVISIONS = "XLA turns two divisions into one and a product, which leaves the range"
SIX_BIT_EXPONENT = "A power of integers uses only the low six bits of a traced exponent"
CLOSE_INTEGERS = "isclose rounds integers to floats, and so misjudges how far apart large ones are"
QUOTIENT_RULE = (
    "The derivative of x / y multiplies x by y⁻², which leaves the range long before x / y²"
)
DIVIDED_COTANGENT = (
    "A cotangent is divided by a tiny divisor or radius first, and overflows before it shrinks"
)
POWER_RULE = (
    "The derivative of xʸ is formed from xʸ⁻¹, which leaves the range where it does not, or "
    "whose exponent is rounded"
)
NEGATED_PARTITION = (
    "partition negates to reverse the order, which fails for the least integer and for booleans"
)
GAMMA_BY_LOGARITHM = (
    "The real gamma is the exponential of a rounded logarithm, which is large near 0"
)
SORTED_OPERANDS = (
    "A symmetric function sorts its operands by maximum and minimum, which share their slopes at a "
    "tie, so its second derivative is wrong there"
)
GAMMA_SLOPE_AT_INFINITY = (
    "The slopes of the incomplete gamma functions are NaN, not 0, at an infinite argument"
)
INCOMPLETE_GAMMA_EXPONENT = (
    "The incomplete gamma functions exponentiate a log x - x - lgamma(a), which cancels or "
    "overflows for a large a"
)
GAMMA_FRACTION_STOPS = (
    "The continued fraction for the incomplete gamma's slope in a stops at the first step "
    "that happens to change it little"
)
GAMMAINCC_FROM_ONE = "gammaincc is 1 - gammainc for x < 1, which cancels for a small a"
BETAINC_LOGARITHMS = "betainc subtracts logarithms of gamma that cancel or overflow"
BETAINC_FROM_ONE = "betainc loses its digits for a small parameter, by taking a small result from 1"
UNPROMOTED_OPERANDS = (
    "The derivative rules of xlogy, xlog1py and poch take their operands unpromoted, "
    "and so raise for an integer"
)
BETALN_EXPANSION = (
    "betaln's expansion for large arguments has h / (1 + h) in the place of 1 / (1 + h)"
)
BETALN_DISCARDED_BRANCH = (
    "betaln has a NaN gradient for negative or small arguments, from the branch it discards"
)
INFINITE_GAMMA_SHAPE = "The incomplete gamma functions have no case for an infinite a"
REDUCTION_OF_HIGH_RANK = (
    "XLA's CPU backend segfaults on a fused reduction of high rank, or gives wrong sums"
)
