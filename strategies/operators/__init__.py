"""Valid and invalid calls of each primitive, one file per family."""

from fuzzops.strategies.primitive import Operator

OPERATORS: dict[str, Operator] = {}
