"""jax.nn, and its softmaxes as jax.scipy.special has them."""

from functools import partial

import numpy as np

from fuzzops.core.dtypes import COMPLEX, EVERY, FLOAT, INEXACT, INT32, INTEGER, REAL, UINT8
from fuzzops.strategies.calls import DEFAULT, FLAG, axes_or_none, one, unary
from fuzzops.strategies.domain import EVERYTHING, Domain
from fuzzops.strategies.jax import neural as calls
from fuzzops.strategies.jax.neural import selecting, with_parameter
from fuzzops.strategies.jax.sorting import bounded
from fuzzops.suites.jax.differences import STOPPED, Difference
from fuzzops.suites.jax.function import family
from fuzzops.suites.jax.neural import references_activations as ref
from fuzzops.suites.jax.neural import references_softmaxes as softmaxes

FAST_VARIANCE = Difference(
    "By default `standardize` takes the variance as mean(x²) - mean(x)², which may cancel.",
    "Its documentation says so, and offers `algorithm='stable'`.",
    softmaxes.variance_cancels,
)

activation = family("jax.nn", elementwise=True)
nn = family("jax.nn")
axial = family("jax.nn", reduces=True)
special = family("jax.scipy.special", reduces=True)

_PROMOTED = (*FLOAT, INT32, UINT8)
_SLOPED = (EVERYTHING, Domain(-8, 8))
_ALONG = bounded(axis=axes_or_none)
_LOGSUMEXP = (calls.weighted, (*_PROMOTED, *COMPLEX), softmaxes.logsumexp)

FUNCTIONS = [
    *activation("identity", unary, EVERY, lambda x: x, exact=True, signed_zeros=True),
    *activation("relu", unary, REAL, lambda x: np.maximum(x, 0), exact=True),
    *activation("relu6", unary, _PROMOTED, lambda x: np.clip(x, 0.0, 6.0)),
    *activation("hard_tanh", unary, REAL, lambda x: np.clip(x, -1, 1), exact=True),
    *activation("sigmoid", unary, INEXACT, ref.sigmoid),
    *activation("hard_sigmoid", unary, _PROMOTED, ref.hard_sigmoid),
    *activation("sparse_sigmoid", unary, _PROMOTED, lambda x: np.clip(x + 1, 0, 2) / 2),
    *activation("log_sigmoid", unary, _PROMOTED, lambda x: -ref.softplus(-x)),
    *activation("soft_sign", unary, (*_PROMOTED, *COMPLEX), ref.soft_sign),
    *activation("softplus", unary, _PROMOTED, ref.softplus),
    *activation("sparse_plus", unary, _PROMOTED, ref.sparse_plus),
    *activation("log1mexp", unary, _PROMOTED, ref.log1mexp),
    *activation("silu swish", unary, FLOAT, lambda x: ref.gated(x, ref.sigmoid(x))),
    *activation(
        "hard_silu hard_swish", unary, _PROMOTED, lambda x: ref.gated(x, ref.hard_sigmoid(x))
    ),
    *activation("mish", unary, _PROMOTED, lambda x: ref.gated(x, np.tanh(ref.softplus(x)))),
    *activation("gelu", one(approximate=(DEFAULT, False)), _PROMOTED, ref.gelu, limited=True),
    *activation("selu", unary, _PROMOTED, lambda x: ref.SELU_SCALE * ref.elu(x, ref.SELU_ALPHA)),
    *activation("elu", with_parameter("alpha", 0.5, 3.0, -1.5), _PROMOTED, ref.elu, domain=_SLOPED),
    *activation(
        "celu",
        with_parameter("alpha", 0.5, 3.0, -1.5),
        _PROMOTED,
        ref.celu,
        domain=(EVERYTHING, Domain(0.25, 64)),
        # Near 0 the slope in alpha is the difference of two far larger terms.
    ),
    *activation(
        "leaky_relu",
        with_parameter("negative_slope", 0.25, 3.0, -0.5),
        _PROMOTED,
        ref.leaky_relu,
        domain=_SLOPED,
    ),
    *activation(
        "squareplus",
        with_parameter("b", 0, 0.25, 100),
        _PROMOTED,
        ref.squareplus,
        domain=(EVERYTHING, Domain(0)),
    ),
    *nn("glu", calls.glu_call, FLOAT, ref.glu, ranks=range(1, 9), domain=Domain(special=[np.nan])),
    *axial("softmax", selecting(), _PROMOTED, softmaxes.softmax),
    *axial("log_softmax", selecting(), _PROMOTED, softmaxes.log_softmax),
    *special("softmax", _ALONG, _PROMOTED, partial(softmaxes.softmax, axis=None)),
    *special("log_softmax", _ALONG, _PROMOTED, partial(softmaxes.log_softmax, axis=None)),
    *axial("logsumexp", *_LOGSUMEXP, domain=calls.weighted_domains, limited=True),
    *special("logsumexp", *_LOGSUMEXP, domain=calls.weighted_domains, limited=True),
    *axial("logmeanexp", selecting(keepdims=FLAG), _PROMOTED, softmaxes.logmeanexp),
    *axial(
        "standardize",
        calls.standardizing,
        _PROMOTED,
        softmaxes.standardize,
        domain=calls.standardizing_domains,
        differs=[FAST_VARIANCE],
    ),
    *nn(
        "one_hot",
        calls.one_hot_call,
        INTEGER,
        softmaxes.one_hot,
        domain=calls.one_hot_call_domain,
        exact=True,
    ),
    *nn(
        "dot_product_attention",
        calls.attending,
        FLOAT,
        softmaxes.attention,
        domain=calls.attending_domains,
        differs=[STOPPED],
        share=2,
    ),
]
