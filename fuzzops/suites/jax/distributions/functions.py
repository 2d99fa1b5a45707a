"""The univariate distributions of jax.scipy.stats."""

from collections.abc import Iterator

import mpmath as mp

from fuzzops.core.dtypes import FLOAT, FLOAT32, FLOAT64, INT32
from fuzzops.strategies.jax import distributions as calls
from fuzzops.strategies.jax.distributions import (
    COUNT,
    EXTENDED,
    NONNEGATIVE,
    POSITIVE,
    UNIT,
    UP_TO_INFINITY,
)
from fuzzops.suites.jax.distributions import references_formulas as f
from fuzzops.suites.jax.distributions.references import QUANTILES, Distribution, poisson_entropy
from fuzzops.suites.jax.function import Function, family

_TAILS = "cdf logcdf sf logsf"
_ALL = f"{_TAILS} ppf isf"

# fmt: off
_TABLE = [
    Distribution("bernoulli", "cdf ppf", [UNIT], lambda k, p: f.binom_density(k, 1, p),
                 lambda k, p: (1 - p, p), lambda below, above, p: int(above < p)),
    Distribution("beta", _TAILS, [POSITIVE, POSITIVE], f.beta_density, f.beta_tails),
    Distribution("betabinom", "", [COUNT, POSITIVE, POSITIVE], f.betabinom_density),
    Distribution("binom", "", [COUNT, UNIT], f.binom_density),
    Distribution("cauchy", _ALL, [], lambda z: f.t_density(z, mp.mpf(1)),
                 f.cauchy_tails, f.cauchy_quantile),
    Distribution("chi2", _TAILS, [POSITIVE], lambda z, df: f.gamma_density(z / 2, df / 2) - mp.ln2,
                 lambda z, df: f.gamma_tails(z / 2, df / 2)),
    Distribution("expon", f"{_TAILS} ppf", [], lambda z: -z, f.decay, lambda p, q: -f.log_of(q, p)),
    Distribution("gamma", _TAILS, [POSITIVE], f.gamma_density, f.gamma_tails),
    Distribution("gennorm", "cdf", [POSITIVE], f.gennorm_density, f.gennorm_tails),
    Distribution("geom", "", [UNIT], lambda k, p: f.nbinom_density(k - 1, 1, p)),
    Distribution("gumbel_l", f"{_TAILS} ppf", [], f.gumbel_density,
                 f.gumbel_tails, f.gumbel_quantile),
    Distribution("gumbel_r", f"{_TAILS} ppf", [], lambda z: f.gumbel_density(-z),
                 lambda z: f.gumbel_tails(-z)[::-1], lambda p, q: -f.gumbel_quantile(q, p)),
    Distribution("laplace", "cdf", [], lambda z: -abs(z) - mp.ln2, f.laplace_tails),
    Distribution("logistic", "cdf sf ppf isf", [], f.logistic_density,
                 f.logistic_tails, lambda p, q: mp.log(p / q)),
    Distribution("nbinom", "", [POSITIVE, UNIT], f.nbinom_density),
    Distribution("norm", _ALL, [], f.norm_density, f.norm_tails, f.norm_quantile),
    Distribution("pareto", f"{_TAILS} ppf", [POSITIVE], lambda z, b: mp.log(b / z) - b * mp.log(z),
                 lambda z, b: f.decay(b * mp.log(z)), lambda p, q, b: q ** (-1 / b)),
    Distribution("poisson", "cdf", [NONNEGATIVE], f.poisson_density, f.poisson_tails),
    Distribution("t", "", [UP_TO_INFINITY], f.t_density),
    Distribution("truncnorm", _ALL, [EXTENDED, EXTENDED], f.truncnorm_density,
                 f.truncnorm_tails, f.truncnorm_quantile),
    Distribution("uniform", "cdf ppf", [], lambda z: 0, lambda z: (z, 1 - z), lambda p, q: p),
    Distribution("vonmises", "", [NONNEGATIVE], f.vonmises_density),
    Distribution("wrapcauchy", "", [UNIT], f.wrapcauchy_density),
]
# fmt: on
DISTRIBUTIONS = {each.name: each for each in _TABLE}

_STANDARD_ONLY = ("bernoulli.cdf", "bernoulli.ppf", "gennorm", "vonmises", "wrapcauchy")
"""The functions, or whole distributions, that take neither a location nor a scale in JAX."""

_BY_BETAINC = [f"beta.{each}" for each in _TAILS.split()]
"""The functions that JAX does not differentiate in their shapes."""

stats = family("jax.scipy.stats", elementwise=True, most_elements=300)


def _declared(distribution: Distribution) -> Iterator[Function]:
    discrete = distribution.is_discrete
    densities = "pmf logpmf" if discrete else "pdf logpdf"
    for method in f"{densities} {distribution.methods}".split():
        name = f"{distribution.name}.{method}"
        optional = ("loc",) if discrete else ("loc", "scale")
        arguments = calls.Univariate(
            distribution.shapes,
            () if name.startswith(_STANDARD_ONLY) else optional,
            distribution.support,
            discrete,
            method in QUANTILES,
        )
        # These call ndtr or its inverse, which refuse 16 bits.
        is_wide = distribution.name == "norm" and method not in densities.split()
        floats = (FLOAT32, FLOAT64) if is_wide else FLOAT
        yield from stats(
            name,
            arguments.call,
            floats if method in QUANTILES else (*floats, INT32),
            distribution.reference(method),
            mpmath=distribution.formula(method),
            domain=arguments.domains,
            shaping=arguments.shaping,
            limited=True,
            nondiff=(1, 2) if name in _BY_BETAINC else arguments.counts,
        )


FUNCTIONS = [
    *(function for each in _TABLE for function in _declared(each)),
    *stats(
        "poisson.entropy",
        calls.entropy,
        (*FLOAT, INT32),
        poisson_entropy,
        mpmath=f.poisson_entropy,
        domain=(NONNEGATIVE, calls.REAL),
    ),
]
