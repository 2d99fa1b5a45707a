"""jax.scipy.special, and the special functions of jax.numpy and jax.lax."""

from typing import Any

import jax
import jax.numpy as jnp
import mpmath as mp
import numpy as np
from scipy import special as sp

from fuzzops.core.dtypes import COMPLEX, FLOAT, FLOAT32, FLOAT64, INEXACT, INT32
from fuzzops.strategies.calls import DEFAULT, FLAG, alike, binary, broadcasting, one, unary
from fuzzops.strategies.domain import Domain
from fuzzops.strategies.jax import special as calls
from fuzzops.strategies.jax.special import mostly, positive, probability
from fuzzops.suites.jax.differences import Difference
from fuzzops.suites.jax.function import Function, family
from fuzzops.suites.jax.special import references as ref
from fuzzops.suites.jax.special import references_formulas as exact

ONLY_POSITIVE = Difference(
    "`hyp1f1` and `hyp2f1` are unspecified for a negative argument.",
    "Their documentation admits only positive ones.",
    lambda *args: np.any([each < 0 for each in np.broadcast_arrays(*args)], axis=0),
)

WIDE = (FLOAT32, FLOAT64)
PROMOTED = (*FLOAT, INT32)
POSITIVE = mostly(positive)
PROBABILITY = mostly(probability)

special = family("jax.scipy.special", elementwise=True, dtypes=PROMOTED, most_elements=2000)
numpy = family("jax.numpy", elementwise=True, dtypes=PROMOTED)
lax = family("jax.lax", elementwise=True, most_elements=2000)


def polygamma_of_integers(m: Any, x: Any) -> Any:
    return jax.lax.polygamma(jnp.broadcast_to(jnp.asarray(m, x.dtype), x.shape), x)


def bernoulli_in(n: int, dtype: Any) -> Any:
    """Call bernoulli, and cast to `dtype`. A 64-bit dtype in the call is what enables x64."""
    return jax.scipy.special.bernoulli(n).astype(dtype)


def _limited(name: str, formula: exact.Formula, *fields: Any, **options: Any) -> list[Function]:
    reference = ref.with_limits(getattr(sp, name))
    return special(name, *fields, reference=reference, mpmath=formula, **options)


def _quantile(name: str, upper: bool) -> list[Function]:
    twin, shaping = getattr(sp, name), mostly(positive, probability)
    reference, formula = ref.gamma_quantile(twin), exact.gamma_quantile(twin, upper)
    options = {"mpmath": formula, "shaping": shaping}
    return special(name, broadcasting(), FLOAT, reference, **options)


def _bessel(name: str, reference: ref.Reference, formula: exact.Formula) -> list[Function]:
    call = calls.of_static_order
    return special(name, call, INEXACT, ref.with_limits(reference), mpmath=formula)


_POLYGAMMA: dict[str, Any] = {
    "call": calls.of_orders,
    "dtypes": FLOAT,
    "reference": ref.polygamma,
    "mpmath": exact.polygamma,
    "domain": calls.orders_in(Domain(0, 12, special=(20, 40, 200))),
}
_GAMMA = [
    *_limited("gamma", exact.gamma, unary, (*INEXACT, INT32)),
    *special(
        "gammaln",
        reference=ref.unless(sp.gammaln, np.isneginf),
        mpmath=exact.gammaln,
    ),
    *special("gammasgn", mpmath=exact.gammasgn, nondiff=[0]),
    *_limited("loggamma", mp.loggamma, unary, (*INEXACT, INT32)),
    *special("factorial", reference=ref.factorial, mpmath=exact.factorial),
    *special(
        "multigammaln",
        one((2, 1, 3, 4, 9)),
        reference=ref.multigammaln,
        mpmath=exact.multigammaln,
        shaping=POSITIVE,
    ),
    *_limited("digamma", exact.digamma),
    *special("polygamma", **_POLYGAMMA),
    *lax("polygamma", adapter=polygamma_of_integers, **_POLYGAMMA),
    *special("zeta", binary, FLOAT, ref.zeta, mpmath=exact.zeta, shaping=POSITIVE),
    *lax("zeta", alike(2), FLOAT, ref.zeta, mpmath=exact.zeta, shaping=POSITIVE),
    *special("beta", binary, reference=ref.beta, mpmath=exact.beta),
    *special("betaln", binary, reference=ref.betaln, mpmath=exact.betaln),
    *special("poch", binary, reference=ref.poch, mpmath=exact.poch),
    *special(
        "comb",
        broadcasting(2, True, repetition=FLAG),
        reference=ref.comb,
        mpmath=exact.comb,
        shaping=POSITIVE,
    ),
    *special(
        "bernoulli", calls.bernoulli, WIDE, ref.bernoulli, adapter=bernoulli_in, elementwise=False
    ),
]

