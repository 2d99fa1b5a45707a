"""A Kernel's first scouts, which come before anything is known of its tiles."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import NamedTuple

from fuzzops.core.case import Case
from fuzzops.core.dtypes import DType
from fuzzops.engine.dtype_choice import by_precision, fragile_dtype
from fuzzops.engine.tiling import SURVEY_SIZE
from fuzzops.strategies.base import CaseStrategy
from fuzzops.strategies.sampling import sample
from fuzzops.strategies.sizing import Aim

_BROAD_SIZES = (35, 37, 41, 43)  # unequal, and past two small tiles
_MOST_SURVEYS = 6
_LEAST_SURVEY = 17  # A dimension that cannot be this long has no tiles to speak of.
_DRAWS = 4  # for each signature, in search of attribute values that are new


class Opening(NamedTuple):
    signature: Case
    surveyed: str | None
    """The one dimension that is long, if this is a survey."""


def openings(strategy: CaseStrategy, dtypes: Sequence[DType], *key: object) -> Iterator[Opening]:
    """Yield a signature that is broad in every dimension, and then a survey of each."""
    seen = Counter[str]()

    def drawn(dtype: DType, sizes: dict[str, list[int]]) -> Case:
        calls = strategy.signatures_at(dtype, Aim(sizes, is_exact=True))
        draws = (sample(calls, *key, sizes, number, pool=(key, 0)) for number in range(_DRAWS))
        chosen = min(draws, key=lambda each: sum(seen[repr(x)] for x in each.attrs.items()))
        seen.update(map(repr, chosen.attrs.items()))
        return chosen

    if not (names := strategy.open_dimensions()):
        return
    broad = {name: [size] for name, size in zip(names, cycle(_BROAD_SIZES))}
    yield Opening(drawn(by_precision(dtypes)[0], broad), None)
    for name in names[:_MOST_SURVEYS]:
        survey = drawn(fragile_dtype(dtypes), {name: [SURVEY_SIZE]})
        if strategy.dimension_sizes(survey).get(name, 0) >= _LEAST_SURVEY:
            yield Opening(survey, name)
