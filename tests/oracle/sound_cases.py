"""Hard cases on which the code is right. Each once raised a false alarm.

`judged` names the checks that must judge the case itself: a twin with a planted error fails.
`unjudged` names those that need not: rounding explains any result there, or there is no value.
They must still raise no alarm, and the twin must fail on drawn values of the same call.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fuzzops import Call
from fuzzops.core.case import Case
from fuzzops.corpus import store
from fuzzops.suites.jax.fault import BakedCall, bf16, c64, c128, f16, f32, f64, i8, i32


@dataclass(frozen=True)
class Sound:
    target: str
    """A target's name, or "first try NAME" or "kernel NAME" for one of the benchmark's."""

    why: str
    call: Call | Case
    judged: str = ""
    unjudged: str = ""
    cotangents: int = 1
    """How many are drawn."""

    pinned: tuple | None = None
    """The cotangents, if the alarm needs these."""

    jax: str = ""
    """The releases that implement the call, if not all that have the function do."""


_CORPUS = store.read([store.SHIPPED, Path(__file__).parents[1] / "data" / "sound"])


def stored(target, case_id, **checks):
    return Sound(target, case_id, _CORPUS.with_id(case_id).case, **checks)


_TINY, _HUGE = np.finfo(np.float64).tiny, np.finfo(np.float64).max
_SPIKE = f32([1e-3, 900.3, 2e-3, 700.7, 4e-3])
_STALLING = f16([-90] * 46 + [-2] * 197).reshape(3, 9, 9)
_EQUAL_TERMS = f16([1.5] + [0.00346] * 60)
_CROPPING = ((0, 0, 0), (-1, -1, 0), (0, 0, 0))
_WITH_A_ROW_OF_ZEROS = f32(
    [
        [-0.967, 0.5699258, 1, -1.3426061, 1.1058637, -0.27013424, 0],
        [0] * 7,
        [0, 0.8243224, 0.29901305, -1.6079504, 0.54567254, 1.0243317, 1],
    ]
)

WRITTEN = [
    Sound(
        "Mul",
        "one term of the second derivative is stored in bfloat16",
        Call(f32(0), bf16(0)),
        judged="grad2",
        cotangents=8,
    ),
    Sound(
        "jax.numpy.linalg.multi_dot",
        "in the order that JAX picks, a partial product overflows and then meets a zero",
        Call([f16([80]), f16([[0, -70]]), f16([[0], [70]]), f16([[0]]), f16([0])]),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.signal.correlate",
        "an FFT errs by the size of an element that is then cut off",
        Call(f32([0, -926]), f32([0, -200, 0, 0]), method="fft", mode="same"),
        judged="output",
    ),
    Sound(
        "jax.numpy.add.accumulate",
        "the reference overflows float64, while the result is due in float32",
        Call(f64([-2e307, 1.5e308, 1e308, -1e308, -1.77e308, 0, 0, 0]), dtype=np.dtype("float32")),
        unjudged="output",
    ),
    Sound(
        "jax.numpy.nancumprod",
        "factors overflow float64 in the shadow before they meet a zero",
        Call(i8([0] * 30 + [100] * 259), dtype=np.dtype("float32")),
        judged="output",
    ),
    Sound(
        "jax.scipy.stats.truncnorm.logpdf",
        "SciPy's square overflows, and a bound is infinite",
        Call(f64([[0, -1.6e308], [0, 0], [-1.288e160, 0]]), *map(f64, (-np.inf, 0, 0, 960000))),
        judged="output",
    ),
    *(
        Sound(
            "jax.lax.pow",
            f"a slope of y/x at {base}, where the power rounds to 1",
            Call(c128(base), c128(exponent)),
            judged="grad",
            cotangents=2,
        )
        for base, exponent in [(1e-16j, -2e-16), (1e-20, 2e-20)]
    ),
    Sound(
        "jax.scipy.stats.truncnorm.isf",
        "a quantile beside an end at 0",
        Call(f32(9e-18), f32(-np.inf), f32(0)),
        judged="output grad",
    ),
    Sound(
        "jax.scipy.stats.truncnorm.logsf",
        "a scaled point that rounds off the end of the support",
        Call(*map(f32, (5.750006, -4.5, 6.5, -4, 1.500001))),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.stats.pareto.pdf",
        "a shifted point that rounds onto the end of the support",
        Call(*map(bf16, (54000, 1e6, -1, 54000))),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.stats.gaussian_kde.logpdf",
        "a weight of 0",
        Call(f32([0, 0, 1]), f32(0), {"weights": f32([0, 1, 1])}),
        judged="output",
    ),
    Sound(
        "jax.scipy.stats.truncnorm.logsf",
        "a point whose square overflows",
        Call(f64(2.5e246), f64(369.3), f64(np.inf)),
        judged="output",
    ),
    Sound(
        "jax.scipy.special.betaln",
        "a pole that SciPy's integers cannot reflect",
        Call(i32(1), i32(1 - 2**31)),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.special.betaln",
        "an integer rounds off a pole when it becomes a float",
        Call(i32(2**27), i32(1 - 2**27)),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.special.beta",
        "a sign that SciPy's integers lose",
        Call(f64(-4503599602850247.5), f64(np.inf)),
        judged="output",
        jax=">=0.12.1",
    ),
    Sound(
        "MatDet",
        "an overflow of float64 whose sign is settled",
        Call(f32(3e38 * np.eye(9))),
        judged="output",
    ),
    Sound(
        "jax.numpy.nancumsum",
        "the reference overflows in its order of the sum, beside a NaN",
        Call(f64([*[0] * 10, -9e307, *[0] * 7, -_HUGE, _HUGE, *[0] * 4, 9e307, np.nan, *[0] * 9])),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.special.betaln",
        "the last pole that SciPy knows",
        Call(f32(-(2**31)), f32(1)),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.stats.truncnorm.isf",
        "a probability that 1 - p loses",
        Call(f32(1e-19), f32(0), f32(np.inf)),
        judged="output",
    ),
    Sound(
        "jax.scipy.stats.truncnorm.logsf",
        "a thin slice of the normal distribution's middle",
        Call(f32(-6e-8), f32(-np.inf), f32(0)),
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.float_power",
        "differences that drift, and never reach their limit",
        Call(c64(complex(-0.0, -0.0)), c64(1.0004097)),
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.pow",
        "a bend on the scale of a tiny element, too slight for short steps",
        Call(c128(2e-177j), c128(4e-28)),
        unjudged="grad",
    ),
    Sound(
        "jax.lax.rsqrt",
        "a slope beyond the range in one part",
        Call(c64(-1.2e-38j)),
        unjudged="grad",
        cotangents=2,
    ),
    Sound(
        "jax.numpy.poly",
        "a repeated eigenvalue",
        Call(f32(np.ones((3, 3)))),
        unjudged="grad",
        cotangents=2,
    ),
    Sound(
        "jax.numpy.arange",
        "a length by a rounded quotient",
        Call(0, 2**63 - 1, step=(2**63 - 1) // 5, dtype=np.dtype(np.int64)),
        judged="output",
    ),
    Sound(
        "jax.numpy.percentile",
        "a flushed level",
        Call(f32([1, 2]), f32(2e-38), method="higher"),
        unjudged="output",
    ),
    Sound(
        "jax.numpy.quantile",
        "a level rounded off an infinity",
        Call(bf16([0] * 70 + [np.inf] * 30), bf16(0.7), method="higher"),
        unjudged="output",
    ),
    Sound("jax.numpy.trapezoid", "trapezoids that cancel", Call(_SPIKE, _SPIKE), unjudged="output"),
    Sound(
        "jax.numpy.sum",
        "a stated dtype accumulates",
        Call(_STALLING, dtype=np.dtype(np.float16)),
        judged="output",
    ),
    Sound(
        "jax.numpy.histogramdd",
        "edges that are rounded in two ways",
        Call(f32([[-157.89075, 0], [-156.83409, 0]]), 7, density=True),
        judged="output",
    ),
    Sound(
        "jax.numpy.interp",
        "a knot rounded onto the point",
        Call(bf16(660), bf16([-67, -59.25, -32]), bf16([-np.inf, 1.6, 2]), period=360),
        unjudged="output",
    ),
    Sound(
        "jax.numpy.subtract.reduce",
        "equal terms round the same way",
        Call(_EQUAL_TERMS),
        judged="output",
    ),
    Sound(
        "jax.numpy.add.reduceat",
        "equal terms round the same way",
        Call(_EQUAL_TERMS, i32([0])),
        judged="output",
    ),
    Sound(
        "jax.lax.reduce_sum",
        "equal terms round the same way",
        Call(_EQUAL_TERMS, axes=(0,)),
        judged="output",
    ),
    Sound(
        "jax.lax.reduce",
        "equal terms round the same way",
        Call(_EQUAL_TERMS, operations=("add", "max"), axes=(0,)),
        judged="output",
    ),
    Sound(
        "jax.lax.pad",
        "an unused fill value gets what is left of two totals in f16",
        Call(f16(np.zeros((8, 3, 2))), f16(0), _CROPPING),
        judged="output grad",
        cotangents=60,
    ),
    Sound(
        "jax.lax.pad",
        "an unused fill value gets what is left of two totals in f32",
        Call(f32(np.zeros((8, 3, 2))), f32(0), _CROPPING),
        judged="output grad",
        cotangents=60,
    ),
    Sound(
        "jax.numpy.linalg.matrix_norm",
        "a least singular value of 0",
        Call(_WITH_A_ROW_OF_ZEROS, ord=-2),
        judged="output",
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.linalg.norm",
        "a least singular value of 0",
        Call(_WITH_A_ROW_OF_ZEROS, ord=-2),
        judged="output",
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.linalg.det",
        "a determinant that underflows",
        Call(f32(1e-8 * (np.eye(5) + 0.1))),
        judged="output",
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.linalg.cond",
        "an entry that divides itself out",
        Call(f32([[[3.3e-8]], [[7.7e-7]]]), p=1),
        judged="output",
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.geomspace",
        "an end point through a logarithm",
        Call(c64(1e-6 + 2e-6j), c64(1 + 0.3j), 2),
        judged="output",
        unjudged="grad",
    ),
    Sound(
        "jax.scipy.linalg.expm",
        "entries of mixed size",
        Call(f64([[-0.01548, -1.00192], [0.5, 4.00000001]])),
        judged="output grad",
    ),
    Sound(
        "jax.scipy.special.lpmn",
        "the least normal argument",
        Call(12, 12, f32([-(2.0**-126), 0.5])),
        judged="output",
    ),
    Sound(
        "jax.scipy.special.betaincinv",
        "the least normal probability",
        Call(f64(2.6825806), f64(0.704607758), f64(2.0**-1022)),
        unjudged="output",
    ),
    Sound(
        "jax.scipy.special.hyp1f1",
        "a series summed in float16",
        Call(f16(0.00325), f16(0.353), f16(1)),
        judged="output",
    ),
    Sound(
        "jax.numpy.float_power",
        "a large logarithm in the phase",
        Call(c128(5.815563083346292e-275), c128(1 + 0.01772116669521306j)),
        judged="output",
        unjudged="grad",
        cotangents=4,
    ),
    Sound(
        "jax.numpy.power",
        "a square that underflows",
        Call(c128(-1.49166815e-154j), c128(1.00186243)),
        judged="output",
        unjudged="grad",
        cotangents=4,
    ),
    Sound(
        "jax.numpy.true_divide",
        "a flushed partial product",
        Call(c128(-_TINY * 1j), c128(2.2204460492467324e-16 + 3.6561548513241115e-4j)),
        judged="output grad",
        cotangents=4,
    ),
    Sound(
        "jax.numpy.arcsin",
        "beside a branch point",
        Call(c64(1 + 5.96048437e-8j)),
        judged="output",
        unjudged="grad",
        cotangents=4,
    ),
    Sound(
        "jax.numpy.arctan",
        "beside a branch point",
        Call(c64(-6.04413515e-8 - 1j)),
        judged="output",
        unjudged="grad",
        cotangents=4,
    ),
    Sound(
        "jax.numpy.logaddexp",
        "a huge phase",
        Call(c64(3.4e38j), c64(57 - 4.5e35j)),
        unjudged="output grad",
        cotangents=4,
    ),
    Sound(
        "jax.nn.logsumexp",
        "a weight near the least normal",
        Call(c64([0, 200 - 51.125576j]), {"b": c64([100, 1.18e-38 + 1.18e-38j])}),
        unjudged="output grad",
        cotangents=4,
    ),
    Sound(
        "jax.numpy.fmod",
        "a quotient that overflows",
        Call(np.full(3, -1.7e308), 0.5),
        judged="output",
        unjudged="grad",
        cotangents=4,
    ),
    Sound(
        "jax.nn.elu",
        "a sum of mixed sizes",
        Call(f16([2000, 0, 0, 0, -8]), f16(-7)),
        judged="output grad",
        cotangents=4,
    ),
    Sound(
        "jax.numpy.add",
        "a slope that differences cannot resolve",
        Call(f32([-3e38, 1e24, 1]), f32([1, -2, 1e-30])),
        judged="output grad",
    ),
    Sound(
        "jax.numpy.sin",
        "a slope that differences cannot resolve",
        Call(f32([3e38, 5e13, 1e-30, -2e19])),
        judged="output grad",
    ),
    Sound(
        "jax.numpy.sin",
        "a slope that differences cannot resolve in float64",
        Call(f64([-1.48928733e233, 1e-300])),
        judged="output grad",
    ),
    Sound(
        "jax.numpy.exp",
        "a slope that differences cannot resolve",
        Call(c64([-88.7228394 + 1j, -48.6948128 - 8.92992123e24j])),
        judged="output grad",
    ),
    Sound(
        "jax.numpy.multiply",
        "a slope that differences cannot resolve",
        Call(c64([-1.8e-10 + 6.8e-5j]), c64([-2.8e38 - 2.5e38j])),
        judged="output grad",
    ),
    Sound(
        "jax.lax.pow",
        "a high negative power",
        Call(c64(1.0988154e-37 - 1j), i8(-127)),
        judged="output grad",
    ),
    Sound("jax.lax.pow", "a small base", Call(c64(-1.2488688e-6), i8(-4)), judged="output grad"),
    Sound(
        "jax.numpy.reciprocal",
        "a curvature beside a pole",
        Call(f32([1e-10, 0.7])),
        unjudged="grad2",
    ),
    Sound("jax.numpy.cbrt", "a curvature beside a pole", Call(f32([1e-10, 0.7])), unjudged="grad2"),
    Sound(
        "jax.numpy.hypot",
        "a curvature beside a pole",
        Call(f32([1e-25, 0.7]), f32([1e-25, 1.3])),
        unjudged="grad2",
    ),
    Sound(
        "jax.numpy.power",
        "rounding turns a slope towards the heavier cotangent",
        Call(c64(-1.4393244e19 - 15.942385j), 0.5),
        judged="grad",
        pinned=(f32(1.2158457), f32(0.00152898)),
    ),
    Sound("jax.numpy.exp2", "a huge phase", Call(c64([1 - 1.0986313e8j, 1j])), judged="output"),
    Sound(
        "jax.scipy.special.zeta", "terms that cancel", Call(f16(17), f16(-1.5)), unjudged="output"
    ),
    Sound(
        "jax.scipy.special.softmax",
        "integers that float32 would round",
        Call(i32([-234908398, -234908399, -234908401])),
        unjudged="output",
    ),
    Sound("jax.scipy.special.fresnel", "a fine ripple", Call(f32(-5.351715e13)), unjudged="grad"),
    Sound(
        "jax.numpy.tan", "an integer that rounds to a pole", Call(i32(509168075)), unjudged="output"
    ),
    Sound("jax.numpy.mod", "many teeth", Call(f32(4.056664e-13), f32(2.0**-63)), unjudged="grad"),
    Sound(
        "jax.numpy.remainder",
        "teeth between the short steps and the long ones",
        Call(f32(-1.1754944e-38), f32(2.5878985e-28)),
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.clip",
        "a tie that breaks only if both arguments move",
        Call(f32([0, -1]), f32([-0.0, -2]), 0),
        judged="grad",
    ),
    Sound(
        "jax.scipy.special.gamma",
        "a slope beyond the range",
        Call(c64(-4.988669e-36)),
        unjudged="grad",
        cotangents=4,
    ),
    Sound(
        "jax.scipy.special.expn",
        "a 16-bit series with a constant baked in",
        BakedCall(i32(9), bf16(2)),
        judged="jit",
    ),
    Sound(
        "jax.numpy.power",
        "a large logarithm",
        Call(np.full(8, 1.7976153584067754e308 - 8e-78j), -0.5),
        judged="output",
    ),
    Sound(
        "jax.lax.reduce_window",
        "a sum that overflows both ways",
        Call(
            1.7e308 * np.array([[-1.0, -1, -1], [-1, 1, 1]]),
            0.0,
            "add",
            (3, 3),
            window_strides=(1, 1),
            padding="SAME",
        ),
        unjudged="output",
    ),
    Sound(
        "jax.numpy.linalg.eigh",
        "an infinity in the triangle that is not read",
        Call(
            f32([[-28, -2e14, -8e14], [1, 8388608, 0], [-np.inf, 1, 78]]),
            UPLO="U",
            symmetrize_input=False,
        ),
        judged="output",
    ),
    Sound(
        "jax.numpy.corrcoef",
        "a variable that the cast makes constant",
        Call(np.array([[16 + 1e-7, 16 - 1e-7, 16], [1, 2, 4]]), dtype=np.dtype("float32")),
        judged="output",
    ),
    Sound("jax.numpy.modf", "whole numbers only", Call(f32(-1.8446743e19)), unjudged="grad"),
    Sound("jax.numpy.mod", "tiny teeth", Call(f32(0), f32(2.0**-63)), unjudged="grad"),
    Sound(
        "jax.numpy.quantile",
        "many ties, in any order",
        Call(f32(np.arange(1024) % 3 - 1.5), 0.5),
        unjudged="grad",
    ),
    Sound(
        "jax.numpy.float_power",
        "an odd exponent rounds to an even one",
        Call(i32([-1017848442, -641357435, 2]), i32([2**31 - 1, -33554431, 3])),
        judged="output",
    ),
    Sound("jax.numpy.clip", "a tie of three", Call(f32(0), f32(0), f32(0)), unjudged="grad"),
    Sound(
        "jax.numpy.remainder",
        "teeth finer than any step",
        Call(i8(101), f32(2.0**-63)),
        unjudged="grad",
    ),
    Sound(
        "jax.scipy.special.fresnel",
        "waves finer than any step",
        Call(f32(-(2.0**29))),
        unjudged="grad",
    ),
    Sound("first try gelu", "tanh saturates early", Call(f32([-4.9105225])), judged="output grad"),
    Sound(
        "first try gelu",
        "rounding aliases",
        Call(f32(np.linspace(-7, -6, 20_000))),
        judged="output grad",
    ),
    Sound("first try gelu", "1 + tanh cancels", Call(bf16([-2.72, -3.0])), judged="output grad"),
    Sound(
        "first try gelu",
        "1 - tanh² is magnified",
        Call(f16(np.linspace(-4, -3, 500))),
        judged="output grad",
    ),
    Sound("first try silu", "an underflow is magnified", Call(f16([-11.1])), judged="output grad"),
    Sound("first try sigmoid", "y(1 - y) cancels", Call(bf16([5.5])), judged="output grad"),
    Sound("first try tanh", "1 - y * y cancels", Call(bf16([-3.4])), judged="output grad"),
    Sound("first try var", "a minimum is no crease", Call(f32([[-4.6]] * 6)), judged="output grad"),
    Sound("first try logsumexp", "log(1 + tiny)", Call(f32([[0, -20]])), judged="output grad"),
    Sound(
        "kernel attention",
        "a single key",
        Call(f32([[0]]), f32([[1]]), f32([[-734.33496]]), causal=False),
        judged="grad",
        unjudged="grad2",
        cotangents=20,
    ),
    Sound(
        "kernel gelu",
        "a backward rule in float16",
        Call(f16(3.3), approximate=True),
        judged="grad grad2",
        cotangents=20,
    ),
    Sound(
        "kernel softplus",
        "a backward rule at 0",
        Call(f32(0), beta=1.0),
        judged="grad grad2",
        cotangents=20,
    ),
    Sound(
        "kernel attention",
        "one rounding in every term adds up",
        Call(f32([[-5] * 513]), f32([[3] * 513]), f32([[9.993912]]), causal=False),
        judged="grad2",
        cotangents=8,
    ),
]

STORED = [
    stored("LRN", "e6c7bc3ca01b", judged="grad"),  # a partial sum overflows in XLA's order
    stored("jax.graphs", "d2e3c867e413", unjudged="output"),  # an exponent rounds to a whole one
    stored("jax.graphs", "544e0ba3c00a", unjudged="output"),  # a remainder is 0 by chance
    stored("jax.graphs", "1f111c06df81", judged="output"),  # a product for float16 in bfloat16
    stored("jax.graphs", "b5477a864ef2", judged="output"),  # a reciprocal in 16 bits
    stored("jax.graphs", "8ef84d71478e", judged="output"),  # a reordered sum leaves no remainder
    stored("jax.scipy.linalg.cho_solve", "58a69fa02658", judged="output"),  # NumPy swapped rows
    stored("jax.scipy.stats.gennorm.logpdf", "b38055e11b5a", judged="grad"),  # a drifting slope
    stored("MatDet", "3a7acf3509ac", unjudged="output"),  # Terms beyond float64's range cancel.
    stored("Mul", "7a0b0a219d70", judged="grad2"),  # one number for many elements
    stored("jax.graphs", "0f2b01d8140d", unjudged="output"),
    stored("jax.graphs", "14d963d6b0a2", judged="output"),
    stored("jax.graphs", "242367117392", unjudged="output"),
    stored("jax.graphs", "f8800ef85587", unjudged="output"),  # the reference overflows both ways
    stored("jax.graphs", "1d97c23d36bf", unjudged="output"),  # the sign of min(-0, 0)
    stored("jax.graphs", "7199943940cf", unjudged="output"),  # the sign of a NaN
    stored("jax.graphs", "6437d8ed9a97", judged="output"),  # the tangent of a huge product
    stored("jax.graphs", "7c53eb738623", unjudged="output"),  # a lost part, beside a pole
    stored("jax.graphs", "ae38ce60dbe6", unjudged="output"),  # overflow and underflow in a product
    stored("jax.graphs", "cc1f854287b0", judged="output"),  # operands cast to the result's dtype
    stored("jax.graphs", "3439242ccd39", judged="output"),
    stored("jax.graphs", "6a75fccbb18c", unjudged="output"),
    stored("jax.graphs", "4e7774215979", unjudged="output"),  # log(exp(x)) beyond float64's range
    stored("jax.graphs", "d7b49c91ae6a", unjudged="output"),  # and below it
    stored("jax.graphs", "0ff0623b5fc6", judged="output"),  # an exponent rounds to a whole number
    stored("jax.graphs", "7ce635fa5b8d", unjudged="output"),  # rounding decides what is unique
    stored("jax.graphs", "7bd70350865e", unjudged="output"),
    stored("jax.graphs", "89a9111dc7fe", unjudged="output"),
    stored("jax.graphs", "95e456439ae0", judged="output"),
    stored("jax.graphs", "a9021234894c", unjudged="output"),
    stored("jax.graphs", "bebea7a2a22a", unjudged="output"),
    stored("jax.graphs", "d51502882de2", judged="output"),
    stored("jax.graphs", "fcb6fc5a7c22", judged="output"),
    stored("jax.lax.logistic", "810f7127b1c4", unjudged="output"),
    stored("jax.lax.pad", "6a8b3712646e", judged="grad"),
    stored("jax.lax.scatter_sub", "064d1955330e", judged="output"),
    stored("jax.nn.logmeanexp", "d2d7132be738", judged="output"),
    stored("jax.nn.logsumexp", "63482b827767", unjudged="output"),
    stored("jax.nn.standardize", "64b228205d4a", judged="output"),
    stored("jax.numpy.astype", "d95d37bcacbf", judged="grad"),
    stored("jax.numpy.average", "2e2793e0e1eb", judged="grad"),
    stored("jax.numpy.average", "e4f14b3e198c", unjudged="output"),
    stored("Conv2DBackpropInput", "f97c594d4052", judged="output"),
    stored("jax.scipy.linalg.eigh", "79b3887b908a", judged="output", jax=">=0.12.1"),
    stored("jax.numpy.copysign", "a4c8eeec1013", unjudged="grad"),
    stored("jax.numpy.dot", "0e19177defff", judged="output"),
    stored("jax.numpy.histogram", "eaea6e86dbe9", judged="output"),
    stored("jax.numpy.interp", "17e77332b106", unjudged="output"),
    stored("jax.numpy.isclose", "038ead1d8974", unjudged="output"),
    stored("jax.numpy.linalg.cond", "44f3e9140264", judged="grad"),
    stored("jax.numpy.linalg.vector_norm", "40f846530e2c", judged="grad2"),
    stored("jax.numpy.logaddexp2", "545374c0d0f7", judged="output"),
    stored("jax.numpy.nanmedian", "5a1e313892b9", unjudged="grad"),
    stored("jax.numpy.nanpercentile", "645489f9f859", judged="grad"),
    stored("jax.numpy.subtract.reduce", "ae1ad5f63e29", judged="output"),
    stored("jax.numpy.tensordot", "f960402661dc", unjudged="output"),
    stored("jax.numpy.var", "daf47560b089", unjudged="output"),
    stored("jax.scipy.special.gammaln", "41defb19b1e6", unjudged="grad"),
    stored("jax.scipy.special.sici", "6ac344c83394", judged="output"),
    stored("jax.scipy.special.xlogy", "a8f7fdbeadbb", judged="grad"),
    stored("kernel attention", "a8dc6c2f6a9e", judged="grad"),
    stored("kernel window_attention", "e528910ec306", judged="grad"),
]