_BETA_TAIL: dict[str, Any] = {
    "call": broadcasting(3),
    "dtypes": FLOAT,
    "shaping": mostly(positive, positive, probability),
    "nondiff": [0, 1],
    "most_elements": 300,
}
_INCOMPLETE = [
    *special("gammainc", binary, FLOAT, mpmath=exact.gammainc, shaping=POSITIVE),
    *special("gammaincc", binary, FLOAT, mpmath=exact.gammaincc, shaping=POSITIVE),
    *lax(
        "igamma_grad_a",
        alike(2),
        FLOAT,
        ref.igamma_grad_a,
        mpmath=exact.igamma_grad_a,
        shaping=POSITIVE,
        nondiff=[0, 1],
    ),
    *_quantile("gammaincinv", upper=False),
    *_quantile("gammainccinv", upper=True),
    *special("betainc", reference=ref.betainc, mpmath=exact.betainc, **_BETA_TAIL),
    *special(
        "betaincinv",
        reference=ref.betaincinv,
        mpmath=exact.betaincinv,
        **_BETA_TAIL,
    ),
]

_ERFINV: dict[str, Any] = {
    "reference": sp.erfinv,
    "mpmath": exact.where(lambda x: abs(x) < 1, mp.erfinv),
    "shaping": mostly(calls.within_one),
}
_ERROR = [
    *special("erf", mpmath=mp.erf),
    *special("erfc", mpmath=exact.erfc),
    *special("erfcx", unary, (*INEXACT, INT32), mpmath=exact.erfcx),
    *special(
        "wofz",
        unary,
        (*COMPLEX, *WIDE),
        lambda z: sp.wofz(z.astype(complex)),
        mpmath=lambda z: exact.erfcx(-1j * z),
    ),
    *special("dawsn", mpmath=exact.dawsn),
    *special("fresnel", mpmath=exact.fresnel),
    *special("erfinv", unary, FLOAT, **_ERFINV),
    *lax("erf_inv", **_ERFINV),
    *special(
        "erfcinv",
        unary,
        FLOAT,
        mpmath=lambda y: -exact.ndtri(y / 2) / mp.sqrt(2),
        shaping=mostly(lambda rng, y: 2 * probability(rng, y)),
    ),
    *special("ndtr", unary, WIDE, mpmath=exact.ndtr),
    *special(
        "log_ndtr",
        one(series_order=(DEFAULT, DEFAULT, 5, 12, 30)),
        WIDE,
        lambda x, series_order=3: sp.log_ndtr(x),
        mpmath=exact.log_ndtr,
    ),
    *special("ndtri", unary, WIDE, mpmath=exact.ndtri, shaping=PROBABILITY),
    *special("ndtri_exp", unary, FLOAT, mpmath=exact.ndtri_exp, shaping=mostly(calls.negative)),
    *_limited("owens_t", exact.owens_t, binary),
]

_LOGARITHMIC = [
    *special("expit", mpmath=mp.sigmoid),
    *special("logit", unary, FLOAT, mpmath=lambda p: mp.log(p / (1 - p)), shaping=PROBABILITY),
    *special("entr", mpmath=exact.where(lambda x: x > 0, lambda x: -x * mp.log(x))),
    *special("xlogy", binary, (*INEXACT, INT32), mpmath=lambda x, y: x * mp.log(y)),
    *special("xlog1py", binary, (*INEXACT, INT32), mpmath=lambda x, y: x * mp.log1p(y)),
    *_limited("rel_entr", exact.rel_entr, binary, shaping=POSITIVE),
    *_limited("kl_div", lambda p, q: exact.rel_entr(p, q) - p + q, binary, shaping=POSITIVE),
    *special(
        "boxcox",
        binary,
        reference=ref.box_cox(sp.boxcox, edge=0),
        mpmath=lambda x, power: exact.power_transform(mp.log(x), power),
        shaping=mostly(positive, calls.anywhere),
    ),
    *special(
        "boxcox1p",
        binary,
        reference=ref.box_cox(sp.boxcox1p, edge=-1),
        mpmath=lambda x, power: exact.power_transform(mp.log1p(x), power),
    ),
]

_I0: dict[str, Any] = {"reference": ref.growing(sp.i0e), "mpmath": lambda x: mp.besseli(0, x)}
_BESSEL = [
    *special("i0", **_I0),
    *numpy("i0", **_I0),
    *special("i1", reference=ref.growing(sp.i1e), mpmath=lambda x: mp.besseli(1, x)),
    *special("i0e", mpmath=lambda x: exact.scaled_bessel_i(0, x)),
    *special("i1e", mpmath=lambda x: exact.scaled_bessel_i(1, x)),
    *_bessel("jn", sp.jv, mp.besselj),
    *_bessel("yn", sp.yv, mp.bessely),
    *_bessel("iv", sp.iv, lambda n, z: mp.besseli(abs(n), z)),
    *_bessel("kn", sp.kv, mp.besselk),
    *special("bessel_jn", calls.bessel_table, WIDE, ref.bessel_jn, domain=Domain(-30, 30)),
]

_INTEGRALS = [
    *numpy(
        "sinc",
        unary,
        (*INEXACT, INT32),
        ref.sinc,
        mpmath=mp.sincpi,
    ),
    *special("cosm1", mpmath=lambda x: -2 * mp.sin(x / 2) ** 2),
    *special("sici", reference=ref.sici, mpmath=lambda x: (mp.si(x), mp.ci(abs(x)))),
    *_limited("expi", mp.ei, unary, FLOAT),
    *_limited("exp1", mp.e1, unary, FLOAT, shaping=POSITIVE),
    *special(
        "expn",
        calls.of_orders,
        FLOAT,
        mpmath=exact.where(lambda n, x: x > 0, mp.expint),
        domain=calls.orders_in(Domain(0, 60, special=(256, 1024, 4096, 8192))),
        shaping=POSITIVE,
    ),
    *_limited("spence", exact.spence, unary, WIDE, shaping=POSITIVE),
]

_SERIES: dict[str, Any] = {
    "most_elements": 64,
    "domain": calls.NONNEGATIVE,
    "differs": [ONLY_POSITIVE],
}
_TABLE: dict[str, Any] = {"domain": Domain(-1, 1), "ranks": range(1, 2), "limited": True}
_HYPERGEOMETRIC = [
    *special("hyp1f1", broadcasting(3), FLOAT, ref.hyp1f1, mpmath=mp.hyp1f1, **_SERIES),
    *special(
        "hyp2f1",
        broadcasting(4),
        FLOAT,
        ref.hyp2f1,
        mpmath=mp.hyp2f1,
        shaping=mostly(positive, positive, positive, probability),
        **_SERIES,
    ),
    *special("lpmn", calls.legendre_table, WIDE, ref.lpmn, **_TABLE),
    *special("lpmn_values", calls.legendre_values, WIDE, ref.lpmn_values, **_TABLE),
    *special(
        "sph_harm_y",
        calls.harmonics,
        WIDE,
        ref.sph_harm_y,
        mpmath=lambda *args, n_max: mp.spherharm(*args),
        ranks=range(1, 2),
        domain=calls.ON_A_SPHERE,
        shaping=calls.orders_within_degrees,
    ),
]

FUNCTIONS = [*_GAMMA, *_INCOMPLETE, *_ERROR, *_LOGARITHMIC, *_BESSEL, *_INTEGRALS, *_HYPERGEOMETRIC]
